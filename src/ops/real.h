/* The elements of a view as doubles, without a call for float32 and float64. */
#ifndef FRL_OPS_REAL_H
#define FRL_OPS_REAL_H

#include "tensor/shape.h"

static inline double real_get(const struct view *view, int64_t index)
{
    if (view->dtype == FRL_FLOAT32)
        return ((const float *)view->data)[index];
    return view->dtype == FRL_FLOAT64 ? ((const double *)view->data)[index]
                                      : element_get(view->dtype, view->data, index);
}

static inline void real_set(const struct view *view, int64_t index, double value)
{
    if (view->dtype == FRL_FLOAT32)
        ((float *)view->data)[index] = (float)value;
    else if (view->dtype == FRL_FLOAT64)
        ((double *)view->data)[index] = value;
    else
        element_set(view->dtype, view->data, index, value);
}

#endif
