/* Scaler's params. */
#ifndef FRL_OPS_ML_SCALER_H
#define FRL_OPS_ML_SCALER_H

#include "ops/ml/ml.h"

struct scaler_params {
    struct float_list offsets, scales; /* each one, or one for each feature */
};

#endif
