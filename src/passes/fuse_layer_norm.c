/* Recognizing layer and RMS normalization, as one node or spelled out, and the sum that feeds it.
 */
#include "ops/core/normalize.h"
#include "passes/rewrite.h"

struct layer_norm {
    struct fusion fusion;
    struct node *root;
    struct value *inputs[FUSED_INPUT_COUNT];
    struct fused_layer_norm_params params;
    size_t input_uses; /* by the members */
};

/* If `value` is a mean along one axis, which is kept: what it is the mean of. */
static struct value *mean_of(struct layer_norm *norm, const struct value *value, int64_t *axis)
{
    struct node *mean = fusion_add(&norm->fusion, sole_producer(value, "ReduceMean"));
    struct int_list axes = {0};
    bool keeps_axis = true;

    if (!mean || attribute_ints(mean, "axes", &axes) != FRL_OK ||
        attribute_bool(mean, "keepdims", &keeps_axis) != FRL_OK)
        return NULL;
    const struct constant *listed =
        mean->input_count > 1 && mean->inputs[1] ? mean->inputs[1]->constant : NULL;
    if (!axes.items && listed && listed->view.dtype == FRL_INT64)
        axes = (struct int_list){listed->view.data, (size_t)shape_count(&listed->view.shape)};
    if (axes.count != 1 || !keeps_axis)
        return NULL;
    *axis = axes.items[0];
    return mean->inputs[0];
}

/* If `value` is sqrt(mean(centered^2) + epsilon), how many uses of `centered` that has; else 0. */
static size_t deviation_uses(struct layer_norm *norm, const struct value *value,
                             const struct value *centered)
{
    struct node *root = fusion_add(&norm->fusion, sole_producer(value, "Sqrt"));
    struct node *add =
        root ? fusion_add(&norm->fusion, sole_producer(root->inputs[0], "Add")) : NULL;
    int side = add && is_scalar(add->inputs[0], &norm->params.epsilon);

    if (!add || !is_scalar(add->inputs[!side], &norm->params.epsilon))
        return 0;
    const struct value *squares = mean_of(norm, add->inputs[side], &norm->params.axes[1]);
    struct node *square =
        squares && squares->use_count == 1 ? fusion_add(&norm->fusion, squares->producer) : NULL;

    if (node_is(square, "Mul"))
        return square->inputs[0] == centered && square->inputs[1] == centered ? 2 : 0;
    return node_is(square, "Pow") && square->inputs[0] == centered &&
           is_scalar_near(square->inputs[1], 2);
}

static void absorb_weight(struct layer_norm *norm, const char *type, size_t input)
{
    struct node *user = sole_user(norm->root->outputs[0], type);
    struct value *weight = user ? other_input(user, norm->root->outputs[0]) : NULL;

    if (is_weight(weight, 1) && fusion_add(&norm->fusion, user)) {
        norm->inputs[input] = weight;
        norm->root = user;
    }
}

static bool match_spelled_out(struct layer_norm *norm)
{
    const struct value *centered = norm->root->inputs[0];
    struct node *difference = centered->producer;

    if (!node_is(difference, "Sub") || !fusion_add(&norm->fusion, difference) ||
        mean_of(norm, difference->inputs[1], &norm->params.axes[0]) != difference->inputs[0])
        return false;
    const size_t uses = deviation_uses(norm, norm->root->inputs[1], centered);

    if (uses == 0 || centered->use_count != uses + 1)
        return false;
    norm->inputs[FUSED_INPUT] = difference->inputs[0];
    norm->input_uses = 2;
    absorb_weight(norm, "Mul", FUSED_WEIGHTS);
    absorb_weight(norm, "Add", FUSED_BIAS);
    return true;
}

/* x / sqrt(mean(x^2) + epsilon), or x times the reciprocal of that root. */
static bool match_spelled_out_rms(struct layer_norm *norm)
{
    struct value *input = norm->root->inputs[0], *root = norm->root->inputs[1];

    if (node_is(norm->root, "Mul")) {
        struct node *inverse = sole_producer(root, "Reciprocal");
        struct node *division = inverse ? NULL : sole_producer(root, "Div");

        if (!fusion_add(&norm->fusion,
                        division && is_scalar_near(division->inputs[0], 1) ? division : inverse))
            return false;
        root = root->producer->inputs[division != NULL];
    }
    norm->input_uses = deviation_uses(norm, root, input) + 1;
    if (norm->input_uses == 1)
        return false;
    norm->inputs[FUSED_INPUT] = input;
    norm->params.axes[0] = norm->params.axes[1];
    norm->params.uncentered = true;
    absorb_weight(norm, "Mul", FUSED_WEIGHTS);
    return true;
}

static bool match_node(struct layer_norm *norm)
{
    const struct layer_norm_params *params = norm->root->params;

    for (size_t i = 0; i < norm->root->input_count; i++)
        norm->inputs[i] = norm->root->inputs[i];
    norm->params = (struct fused_layer_norm_params){
        {params->axis, params->axis}, params->epsilon, node_is(norm->root, "RMSNormalization")};
    norm->input_uses = 1;
    return norm->root->output_count == 1;
}

static bool match(struct node *node, struct layer_norm *norm)
{
    const struct layer_norm start = {.fusion = {{node}, 1}, .root = node};

    *norm = start;
    if (node_is(node, "LayerNormalization") || node_is(node, "RMSNormalization"))
        return match_node(norm);
    if (node_is(node, "Div") && match_spelled_out(norm))
        return true;
    *norm = start;
    return (node_is(node, "Div") || node_is(node, "Mul")) && match_spelled_out_rms(norm);
}

frl_status fuse_layer_norm(struct graph *graph, struct node *node)
{
    struct layer_norm norm;

    if (!match(node, &norm))
        return FRL_OK;
    struct node *sum = norm.inputs[FUSED_INPUT]->producer;
    if (node_is(sum, "Add") && sum->outputs[0]->use_count == norm.input_uses) {
        struct fusion with_sum = {{sum}, 1};

        /* A fusion of its own around the first, which then still holds if the sum broadcasts. */
        FRL_TRY(fusion_commit(graph, &norm.fusion,
                              &(struct fused_node){"FusedLayerNorm", norm.root, norm.inputs,
                                                   FUSED_INPUT_COUNT, &norm.params}));
        norm.root = fusion_add(&with_sum, norm.root->outputs[0]->producer);
        norm.fusion = with_sum;
        norm.inputs[FUSED_INPUT] = sum->inputs[0];
        norm.inputs[FUSED_RESIDUAL] = sum->inputs[1];
    }
    return fusion_commit(graph, &norm.fusion,
                         &(struct fused_node){"FusedLayerNorm", norm.root, norm.inputs,
                                              FUSED_INPUT_COUNT, &norm.params});
}
