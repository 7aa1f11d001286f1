/* The integer tiles, for the file that includes this. That has defined KERNEL_TABLE, INPUT_SHIFT,
 * and tile_accumulate, which adds the four products of each word of unsigned inputs and signed
 * weights. Sums are int32, in the bits of a `vec`. */
#include "backend/cpu/kernels/isa/vector.h"
#include "backend/cpu/narrow_kernels.h"

static uint32_t sum_inputs(const struct gemm_tile *tile, int row)
{
    const vec ones = vec_repeat_word((const uint8_t[]){1, 1, 1, 1});
    uint32_t total = INPUT_SHIFT * WORD_BYTES * (uint32_t)(tile->taps * tile->depth);
    vec sums = {0};

    for (int64_t tap = 0; tap < tile->taps; tap++) {
        const uint8_t *bytes = (const uint8_t *)tile->rows[tap * tile->row_count + row];
        int64_t i = 0;

        for (; i + LANES <= tile->depth; i += LANES)
            tile_accumulate(&sums, vec_load((const float *)(bytes + i * WORD_BYTES)), ones);
        for (i *= WORD_BYTES; i < tile->depth * WORD_BYTES; i++)
            total += bytes[i] - (uint32_t)INPUT_SHIFT;
    }
    for (int lane = 0; lane < LANES; lane++)
        total += ((uvec)sums)[lane];
    return total;
}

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

const struct integer_kernels KERNEL_TABLE = {
    .input_shift = INPUT_SHIFT,
    .gemm_tile = gemm_tile,
    .sum_inputs = sum_inputs,
#ifdef SUMS_IN_RUNS
    .run_tile = run_tile,
    .add_spills = add_spills,
#endif
};
