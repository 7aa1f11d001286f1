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

/* 2^x in place, for x up to 127. It is 0 at -127, and x must be no less. */
VECTOR_INLINE void exp2_together(vec *x, int count)
{
    static const float series[] = {0.00967554168F, 0.0555071329F, 0.240221197F, 0.693146967F,
                                   1.00000007F};
    vec rounded[TOGETHER], rest[TOGETHER];

    EACH(count, rounded[j] = x[j] + rounder);
    EACH(count, rest[j] = x[j] - (rounded[j] - rounder));
    EACH(count, x[j] = vec_set(0.00132764672F));
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(series); i++)
        EACH(count, x[j] = vec_fma(x[j], rest[j], vec_set(series[i])));
    EACH(count, x[j] *= power_of_two(rounded[j], 0));
}

static const float normal_tail_end = 6.5F;

/* The standard normal distribution's mass beyond x, for 0 <= x <= normal_tail_end. */
VECTOR_INLINE void normal_tails(const vec *x, vec *mass, int count)
{
    static const float series[] = {-0.000699184031F, 0.00785386169F, -0.0530703997F,
                                   -0.459014006F,    -1.15112886F,   -0.999999547F};

    EACH(count, mass[j] = vec_set(2.50366047e-05F));
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(series); i++)
        EACH(count, mass[j] = vec_fma(mass[j], x[j], vec_set(series[i])));
    exp2_together(mass, count);
}

VECTOR_INLINE vec normal_tail(vec x)
{
    vec mass;

    normal_tails(&x, &mass, 1);
    return mass;
}

VECTOR_INLINE void gelu_together(vec *x, int count)
{
    vec distance[TOGETHER], mass[TOGETHER];

    EACH(count, distance[j] = vec_min(vec_set(normal_tail_end), vec_abs(x[j])));
    normal_tails(distance, mass, count);
    EACH(count, x[j] = vec_fma(-distance[j], mass[j], vec_max(vec_set(0), x[j])));
}

VECTOR_INLINE vec vec_gelu(vec x)
{
    gelu_together(&x, 1);
    return x;
}

VECTOR_INLINE vec vec_erf(vec x)
{
    vec distance = vec_min(vec_set(normal_tail_end), vec_abs(x) * (float)M_SQRT2);
    vec near_zero = x * POLYNOMIAL(x * x, 7.85401174e-05F, -0.000801024353F, 0.00518833406F,
                                   -0.0268538159F, 0.112835853F, -0.376126258F, 1.12837917F);
    vec further = vec_fma(vec_set(-2), normal_tail(distance), vec_set(1));

    return vec_if_less(vec_abs(x), vec_set(1), near_zero, vec_with_sign(further, x));
}

VECTOR_INLINE vec vec_tanh(vec x)
{
    vec near_zero =
        x * POLYNOMIAL(x * x, 0.0171512944F, -0.0529942299F, 0.13324907F, -0.333330758F, 1);
    vec further = 1 - 2 / (vec_exp(2 * vec_abs(x)) + 1);

    return vec_if_less(vec_abs(x), vec_set(0.5F), near_zero, vec_with_sign(further, x));
}

/* x * sigmoid(gate) */
VECTOR_INLINE vec vec_gated(vec x, vec gate)
{
    return x / (1 + vec_exp(-gate));
}

#endif
