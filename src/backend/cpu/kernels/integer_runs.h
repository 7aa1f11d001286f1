/* The integer tiles of x86 without VNNI. Its products come as sums of two in 16 bits, and widening
 * those takes a second multiplication. So they are added up in 16 bits for as long as the weights
 * allow, which leaves the multipliers to the products and gives the other pipes the additions. */
#include "backend/cpu/kernels/isa/vector.h"
#include "backend/cpu/narrow_kernels.h"

#define SUMS_IN_RUNS

enum {
    /* The sums of both widths must fit the registers, so a tile is done in two halves. */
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

VECTOR_INLINE void add_widened(vec *sum, vec pairs)
{
    /* In memory: the tile leaves no register for it. */
    static const uvec ones = {
        0x10001,
        0x10001,
        0x10001,
        0x10001,
        0x10001,
        0x10001,
        0x10001,
        0x10001,
#if LANES == 16
        0x10001,
        0x10001,
        0x10001,
        0x10001,
        0x10001,
        0x10001,
        0x10001,
        0x10001
#endif
    };
    vec result = *sum;

    __asm__("vpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0" : "+v"(result), "+v"(pairs) : "m"(ones));
    *sum = result;
}

VECTOR_INLINE void tile_accumulate(vec *sum, vec inputs, vec weights)
{
    add_widened(sum, pair_products(inputs, weights));
}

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

        UNROLLED
        for (int v = 0; v < vectors; v++) {
            if (starts)
                parts[row][v] = pair_products(input, columns[v]);
            else
                add_pair_products(&parts[row][v], input, columns[v]);
        }
    }
}

VECTOR_INLINE void end_run(half_sums sums, half_sums parts, int rows, int vectors)
{
    UNROLLED
    for (int i = 0; i < rows * vectors; i++)
        add_widened(&sums[i / vectors][i % vectors], parts[i / vectors][i % vectors]);
}

VECTOR_INLINE void run_half(const struct gemm_tile *tile, int first_row, int64_t run, int rows,
                            int vectors)
{
    const int64_t width = vectors * LANES, even = tile->depth & -2, step = tile->prefetch_step;
    const float *weights = tile->panel;
    uintptr_t ahead =
        (uintptr_t)tile->prefetch + (uintptr_t)(first_row ? step * tile->taps * even / 2 : 0);
    half_sums sums = {0}, parts;

    for (int64_t tap = 0; tap < tile->taps; tap++) {
        const float *inputs[HALF_ROWS];

        UNROLLED
        for (int row = 0; row < rows; row++)
            inputs[row] = tile->rows[tap * tile->row_count + first_row + row];
        for (int64_t i = 0; i < even;) {
            const int64_t end = run == 2 ? i + 2 : min64(i + run, even);

            run_step(parts, inputs, i, weights, rows, vectors, true);
            for (;;) {
                run_step(parts, inputs, i + 1, weights + width, rows, vectors, false);
                __builtin_prefetch((const void *)ahead, 0, 2);
                ahead += (uintptr_t)step;
                weights += 2 * width;
                if ((i += 2) == end)
                    break;
                run_step(parts, inputs, i, weights, rows, vectors, false);
            }
            end_run(sums, parts, rows, vectors);
        }
        if (even < tile->depth) {
            run_step(parts, inputs, even, weights, rows, vectors, true);
            end_run(sums, parts, rows, vectors);
            weights += width;
        }
    }
    UNROLLED
    for (int i = 0; i < rows * vectors; i++)
        vec_store(tile->output + (first_row + i / vectors) * tile->output_stride +
                      i % vectors * LANES,
                  sums[i / vectors][i % vectors]);
}

#define HALF_VARIANT(rows, vectors)                                                               \
    static void half_##rows##x##vectors(const struct gemm_tile *tile, int first_row, int64_t run) \
    {                                                                                             \
        if (run == 2)                                                                             \
            run_half(tile, first_row, 2, rows, vectors);                                          \
        else                                                                                      \
            run_half(tile, first_row, run, rows, vectors);                                        \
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

static void run_tile(const struct gemm_tile *tile, int64_t run)
{
    static void (*const variants[TILE_VECTORS][HALF_ROWS])(const struct gemm_tile *, int,
                                                           int64_t) = {EACH_HALF(HALF_ENTRY)};
    const unsigned width = (unsigned)(tile->column_count - 1) / LANES;
    const int lower = tile->row_count / 2, upper = tile->row_count - lower;

    variants[width][upper - 1](tile, 0, run);
    if (lower > 0)
        variants[width][lower - 1](tile, upper, run);
}

static void add_spills(const struct gemm_tile *tile, const struct spills *spills)
{
    const int rows = tile->row_count;

    for (int v = 0; v * LANES < tile->column_count; v++) {
        float *output = tile->output + v * LANES;
        vec sums[MAX_TILE_ROWS] = {0};

        if (spills->starts[v] == spills->starts[v + 1])
            continue;
        for (int64_t index = spills->starts[v]; index < spills->starts[v + 1]; index++) {
            const struct spill_place place = spills->places[index];
            const float *const *inputs = tile->rows + place.tap * rows;
            const vec weights = vec_load(spills->weights + index * LANES);

            UNROLLED
            for (int row = 0; row < MAX_TILE_ROWS; row++) {
                if (row < rows)
                    tile_accumulate(&sums[row], vec_repeat_word(inputs[row] + place.word), weights);
            }
        }
        UNROLLED
        for (int row = 0; row < MAX_TILE_ROWS; row++) {
            if (row < rows) {
                float *own = output + row * tile->output_stride;

                vec_store(own, (vec)((uvec)vec_load(own) + (uvec)sums[row]));
            }
        }
    }
}
