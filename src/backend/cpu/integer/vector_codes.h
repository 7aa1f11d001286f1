/* Between floats and the bytes of quantized tensors. */
#ifndef FRL_BACKEND_CPU_INTEGER_VECTOR_CODES_H
#define FRL_BACKEND_CPU_INTEGER_VECTOR_CODES_H

#include "backend/cpu/integer/codes.h"
#include "backend/cpu/kernels/isa/vector.h"

VECTOR_INLINE uvec load_bytes_up_to(const uint8_t *data, int64_t available)
{
    if (__builtin_expect(available >= LANES, 1))
        return vec_load_bytes(data);
#ifdef FOR_AVX512
    return (uvec)_mm512_cvtepu8_epi32(
        _mm_maskz_loadu_epi8((__mmask16)((1U << available) - 1), data));
#else
    uint8_t copy[LANES] = {0};

    memcpy(copy, data, (size_t)available);
    return vec_load_bytes(copy);
#endif
}

VECTOR_INLINE void store_bytes_up_to(uint8_t *data, int64_t available, uvec value)
{
    if (__builtin_expect(available >= LANES, 1)) {
        vec_store_bytes(data, value);
        return;
    }
#ifdef FOR_AVX512
    _mm_mask_storeu_epi8(data, (__mmask16)((1U << available) - 1),
                         _mm512_cvtepi32_epi8((__m512i)value));
#else
    uint8_t copy[LANES];

    vec_store_bytes(copy, value);
    memcpy(data, copy, (size_t)available);
#endif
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
    /* Packing saturates what is too low, and NaN. */
#ifdef FOR_AVX2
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
#elif defined(FOR_AVX512)
    const __m512i lowest = _mm512_set1_epi16((int16_t)encoder.lowest_step);
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);

    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        steps[i] = (vec)_mm512_cvtps_epi32(vec_min(vec_set(encoder.high), steps[i]));
    const __m512i packed = _mm512_packus_epi16(
        _mm512_subs_epi16(_mm512_packs_epi32((__m512i)steps[0], (__m512i)steps[1]), lowest),
        _mm512_subs_epi16(_mm512_packs_epi32((__m512i)steps[2], (__m512i)steps[3]), lowest));
    const __m512i bytes = _mm512_permutexvar_epi32(
        order,
        _mm512_add_epi8(packed, _mm512_set1_epi8((char)(encoder.lowest_step + encoder.zero))));

    _mm256_storeu_si256((void *)first, _mm512_castsi512_si256(bytes));
    _mm256_storeu_si256((void *)second, _mm512_extracti64x4_epi64(bytes, 1));
#else
    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        vec_store_bytes((i < 2 ? first : second) + i % 2 * LANES,
                        encode(saturate(steps[i], encoder.low, encoder.high), encoder.zero));
#endif
}

#endif
