/* The integer kernels for AArch64 with its dot product, which takes signed bytes. */
#define KERNEL_TABLE integer_kernels_neon_dotprod
#define INPUT_SHIFT SIGN_BIT

#include "backend/cpu/kernels/isa/neon.h"

VECTOR_INLINE void tile_accumulate(vec *sum, vec inputs, vec weights)
{
    *sum = (vec)vdotq_s32((int32x4_t)*sum, (int8x16_t)((uvec)inputs ^ 0x80808080U),
                          (int8x16_t)weights);
}

#include "backend/cpu/kernels/integer_table.h"
