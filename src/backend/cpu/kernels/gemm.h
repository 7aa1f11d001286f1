/* The matrix product's tile, and the packer of its panels. */
#include "backend/cpu/kernels/vector.h"

enum {
    DEPTH_UNROLL = 4,
    PACK_AHEAD = 6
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
        vec input = vec_set(inputs[row][i]);

        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_accumulate(&sums[row][v], input, columns[v]);
    }
}

VECTOR_INLINE void gemm_start(const struct gemm_tile *tile, vec sums[][TILE_VECTORS], int rows,
                              int vectors)
{
    const float *bias = tile->resumes ? NULL : tile->epilogue.bias;

    UNROLLED
    for (int v = 0; v < vectors; v++) {
        vec start =
            bias ? vec_load_up_to(bias + v * LANES, tile->column_count - v * LANES) : vec_set(0);

        UNROLLED
        for (int row = 0; row < rows; row++)
            sums[row][v] = start;
    }
}

/* The output and the residual are often not in cache, and there is a whole tile's time to fetch
 * them. */
VECTOR_INLINE void gemm_prefetch_ends(const struct gemm_tile *tile, int rows, int vectors)
{
    const float *residual = tile->epilogue.residual;

    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int column = 0; column < vectors * LANES; column += LINE_FLOATS) {
            __builtin_prefetch(tile->output + row * tile->output_stride + column, 0, 2);
            if (residual)
                __builtin_prefetch(residual + row * tile->output_stride + column, 0, 2);
        }
    }
}

VECTOR_INLINE void gemm_store(const struct gemm_tile *tile, vec sums[][TILE_VECTORS], int rows,
                              int vectors, int columns)
{
    const struct epilogue epilogue = tile->epilogue;
    const int64_t stride = tile->output_stride;
    const bool resumes = tile->resumes;
    float *output = tile->output;

    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            int64_t at = row * stride + v * LANES;
            int available = v + 1 < vectors ? LANES : columns - v * LANES;
            vec value = sums[row][v];

            if (resumes)
                value += vec_load_up_to(output + at, available);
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
    vec sums[MAX_TILE_ROWS][TILE_VECTORS];

    gemm_prefetch_ends(tile, rows, vectors);
    gemm_start(tile, sums, rows, vectors);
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
    gemm_store(tile, sums, rows, vectors, tile->column_count);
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
#define UP_TO_12(ROW, v) UP_TO_8(ROW, v) ROW(9, v) ROW(10, v) ROW(11, v) ROW(12, v)
#if TILE_VECTORS == 2
#define EACH_TILE(ROW) UP_TO_6(ROW, 1) UP_TO_6(ROW, 2)
#else
#define EACH_TILE(ROW) UP_TO_12(ROW, 1) UP_TO_12(ROW, 2) UP_TO_8(ROW, 3) UP_TO_6(ROW, 4)
#endif
/* clang-format on */

EACH_TILE(GEMM_VARIANT)

static void gemm_tile(const struct gemm_tile *tile)
{
    static void (*const variants[TILE_VECTORS][MAX_TILE_ROWS])(const struct gemm_tile *) = {
        EACH_TILE(GEMM_ENTRY)};

    variants[(unsigned)(tile->column_count - 1) / LANES][tile->row_count - 1](tile);
}

/* Four rows of four columns, whose elements run along the depth. */
VECTOR_INLINE void pack_transposed_quad(const float *source, int64_t stride, float *panel,
                                        int64_t width)
{
    typedef float quad __attribute__((vector_size(4 * sizeof(float))));
    quad lines[4];

    UNROLLED
    for (int i = 0; i < 4; i++)
        memcpy(&lines[i], source + i * stride, sizeof(quad));
    quad low[] = {__builtin_shufflevector(lines[0], lines[1], 0, 4, 1, 5),
                  __builtin_shufflevector(lines[2], lines[3], 0, 4, 1, 5)};
    quad high[] = {__builtin_shufflevector(lines[0], lines[1], 2, 6, 3, 7),
                   __builtin_shufflevector(lines[2], lines[3], 2, 6, 3, 7)};

    lines[0] = __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5);
    lines[1] = __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7);
    lines[2] = __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5);
    lines[3] = __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7);
    UNROLLED
    for (int i = 0; i < 4; i++)
        memcpy(panel + i * width, &lines[i], sizeof(quad));
}

static void pack_strided(const struct matrix matrix, float *panel, int64_t width)
{
    const int64_t quad_depth = matrix.depth_stride == 1 ? matrix.depth & -4 : 0;
    const int64_t quad_columns = matrix.columns & -4;

    for (int64_t i = 0; i < matrix.depth; i++) {
        if (matrix.columns < width)
            vec_store(panel + (i + 1) * width - LANES, vec_set(0));
        for (int64_t column = i < quad_depth ? quad_columns : 0; column < matrix.columns; column++)
            panel[i * width + column] =
                matrix.data[i * matrix.depth_stride + column * matrix.column_stride];
    }
    for (int64_t column = 0; column < quad_columns; column += 4) {
        for (int64_t i = 0; i < quad_depth; i += 4)
            pack_transposed_quad(matrix.data + column * matrix.column_stride + i,
                                 matrix.column_stride, panel + i * width + column, width);
    }
}

static void pack_panel(const struct matrix *source, float *panel)
{
    const struct matrix matrix = *source;
    const int64_t width = round_up(matrix.columns, LANES);

    if (matrix.column_stride != 1) {
        pack_strided(matrix, panel, width);
        return;
    }
    for (int64_t i = 0; i < matrix.depth; i++, panel += width) {
        const float *row = matrix.data + i * matrix.depth_stride;

        for (int64_t column = 0; column < width; column += LANES) {
            /* The rows are too far apart for the hardware to see what comes next. */
            if (i + PACK_AHEAD < matrix.depth)
                __builtin_prefetch(row + PACK_AHEAD * matrix.depth_stride + column);
            vec_store(panel + column, vec_load_up_to(row + column, matrix.columns - column));
        }
    }
}
