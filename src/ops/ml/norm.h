/* What Normalizer divides a row by. */
#ifndef FRL_OPS_ML_NORM_H
#define FRL_OPS_ML_NORM_H

#include "ops/any_device.h"

/* Normalizer's params are one of these, as an int. */
enum norm {
    NORM_MAX,
    NORM_L1,
    NORM_L2
};

ANY_DEVICE double norm_start(int norm)
{
    return norm == NORM_MAX ? -INFINITY : 0;
}

/* The standard's MAX is of the values, not of their magnitudes. */
ANY_DEVICE double norm_term(int norm, double value)
{
    return norm == NORM_MAX ? value : norm == NORM_L1 ? fabs(value) : value * value;
}

ANY_DEVICE double norm_add(int norm, double total, double term)
{
    if (norm == NORM_MAX)
        return term > total ? term : total;
    return total + term;
}

ANY_DEVICE double norm_divisor(int norm, double total)
{
    return total == 0 ? 1 : norm == NORM_L2 ? sqrt(total) : total;
}

#endif
