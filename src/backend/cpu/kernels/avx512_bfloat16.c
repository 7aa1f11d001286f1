/* The bfloat16 kernels for AVX-512 with BF16. */
#include "backend/cpu/kernels/isa/avx512.h"
#include "backend/cpu/narrow_kernels.h"

VECTOR_INLINE void accumulate_pairs(vec *sum, vec inputs, vec weights)
{
    vec result = *sum;

    __asm__("vdpbf16ps %2, %1, %0" : "+v"(result) : "v"(inputs), "v"(weights));
    *sum = result;
}

#define tile_accumulate accumulate_pairs
#include "backend/cpu/kernels/float_tile.h"

static void narrow(const float *input, uint16_t *output, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES) {
        __mmask16 lanes = (__mmask16)((1U << min64(count - i, LANES)) - 1);

        _mm256_mask_storeu_epi16(
            output + i, lanes,
            (__m256i)_mm512_cvtneps_pbh(_mm512_maskz_loadu_ps(lanes, input + i)));
    }
}

const struct bfloat16_kernels bfloat16_kernels_avx512 = {gemm_tile, narrow};
