/* Exponentials of doubles, to within a few units in the last place. They have no branch and no
 * call, so a loop over them vectorizes, and gives the same bits on every instruction set. */
#ifndef FRL_OPS_MATH_EXPONENTIAL_H
#define FRL_OPS_MATH_EXPONENTIAL_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

union double_bits {
    double value;
    uint64_t bits;
};

/* By a mask, of which a compiler makes no branch. A NaN stays one. */
static inline double at_least(double x, double bound)
{
    union double_bits result = {x};

    result.bits ^= (result.bits ^ (union double_bits){bound}.bits) & (x < bound ? UINT64_MAX : 0);
    return result.value;
}

/* e^x is power * (1 + excess). */
struct exponential {
    double power, excess;
};

/* For x up to 0. Where e^x would be a denormal, the power is soon 0. */
static inline struct exponential split_exponential(double x)
{
    /* Adding it leaves the exponent field of 2^n in the low bits. */
    const double biased_rounder = 0x1.8p52 + 1023;
    /* In two parts, the first with so few bits that its product with n is exact. */
    const double log_of_two[] = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
    const double bounded = at_least(x, -1023 * M_LN2);
    union double_bits power = {bounded * M_LOG2E + biased_rounder};
    const double n = power.value - biased_rounder;
    const double rest = bounded - n * log_of_two[0] - n * log_of_two[1], square = rest * rest;
    /* Taylor's series, by its even and odd terms, which are two short chains. */
    static const double evens[] = {1.0 / 479001600, 1.0 / 3628800, 1.0 / 40320,
                                   1.0 / 720,       1.0 / 24,      1.0 / 2};
    static const double odds[] = {1.0 / 6227020800, 1.0 / 39916800, 1.0 / 362880,
                                  1.0 / 5040,       1.0 / 120,      1.0 / 6};
    double even = evens[0], odd = odds[0];

#pragma GCC unroll 8
    for (size_t i = 1; i < sizeof evens / sizeof *evens; i++) {
        even = even * square + evens[i];
        odd = odd * square + odds[i];
    }
    power.bits <<= 52;
    return (struct exponential){power.value, rest + square * (even + rest * odd)};
}

/* e^x for x up to 0. */
static inline double decay(double x)
{
    const struct exponential parts = split_exponential(x);

    return parts.power * (1 + parts.excess);
}

static inline double tanh_of_double(double x)
{
    const struct exponential parts = split_exponential(-2 * fabs(x));
    const double fall = parts.power * parts.excess + (parts.power - 1);

    return copysign(fall / (fall + 2), x);
}

#endif
