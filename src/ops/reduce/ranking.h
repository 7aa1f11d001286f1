/* The params of ArgMax, ArgMin, Hardmax and TopK. */
#ifndef FRL_OPS_REDUCE_RANKING_H
#define FRL_OPS_REDUCE_RANKING_H

#include "ops/op.h"

struct ranking_params {
    int64_t axis;
    int64_t k; /* before opset 10 */
    bool largest;
    bool keep_dims;
    bool last_of_equals;
    bool flattens; /* the axes from `axis` on count as one */
};

#endif
