/* Small integer helpers. */
#ifndef FRL_BASE_ARITHMETIC_H
#define FRL_BASE_ARITHMETIC_H

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
    return min64(max64(value, low), high);
}

/* For a >= 0 and b > 0. Many x86 cores divide 32 bits four times as fast as 64. */
static inline int64_t floor_div(int64_t a, int64_t b)
{
    return !__builtin_constant_p(b) && (uint64_t)(a | b) >> 32 == 0 ? (uint32_t)a / (uint32_t)b
                                                                    : a / b;
}

static inline int64_t ceil_div(int64_t a, int64_t b)
{
    int64_t quotient = floor_div(a, b);

    return quotient + (quotient * b != a);
}

static inline int64_t round_up(int64_t value, int64_t multiple)
{
    return ceil_div(value, multiple) * multiple;
}

/* Piece `index` of `count` nearly equal ones starts here; it ends where the next starts. Runs of
 * equally many pieces are nearly equal too. */
static inline int64_t share_start(int64_t total, int64_t count, int64_t index)
{
    return count == 1 ? total * index : floor_div(total * index, count);
}

#endif
