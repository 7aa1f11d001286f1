/* The operators that are one integer product: MatMulInteger, QLinearMatMul, ConvInteger,
 * QLinearConv, and ONNX Runtime's QGemm, MatMulIntegerToFloat and DynamicQuantizeMatMul. */
#ifndef FRL_OPS_QUANTIZE_INTEGER_LAYERS_H
#define FRL_OPS_QUANTIZE_INTEGER_LAYERS_H

#include "ops/core/conv.h"
#include "ops/core/matmul.h"
#include "ops/quantize/integer_product.h"

/* An operator's variant. Inputs are counted from 1, so that 0 is none. A convolution's weights are
 * A, and its image is B. */
struct integer_layer {
    enum {
        LAYER_MATMUL,
        LAYER_GEMM,
        LAYER_CONV
    } kind;
    uint8_t inputs[ROLE_COUNT];
    uint8_t output_scale; /* the zero point follows it */
    uint64_t bias_dtypes;
};

struct integer_layer_params {
    const struct integer_layer *layer;
    struct gemm_params gemm;
    struct conv_params conv;
};

/* The node's input in a role; NULL if it has none. */
static inline struct value *integer_layer_input(const struct node *node, enum product_role role)
{
    const struct integer_layer *layer = ((const struct integer_layer_params *)node->params)->layer;

    return layer->inputs[role] ? node->inputs[layer->inputs[role] - 1] : NULL;
}

/* Whether a scale and a zero point are constants of the usual kind: one positive float32, and one
 * byte. If so, it gives them and the byte's type. */
bool affine_constants(struct value *const *pair, struct affine *affine, frl_dtype *dtype);

/* For the shape rules of operators whose params begin with a struct integer_layer_params. */
double integer_layer_flops(const struct op_call *call);

/* Checks the inputs, and gives the product and the output's type and shape. It reads no elements.
 * For DynamicQuantizeMatMul, the call is the one to MatMulIntegerToFloat that it ends in. */
frl_status integer_layer_resolve(const struct op_call *call, struct integer_product *product,
                                 struct view *output);

#endif
