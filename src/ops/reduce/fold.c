/* The loops of each fold. */
#include "ops/reduce/fold.h"

#include <math.h>

/* Defines the fold_loops `name`, whose step is `expression` of `total` and `x`. */
#define FOLD_LOOPS(name, type, member, expression)                                       \
    static type name##_step(type total, type x)                                          \
    {                                                                                    \
        return expression;                                                               \
    }                                                                                    \
    static void name##_across(union accumulator *total, const union accumulator *values, \
                              int64_t count)                                             \
    {                                                                                    \
        union accumulator running = *total;                                              \
                                                                                         \
        for (int64_t i = 0; i < count; i++)                                              \
            running.member = name##_step(running.member, values[i].member);              \
        *total = running;                                                                \
    }                                                                                    \
    static void name##_along(union accumulator *next, const union accumulator *previous, \
                             const union accumulator *values, int64_t count)             \
    {                                                                                    \
        for (int64_t i = 0; i < count; i++)                                              \
            next[i].member = name##_step(previous[i].member, values[i].member);          \
    }                                                                                    \
    static const struct fold_loops name = {name##_across, name##_along}

static double log_add_exp(double a, double b)
{
    /* Equal infinities would give NaN below. */
    if (a == b)
        return a + M_LN2;
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

FOLD_LOOPS(sum_real, double, real, total + x);
FOLD_LOOPS(product_real, double, real, (total * x));
FOLD_LOOPS(magnitude_real, double, real, total + fabs(x));
FOLD_LOOPS(square_real, double, real, total + (x * x));
FOLD_LOOPS(max_real, double, real, x > total || isnan(x) ? x : total);
FOLD_LOOPS(min_real, double, real, x < total || isnan(x) ? x : total);
FOLD_LOOPS(log_sum_exp_real, double, real, log_add_exp(total, x));

/* Unsigned arithmetic wraps, and gives signed numbers the right bits too. */
FOLD_LOOPS(sum_whole, uint64_t, natural, total + x);
FOLD_LOOPS(product_whole, uint64_t, natural, (total * x));
FOLD_LOOPS(square_whole, uint64_t, natural, total + (x * x));
FOLD_LOOPS(magnitude_integer, uint64_t, natural, x >> 63 ? total - x : total + x);
FOLD_LOOPS(max_integer, int64_t, integer, max64(total, x));
FOLD_LOOPS(min_integer, int64_t, integer, min64(total, x));
FOLD_LOOPS(max_natural, uint64_t, natural, x > total ? x : total);
FOLD_LOOPS(min_natural, uint64_t, natural, x < total ? x : total);

/* Integers go through the real loops where they have none. */
static const struct {
    double identity;
    const struct fold_loops *real, *integer, *natural;
} folds[] = {
    [REDUCE_SUM] = {.identity = 0, .real = &sum_real, .integer = &sum_whole, .natural = &sum_whole},
    [REDUCE_MEAN] = {.identity = 0,
                     .real = &sum_real,
                     .integer = &sum_whole,
                     .natural = &sum_whole},
    [REDUCE_MAX] = {.identity = -INFINITY,
                    .real = &max_real,
                    .integer = &max_integer,
                    .natural = &max_natural},
    [REDUCE_MIN] = {.identity = INFINITY,
                    .real = &min_real,
                    .integer = &min_integer,
                    .natural = &min_natural},
    [REDUCE_PROD] = {.identity = 1,
                     .real = &product_real,
                     .integer = &product_whole,
                     .natural = &product_whole},
    [REDUCE_L1] = {.identity = 0,
                   .real = &magnitude_real,
                   .integer = &magnitude_integer,
                   .natural = &sum_whole},
    [REDUCE_L2] = {.identity = 0, .real = &square_real},
    [REDUCE_SUM_SQUARE] = {.identity = 0,
                           .real = &square_real,
                           .integer = &square_whole,
                           .natural = &square_whole},
    [REDUCE_LOG_SUM] = {.identity = 0, .real = &sum_real},
    [REDUCE_LOG_SUM_EXP] = {.identity = -INFINITY, .real = &log_sum_exp_real},
};

/* An infinity becomes the end of the type's range. */
static int64_t nearest_integer(frl_dtype dtype, double value)
{
    union {
        uint8_t bits8;
        uint16_t bits16;
        uint32_t bits32;
        uint64_t bits64;
    } element = {0};

    if (dtype == FRL_BOOL)
        return value > 0;
    element_set(dtype, &element, 0, value);
    return element_get_int(dtype, &element, 0);
}

struct fold fold_for(enum reduce_kind kind, frl_dtype dtype)
{
    if (dtype_class(dtype) == CLASS_FLOAT || !folds[kind].integer)
        return (struct fold){dtype, FRL_FLOAT64, {.real = folds[kind].identity}, *folds[kind].real};
    union accumulator identity = {.integer = nearest_integer(dtype, folds[kind].identity)};

    if (dtype == FRL_UINT64)
        return (struct fold){dtype, FRL_UINT64, identity, *folds[kind].natural};
    return (struct fold){dtype, FRL_INT64, identity, *folds[kind].integer};
}

void fold_load(const struct fold *fold, union accumulator *values, const void *data, int64_t offset,
               int64_t count)
{
    const char *source = (const char *)data + (size_t)offset * frl_dtype_size(fold->dtype);
    float singles[FOLD_BLOCK];

    if (!dtype_in(fold->dtype, DTYPES_HALF)) {
        dtype_convert(fold->working, values, fold->dtype, source, count);
        return;
    }
    /* Two quick conversions in place of one slow one. */
    dtype_convert(FRL_FLOAT32, singles, fold->dtype, source, count);
    dtype_convert(fold->working, values, FRL_FLOAT32, singles, count);
}

void fold_store(const struct fold *fold, const union accumulator *values, void *data,
                int64_t offset, int64_t count)
{
    dtype_convert(fold->dtype, (char *)data + (size_t)offset * frl_dtype_size(fold->dtype),
                  fold->working, values, count);
}
