/* TensorScatter, for back ends. */
#ifndef FRL_OPS_INDEX_TENSOR_SCATTER_H
#define FRL_OPS_INDEX_TENSOR_SCATTER_H

#include "ops/index/axis.h"

struct tensor_scatter_params {
    struct axis_params along;
    int circular;
};

/* The error for a write index that is out of range. */
frl_status tensor_scatter_refuse(int64_t start, int64_t length, int64_t capacity);

#endif
