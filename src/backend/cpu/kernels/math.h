/* Vector forms of exp and its relatives. The polynomials are minimax fits; each function is within
 * 3e-7 of the exact value, relative to the larger of that and 1. */
#ifndef FRL_BACKEND_CPU_KERNELS_MATH_H
#define FRL_BACKEND_CPU_KERNELS_MATH_H

#include "backend/cpu/kernels/isa/vector.h"

/* Coefficients from the highest power down. */
#define POLYNOMIAL(x, ...) \
    horner(x, (const float[]){__VA_ARGS__}, (int)COUNT_OF(((const float[]){__VA_ARGS__})))

VECTOR_INLINE vec horner(vec x, const float *coefficients, int count)
{
    vec sum = vec_set(coefficients[0]);

    UNROLLED
    for (int i = 1; i < count; i++)
        sum = vec_fma(sum, x, vec_set(coefficients[i]));
    return sum;
}

/* 2^(n + offset), for `rounded` = n + rounder. It is 0 at a power of -127. */
VECTOR_INLINE vec power_of_two(vec rounded, int offset)
{
    return (vec)(((uvec)rounded + (uint32_t)(127 + offset)) << 23);
}

/* Flushes results below about 2.4e-38 to zero. */
VECTOR_INLINE vec vec_exp(vec x)
{
    x = vec_clamp(x, -87.5F, 89);
    vec rounded = vec_fma(x, vec_set((float)M_LOG2E), vec_set(rounder));
    vec n = rounded - rounder;
    /* ln 2 in two parts, the first with so few bits that its product with n is exact. */
    vec rest = vec_fma(n, vec_set(2.12194440e-4F), vec_fma(n, vec_set(-0.693359375F), x));

    /* Twice the series times half the power, since 2^128 is not a float. */
    return POLYNOMIAL(rest, 2 * 0.00139503324F, 2 * 0.00836882066F, 2 * 0.0416662089F,
                      2 * 0.166665196F, 1, 2, 2) *
           power_of_two(rounded, -1);
}

/* These take several vectors through each operation together. A long chain for each in turn would
 * fill the core's scheduler before the next could start. */
enum {
    TOGETHER = 4
};

#define EACH(count, statement)              \
    do {                                    \
        UNROLLED                            \
        for (int j = 0; j < (count); j++) { \
            statement;                      \
        }                                   \
    } while (0)

/* Coefficients from the highest power down. */
#define POLYNOMIALS(x, sums, count, ...)                          \
    horner_together(x, sums, count, (const float[]){__VA_ARGS__}, \
                    (int)COUNT_OF(((const float[]){__VA_ARGS__})))

VECTOR_INLINE void horner_together(const vec *x, vec *sums, int count, const float *coefficients,
                                   int terms)
{
    EACH(count, sums[j] = vec_set(coefficients[0]));
    UNROLLED
    for (int i = 1; i < terms; i++)
        EACH(count, sums[j] = vec_fma(sums[j], x[j], vec_set(coefficients[i])));
}

/* Leaves in x its distance from the nearest integer n, of -127 .. 128. The power is 2^n: at the
 * ends of that range, 0 and infinity. */
VECTOR_INLINE void split_exponents(vec *x, vec *power, int count)
{
    const float biased_rounder = rounder + 127;

    EACH(count, power[j] = x[j] + biased_rounder);
    EACH(count, x[j] -= power[j] - biased_rounder);
    EACH(count, power[j] = (vec)((uvec)power[j] << 23));
}

/* 2^x within 1/2 of 0, where it is exact. */
VECTOR_INLINE void exp2_series(const vec *x, vec *sums, int count)
{
    POLYNOMIALS(x, sums, count, 0.00132647564F, 0.00967152324F, 0.0555073395F, 0.240222424F,
                0.693147004F, 1);
}

/* 2^x in place, for x up to 127. It is 0 at -127, and x must be no less. */
VECTOR_INLINE void exp2_together(vec *x, int count)
{
    vec power[TOGETHER], series[TOGETHER];

    split_exponents(x, power, count);
    exp2_series(x, series, count);
    EACH(count, x[j] = series[j] * power[j]);
}

/* 2^x - 1 in place, in the same range. It keeps its precision near 0. */
VECTOR_INLINE void exp2m1_together(vec *x, int count)
{
    vec power[TOGETHER], series[TOGETHER];

    split_exponents(x, power, count);
    POLYNOMIALS(x, series, count, 0.000154035297F, 0.00133907457F, 0.00961823761F, 0.0555035733F,
                0.240226492F, 0.693147182F);
    EACH(count, x[j] = vec_fma(series[j] * x[j], power[j], power[j] - 1));
}

/* x / (1 + 2^exponent) in place. It uses up the exponents. */
VECTOR_INLINE void gated_together(vec *x, vec *exponent, int count)
{
    vec power[TOGETHER], series[TOGETHER];

    EACH(count, exponent[j] = vec_clamp(exponent[j], -64, 128));
    split_exponents(exponent, power, count);
    exp2_series(exponent, series, count);
    EACH(count, x[j] /= vec_fma(series[j], power[j], vec_set(1)));
}

VECTOR_INLINE void tanh_together(vec *x, int count)
{
    vec fall[TOGETHER];

    EACH(count, fall[j] = vec_max(vec_set(-64), vec_abs(x[j]) * (float)(-2 * M_LOG2E)));
    exp2m1_together(fall, count);
    EACH(count, x[j] = vec_with_sign(vec_abs(fall[j] / (fall[j] + 2)), x[j]));
}

static const float normal_tail_end = 6.5F;

/* The standard normal distribution's mass beyond x, for 0 <= x <= normal_tail_end. */
VECTOR_INLINE void normal_tails(const vec *x, vec *mass, int count)
{
    POLYNOMIALS(x, mass, count, 2.50366047e-05F, -0.000699184031F, 0.00785386169F, -0.0530703997F,
                -0.459014006F, -1.15112886F, -0.999999547F);
    exp2_together(mass, count);
}

VECTOR_INLINE void gelu_together(vec *x, int count)
{
    vec distance[TOGETHER], mass[TOGETHER];

    EACH(count, distance[j] = vec_min(vec_set(normal_tail_end), vec_abs(x[j])));
    normal_tails(distance, mass, count);
    EACH(count, x[j] = vec_fma(-distance[j], mass[j], vec_max(vec_set(0), x[j])));
}

/* The polynomial is the logarithm of 1 - erf(x), over x. Past 4, that is lost in rounding. */
VECTOR_INLINE void erf_together(vec *x, int count)
{
    vec distance[TOGETHER], fall[TOGETHER];

    EACH(count, distance[j] = vec_min(vec_set(4), vec_abs(x[j])));
    POLYNOMIALS(distance, fall, count, -4.90647835e-05F, 0.000487845362F, -0.00165617501F,
                -0.000469520135F, 0.0279733352F, -0.148355141F, -0.918441117F, -1.62790716F);
    EACH(count, fall[j] *= distance[j]);
    exp2m1_together(fall, count);
    EACH(count, x[j] = vec_with_sign(vec_abs(fall[j]), x[j]));
}

VECTOR_INLINE vec vec_tanh(vec x)
{
    tanh_together(&x, 1);
    return x;
}

/* x * sigmoid(gate) */
VECTOR_INLINE vec vec_gated(vec x, vec gate)
{
    gate *= (float)-M_LOG2E;
    gated_together(&x, &gate, 1);
    return x;
}

/* Defines name(input, output, count, alpha, beta), which takes `group` vectors at a time through
 * `statement`, and then single ones. That changes the `n` vectors x. It may be in place. */
#define ARRAY_FUNCTION(name, group, statement)                                                  \
    VECTOR_INLINE void name##_vectors(vec *x, int n, float alpha, float beta)                   \
    {                                                                                           \
        statement;                                                                              \
    }                                                                                           \
    static void name(const float *input, float *output, int64_t count, float alpha, float beta) \
    {                                                                                           \
        const int64_t stride = (int64_t)(group)*LANES;                                          \
        vec x[TOGETHER];                                                                        \
        int64_t i = 0;                                                                          \
                                                                                                \
        for (; i + stride <= count; i += stride) {                                              \
            EACH(group, x[j] = vec_load(input + i + j * LANES));                                \
            name##_vectors(x, group, alpha, beta);                                              \
            EACH(group, vec_store(output + i + j * LANES, x[j]));                               \
        }                                                                                       \
        for (; i < count; i += LANES) {                                                         \
            x[0] = vec_load_up_to(input + i, count - i);                                        \
            name##_vectors(x, 1, alpha, beta);                                                  \
            vec_store_up_to(output + i, count - i, x[0]);                                       \
        }                                                                                       \
    }

#endif
