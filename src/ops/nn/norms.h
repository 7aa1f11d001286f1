/* The params of the group, instance, Lp, mean-variance and local response normalizations. */
#ifndef FRL_OPS_NN_NORMS_H
#define FRL_OPS_NN_NORMS_H

#include "ops/arguments.h"

struct group_norm_params {
    int64_t groups; /* 0 for as many as there are channels */
    float epsilon;
    /* Before opset 21, scale and bias have an entry for each group, not for each channel. */
    bool shares_scale;
};

struct lp_norm_params {
    int64_t axis, order;
};

struct mean_variance_params {
    struct small_ints axes; /* none means all */
    float epsilon;
};

struct lrn_params {
    int64_t size;
    float alpha, beta, bias;
};

#endif
