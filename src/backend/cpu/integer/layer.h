/* An integer product or convolution with constant weights: what is known of it at load. */
#ifndef FRL_BACKEND_CPU_INTEGER_LAYER_H
#define FRL_BACKEND_CPU_INTEGER_LAYER_H

#include "backend/cpu/integer/weights.h"
#include "ops/fused/integer.h"

struct lowered_layer {
    struct fused_integer_params params;
    const struct integer_weights *weights;
    /* Where the input, its zero point and its scale are among the node's inputs; or -1. */
    int input, input_zero, input_scale;
    int64_t groups, columns, channels; /* all columns; the channels of one group */
    bool is_conv, is_depthwise, pads_input;
    /* By column. The zeros are those of the signed weights, and NULL if all are 0. */
    const uint32_t *weight_zeros, *integer_biases;
    const float *weight_scales, *biases;
};

frl_status integer_layer_plan(struct step_request *request);

#endif
