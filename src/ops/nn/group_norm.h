/* The params of GroupNormalization and InstanceNormalization. */
#ifndef FRL_OPS_NN_GROUP_NORM_H
#define FRL_OPS_NN_GROUP_NORM_H

#include "ops/op.h"

struct group_norm_params {
    int64_t groups; /* 0 for as many as there are channels */
    float epsilon;
    /* Before opset 21, scale and bias have an entry for each group, not for each channel. */
    bool shares_scale;
};

static inline int64_t group_count(const struct op_call *call)
{
    const struct group_norm_params *norm = call->params;

    return norm->groups ? norm->groups : call->inputs[0].shape.dims[1];
}

#endif
