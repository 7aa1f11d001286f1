/* Floating-point formats of 16 bits and fewer. */
#ifndef FRL_TENSOR_MINIFLOAT_H
#define FRL_TENSOR_MINIFLOAT_H

#include <ferrule/tensor.h>

float minifloat_decode(frl_dtype dtype, uint32_t bits);

/* Rounds to nearest even. Beyond the range: the largest finite value if `saturate`, else infinity,
 * or NaN where the format has no infinity. Formats with neither always saturate. */
uint32_t minifloat_encode(frl_dtype dtype, double value, bool saturate);

static inline uint32_t float_to_bits(float value)
{
    uint32_t bits;

    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits)
{
    float value;

    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float bfloat16_to_float(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}

static inline uint16_t bfloat16_from_float(float value)
{
    uint32_t bits = float_to_bits(value);

    if ((bits & 0x7FFFFFFF) > 0x7F800000)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static inline float float16_to_float(uint16_t bits)
{
    const uint32_t rebias = (127 - 15) << 23;
    uint32_t magnitude = bits & 0x7FFFU;
    uint32_t wide = (magnitude << 13) + rebias;

    if (magnitude >= 0x7C00)
        wide += rebias;
    else if (magnitude < 0x400)
        wide = float_to_bits((float)magnitude * 0x1p-24F);
    return float_from_bits(wide | (bits & 0x8000U) << 16);
}

static inline uint16_t float16_from_float(float value)
{
    const uint32_t rebias = (127 - 15) << 23;
    uint32_t magnitude = float_to_bits(value) & 0x7FFFFFFF;
    uint32_t narrow = (magnitude - rebias + 0xFFF + (magnitude >> 13 & 1)) >> 13;

    if (magnitude >= float_to_bits(65520))
        narrow = magnitude > 0x7F800000 ? 0x7E00 : 0x7C00;
    else if (magnitude < float_to_bits(0x1p-14F)) /* Adding 0.5 rounds to a multiple of 2^-24. */
        narrow = float_to_bits(float_from_bits(magnitude) + 0.5F) - float_to_bits(0.5F);
    return (uint16_t)(narrow | (float_to_bits(value) >> 16 & 0x8000));
}

#endif
