/* The params of Scaler and Normalizer. */
#ifndef FRL_OPS_ML_RESCALE_H
#define FRL_OPS_ML_RESCALE_H

#include "ops/ml/ml.h"

/* Each has one entry, or one for each feature. */
struct scaler_params {
    struct float_list offsets, scales;
};

/* Normalizer's are one of these, as an int. */
enum norm {
    NORM_MAX,
    NORM_L1,
    NORM_L2
};

#endif
