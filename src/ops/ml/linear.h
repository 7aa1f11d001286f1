/* The params of LinearClassifier and LinearRegressor. */
#ifndef FRL_OPS_ML_LINEAR_H
#define FRL_OPS_ML_LINEAR_H

#include "ops/ml/scorer.h"

struct linear_params {
    struct scorer scorer;
    struct real_list coefficients; /* [width, features] */
    struct real_list intercepts;   /* may be empty */
};

double linear_flops(const struct op_call *call);

#endif
