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

/* In volatile assembly, or the compiler would reorder the sums, and run out of registers. */
#define IN_ORDER(name, instruction)                                                  \
    VECTOR_INLINE vec name(vec a, vec b)                                             \
    {                                                                                \
        vec result;                                                                  \
                                                                                     \
        __asm__ volatile(instruction " %2, %1, %0" : "=v"(result) : "v"(a), "v"(b)); \
        return result;                                                               \
    }
IN_ORDER(pair_products, "vpmaddubsw")
IN_ORDER(widened, "vpmaddwd")

#define IN_PLACE(name, instruction)                                               \
    VECTOR_INLINE void name(vec *sum, vec addend)                                 \
    {                                                                             \
        vec result = *sum;                                                        \
                                                                                  \
        __asm__ volatile(instruction " %1, %0, %0" : "+v"(result) : "v"(addend)); \
        *sum = result;                                                            \
    }
IN_PLACE(add_shorts, "vpaddw")
IN_PLACE(add_words, "vpaddd")

static const uvec short_ones = {0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
                                0x10001, 0x10001, 0x10001,
#if LANES == 16
                                0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
                                0x10001, 0x10001, 0x10001
#endif
};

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
        vec pairs[TILE_VECTORS];

        /* A row's products and then their sums: so Zen gives fewer sums to the multipliers' pipes.
         */
        UNROLLED
        for (int v = 0; v < vectors; v++)
            pairs[v] = pair_products(input, columns[v]);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            if (starts)
                parts[row][v] = pairs[v];
            else
                add_shorts(&parts[row][v], pairs[v]);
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
    if (length > 1)
        run_step(parts, inputs, order[1], weights + vectors * LANES, rows, vectors, false);
    for (int64_t i = 2; i < length; i++)
        run_step(parts, inputs, order[i], weights + i * vectors * LANES, rows, vectors, false);
    /* Volatile, so that they take a register only while the weights have none. */
    __asm__ volatile("vmovups %1, %0" : "=v"(factors) : "m"(short_ones));
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            parts[row][v] = widened(parts[row][v], factors);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            add_words(&sums[row][v], parts[row][v]);
    }
}

VECTOR_INLINE void add_spills(half_sums sums, const struct gemm_tile *tile,
                              const struct panel_runs *runs, int first_row, int rows, int vectors)
{
    for (int64_t i = 0; i < runs->spill_count; i++)
        add_run(sums, tile->rows + runs->places[i].tap * tile->row_count + first_row,
                &runs->places[i].word, runs->spills + i * runs->spill_stride, 1, rows, vectors);
}

/* Where a tile has come to in its panel. */
struct place {
    const float *weights;
    const uint16_t *order;
    uintptr_t prefetch, prefetch_step; /* for each word */
};

VECTOR_INLINE void add_runs(half_sums sums, const float *const *inputs, struct place *at,
                            const uint16_t *end, int64_t length, int rows, int vectors)
{
    for (; at->order != end; at->order += length, at->weights += length * vectors * LANES) {
        __builtin_prefetch((const void *)at->prefetch, 0, 2);
        at->prefetch += at->prefetch_step * (uintptr_t)length;
        add_run(sums, inputs, at->order, at->weights, length, rows, vectors);
    }
}

/* Takes `rows` at a time from `first_row` on, while there are as many. */
VECTOR_INLINE void multiply_rows(const struct gemm_tile *given_tile,
                                 const struct panel_runs *given_runs, int first_row, int64_t taps,
                                 int64_t run, int rows, int vectors)
{
    /* Copies, which the stores of the sums cannot alias. */
    const struct gemm_tile own_tile = *given_tile, *tile = &own_tile;
    const struct panel_runs own_runs = *given_runs, *runs = &own_runs;
    const struct tap_runs first_counts = *runs->counts;
    const int64_t depth = tile->depth, row_count = tile->row_count;
    struct place at = {.prefetch = (uintptr_t)tile->prefetch, (uintptr_t)tile->prefetch_step / 2};

    at.prefetch +=
        at.prefetch_step * (uintptr_t)(first_row / (tallest[vectors - 1] / 2) * taps * depth);
    for (; first_row + rows <= row_count; first_row += rows) {
        const float *const *table = tile->rows + first_row;
        half_sums sums = {0};

        at.weights = tile->panel;
        at.order = runs->order;
        for (int64_t tap = 0; tap < taps; tap++, table += row_count) {
            const struct tap_runs counts = taps == 1 ? first_counts : runs->counts[tap];
            const uint16_t *end = at.order + depth;
            const float *inputs[HALF_ROWS];

            UNROLLED
            for (int row = 0; row < rows; row++)
                inputs[row] = table[row];
            if (run > 2)
                add_runs(sums, inputs, &at, at.order + counts.long_runs * run, run, rows, vectors);
            add_runs(sums, inputs, &at, at.order + counts.pairs * 2, 2, rows, vectors);
            add_runs(sums, inputs, &at, end, 1, rows, vectors);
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

    if (is_tallest && runs->length <= 2 && tile->taps == 1)
        multiply_rows(tile, runs, first_row, 1, 2, rows, vectors);
    else if (is_tallest && runs->length <= 3 && tile->taps == 1)
        multiply_rows(tile, runs, first_row, 1, 3, rows, vectors);
    else if (is_tallest && runs->length <= 3)
        multiply_rows(tile, runs, first_row, tile->taps, 3, rows, vectors);
    else if (is_tallest && runs->length == 4)
        multiply_rows(tile, runs, first_row, tile->taps, 4, rows, vectors);
    else
        multiply_rows(tile, runs, first_row, tile->taps, runs->length, rows, vectors);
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

#define SUMS_ARE_SHORT
#include "backend/cpu/compact/dot_tile.h"

const struct integer_kernels KERNEL_TABLE = {INPUT_SHIFT, true, multiply, sum_inputs,
                                             multiply_codes};
