/* The integer kernels for AArch64, whose multiplications take signed bytes. */
#define KERNEL_TABLE integer_kernels_neon
#define INPUT_SHIFT SIGN_BIT

#include "backend/cpu/kernels/isa/neon.h"

VECTOR_INLINE void tile_accumulate(vec *sum, vec inputs, vec weights)
{
    int8x16_t shifted = (int8x16_t)((uvec)inputs ^ 0x80808080U), bytes = (int8x16_t)weights;
    int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(shifted), vget_low_s8(bytes)));
    int32x4_t high = vpaddlq_s16(vmull_high_s8(shifted, bytes));

    *sum = (vec)((uvec)*sum + (uvec)vpaddq_s32(low, high));
}

#include "backend/cpu/kernels/integer_table.h"
