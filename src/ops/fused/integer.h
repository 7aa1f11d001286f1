/* FusedInteger: an integer product or convolution with what follows it. */
#ifndef FRL_OPS_FUSED_INTEGER_H
#define FRL_OPS_FUSED_INTEGER_H

#include "ops/fused/fused.h"
#include "ops/quantize/integer_layers.h"

/* The layer's own inputs come first, in their places. The added bias is a float32 constant with an
 * element for each column. The residual has the output's shape. */
enum {
    INTEGER_ADDED_BIAS = 9,
    INTEGER_RESIDUAL,
    INTEGER_INPUT_COUNT
};

/* How a value is held: as float32, or as bytes with a scale and a zero point. */
struct holding {
    frl_dtype dtype;
    struct affine affine;
};

/* An activation, and then perhaps a quantization, before which it can only be a clamp. */
struct integer_stage {
    struct scalar_function activation;
    struct holding result;
};

/* The result is first(layer + added bias); or with a residual, second(that + residual), and then
 * the first activation is a clamp too. A layer that quantizes its output does so as the first
 * stage. */
struct fused_integer_params {
    struct integer_layer_params layer;
    struct integer_stage first, second;
    struct holding residual;
};

/* The params with which FusedInteger would be a plain integer layer. False if it quantizes its
 * output in any but the usual way. */
bool fused_integer_start(const struct node *layer, struct fused_integer_params *out);

#endif
