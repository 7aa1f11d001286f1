/* The vector layer that the kernels are written over. A header in isa/ defines LANES, TILE_VECTORS
 * and TILE_ROWS, includes this, and defines the operations that are only declared here. The
 * operators + - * / work on vectors as they are. */
#ifndef FRL_BACKEND_CPU_KERNELS_ISA_VECTOR_H
#define FRL_BACKEND_CPU_KERNELS_ISA_VECTOR_H

#include <math.h>
#include <string.h>

#include "backend/cpu/kernels.h"

/* With a sanitizer's checks in each copy, the unrolled kernels would take minutes to compile. */
#ifdef FERRULE_SANITIZED
#define VECTOR_INLINE static inline
#define UNROLLED
#else
#define VECTOR_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#endif

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ivec __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t uvec __attribute__((vector_size(LANES * sizeof(float))));

/* For 0 < count < LANES. The other lanes load as zero. */
VECTOR_INLINE vec vec_load_first(const float *data, int count);
VECTOR_INLINE void vec_store_first(float *data, int count, vec value);
VECTOR_INLINE vec vec_fma(vec a, vec b, vec c);
VECTOR_INLINE vec vec_if_less(vec a, vec b, vec then, vec otherwise);
/* Each gives `b` if either is NaN. */
VECTOR_INLINE vec vec_min(vec a, vec b);
VECTOR_INLINE vec vec_max(vec a, vec b);
VECTOR_INLINE vec vec_sqrt(vec value);
/* LANES bytes, one in each lane. A store keeps each lane's low byte. */
VECTOR_INLINE uvec vec_load_bytes(const uint8_t *data);
VECTOR_INLINE void vec_store_bytes(uint8_t *data, uvec value);
/* LANES float16 values. A store rounds to nearest even. */
VECTOR_INLINE vec vec_load_float16(const uint16_t *data);
VECTOR_INLINE void vec_store_float16(uint16_t *data, vec value);

/* Adding it leaves a float's nearest integer in the low bits. */
static const float rounder = 0x1.8p23F;

/* vec_fma in place. Left to itself, GCC shuffles a tile's sums between registers. */
VECTOR_INLINE void vec_accumulate(vec *sum, vec a, vec b)
{
#if defined(__FMA__) && defined(__x86_64__) && LANES > 4
    vec result = *sum;

    __asm__("vfmadd231ps %2, %1, %0" : "+v"(result) : "v"(a), "v"(b));
    *sum = result;
#else
    *sum = vec_fma(a, b, *sum);
#endif
}

VECTOR_INLINE vec vec_set(float value)
{
    return value - (vec){0};
}

/* Four bytes of any type in every lane. */
VECTOR_INLINE vec vec_repeat_word(const void *data)
{
    uint32_t word;

    memcpy(&word, data, sizeof word);
    return (vec)(word + (uvec){0});
}

VECTOR_INLINE vec vec_load(const float *data)
{
    vec result;

    memcpy(&result, data, sizeof result);
    return result;
}

VECTOR_INLINE void vec_store(float *data, vec value)
{
    memcpy(data, &value, sizeof value);
}

/* A whole vector, or the `available` elements if those are fewer. */
VECTOR_INLINE vec vec_load_up_to(const float *data, int64_t available)
{
    return __builtin_expect(available >= LANES, 1) ? vec_load(data)
                                                   : vec_load_first(data, (int)available);
}

VECTOR_INLINE void vec_store_up_to(float *data, int64_t available, vec value)
{
    if (__builtin_expect(available >= LANES, 1))
        vec_store(data, value);
    else
        vec_store_first(data, (int)available, value);
}

typedef uint16_t half_vec __attribute__((vector_size(LANES * sizeof(uint16_t))));

VECTOR_INLINE vec vec_load_bfloat16(const uint16_t *data)
{
#if LANES == 16
    return (vec)((uvec)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)data)) << 16);
#elif LANES == 8
    return (vec)((uvec)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)data)) << 16);
#else
    half_vec halves;

    memcpy(&halves, data, sizeof halves);
    return (vec)(__builtin_convertvector(halves, uvec) << 16);
#endif
}

/* From element `index` on of floats that are stored as float16, bfloat16, or else float32. */
VECTOR_INLINE vec vec_load_as(frl_dtype stored, const void *data, int64_t index)
{
    if (stored == FRL_BFLOAT16)
        return vec_load_bfloat16((const uint16_t *)data + index);
    return stored == FRL_FLOAT16 ? vec_load_float16((const uint16_t *)data + index)
                                 : vec_load((const float *)data + index);
}

/* Calls an inlined function with the storage as a constant, and as its last argument. */
#define FOR_STORAGE(stored, function, ...)                           \
    ((stored) == FRL_BFLOAT16  ? function(__VA_ARGS__, FRL_BFLOAT16) \
     : (stored) == FRL_FLOAT16 ? function(__VA_ARGS__, FRL_FLOAT16)  \
                               : function(__VA_ARGS__, FRL_FLOAT32))

VECTOR_INLINE void vec_store_bfloat16(uint16_t *data, vec value)
{
    const uvec bits = (uvec)value, is_nan = (uvec)((ivec)(bits & INT32_MAX) > 0x7F800000);
    const uvec rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    const half_vec halves =
        __builtin_convertvector((rounded & ~is_nan) | ((bits >> 16 | 0x40) & is_nan), half_vec);

    memcpy(data, &halves, sizeof halves);
}

/* Puts `filler` in the lanes from `available` on. */
VECTOR_INLINE vec vec_fill_from(vec value, int64_t available, float filler)
{
    static const float lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

    if (__builtin_expect(available >= LANES, 1))
        return value;
    return vec_if_less(vec_load(lane_numbers), vec_set((float)available), value, vec_set(filler));
}

/* A NaN stays one. */
VECTOR_INLINE vec vec_clamp(vec value, float low, float high)
{
    return vec_min(vec_set(high), vec_max(vec_set(low), value));
}

VECTOR_INLINE vec vec_abs(vec value)
{
    return (vec)((ivec)value & INT32_MAX);
}

VECTOR_INLINE vec vec_with_sign(vec magnitude, vec sign)
{
    return (vec)((ivec)magnitude | ((ivec)sign & INT32_MIN));
}

VECTOR_INLINE vec vec_combine(vec a, vec b, bool to_maximum)
{
    return to_maximum ? vec_max(a, b) : a + b;
}

/* A tree, which is shorter than a chain and rounds less. */
VECTOR_INLINE float vec_reduce(vec x, bool to_maximum)
{
#if LANES == 16
#define SWAPPED(x, bit) \
    __builtin_shufflevector(x, x, FOUR(0, bit), FOUR(4, bit), FOUR(8, bit), FOUR(12, bit))
#elif LANES == 8
#define SWAPPED(x, bit) __builtin_shufflevector(x, x, FOUR(0, bit), FOUR(4, bit))
#else
#define SWAPPED(x, bit) __builtin_shufflevector(x, x, FOUR(0, bit))
#endif
#define FOUR(lane, bit) \
    (lane) ^ (bit), ((lane) + 1) ^ (bit), ((lane) + 2) ^ (bit), ((lane) + 3) ^ (bit)
#if LANES == 16
    x = vec_combine(x, SWAPPED(x, 8), to_maximum);
#endif
#if LANES >= 8
    x = vec_combine(x, SWAPPED(x, 4), to_maximum);
#endif
    x = vec_combine(x, SWAPPED(x, 2), to_maximum);
    return vec_combine(x, SWAPPED(x, 1), to_maximum)[0];
}

#endif
