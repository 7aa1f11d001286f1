/* Moving batch norms and other per-channel scales and shifts into a convolution's weights. */
#include <math.h>

#include "ops/core/conv.h"
#include "passes/tools/fold.h"
#include "passes/tools/match.h"
#include "passes/tools/rewrites.h"

/* y = scale * (x without its bias) + shift, for each channel. */
struct affine {
    int rank;
    int64_t channels;
    float *scale;
    float *shift;
    struct region *scratch;
};

/* A constant of float32 or a half type, with one element, or one for each channel along `axis` from
 * the end. */
static bool is_per_channel(const struct value *value, int64_t channels, int axis_from_end,
                           int highest_rank)
{
    const struct view *view = value && value->constant ? &value->constant->view : NULL;

    if (!view || dtype_computed(view->dtype) != FRL_FLOAT32 || view->shape.rank > highest_rank)
        return false;
    int axis = view->shape.rank - axis_from_end;
    int64_t count = shape_count(&view->shape);
    return count == 1 || (count == channels && axis >= 0 && view->shape.dims[axis] == channels);
}

/* One for each channel. They last until the next convolution. */
static frl_status read_floats(const struct affine *affine, const struct value *value,
                              const float **out)
{
    const struct view *view = &value->constant->view;
    float *floats = NULL;

    FRL_TRY(constant_make_resident(value->constant));
    FRL_TRY(REGION_NEW(affine->scratch, floats, affine->channels));
    for (int64_t c = 0, step = shape_count(&view->shape) > 1; c < affine->channels; c++)
        floats[c] = (float)element_get(view->dtype, view->data, c * step);
    *out = floats;
    return FRL_OK;
}

static bool is_channel_list(const struct value *value, int64_t channels)
{
    return is_per_channel(value, channels, 1, 1) && is_weight(value, 1) &&
           value->constant->view.shape.dims[0] == channels;
}

static frl_status absorb_batch_norm(const struct node *node, struct affine *affine, bool *absorbed)
{
    enum {
        SCALE = 1,
        BIAS,
        MEAN,
        VARIANCE,
        INPUT_COUNT
    };
    const float *figures[INPUT_COUNT] = {NULL};
    float epsilon = 1e-5F;
    bool training = false;

    FRL_TRY(attribute_float(node, "epsilon", &epsilon));
    FRL_TRY(attribute_bool(node, "training_mode", &training));
    for (size_t i = SCALE; i < INPUT_COUNT; i++) {
        if (training || node->output_count > 1 ||
            !is_channel_list(node->inputs[i], affine->channels))
            return FRL_OK;
        FRL_TRY(read_floats(affine, node->inputs[i], &figures[i]));
    }
    for (int64_t c = 0; c < affine->channels; c++) {
        double factor = figures[SCALE][c] / sqrt((double)figures[VARIANCE][c] + epsilon);

        affine->scale[c] = (float)(affine->scale[c] * factor);
        affine->shift[c] =
            (float)(((double)affine->shift[c] - figures[MEAN][c]) * factor + figures[BIAS][c]);
    }
    *absorbed = true;
    return FRL_OK;
}

static frl_status absorb_arithmetic(const struct node *node, const struct value *operand,
                                    struct affine *affine, bool *absorbed)
{
    bool multiplies = node_is(node, &op_mul);
    const float *numbers = NULL;

    if (!is_per_channel(operand, affine->channels, affine->rank - 1, affine->rank))
        return FRL_OK;
    FRL_TRY(read_floats(affine, operand, &numbers));
    for (int64_t c = 0; c < affine->channels; c++) {
        float number = numbers[c];

        affine->scale[c] *= multiplies ? number : 1;
        affine->shift[c] = multiplies ? affine->shift[c] * number : affine->shift[c] + number;
    }
    *absorbed = true;
    return FRL_OK;
}

/* Gives the convolution the result of each follower that it can absorb, and removes that. */
static frl_status absorb_followers(struct graph *graph, struct node *conv, struct affine *affine,
                                   bool *changed)
{
    for (;;) {
        const struct value *result = conv->outputs[0];
        struct node *user = result->use_count == 1 ? result->user : NULL;
        bool absorbed = false;

        if (node_is(user, &op_batch_normalization) && user->inputs[0] == result)
            FRL_TRY(absorb_batch_norm(user, affine, &absorbed));
        else if (node_is(user, &op_mul) || node_is(user, &op_add))
            FRL_TRY(absorb_arithmetic(user, other_input(user, result), affine, &absorbed));
        if (!absorbed)
            return FRL_OK;
        conv->outputs[0] = user->outputs[0];
        conv->outputs[0]->producer = conv;
        node_list_remove(&graph->nodes, user);
        *changed = true;
    }
}

frl_status fold_into_conv(struct graph *graph, struct node *node)
{
    REGION_SCOPE(scratch);
    float *numbers = NULL;
    /* Its weights have an axis for the output's channels only if it has one group. */
    const bool is_transposed = node_is(node, &op_conv_transpose) &&
                               ((const struct conv_params *)node->params)->groups == 1;
    const struct view *weights =
        (is_transposed || node_is(node, &op_conv)) && node->inputs[1]->constant
            ? &node->inputs[1]->constant->view
            : NULL;
    const float *bias = NULL;
    struct value *scale = NULL;
    bool changed = false;

    if (!weights || dtype_computed(weights->dtype) != FRL_FLOAT32 || weights->shape.rank < 3 ||
        shape_count(&weights->shape) == 0)
        return FRL_OK;
    int64_t channels = weights->shape.dims[is_transposed];
    if (node->inputs[2] && !is_channel_list(node->inputs[2], channels))
        return FRL_OK;
    FRL_TRY(REGION_NEW(&scratch, numbers, 2 * channels));
    struct affine affine = {.rank = weights->shape.rank,
                            .channels = channels,
                            .scale = numbers,
                            .shift = numbers + channels,
                            .scratch = &scratch};

    if (node->inputs[2])
        FRL_TRY(read_floats(&affine, node->inputs[2], &bias));
    for (int64_t c = 0; c < channels; c++) {
        affine.scale[c] = 1;
        affine.shift[c] = bias ? bias[c] : 0;
    }
    FRL_TRY(absorb_followers(graph, node, &affine, &changed));
    if (!changed)
        return FRL_OK;
    struct view scales = {FRL_FLOAT32, {affine.rank, {[0 ... MAX_RANK - 1] = 1}}, affine.scale};
    scales.shape.dims[is_transposed] = channels;
    FRL_TRY(add_constant_as(graph, weights->dtype, &scales, &scale));
    FRL_TRY(add_constant_as(graph, weights->dtype,
                            &(struct view){FRL_FLOAT32, {1, {channels}}, affine.shift},
                            &node->inputs[2]));
    return add_node(graph, node,
                    &(struct node_recipe){.op = &op_mul,
                                          .inputs = (struct value *[]){node->inputs[1], scale},
                                          .input_count = 2},
                    &node->inputs[1]);
}
