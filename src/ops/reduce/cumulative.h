/* The params of CumSum, CumProd and LogCumSumExp. */
#ifndef FRL_OPS_REDUCE_CUMULATIVE_H
#define FRL_OPS_REDUCE_CUMULATIVE_H

#include "ops/reduce/reduce.h"

struct cumulative_params {
    enum reduce_kind kind;
    int64_t axis; /* unless input 1 gives it */
    bool exclusive, reverse;
};

#endif
