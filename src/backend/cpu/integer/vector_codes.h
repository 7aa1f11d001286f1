/* Between floats and the bytes of quantized tensors. */
#ifndef FRL_BACKEND_CPU_INTEGER_VECTOR_CODES_H
#define FRL_BACKEND_CPU_INTEGER_VECTOR_CODES_H

#include "backend/cpu/integer/codes.h"
#include "backend/cpu/kernels/isa/vector.h"

VECTOR_INLINE uvec load_bytes_up_to(const uint8_t *data, int64_t available)
{
    if (__builtin_expect(available >= LANES, 1))
        return vec_load_bytes(data);
    uint8_t copy[LANES] = {0};

    memcpy(copy, data, (size_t)available);
    return vec_load_bytes(copy);
}

VECTOR_INLINE void store_bytes_up_to(uint8_t *data, int64_t available, uvec value)
{
    uint8_t copy[LANES];

    if (__builtin_expect(available >= LANES, 1)) {
        vec_store_bytes(data, value);
        return;
    }
    vec_store_bytes(copy, value);
    memcpy(data, copy, (size_t)available);
}

/* code - zero */
VECTOR_INLINE vec steps_of(struct byte_codes codes, uvec bytes)
{
    const uint32_t flip = codes.is_signed ? SIGN_BIT : 0;

    return __builtin_convertvector((ivec)((bytes ^ flip) - (flip + (uint32_t)codes.zero)), vec);
}

VECTOR_INLINE vec decode(struct byte_codes codes, uvec bytes)
{
    return steps_of(codes, bytes) * codes.scale;
}

/* The low bytes are the codes of `steps`, which must be in range. */
VECTOR_INLINE uvec encode(vec steps, int32_t zero)
{
    return (uvec)(steps + rounder) + (uint32_t)zero;
}

/* Stores the codes of two whole vectors. */
VECTOR_INLINE void store_encoded_pair(uint8_t *data, const vec *steps, int32_t zero)
{
#ifdef FOR_AVX2
    /* Quarters 0 and 2 of the bytes in the low half, and 1 and 3 in the high one. */
    const __m256i order =
        _mm256_setr_epi32(0x06040200, -1, 0x0E0C0A08, -1, -1, 0x06040200, -1, 0x0E0C0A08);
    const __m256i halves = _mm256_shuffle_epi8(
        _mm256_packs_epi32(_mm256_cvtps_epi32(steps[0]), _mm256_cvtps_epi32(steps[1])), order);
    const __m128i bytes =
        _mm_or_si128(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));

    _mm_storeu_si128((void *)data, _mm_add_epi8(bytes, _mm_set1_epi8((char)zero)));
#else
    vec_store_bytes(data, encode(steps[0], zero));
    vec_store_bytes(data + LANES, encode(steps[1], zero));
#endif
}

/* NaN gives `low`. */
VECTOR_INLINE vec saturate(vec value, float low, float high)
{
    return vec_min(vec_max(value, vec_set(low)), vec_set(high));
}

#endif
