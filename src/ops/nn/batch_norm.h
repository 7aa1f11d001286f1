/* BatchNormalization: inputs x [batch, channels, ...], then scale, bias, mean and variance, each
 * [channels] and of any floating-point type. */
#ifndef FRL_OPS_NN_BATCH_NORM_H
#define FRL_OPS_NN_BATCH_NORM_H

#include "ops/op.h"

struct batch_norm_params {
    float epsilon, momentum;
    /* It normalizes by the batch's own statistics, and may have further outputs. */
    bool training;
    /* spatial=0, before opset 9: inputs 1 to 4 have the shape of one item of the batch. */
    bool per_element;
};

#endif
