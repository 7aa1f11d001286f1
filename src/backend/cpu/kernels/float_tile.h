/* The tile whose sums are float32. So are its words, unless the includer has other multiplying. */
#include "backend/cpu/kernels/vector.h"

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

VECTOR_INLINE void tile_finish(const struct gemm_tile *tile, vec sums[][TILE_VECTORS], int rows,
                               int vectors)
{
    const int columns = tile->column_count;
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

#include "backend/cpu/kernels/tile.h"
