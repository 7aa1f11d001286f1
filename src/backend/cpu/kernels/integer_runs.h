/* The integer kernels of x86 without VNNI. Its products come as sums of two in 16 bits, and
 * widening those takes a second multiplication. So they are added up in 16 bits for as long as the
 * weights allow, which leaves the multipliers to the products and gives the other pipes the
 * additions. */
#include "backend/cpu/kernels/isa/vector.h"
#include "backend/cpu/narrow_kernels.h"

enum {
    /* The sums of both widths must fit the registers, so it takes half a float tile at once. */
    HALF_ROWS = MAX_TILE_ROWS / 2
};

/* In assembly, or the compiler would reorder the sums, and run out of registers. */
VECTOR_INLINE vec pair_products(vec inputs, vec weights)
{
    vec pairs;

    __asm__("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(inputs), "v"(weights));
    return pairs;
}

VECTOR_INLINE void add_pair_products(vec *sum, vec inputs, vec weights)
{
    vec result = *sum, pairs;

    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+v"(result), "=&v"(pairs)
            : "v"(inputs), "v"(weights));
    *sum = result;
}

static const uvec short_ones = {0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
                                0x10001, 0x10001, 0x10001,
#if LANES == 16
                                0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
                                0x10001, 0x10001, 0x10001
#endif
};

VECTOR_INLINE void add_widened(vec *sum, vec pairs, vec ones)
{
    vec result = *sum, wide;

    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+v"(result), "=&v"(wide)
            : "v"(pairs), "v"(ones));
    *sum = result;
}

VECTOR_INLINE void tile_accumulate(vec *sum, vec inputs, vec weights)
{
    vec result = *sum, pairs;

    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(result), "=&v"(pairs)
            : "v"(inputs), "v"(weights), "v"(short_ones));
    *sum = result;
}

#include "backend/cpu/kernels/input_sums.h"

static const int tallest[] = {TILE_ROWS};

typedef vec half_sums[HALF_ROWS][TILE_VECTORS];

struct prefetcher {
    uintptr_t next, word_step;
};

VECTOR_INLINE void fetch(struct prefetcher *ahead, int64_t words)
{
    __builtin_prefetch((const void *)ahead->next, 0, 2);
    ahead->next += ahead->word_step * (uintptr_t)words;
}

/* In these, `rows`, `vectors` and `starts` are constants. */
VECTOR_INLINE void run_step(half_sums parts, const float *const *inputs, int64_t i,
                            const float *weights, int rows, int vectors, bool starts)
{
    vec columns[TILE_VECTORS];

    UNROLLED
    for (int v = 0; v < vectors; v++)
        columns[v] = vec_load(weights + v * LANES);
    UNROLLED
    for (int row = 0; row < rows; row++) {
        const vec input = vec_repeat_word(inputs[row] + i);

        UNROLLED
        for (int v = 0; v < vectors; v++) {
            if (starts)
                parts[row][v] = pair_products(input, columns[v]);
            else
                add_pair_products(&parts[row][v], input, columns[v]);
        }
    }
}

/* Adds `length` words, of which `order` tells where their inputs are, to the sums. */
VECTOR_INLINE void add_run(half_sums sums, const float *const *inputs, const uint16_t *order,
                           const float *weights, int64_t length, int rows, int vectors)
{
    half_sums parts;
    vec factors;

    run_step(parts, inputs, order[0], weights, rows, vectors, true);
    for (int64_t i = 1; i < length; i++)
        run_step(parts, inputs, order[i], weights + i * vectors * LANES, rows, vectors, false);
    /* Volatile, so that they take a register only while the weights have none. */
    __asm__ volatile("vmovups %1, %0"
                     : "=v"(factors)
                     : "m"(short_ones), "v"(parts[rows - 1][vectors - 1]));
    UNROLLED
    for (int i = 0; i < rows * vectors; i++)
        add_widened(&sums[i / vectors][i % vectors], parts[i / vectors][i % vectors], factors);
}

/* A run of one word, which needs no sums of 16 bits. */
VECTOR_INLINE void add_word(half_sums sums, const float *const *inputs, int64_t i,
                            const float *weights, int rows, int vectors)
{
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            tile_accumulate(&sums[row][v], vec_repeat_word(inputs[row] + i),
                            vec_load(weights + v * LANES));
    }
}

VECTOR_INLINE void add_spills(half_sums sums, const struct gemm_tile *tile,
                              const struct panel_runs *runs, int first_row, int rows, int vectors)
{
    for (int64_t i = 0; i < runs->spill_count; i++)
        add_word(sums, tile->rows + runs->places[i].tap * tile->row_count + first_row,
                 runs->places[i].word, runs->spills + i * runs->spill_stride, rows, vectors);
}

/* One tap in runs of one word, which leave the words in their order. */
VECTOR_INLINE void add_words(half_sums sums, const float *const *inputs, const float *weights,
                             int64_t depth, struct prefetcher *ahead, int rows, int vectors)
{
    const int64_t width = vectors * LANES;
    int64_t i = 0;

    for (; i + 2 <= depth; i += 2, weights += 2 * width) {
        fetch(ahead, 2);
        add_word(sums, inputs, i, weights, rows, vectors);
        add_word(sums, inputs, i + 1, weights + width, rows, vectors);
    }
    if (i < depth)
        add_word(sums, inputs, i, weights, rows, vectors);
}

VECTOR_INLINE void add_runs(half_sums sums, const float *const *inputs, const float *weights,
                            const uint16_t *order, int64_t depth, struct prefetcher *ahead,
                            int64_t run, int rows, int vectors)
{
    for (; depth >= run; depth -= run, order += run, weights += run * vectors * LANES) {
        fetch(ahead, run);
        add_run(sums, inputs, order, weights, run, rows, vectors);
    }
    if (depth > 0)
        add_run(sums, inputs, order, weights, depth, rows, vectors);
}

/* Takes `rows` at a time from `first_row` on, while there are as many. */
VECTOR_INLINE void multiply_rows(const struct gemm_tile *tile, const struct panel_runs *runs,
                                 int first_row, int64_t run, int rows, int vectors)
{
    const int64_t depth = tile->depth;
    struct prefetcher ahead = {(uintptr_t)tile->prefetch, (uintptr_t)tile->prefetch_step / 2};

    ahead.next +=
        ahead.word_step * (uintptr_t)(first_row / (tallest[vectors - 1] / 2) * tile->taps * depth);
    for (; first_row + rows <= tile->row_count; first_row += rows) {
        const float *const *table = tile->rows + first_row;
        half_sums sums = {0};

        for (int64_t done = 0; done < tile->taps * depth; done += depth, table += tile->row_count) {
            const float *inputs[HALF_ROWS], *weights = tile->panel + done * vectors * LANES;

            UNROLLED
            for (int row = 0; row < rows; row++)
                inputs[row] = table[row];
            if (run == 1)
                add_words(sums, inputs, weights, depth, &ahead, rows, vectors);
            else
                add_runs(sums, inputs, weights, runs->order + done, depth, &ahead, run, rows,
                         vectors);
        }
        add_spills(sums, tile, runs, first_row, rows, vectors);
        const int64_t stride = tile->output_stride;
        float *output = tile->output + first_row * stride;

        UNROLLED
        for (int i = 0; i < rows * vectors; i++)
            vec_store(output + i / vectors * stride + i % vectors * LANES,
                      sums[i / vectors][i % vectors]);
    }
}

/* Short runs are worth unrolling for the most rows. The other variants take only what is left. */
VECTOR_INLINE void multiply_sized(const struct gemm_tile *tile, const struct panel_runs *runs,
                                  int first_row, int rows, int vectors)
{
    const bool is_tallest = rows == tallest[vectors - 1] / 2;

    if (runs->length == 1)
        multiply_rows(tile, runs, first_row, 1, rows, vectors);
    else if (is_tallest && runs->length == 2)
        multiply_rows(tile, runs, first_row, 2, rows, vectors);
    else if (is_tallest && runs->length == 3)
        multiply_rows(tile, runs, first_row, 3, rows, vectors);
    else
        multiply_rows(tile, runs, first_row, runs->length, rows, vectors);
}

#define HALF_VARIANT(rows, vectors)                                                   \
    static void half_##rows##x##vectors(const struct gemm_tile *tile,                 \
                                        const struct panel_runs *runs, int first_row) \
    {                                                                                 \
        multiply_sized(tile, runs, first_row, rows, vectors);                         \
    }
#define HALF_ENTRY(rows, vectors) [(vectors)-1][(rows)-1] = half_##rows##x##vectors,

/* clang-format off */
#define UP_TO_3(ROW, v) ROW(1, v) ROW(2, v) ROW(3, v)
#define UP_TO_4(ROW, v) UP_TO_3(ROW, v) ROW(4, v)
#if TILE_VECTORS == 2
#define EACH_HALF(ROW) UP_TO_3(ROW, 1) UP_TO_3(ROW, 2)
#else
#define EACH_HALF(ROW) UP_TO_4(ROW, 1) UP_TO_4(ROW, 2) UP_TO_4(ROW, 3) UP_TO_3(ROW, 4)
#endif
/* clang-format on */

EACH_HALF(HALF_VARIANT)

static void multiply(const struct gemm_tile *tile, const struct panel_runs *runs)
{
    static void (*const variants[TILE_VECTORS][HALF_ROWS])(
        const struct gemm_tile *, const struct panel_runs *, int) = {EACH_HALF(HALF_ENTRY)};
    const unsigned width = (unsigned)(tile->column_count - 1) / LANES;
    const int most = tallest[width] / 2, rest = tile->row_count % most;

    if (tile->row_count >= most)
        variants[width][most - 1](tile, runs, 0);
    if (rest > 0)
        variants[width][rest - 1](tile, runs, tile->row_count - rest);
}

const struct integer_kernels KERNEL_TABLE = {INPUT_SHIFT, true, multiply, sum_inputs};
