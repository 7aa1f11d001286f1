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

/* code - zero. A byte in the low bits of `rounder` is added to it. */
VECTOR_INLINE vec steps_of(struct byte_codes codes, uvec bytes)
{
    const uvec base = (uvec)vec_set(rounder) + (uint32_t)(codes.is_signed ? SIGN_BIT : 0);

    return (vec)(bytes ^ base) - (vec)(base + (uint32_t)codes.zero);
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

/* NaN gives `low`. */
VECTOR_INLINE vec saturate(vec value, float low, float high)
{
    return vec_min(vec_max(value, vec_set(low)), vec_set(high));
}

/* Long chains of operations go side by side, this many, or the CPU's queues would fill with those
 * that wait. */
enum {
    CHAINS = 4
};

/* Ends a stage of the chains. Else the compiler would write one whole chain after another. */
VECTOR_INLINE void side_by_side(vec *values)
{
#ifdef __AVX2__
    __asm__ volatile("" : "+v"(values[0]), "+v"(values[1]), "+v"(values[2]), "+v"(values[3]));
#endif
}

/* From steps to codes. The bounds are at most 255 apart. */
struct encoder {
    float low, high;
    int32_t zero, lowest_step;
};

VECTOR_INLINE struct encoder encoder_of(float low, float high, int32_t zero)
{
    return (struct encoder){low, high, zero,
                            (int32_t)(((low < high ? low : high) + rounder) - rounder)};
}

/* Saturates and encodes the steps of the chains, of which two go to each place. */
VECTOR_INLINE void store_encoded(uint8_t *first, uint8_t *second, vec *steps,
                                 struct encoder encoder)
{
#ifdef FOR_AVX2
    /* Packing saturates what is too low, and NaN. */
    const __m256i lowest = _mm256_set1_epi16((int16_t)encoder.lowest_step);

    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        steps[i] = vec_min(vec_set(encoder.high), steps[i]);
    side_by_side(steps);
    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        steps[i] = (vec)_mm256_cvtps_epi32(steps[i]);
    side_by_side(steps);
    const __m256i packed = _mm256_packus_epi16(
        _mm256_subs_epi16(_mm256_packs_epi32((__m256i)steps[0], (__m256i)steps[1]), lowest),
        _mm256_subs_epi16(_mm256_packs_epi32((__m256i)steps[2], (__m256i)steps[3]), lowest));
    const __m256i bytes =
        _mm256_add_epi8(packed, _mm256_set1_epi8((char)(encoder.lowest_step + encoder.zero)));
    const __m128i lower = _mm256_castsi256_si128(bytes), upper = _mm256_extracti128_si256(bytes, 1);

    _mm_storeu_si128((void *)first, _mm_unpacklo_epi32(lower, upper));
    _mm_storeu_si128((void *)second, _mm_unpackhi_epi32(lower, upper));
#else
    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        vec_store_bytes((i < 2 ? first : second) + i % 2 * LANES,
                        encode(saturate(steps[i], encoder.low, encoder.high), encoder.zero));
#endif
}

#endif
