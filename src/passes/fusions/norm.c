/* Recognizing layer, RMS, group and instance norms, as nodes or spelled out, with the sum before
 * them and the weights and the activation after. Each addition is a fusion of its own around the
 * last, which then still holds where the shapes or the back end do not suit the larger one. */
#include "ops/fused/norm.h"
#include "ops/core/normalize.h"
#include "ops/nn/norms.h"
#include "passes/tools/fusion.h"
#include "passes/tools/rewrites.h"

struct norm {
    struct fusion fusion;
    struct node *root;
    struct value *inputs[NORM_INPUT_COUNT];
    struct fused_norm_params params;
};

static bool add_axis(int64_t axis, uint32_t *axes)
{
    if (axis < -MAX_RANK || axis >= MAX_RANK || *axes & NAMED_AXIS_BIT(axis))
        return false;
    *axes |= NAMED_AXIS_BIT(axis);
    return true;
}

/* If `value` is a mean along some axes, which are kept: what it is the mean of. */
static struct value *mean_of(struct norm *norm, const struct value *value, uint32_t *named)
{
    struct node *mean = fusion_add(&norm->fusion, sole_producer(value, &op_reduce_mean));
    struct int_list axes = {0};
    bool keeps_axes = true;

    if (!mean || attribute_ints(mean, "axes", &axes) != FRL_OK ||
        attribute_bool(mean, "keepdims", &keeps_axes) != FRL_OK)
        return NULL;
    const struct constant *listed =
        mean->input_count > 1 && mean->inputs[1] ? mean->inputs[1]->constant : NULL;
    if (!axes.items && listed && listed->view.dtype == FRL_INT64 && listed->view.data)
        axes = (struct int_list){listed->view.data, (size_t)shape_count(&listed->view.shape)};
    for (size_t i = 0; i < axes.count; i++) {
        if (!add_axis(axes.items[i], named))
            return NULL;
    }
    return axes.count > 0 && keeps_axes ? mean->inputs[0] : NULL;
}

/* If `value` is sqrt(mean(centered^2) + epsilon), how many uses of `centered` that has; else 0. */
static size_t deviation_uses(struct norm *norm, const struct value *value,
                             const struct value *centered)
{
    struct node *root = fusion_add(&norm->fusion, sole_producer(value, &op_sqrt));
    struct node *add =
        root ? fusion_add(&norm->fusion, sole_producer(root->inputs[0], &op_add)) : NULL;
    int side = add && is_scalar(add->inputs[0], &norm->params.epsilon);

    if (!add || !is_scalar(add->inputs[!side], &norm->params.epsilon))
        return 0;
    const struct value *squares = mean_of(norm, add->inputs[side], &norm->params.axes[1]);
    struct node *square =
        squares && squares->use_count == 1 ? fusion_add(&norm->fusion, squares->producer) : NULL;

    if (node_is(square, &op_mul))
        return square->inputs[0] == centered && square->inputs[1] == centered ? 2 : 0;
    return node_is(square, &op_pow) && square->inputs[0] == centered &&
           is_scalar_near(square->inputs[1], 2);
}

/* If `value` is a reciprocal: of what. */
static struct value *inverse_of(struct norm *norm, const struct value *value)
{
    struct node *division = sole_producer(value, &op_div);
    struct node *inverse = division && is_scalar_near(division->inputs[0], 1)
                               ? division
                               : sole_producer(value, &op_reciprocal);

    return fusion_add(&norm->fusion, inverse) ? inverse->inputs[inverse == division] : NULL;
}

static bool take_weight(struct norm *norm, size_t input, bool only_vectors)
{
    struct node *user = sole_user(norm->root->outputs[0], input == FUSED_BIAS ? &op_add : &op_mul);
    struct value *weight = user ? other_input(user, norm->root->outputs[0]) : NULL;

    if (!weight || norm->inputs[input] || norm->inputs[FUSED_BIAS] ||
        (only_vectors && !is_weight(weight, 1)))
        return false;
    norm->root = fusion_add(&norm->fusion, user);
    norm->inputs[input] = weight;
    return true;
}

/* Makes an RMS norm of x - mean(x) a layer norm of x, if its own `uses` are all that that has. */
static void take_centering(struct norm *norm, size_t uses)
{
    const struct value *centered = norm->inputs[FUSED_INPUT];
    struct node *difference = centered->producer;
    struct norm larger = *norm;

    larger.params.axes[0] = 0;
    if (!node_is(difference, &op_sub) || centered->use_count != uses ||
        !fusion_add(&larger.fusion, difference) ||
        mean_of(&larger, difference->inputs[1], &larger.params.axes[0]) != difference->inputs[0])
        return;
    *norm = larger;
    norm->inputs[FUSED_INPUT] = difference->inputs[0];
    norm->params.uncentered = false;
}

/* x / sqrt(mean(x^2) + epsilon), or x times the reciprocal of that root; x is on the given side. */
static bool match_spelled_out(struct norm *norm, int side)
{
    struct value *input = norm->root->inputs[side], *root = norm->root->inputs[!side];

    if (node_is(norm->root, &op_mul))
        root = inverse_of(norm, root);
    const size_t uses = root ? deviation_uses(norm, root, input) : 0;

    if (uses == 0)
        return false;
    norm->inputs[FUSED_INPUT] = input;
    norm->params.axes[0] = norm->params.axes[1];
    norm->params.uncentered = true;
    take_centering(norm, uses + 1);
    take_weight(norm, FUSED_WEIGHTS, true);
    take_weight(norm, FUSED_BIAS, true);
    return true;
}

static void take_inputs(struct norm *norm)
{
    for (size_t i = 0; i < norm->root->input_count; i++)
        norm->inputs[i] = norm->root->inputs[i];
}

static bool match_layer_node(struct norm *norm)
{
    const struct layer_norm_params *params = norm->root->params;

    take_inputs(norm);
    norm->params =
        (struct fused_norm_params){.onward = true,
                                   .uncentered = node_is(norm->root, &op_rms_normalization),
                                   .epsilon = params->epsilon};
    for (size_t i = 1; i < norm->root->output_count; i++) {
        if (norm->root->outputs[i]->use_count > 0)
            return false;
    }
    return add_axis(params->axis, &norm->params.axes[0]) &&
           add_axis(params->axis, &norm->params.axes[1]);
}

/* The length of a constant vector that holds nothing but `number`; else 0. */
static frl_status count_if_all(const struct value *value, double number, int64_t *out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    *out = 0;
    if (!is_weight(value, 1))
        return FRL_OK;
    FRL_TRY(constant_read(value->constant, &tensor));
    for (int64_t i = 0; i < tensor->view.shape.dims[0]; i++) {
        if (element_get(tensor->view.dtype, tensor->view.data, i) != number)
            return FRL_OK;
    }
    *out = tensor->view.shape.dims[0];
    return FRL_OK;
}

/* An instance norm's weights are often ones and zeros, and the real ones follow. */
static frl_status drop_idle_weights(struct norm *norm)
{
    int64_t ones = 0, zeros = 0;

    FRL_TRY(count_if_all(norm->inputs[FUSED_WEIGHTS], 1, &ones));
    FRL_TRY(count_if_all(norm->inputs[FUSED_BIAS], 0, &zeros));
    if (ones > 0 && ones == zeros) {
        norm->inputs[FUSED_WEIGHTS] = norm->inputs[FUSED_BIAS] = NULL;
        norm->params.fit = WEIGHT_BROADCASTS;
        norm->params.dropped_weights = ones;
    }
    return FRL_OK;
}

static frl_status match_group_node(struct norm *norm)
{
    const struct group_norm_params *params = norm->root->params;

    take_inputs(norm);
    norm->params = (struct fused_norm_params){
        .groups = params->groups ? params->groups : GROUP_PER_CHANNEL,
        .fit = params->shares_scale ? WEIGHT_PER_GROUP : WEIGHT_PER_CHANNEL,
        .epsilon = params->epsilon};
    return params->groups ? FRL_OK : drop_idle_weights(norm);
}

static frl_status commit(struct graph *graph, struct norm *norm)
{
    const bool has_groups = norm->params.groups != 0;

    FRL_TRY(fusion_commit(
        graph, &norm->fusion,
        &(struct fused_node){has_groups ? &op_fused_group_norm : &op_fused_layer_norm, norm->root,
                             norm->inputs, has_groups ? NORM_INPUT_COUNT : FUSED_INPUT_COUNT,
                             &norm->params}));
    norm->root = fusion_add(&norm->fusion, norm->root->outputs[0]->producer);
    return FRL_OK;
}

/* Each of these adds to the fusion, and says whether it did. */

static bool take_reshapes(struct norm *norm)
{
    struct node *before = sole_producer(norm->inputs[FUSED_INPUT], &op_reshape);
    struct node *after = sole_user(norm->root->outputs[0], &op_reshape);

    if (!norm->params.dropped_weights || !before || !after || before->input_count < 2 ||
        !before->inputs[1] || !after->inputs[1] || after->inputs[0] != norm->root->outputs[0])
        return false;
    fusion_add(&norm->fusion, before);
    norm->root = fusion_add(&norm->fusion, after);
    norm->inputs[FUSED_INPUT] = before->inputs[0];
    norm->inputs[NORM_GROUPED_SHAPE] = before->inputs[1];
    norm->inputs[NORM_RESTORED_SHAPE] = after->inputs[1];
    norm->params.groups = norm->params.dropped_weights;
    return true;
}

static bool take_sum(struct norm *norm)
{
    struct node *sum = sole_producer(norm->inputs[FUSED_INPUT], &op_add);

    /* Before a group norm, a sum adds something to each channel. */
    if (norm->params.groups || !sum)
        return false;
    fusion_add(&norm->fusion, sum);
    norm->inputs[FUSED_INPUT] = sum->inputs[0];
    norm->inputs[FUSED_RESIDUAL] = sum->inputs[1];
    return true;
}

static bool take_activation(struct norm *norm)
{
    const struct value *result = norm->root->outputs[0];
    struct node *user = result->use_count == 1 ? result->user : NULL;
    struct scalar_function function;
    struct value *operands[2];

    if (!user || !as_scalar_function(user, &function, operands) ||
        function.code >= SCALAR_FIRST_BINARY)
        return false;
    norm->root = fusion_add(&norm->fusion, user);
    norm->params.activation = function;
    return true;
}

static frl_status grow(struct graph *graph, struct norm *norm)
{
    FRL_TRY(commit(graph, norm));
    if (take_sum(norm) || take_reshapes(norm))
        FRL_TRY(commit(graph, norm));
    for (size_t input = FUSED_WEIGHTS; input <= FUSED_BIAS; input++) {
        if (take_weight(norm, input, false))
            FRL_TRY(commit(graph, norm));
    }
    return take_activation(norm) ? commit(graph, norm) : FRL_OK;
}

frl_status fuse_norm(struct graph *graph, struct node *node)
{
    const int sides = node_is(node, &op_mul) ? 2 : node_is(node, &op_div);
    struct norm norm = {.fusion = {{node}, 1}, .root = node};

    if (node_is(node, &op_layer_normalization) || node_is(node, &op_rms_normalization))
        return match_layer_node(&norm) ? grow(graph, &norm) : FRL_OK;
    if (node_is(node, &op_instance_normalization) || node_is(node, &op_group_normalization)) {
        FRL_TRY(match_group_node(&norm));
        return grow(graph, &norm);
    }
    for (int side = 0; side < sides; side++) {
        struct norm spelled = norm;

        if (match_spelled_out(&spelled, side))
            return grow(graph, &spelled);
    }
    return FRL_OK;
}
