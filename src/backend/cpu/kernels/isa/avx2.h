/* The vector layer for AVX2 with FMA. A 6 by 16 tile fills 12 of the 16 registers. */
#define LANES 8
#define TILE_VECTORS 2
#define TILE_ROWS 6, 6

#include <immintrin.h>

#include "backend/cpu/kernels/isa/vector.h"

VECTOR_INLINE __m256i first_lanes(int count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

VECTOR_INLINE vec vec_load_first(const float *data, int count)
{
    return _mm256_maskload_ps(data, first_lanes(count));
}

/* In pieces: the masked store is microcoded on AMD's cores. */
VECTOR_INLINE void vec_store_first(float *data, int count, vec value)
{
    __m128 part = _mm256_castps256_ps128(value);

    if (count & 4) {
        _mm_storeu_ps(data, part);
        part = _mm256_extractf128_ps(value, 1);
    }
    if (count & 2) {
        _mm_storeu_si64(data + (count & 4), _mm_castps_si128(part));
        part = _mm_movehl_ps(part, part);
    }
    if (count & 1)
        _mm_store_ss(data + (count & 6), part);
}

VECTOR_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

VECTOR_INLINE vec vec_if_less(vec a, vec b, vec then, vec otherwise)
{
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

VECTOR_INLINE vec vec_min(vec a, vec b)
{
    return _mm256_min_ps(a, b);
}

VECTOR_INLINE vec vec_max(vec a, vec b)
{
    return _mm256_max_ps(a, b);
}

VECTOR_INLINE vec vec_sqrt(vec value)
{
    return _mm256_sqrt_ps(value);
}

VECTOR_INLINE uvec vec_load_bytes(const uint8_t *data)
{
    return (uvec)_mm256_cvtepu8_epi32(_mm_loadu_si64(data));
}

VECTOR_INLINE void vec_store_bytes(uint8_t *data, uvec value)
{
    __m256i quads = _mm256_shuffle_epi8((__m256i)value, _mm256_set1_epi32(0x0C080400));

    _mm_storeu_si64(data, _mm_unpacklo_epi32(_mm256_castsi256_si128(quads),
                                             _mm256_extracti128_si256(quads, 1)));
}

VECTOR_INLINE vec vec_load_float16(const uint16_t *data)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)data));
}

VECTOR_INLINE void vec_store_float16(uint16_t *data, vec value)
{
    _mm_storeu_si128((void *)data, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}
