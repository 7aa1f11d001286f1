/* FusedLayerNorm and FusedGroupNorm: activation(normalized(input + residual) * scale + bias). Their
 * first inputs are in the order of a fused product's, with the scale as the weights. */
#ifndef FRL_OPS_FUSED_NORM_H
#define FRL_OPS_FUSED_NORM_H

#include "ops/fused/fused.h"

/* PyTorch spells a group norm as an instance norm between two reshapes. These are their targets. */
enum {
    NORM_GROUPED_SHAPE = FUSED_INPUT_COUNT,
    NORM_RESTORED_SHAPE,
    NORM_INPUT_COUNT
};

enum {
    /* As `groups`: one for each channel. */
    GROUP_PER_CHANNEL = -1
};

/* An axis as a node names it, from -MAX_RANK on. */
#define NAMED_AXIS_BIT(axis) (1U << ((axis) + MAX_RANK))

/* How a scale or a bias meets the input. */
enum weight_fit {
    WEIGHT_BROADCASTS,
    WEIGHT_PER_CHANNEL,
    WEIGHT_PER_GROUP
};

struct fused_norm_params {
    /* Of a layer norm: the NAMED_AXIS_BITs of its mean and of its variance, which must agree. With
     * `onward` each is one axis, and stands for all later ones too. */
    uint32_t axes[2];
    bool onward;
    bool uncentered; /* it is an RMS norm */
    int64_t groups;  /* 0 in a layer norm */
    /* Of an instance norm whose weights changed nothing and were dropped: how many it had. */
    int64_t dropped_weights;
    enum weight_fit fit;
    float epsilon;
    struct scalar_function activation;
};

/* These are for a call that the shape rule has accepted. The first gives the input's shape; in a
 * group norm, as [batch, group, channel in it, ...]. The others speak of that shape. */
struct shape fused_norm_shape(const struct op_call *call);

/* A bit for each axis that the statistics span. */
uint32_t fused_norm_axes(const struct op_call *call);

/* Of the scale or the bias, with the same rank. */
struct shape fused_norm_weight_shape(const struct op_call *call, size_t index);

/* Whether it is a layer norm along the last axis, with weights that are vectors of that length and
 * with no activation. */
static inline bool fused_norm_is_plain(const struct op_call *call)
{
    const struct fused_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[FUSED_INPUT].shape;
    const uint32_t last = NAMED_AXIS_BIT(input->rank - 1);
    bool is_plain = !norm->groups && norm->activation.code == SCALAR_IDENTITY &&
                    (norm->axes[0] == last || norm->axes[0] == NAMED_AXIS_BIT(-1));

    for (size_t i = FUSED_WEIGHTS; i <= FUSED_BIAS; i++) {
        is_plain &=
            !op_has_input(call, i) ||
            shape_equal(&call->inputs[i].shape, &(struct shape){1, {input->dims[input->rank - 1]}});
    }
    return is_plain;
}

#endif
