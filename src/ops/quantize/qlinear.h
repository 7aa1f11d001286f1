/* ONNX Runtime's QLinear operators that are no product. Each gives what dequantizing its inputs,
 * applying the float operator and quantizing the result would. A tensor's scale and zero point are
 * the two inputs after it. */
#ifndef FRL_OPS_QUANTIZE_QLINEAR_H
#define FRL_OPS_QUANTIZE_QLINEAR_H

#include "ops/core/normalize.h"
#include "ops/core/pooling.h"
#include "ops/quantize/codes.h"

enum {
    CODE_COUNT = 256
};

struct qlinear_leaky_relu_params {
    float alpha;
};

/* QLinearAveragePool, QLinearGlobalAveragePool and QLinearSoftmax. */
struct qlinear_layer_params {
    union {
        struct pooling_params pooling;
        struct softmax_params softmax;
    };
    const struct op *float_op; /* whose params are the above */
    bool channels_last;
};

/* The shape rule of those with one tensor for input, as far as they agree: output 0 is like it. */
frl_status qlinear_unary_shape(const struct op_call *call);

#define QLINEAR_OP(op_name, least, most)                                                        \
    .name = (op_name), .domain = MICROSOFT_DOMAIN, .min_inputs = (least), .max_inputs = (most), \
    .min_outputs = 1, .max_outputs = 1, .flags = OP_QUANTIZES

#endif
