/* The tile whose sums are float32. So are its words, unless the includer has other multiplying. */
#include "backend/cpu/kernels/isa/vector.h"

#ifndef tile_accumulate
#define tile_accumulate vec_accumulate
#endif

/* The output and the residual are often not in cache, and there is a whole tile's time to fetch
 * them. */
VECTOR_INLINE void prefetch_ends(const struct gemm_tile *tile, int rows, int vectors)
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

VECTOR_INLINE void tile_start(const struct gemm_tile *tile, vec sums[][TILE_VECTORS], int rows,
                              int vectors)
{
    const float *bias = tile->resumes ? NULL : tile->epilogue.bias;

    if (!tile->is_warm)
        prefetch_ends(tile, rows, vectors);
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        vec start =
            bias ? vec_load_up_to(bias + v * LANES, tile->column_count - v * LANES) : vec_set(0);

        UNROLLED
        for (int row = 0; row < rows; row++)
            sums[row][v] = start;
    }
}

/* `last` is how many lanes of the last vector are wanted. */
VECTOR_INLINE void add_rows(vec sums[][TILE_VECTORS], const float *data, int64_t stride, int rows,
                            int vectors, int last)
{
    UNROLLED
    for (int row = 0; row < rows; row++, data += stride) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[row][v] += vec_load_up_to(data + v * LANES, v + 1 < vectors ? LANES : last);
    }
}

VECTOR_INLINE void tile_finish(const struct gemm_tile *tile, vec sums[][TILE_VECTORS], int rows,
                               int vectors)
{
    const int last = tile->column_count - (vectors - 1) * LANES;
    const float low = tile->epilogue.low, high = tile->epilogue.high;
    const int64_t stride = tile->output_stride;
    float *output = tile->output;

    if (tile->resumes)
        add_rows(sums, output, stride, rows, vectors, last);
    if (tile->epilogue.residual)
        add_rows(sums, tile->epilogue.residual, stride, rows, vectors, last);
    if (low != -INFINITY || high != INFINITY) {
        UNROLLED
        for (int row = 0; row < rows; row++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[row][v] = vec_clamp(sums[row][v], low, high);
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++, output += stride) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_store_up_to(output + v * LANES, v + 1 < vectors ? LANES : last, sums[row][v]);
    }
}

#include "backend/cpu/kernels/tile.h"
