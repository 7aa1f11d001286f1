/* The matrix product's tile, and the packer of its panels. */
#include "backend/cpu/kernels/vector.h"

enum {
    TILE_VECTORS = 2,
    TILE_COLUMNS = TILE_VECTORS * LANES,
    DEPTH_UNROLL = 4
};

_Static_assert(TILE_ROWS <= MAX_TILE_ROWS && TILE_COLUMNS <= (int)MAX_TILE_COLUMNS,
               "tile too large");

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
        vec input = vec_set(inputs[row][i]);

        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[row][v] = vec_fma(input, columns[v], sums[row][v]);
    }
}

VECTOR_INLINE void gemm_store(const struct gemm_tile *tile, vec sums[][TILE_VECTORS], int rows,
                              int vectors, int columns)
{
    const struct epilogue epilogue = tile->epilogue;
    const int64_t stride = tile->output_stride;
    float *output = tile->output;

    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            int64_t at = row * stride + v * LANES;
            int available = v + 1 < vectors ? LANES : columns - v * LANES;
            vec value = sums[row][v];

            if (epilogue.residual)
                value += vec_load_up_to(epilogue.residual + at, available);
            vec_store_up_to(output + at, available, vec_clamp(value, epilogue.low, epilogue.high));
        }
    }
}

VECTOR_INLINE void gemm_sized(const struct gemm_tile *tile, int rows, int vectors)
{
    const int64_t width = vectors * LANES;
    const int64_t depth = tile->depth;
    const float *weights = tile->panel;
    uintptr_t ahead = (uintptr_t)tile->prefetch;
    const uintptr_t ahead_step = (uintptr_t)tile->prefetch_step * DEPTH_UNROLL;
    vec sums[TILE_ROWS][TILE_VECTORS];

    UNROLLED
    for (int v = 0; v < vectors; v++) {
        const float *bias = tile->epilogue.bias;
        vec start =
            bias ? vec_load_up_to(bias + v * LANES, tile->column_count - v * LANES) : vec_set(0);

        UNROLLED
        for (int row = 0; row < rows; row++)
            sums[row][v] = start;
    }
    for (int64_t tap = 0; tap < tile->taps; tap++) {
        const float *inputs[TILE_ROWS];
        int64_t i = 0;

        UNROLLED
        for (int row = 0; row < rows; row++)
            inputs[row] = tile->rows[tap * rows + row];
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
    gemm_store(tile, sums, rows, vectors, tile->column_count);
}

#define GEMM_VARIANTS(rows)                                        \
    static void gemm_##rows##_narrow(const struct gemm_tile *tile) \
    {                                                              \
        gemm_sized(tile, rows, 1);                                 \
    }                                                              \
    static void gemm_##rows##_wide(const struct gemm_tile *tile)   \
    {                                                              \
        gemm_sized(tile, rows, 2);                                 \
    }
#define GEMM_ENTRY(rows) {gemm_##rows##_narrow, gemm_##rows##_wide},

/* clang-format off */
#if TILE_ROWS == 6
#define EACH_ROW_COUNT(ROW) ROW(1) ROW(2) ROW(3) ROW(4) ROW(5) ROW(6)
#else
#define EACH_ROW_COUNT(ROW) \
    ROW(1) ROW(2) ROW(3) ROW(4) ROW(5) ROW(6) ROW(7) ROW(8) ROW(9) ROW(10) ROW(11) ROW(12)
#endif
/* clang-format on */

EACH_ROW_COUNT(GEMM_VARIANTS)

static void gemm_tile(const struct gemm_tile *tile)
{
    static void (*const variants[TILE_ROWS][TILE_VECTORS])(const struct gemm_tile *) = {
        EACH_ROW_COUNT(GEMM_ENTRY)};

    variants[tile->row_count - 1][tile->column_count > LANES](tile);
}

static void pack_panel(const struct matrix *source, float *panel)
{
    const struct matrix matrix = *source;
    const int64_t width = round_up(matrix.columns, LANES);

    for (int64_t i = 0; i < matrix.depth; i++, panel += width) {
        const float *row = matrix.data + i * matrix.depth_stride;

        for (int64_t column = 0; matrix.column_stride == 1 && column < width; column += LANES)
            vec_store(panel + column, vec_load_up_to(row + column, matrix.columns - column));
        if (matrix.column_stride == 1)
            continue;
        vec_store(panel + width - LANES, vec_set(0));
        for (int64_t column = 0; column < matrix.columns; column++)
            panel[column] = row[column * matrix.column_stride];
    }
}
