/* The params of EyeLike. ConstantOfShape's are the view of its value, whose data is NULL for 0. */
#ifndef FRL_OPS_INDEX_GENERATE_H
#define FRL_OPS_INDEX_GENERATE_H

#include "ops/op.h"

struct eye_params {
    frl_dtype dtype; /* FRL_UNDEFINED for the input's */
    int64_t diagonal;
};

/* Whether OneHot counts a negative index from the end. */
static inline bool one_hot_wraps(const struct op_call *call)
{
    return call->opset >= 11 && call->inputs[0].dtype != FRL_UINT64;
}

#endif
