/* The integer kernels where a word's products are summed in 32 bits, for the file that includes
 * this. That has defined KERNEL_TABLE, and what input_sums.h asks for. */
#include "backend/cpu/compact/dot_tile.h"
#include "backend/cpu/kernels/input_sums.h"

VECTOR_INLINE void tile_start(const struct gemm_tile *tile, vec sums[][TILE_VECTORS], int rows,
                              int vectors)
{
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[row][v] = vec_set(0);
    }
}

VECTOR_INLINE void tile_finish(const struct gemm_tile *tile, vec sums[][TILE_VECTORS], int rows,
                               int vectors)
{
    const int64_t stride = tile->output_stride;
    float *output = tile->output;

    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_store(output + row * stride + v * LANES, sums[row][v]);
    }
}

#include "backend/cpu/kernels/tile.h"

static void multiply(const struct gemm_tile *given, const struct panel_runs *runs)
{
    static const int tallest[] = {TILE_ROWS};
    const int most = tallest[(unsigned)(given->column_count - 1) / LANES];
    struct gemm_tile tile = *given;

    for (int left = given->row_count; left > 0; left -= tile.row_count) {
        /* The last two share their rows, so that neither is thin. */
        tile.row_count = left <= most ? left : left < 2 * most ? left / 2 : most;
        gemm_tile(&tile);
        tile.rows += tile.row_count;
        tile.output += tile.row_count * tile.output_stride;
        tile.prefetch =
            (const char *)((uintptr_t)tile.prefetch + (uintptr_t)(tile.prefetch_step * tile.depth));
    }
}

#ifndef STACKED_DEPTHWISE
#define STACKED_DEPTHWISE NULL
#endif

const struct integer_kernels KERNEL_TABLE = {INPUT_SHIFT, false,          multiply,
                                             sum_inputs,  multiply_codes, STACKED_DEPTHWISE};
