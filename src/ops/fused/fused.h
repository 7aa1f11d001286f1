/* The operators that passes make. Each stands for the nodes in its body, and has no kernel of its
 * own. Passes see no shapes, so the shape rule also decides whether the fusion holds: if it fails,
 * or the back end declines, the body is planned in the node's place. */
#ifndef FRL_OPS_FUSED_FUSED_H
#define FRL_OPS_FUSED_FUSED_H

#include "ops/core/conv.h"
#include "ops/nn/attention.h"
#include "ops/scalar_function.h"

/* The inputs of FusedConv and FusedDense. The result is activation(product + bias + residual).
 * The weights are a constant, and so is the bias, of shape [filters]. FusedDense's weights are
 * [k, n]. The residual has the output's shape. */
enum {
    FUSED_INPUT,
    FUSED_WEIGHTS,
    FUSED_BIAS,
    FUSED_RESIDUAL,
    FUSED_INPUT_COUNT
};

struct fused_product_params {
    struct conv_params conv; /* unused by FusedDense */
    struct scalar_function activation;
};

/* Of a product or a convolution: the identity unless it is fused. */
static inline struct scalar_function fused_activation(const struct node *node)
{
    return node->body.first ? ((const struct fused_product_params *)node->params)->activation
                            : (struct scalar_function){0};
}

/* FusedAttention is softmax(scale * query @ keys + mask) @ values, with query [batch..., m, d],
 * keys [batch..., d, n], values [batch..., n, e] and a mask that broadcasts to [batch..., m, n].
 * The rank is 3 or 4. Its inputs are numbered like the standard Attention's first four. One more
 * is optional: a number that is known by planning, and is another factor of the scale. */
enum {
    FUSED_ATTENTION_INPUTS = ATTENTION_MASK + 1,
    ATTENTION_KEY_FACTOR = FUSED_ATTENTION_INPUTS
};

struct fused_attention_params {
    float scale;
    int64_t softmax_axis; /* must be the last */
    /* Probabilities that are NaN, as those of a wholly masked row are, become 0. */
    bool zero_nan;
};

#endif
