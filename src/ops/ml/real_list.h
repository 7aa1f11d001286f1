/* A list of numbers from an attribute. */
#ifndef FRL_OPS_ML_REAL_LIST_H
#define FRL_OPS_ML_REAL_LIST_H

#include "ops/any_device.h"

struct real_list {
    const double *items;
    size_t count;
};

#endif
