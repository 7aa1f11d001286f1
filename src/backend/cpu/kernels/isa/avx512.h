/* The vector layer for AVX-512. The usual tile is 6 by 64, whose sums fill 24 of the 32 registers.
 * More than eight rows would have too many pointers for the general registers. */
#define LANES 16
#define TILE_VECTORS 4
#define TILE_ROWS 8, 8, 8, 6

#include <immintrin.h>

#include "backend/cpu/kernels/isa/vector.h"

VECTOR_INLINE vec vec_load_first(const float *data, int count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), data);
}

VECTOR_INLINE void vec_store_first(float *data, int count, vec value)
{
    _mm512_mask_storeu_ps(data, (__mmask16)((1U << count) - 1), value);
}

VECTOR_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm512_fmadd_ps(a, b, c);
}

VECTOR_INLINE vec vec_if_less(vec a, vec b, vec then, vec otherwise)
{
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
}

VECTOR_INLINE vec vec_min(vec a, vec b)
{
    return _mm512_min_ps(a, b);
}

VECTOR_INLINE vec vec_max(vec a, vec b)
{
    return _mm512_max_ps(a, b);
}

VECTOR_INLINE vec vec_sqrt(vec value)
{
    return _mm512_sqrt_ps(value);
}

VECTOR_INLINE uvec vec_load_bytes(const uint8_t *data)
{
    return (uvec)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)data));
}

VECTOR_INLINE void vec_store_bytes(uint8_t *data, uvec value)
{
    _mm_storeu_si128((void *)data, _mm512_cvtepi32_epi8((__m512i)value));
}

VECTOR_INLINE vec vec_load_float16(const uint16_t *data)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)data));
}

VECTOR_INLINE void vec_store_float16(uint16_t *data, vec value)
{
    _mm256_storeu_si256((void *)data,
                        _mm512_maskz_cvtps_ph(UINT16_MAX, value, _MM_FROUND_TO_NEAREST_INT));
}
