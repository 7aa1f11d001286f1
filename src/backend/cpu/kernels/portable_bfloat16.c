/* The bfloat16 kernels for any CPU. They gain no speed, but show what the precision costs. */
#include "backend/cpu/kernels/isa/portable.h"
#include "backend/cpu/narrow_kernels.h"
#include "tensor/minifloat.h"

VECTOR_INLINE void accumulate_pairs(vec *sum, vec inputs, vec weights)
{
    *sum += (vec)((uvec)inputs >> 16 << 16) * (vec)((uvec)weights >> 16 << 16);
    *sum += (vec)((uvec)inputs << 16) * (vec)((uvec)weights << 16);
}

#define tile_accumulate accumulate_pairs
#include "backend/cpu/kernels/float_tile.h"

static void narrow(const float *input, uint16_t *output, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        output[i] = bfloat16_from_float(fabsf(input[i]) < 0x1p-126F ? 0 * input[i] : input[i]);
}

const struct bfloat16_kernels bfloat16_kernels_portable = {gemm_tile, narrow};
