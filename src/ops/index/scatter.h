/* The params of Scatter, ScatterElements and ScatterND. */
#ifndef FRL_OPS_INDEX_SCATTER_H
#define FRL_OPS_INDEX_SCATTER_H

#include "ops/index/addresses.h"

enum scatter_reduction {
    SCATTER_NONE,
    SCATTER_ADD,
    SCATTER_MUL,
    SCATTER_MAX,
    SCATTER_MIN,
    SCATTER_MEAN
};

struct scatter_params {
    struct address_params address;
    int reduction; /* an enum scatter_reduction */
};

#endif
