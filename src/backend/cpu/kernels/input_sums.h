/* The sum of a row's inputs, for the file that includes this. That has defined INPUT_SHIFT, and
 * tile_accumulate, which adds the four products of each word of unsigned inputs and signed weights.
 * Sums are int32, in the bits of a `vec`. */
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
