/* The loop of a product's tile, over words of any type. Whoever includes this has defined
 * tile_accumulate(&sum, input, weights), tile_start and tile_finish. */
#include "backend/cpu/kernels/isa/vector.h"

enum {
    DEPTH_UNROLL = 4
};

/* In these, `rows` and `vectors` are constants, so that the sums stay in registers. */
VECTOR_INLINE void gemm_step(vec sums[][TILE_VECTORS], const float *const *inputs, int64_t i,
                             const float *weights, int rows, int vectors)
{
    vec columns[TILE_VECTORS];

    UNROLLED
    for (int v = 0; v < vectors; v++)
        columns[v] = vec_load(weights + v * LANES);
    UNROLLED
    for (int row = 0; row < rows; row++) {
        vec input = vec_repeat_word(inputs[row] + i);

        UNROLLED
        for (int v = 0; v < vectors; v++)
            tile_accumulate(&sums[row][v], input, columns[v]);
    }
}

VECTOR_INLINE void gemm_sized(const struct gemm_tile *tile, int rows, int vectors)
{
    const int64_t width = vectors * LANES;
    const int64_t depth = tile->depth;
    const float *weights = tile->panel;
    uintptr_t ahead = (uintptr_t)tile->prefetch;
    const uintptr_t ahead_step = (uintptr_t)tile->prefetch_step * DEPTH_UNROLL;
    vec sums[MAX_TILE_ROWS][TILE_VECTORS];

    tile_start(tile, sums, rows, vectors);
    for (int64_t tap = 0; tap < tile->taps; tap++) {
        const float *inputs[MAX_TILE_ROWS];
        int64_t i = 0;

        UNROLLED
        for (int row = 0; row < rows; row++)
            inputs[row] = tile->rows[tap * rows + row] + tile->offset;
        for (; i + DEPTH_UNROLL <= depth; i += DEPTH_UNROLL, weights += DEPTH_UNROLL * width) {
            UNROLLED
            for (int line = 0; line < LANES / 4; line++)
                __builtin_prefetch((const void *)(ahead + (uintptr_t)line * MEMORY_ALIGNMENT), 0,
                                   2);
            ahead += ahead_step;
            UNROLLED
            for (int step = 0; step < DEPTH_UNROLL; step++)
                gemm_step(sums, inputs, i + step, weights + step * width, rows, vectors);
        }
        for (; i < depth; i++, weights += width)
            gemm_step(sums, inputs, i, weights, rows, vectors);
    }
    tile_finish(tile, sums, rows, vectors);
}

#define GEMM_VARIANT(rows, vectors)                                   \
    static void gemm_##rows##x##vectors(const struct gemm_tile *tile) \
    {                                                                 \
        gemm_sized(tile, rows, vectors);                              \
    }
#define GEMM_ENTRY(rows, vectors) [(vectors)-1][(rows)-1] = gemm_##rows##x##vectors,

/* clang-format off */
#define UP_TO_6(ROW, v) ROW(1, v) ROW(2, v) ROW(3, v) ROW(4, v) ROW(5, v) ROW(6, v)
#define UP_TO_8(ROW, v) UP_TO_6(ROW, v) ROW(7, v) ROW(8, v)
#if TILE_VECTORS == 2
#define EACH_TILE(ROW) UP_TO_6(ROW, 1) UP_TO_6(ROW, 2)
#elif TILE_VECTORS == 3
#define EACH_TILE(ROW) UP_TO_8(ROW, 1) UP_TO_8(ROW, 2) UP_TO_8(ROW, 3)
#else
#define EACH_TILE(ROW) UP_TO_8(ROW, 1) UP_TO_8(ROW, 2) UP_TO_8(ROW, 3) UP_TO_6(ROW, 4)
#endif
/* clang-format on */

EACH_TILE(GEMM_VARIANT)

static void gemm_tile(const struct gemm_tile *tile)
{
    static void (*const variants[TILE_VECTORS][MAX_TILE_ROWS])(const struct gemm_tile *) = {
        EACH_TILE(GEMM_ENTRY)};

    variants[(unsigned)(tile->column_count - 1) / LANES][tile->row_count - 1](tile);
}
