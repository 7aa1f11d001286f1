/* One encoder and one decoder for every small floating-point format. */
#include "tensor/minifloat.h"

#include <math.h>

#include "base/arithmetic.h"
#include "tensor/dtype.h"

enum specials {
    IEEE,        /* the top exponent holds infinity and NaN */
    TOP_IS_NAN,  /* only the all-ones magnitude is NaN */
    SIGN_IS_NAN, /* negative zero is NaN */
    ALL_FINITE,
};

static const struct format {
    int mantissa_bits;
    int bias;
    enum specials specials;
} formats[DTYPE_COUNT] = {
    [FRL_FLOAT16] = {.mantissa_bits = 10, .bias = 15, .specials = IEEE},
    [FRL_BFLOAT16] = {.mantissa_bits = 7, .bias = 127, .specials = IEEE},
    [FRL_FLOAT8_E4M3FN] = {.mantissa_bits = 3, .bias = 7, .specials = TOP_IS_NAN},
    [FRL_FLOAT8_E4M3FNUZ] = {.mantissa_bits = 3, .bias = 8, .specials = SIGN_IS_NAN},
    [FRL_FLOAT8_E5M2] = {.mantissa_bits = 2, .bias = 15, .specials = IEEE},
    [FRL_FLOAT8_E5M2FNUZ] = {.mantissa_bits = 2, .bias = 16, .specials = SIGN_IS_NAN},
    [FRL_FLOAT6_E2M3] = {.mantissa_bits = 3, .bias = 1, .specials = ALL_FINITE},
    [FRL_FLOAT6_E3M2] = {.mantissa_bits = 2, .bias = 3, .specials = ALL_FINITE},
    [FRL_FLOAT4_E2M1] = {.mantissa_bits = 1, .bias = 1, .specials = ALL_FINITE},
};

/* float8_e8m0 is an unsigned power of two, with no zero. */
enum {
    E8M0_BIAS = 127,
    E8M0_NAN = 255
};

static uint32_t sign_bit(frl_dtype dtype)
{
    return 1U << (dtype_bits(dtype) - 1);
}

static uint32_t largest_finite(frl_dtype dtype)
{
    const struct format *format = &formats[dtype];

    if (format->specials == IEEE)
        return sign_bit(dtype) - 1 - (1U << format->mantissa_bits);
    return sign_bit(dtype) - 1 - (format->specials == TOP_IS_NAN);
}

float minifloat_decode(frl_dtype dtype, uint32_t bits)
{
    const struct format *format = &formats[dtype];
    uint32_t magnitude = bits & (sign_bit(dtype) - 1);
    uint32_t implicit_one = 1U << format->mantissa_bits;
    int exponent = (int)(magnitude >> format->mantissa_bits);
    float value = NAN;

    if (dtype == FRL_FLOAT8_E8M0)
        return bits == E8M0_NAN ? NAN : float_from_bits(bits ? bits << 23 : 1U << 22);
    if (format->specials == SIGN_IS_NAN && bits == sign_bit(dtype))
        return NAN;
    if (magnitude <= largest_finite(dtype)) {
        value = ldexpf((float)(magnitude % implicit_one + (exponent ? implicit_one : 0)),
                       (exponent ? exponent : 1) - format->bias - format->mantissa_bits);
    } else if (format->specials == IEEE && magnitude % implicit_one == 0) {
        value = INFINITY;
    }
    return bits & sign_bit(dtype) ? -value : value;
}

static uint32_t encode_e8m0(double value, bool saturate)
{
    int exponent = 0;

    if (isnan(value))
        return E8M0_NAN;
    if (isinf(value))
        return E8M0_NAN - saturate;
    if (value == 0)
        return 0;
    int rounds_up = frexp(fabs(value), &exponent) >= 0.75;
    return (uint32_t)clamp64(exponent - 1 + rounds_up + E8M0_BIAS, 0, E8M0_NAN - saturate);
}

static uint32_t encode_nan(frl_dtype dtype, uint32_t sign)
{
    const struct format *format = &formats[dtype];

    if (format->specials == IEEE)
        return sign | (largest_finite(dtype) + 1) | 1U << (format->mantissa_bits - 1);
    return format->specials == TOP_IS_NAN ? sign | (sign_bit(dtype) - 1) : sign_bit(dtype);
}

uint32_t minifloat_encode(frl_dtype dtype, double value, bool saturate)
{
    const struct format *format = &formats[dtype];
    uint32_t sign = signbit(value) ? sign_bit(dtype) : 0;
    int64_t magnitude = isinf(value) ? INT64_MAX : 0;

    if (dtype == FRL_FLOAT8_E8M0)
        return encode_e8m0(value, saturate);
    if (isnan(value))
        return encode_nan(dtype, sign);
    if (isfinite(value) && value != 0) {
        /* A carry out of the rounded mantissa raises the exponent, as it should. */
        int exponent = (int)max64(ilogb(value), 1 - format->bias);

        magnitude = ((int64_t)(exponent + format->bias - 1) << format->mantissa_bits) +
                    llrint(ldexp(fabs(value), format->mantissa_bits - exponent));
    }
    if (magnitude == 0 && format->specials == SIGN_IS_NAN)
        return 0;
    if (magnitude <= largest_finite(dtype))
        return sign | (uint32_t)magnitude;
    if (saturate || format->specials == ALL_FINITE)
        return sign | largest_finite(dtype);
    return format->specials == IEEE ? sign | (largest_finite(dtype) + 1) : encode_nan(dtype, sign);
}
