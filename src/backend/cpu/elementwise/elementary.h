/* Vector forms of the logarithm, trigonometry and rounding. The polynomials are minimax fits; each
 * function is within 5e-7 of the exact value, relative to that. */
#ifndef FRL_BACKEND_CPU_ELEMENTWISE_ELEMENTARY_H
#define FRL_BACKEND_CPU_ELEMENTWISE_ELEMENTARY_H

#include <float.h>

#include "backend/cpu/kernels/math.h"

VECTOR_INLINE vec vec_copy_sign(vec value, vec sign)
{
    return vec_with_sign(vec_abs(value), sign);
}

VECTOR_INLINE vec vec_round(vec x)
{
    const float first_whole = 0x1p23F;
    const vec magnitude = vec_abs(x);

    return vec_if_less(magnitude, vec_set(first_whole),
                       vec_with_sign(magnitude + first_whole - first_whole, x), x);
}

VECTOR_INLINE vec vec_floor(vec x)
{
    const vec nearest = vec_round(x);

    return vec_if_less(x, nearest, nearest - 1, nearest);
}

/* A positive, finite x is 2^exponent times a number from 2/3 to 4/3, whose logarithm this gives. */
VECTOR_INLINE vec log_of_fraction(vec x, vec *exponent)
{
    const uint32_t two_thirds = 0x3F2AAAAB;
    const ivec power = (ivec)((uvec)x - two_thirds) >> 23;
    const vec rest = (vec)((uvec)x - ((uvec)power << 23)) - 1;
    const vec curve = POLYNOMIAL(rest, 0.14026536F, -0.153888002F, 0.139957756F, -0.164159179F,
                                 0.200111702F, -0.250078201F, 0.333331972F, -0.499999374F);

    *exponent = __builtin_convertvector(power, vec);
    return vec_fma(curve, rest * rest, rest);
}

VECTOR_INLINE vec log_of_positive(vec x)
{
    vec exponent;
    const vec rest = log_of_fraction(x, &exponent);

    return vec_fma(exponent, vec_set((float)M_LN2), rest);
}

/* A denormal counts as 0, as it does in every kernel. */
VECTOR_INLINE vec vec_log(vec x)
{
    const vec edge = vec_if_less(x, vec_set(0), vec_set(NAN), vec_set(-INFINITY));

    return vec_if_less(x, vec_set(FLT_MIN), edge,
                       vec_if_less(x, vec_set(INFINITY), log_of_positive(x), x));
}

/* For a y that is small and not whole. Its leading bits have an exact product with x's exponent,
 * which would otherwise bring a large error. */
VECTOR_INLINE vec vec_fractional_power(vec x, float y)
{
    const vec leading = (vec)((uvec)vec_set(y) & 0xFFFFF000), size = vec_abs(x);
    vec exponent;
    const vec fraction = log_of_fraction(size, &exponent) * (float)(y * M_LOG2E);
    const vec small = vec_fma(y - leading, exponent, fraction), large = leading * exponent;
    const vec whole = large + small + rounder - rounder, rest = large - whole + small;
    /* In two halves, since the power may be out of range where the result is not. */
    const vec bounded = vec_clamp(whole, -250, 250), half = bounded * 0.5F + rounder;
    vec power;

    exp2_series(&rest, &power, 1);
    power = power * power_of_two(half, 0) * power_of_two(bounded - (half - rounder) + rounder, 0);
    power = vec_if_less(x, vec_set(0), vec_set(NAN), power);
    power = vec_if_less(size, vec_set(FLT_MIN), vec_set(y > 0 ? 0 : INFINITY), power);
    return vec_if_less(size, vec_set(INFINITY), power, y > 0 ? size : 1 / size);
}

/* The second term makes up for what the sum has rounded away. */
VECTOR_INLINE vec log1p_from(vec x, vec log_of_sum)
{
    const vec sum = x + 1;

    return vec_if_less(vec_abs(log_of_sum), vec_set(1), log_of_sum + (x - (sum - 1)) / sum,
                       log_of_sum);
}

VECTOR_INLINE vec vec_log1p(vec x)
{
    return log1p_from(x, vec_log(x + 1));
}

/* It loses precision as a positive x grows past 1. */
VECTOR_INLINE vec expm1_of_small(vec x)
{
    x = vec_clamp(x * (float)M_LOG2E, -64, 127);
    exp2m1_together(&x, 1);
    return x;
}

VECTOR_INLINE vec vec_expm1(vec x)
{
    return vec_if_less(x, vec_set(1), expm1_of_small(x), vec_exp(x) - 1);
}

/* Up to here, multiples of pi are taken off exactly enough. That needs products to be exact. */
#ifdef FOR_PORTABLE
static const float largest_angle = 0x1p14F;
#else
static const float largest_angle = 0x1p20F;
#endif

/* sin(x + phase * pi) in place, for a phase of 0 or 1/2. */
VECTOR_INLINE void sines_together(vec *x, int count, float phase)
{
    static const float parts_of_pi[] = {0x1.92p1F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4612p-33F};
    const vec inverse = vec_set((float)M_1_PI);
    vec rounded[TOGETHER], turns[TOGETHER], series[TOGETHER];

    EACH(count, rounded[j] = phase == 0 ? vec_fma(x[j], inverse, vec_set(rounder))
                                        : vec_fma(x[j], inverse, vec_set(phase)) + rounder);
    EACH(count, turns[j] = rounded[j] - rounder - phase);
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(parts_of_pi); i++)
        EACH(count, x[j] = vec_fma(turns[j], vec_set(-parts_of_pi[i]), x[j]));
    EACH(count, x[j] = (vec)((uvec)x[j] ^ (uvec)rounded[j] << 31));
    EACH(count, turns[j] = x[j] * x[j]);
    POLYNOMIALS(turns, series, count, 2.5962604e-06F, -0.000198053996F, 0.0083330106F,
                -0.166666582F, 1);
    EACH(count, x[j] *= series[j]);
}

/* The angle of the point (x, y), neither of which is negative. */
VECTOR_INLINE vec angle_of(vec x, vec y)
{
    const vec ratio = vec_if_less(x, y, x, y) / vec_if_less(x, y, y, x);
    const vec angle = ratio * POLYNOMIAL(ratio * ratio, 0.00292055961F, -0.0163674373F,
                                         0.0432111323F, -0.0755215809F, 0.106659807F, -0.142110497F,
                                         0.199937716F, -0.333331525F, 1);

    return vec_if_less(x, y, (float)M_PI_2 - angle, angle);
}

VECTOR_INLINE vec vec_asin(vec x)
{
    return vec_copy_sign(angle_of(vec_sqrt((1 - x) * (1 + x)), vec_abs(x)), x);
}

VECTOR_INLINE vec vec_acos(vec x)
{
    const vec angle = angle_of(vec_abs(x), vec_sqrt((1 - x) * (1 + x)));

    return vec_if_less(x, vec_set(0), (float)M_PI - angle, angle);
}

/* (e^|x| + sign * e^-|x|) / 2. The root of e^|x| does not overflow before the result does. */
VECTOR_INLINE vec hyperbolic(vec x, float sign)
{
    const vec root = vec_exp(vec_abs(x) * 0.5F), half = root * 0.5F * root;

    return half + 0.25F * sign / half;
}

VECTOR_INLINE vec vec_sinh(vec x)
{
    const vec near_zero =
        x * POLYNOMIAL(x * x, 1.0F / 362880, 1.0F / 5040, 1.0F / 120, 1.0F / 6, 1);

    return vec_if_less(vec_abs(x), vec_set(1), near_zero, vec_with_sign(hyperbolic(x, -1), x));
}

/* log(1 + excess); but log(2 x) where x is so large that the excess, 2 x - 1, could overflow. */
VECTOR_INLINE vec area_function(vec x, vec excess)
{
    const vec large = vec_set(0x1p30F);

    return vec_log1p(vec_if_less(x, large, excess, x)) +
           vec_if_less(x, large, vec_set(0), vec_set((float)M_LN2));
}

VECTOR_INLINE vec vec_asinh(vec x)
{
    const vec size = vec_abs(x), square = x * x;

    return vec_copy_sign(area_function(size, size + square / (1 + vec_sqrt(1 + square))), x);
}

VECTOR_INLINE vec vec_acosh(vec x)
{
    const vec above = x - 1;

    return vec_if_less(above, vec_set(0), vec_set(NAN),
                       area_function(x, above + vec_sqrt(above * (x + 1))));
}

VECTOR_INLINE vec vec_atanh(vec x)
{
    const vec size = vec_abs(x), twice = vec_log1p(2 * size / (1 - size));

    return vec_copy_sign(twice * 0.5F, x);
}

#endif
