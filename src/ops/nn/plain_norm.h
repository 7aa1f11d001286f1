/* The params of LpNormalization, MeanVarianceNormalization and LRN. */
#ifndef FRL_OPS_NN_PLAIN_NORM_H
#define FRL_OPS_NN_PLAIN_NORM_H

#include "ops/arguments.h"

struct lp_norm_params {
    int64_t axis, order;
};

struct mean_variance_params {
    struct small_ints axes; /* none stands for all */
    float epsilon;
};

struct lrn_params {
    int64_t size;
    float alpha, beta, bias;
};

#endif
