/* Bringing the ways in which files spell a quantized layer to one: an integer layer with a float32
 * result, between a QuantizeLinear and a DequantizeLinear of their own. What a rewrite leaves
 * unused goes with the next simplification. */
#include "ops/quantize/integer_layers.h"
#include "ops/quantize/linear.h"
#include "ops/quantize/qlinear.h"
#include "passes/rewrite.h"

/* The inputs of MatMulIntegerToFloat and ConvIntegerToFloat. */
enum {
    INPUT,
    WEIGHTS,
    INPUT_SCALE,
    WEIGHT_SCALE,
    INPUT_ZERO,
    WEIGHT_ZERO,
    BIAS,
    INPUT_COUNT
};

/* Puts a node in the place of `old`, whose one output it takes over. */
static frl_status replace(struct graph *graph, struct node *old, struct node_recipe recipe)
{
    struct value *result = NULL;

    recipe.outputs = old->outputs;
    recipe.output_count = 1;
    FRL_TRY(add_node(graph, old, &recipe, &result));
    node_list_remove(&graph->nodes, old);
    return FRL_OK;
}

/* `conv` has the attributes; NULL makes a product. */
static frl_status replace_with_layer(struct graph *graph, struct node *old, const struct node *conv,
                                     struct value **inputs)
{
    return replace(
        graph, old,
        (struct node_recipe){.type = conv ? "ConvIntegerToFloat" : "MatMulIntegerToFloat",
                             .domain = conv ? FUSED_DOMAIN : MICROSOFT_DOMAIN,
                             .inputs = inputs,
                             .input_count = INPUT_COUNT,
                             .like = conv});
}

/* The DequantizeLinear that makes `value` from bytes, with one constant scale and zero point. */
static const struct node *plain_dequantizer(const struct value *value)
{
    const struct node *node = value->producer;
    struct affine affine;
    frl_dtype dtype;

    return node_is(node, "DequantizeLinear") &&
                   !((const struct linear_params *)node->params)->output_dtype &&
                   affine_constants(node->inputs + 1, &affine, &dtype)
               ? node
               : NULL;
}

/* A float32 constant with one element, or with a list of `count`. */
static bool is_scale(const struct value *value, int64_t count)
{
    const struct view *view = value && value->constant ? &value->constant->view : NULL;

    return view && view->dtype == FRL_FLOAT32 && view->shape.rank <= 1 &&
           (shape_count(&view->shape) == 1 || shape_count(&view->shape) == count);
}

/* Whether a folded node made float32 weights from bytes, with a scale for all or for each of
 * `axis`. */
static bool dequantizes_along(const struct node *node, int axis)
{
    if (!node_is(node, "DequantizeLinear"))
        return false;
    const struct linear_params *params = node->params;
    const struct view *codes = &node->inputs[0]->constant->view;
    bool has_axis = params->axis == axis || params->axis == axis - codes->shape.rank;

    return dtype_in(codes->dtype, DTYPES_BYTE) && !params->block_size && !params->output_dtype &&
           is_scale(node->inputs[1], has_axis ? codes->shape.dims[axis] : 1);
}

/* Conv or MatMul of two DequantizeLinear. */
static frl_status from_dequantized(struct graph *graph, struct node *node)
{
    const bool is_conv = node_is(node, "Conv");
    const struct constant *weights = node->inputs[1]->constant;
    const struct node *input = plain_dequantizer(node->inputs[0]);
    const struct node *recipe = weights ? weights->recipe : NULL;
    /* As a Gemm leaves it. */
    const bool transposed = !is_conv && node_is(recipe, "Transpose") && !recipe->attribute_count;

    recipe = transposed ? recipe->inputs[0]->constant->recipe : recipe;
    if (!input || !recipe ||
        (is_conv ? weights->view.shape.rank < 3 : weights->view.shape.rank != 2) ||
        !dequantizes_along(recipe, !is_conv && !transposed))
        return FRL_OK;
    struct value *inputs[] = {input->inputs[0],
                              recipe->inputs[0],
                              input->inputs[1],
                              recipe->inputs[1],
                              input->inputs[2],
                              recipe->inputs[2],
                              is_conv ? node->inputs[2] : NULL};

    if (inputs[BIAS] && !is_scale(inputs[BIAS], weights->view.shape.dims[0]))
        return FRL_OK;
    if (transposed)
        FRL_TRY(add_node(graph, node, &(struct node_recipe){"Transpose", &inputs[WEIGHTS], 1},
                         &inputs[WEIGHTS]));
    return replace_with_layer(graph, node, is_conv ? node : NULL, inputs);
}

/* Some quantizers add a bias to a convolution's sums, as Reshape(Cast(Floor(bias / scales))). This
 * gives the list before the Reshape, or NULL. */
static struct value *bias_in_steps(const struct value *addend, const struct value *scales,
                                   const struct shape *weights)
{
    const struct node *reshape = addend->producer;
    const struct constant *sizes =
        node_is(reshape, "Reshape") ? reshape->inputs[1]->constant : NULL;
    const struct node *node = sizes ? reshape->inputs[0]->producer : NULL;

    if (!node_is(node, "Cast") || !sizes->view.data || sizes->view.dtype != FRL_INT64 ||
        shape_count(&sizes->view.shape) != weights->rank)
        return NULL;
    for (int axis = 0; axis < weights->rank; axis++) {
        const int64_t size = ((const int64_t *)sizes->view.data)[axis];

        if (axis == 1 ? size != -1 && size != weights->dims[0] : size != 1)
            return NULL;
    }
    frl_dtype type = FRL_UNDEFINED;

    if (attribute_dtype(node, "to", &type) != FRL_OK || type != FRL_INT32)
        return NULL;
    node = node->inputs[0]->producer;
    node = node_is(node, "Floor") || node_is(node, "Round") ? node->inputs[0]->producer : node;
    return node_is(node, "Div") && node->inputs[1] == scales && is_weight(node->inputs[0], 1) &&
                   node->inputs[0]->constant->view.shape.dims[0] == weights->dims[0]
               ? reshape->inputs[0]
               : NULL;
}

/* Cast(MatMulInteger or ConvInteger) * (the scale of DynamicQuantizeLinear * the weights' scale) */
static frl_status from_rescaled(struct graph *graph, struct node *node)
{
    const bool side = !sole_producer(node->inputs[0], "Cast");
    const struct node *cast = sole_producer(node->inputs[side], "Cast");
    const struct node *scales = node->inputs[!side]->producer;
    const struct node *add = cast ? sole_producer(cast->inputs[0], "Add") : NULL;
    const struct node *conv =
        cast ? sole_producer((add ? add : cast)->inputs[0], "ConvInteger") : NULL;
    const struct node *layer =
        cast && !conv ? sole_producer(cast->inputs[0], "MatMulInteger") : conv;
    const struct node *quantizer = layer ? layer->inputs[0]->producer : NULL;
    frl_dtype type = FRL_UNDEFINED;

    if (!node_is(quantizer, "DynamicQuantizeLinear") || !node_is(scales, "Mul") ||
        !layer->inputs[1]->constant)
        return FRL_OK;
    const struct shape *weights = &layer->inputs[1]->constant->view.shape;
    struct value *input_scale = quantizer->outputs[1];
    struct value *weight_scale = other_input(scales, input_scale);
    struct value *bias = add ? bias_in_steps(add->inputs[1], scales->outputs[0], weights) : NULL;

    FRL_TRY(attribute_dtype(cast, "to", &type));
    if (type != FRL_FLOAT32 || (add && !bias) || other_input(scales, weight_scale) != input_scale ||
        (!conv && weights->rank != 2) || !is_scale(weight_scale, conv ? 1 : weights->dims[1]))
        return FRL_OK;
    return replace_with_layer(graph, node, conv,
                              (struct value *[]){layer->inputs[0], layer->inputs[1], input_scale,
                                                 weight_scale, layer->inputs[2], layer->inputs[3],
                                                 bias});
}

static frl_status from_dynamic_product(struct graph *graph, struct node *node)
{
    struct value *parts[3], *first = NULL;
    struct value **own = node->inputs;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        FRL_TRY(graph_add_value(graph, own[0]->name, &parts[i]));
    FRL_TRY(add_node(
        graph, node,
        &(struct node_recipe){"DynamicQuantizeLinear", own, 1, NULL, parts, COUNT_OF(parts)},
        &first));
    return replace_with_layer(
        graph, node, NULL,
        (struct value *[]){parts[0], own[1], parts[1], own[2], parts[2], own[3], own[4]});
}

/* QLinearAdd as its definition, which a layer before it can take in. */
static frl_status from_quantized_sum(struct graph *graph, struct node *node)
{
    struct value *terms[2], *sum = NULL;
    struct affine affine;
    frl_dtype dtypes[3];

    if (!affine_constants(node->inputs + 1, &affine, &dtypes[0]) ||
        !affine_constants(node->inputs + 4, &affine, &dtypes[1]) ||
        !affine_constants(node->inputs + 6, &affine, &dtypes[2]) || !node->inputs[3] ||
        dtypes[0] != dtypes[1] || dtypes[0] != dtypes[2])
        return FRL_OK;
    for (int side = 0; side < 2; side++)
        FRL_TRY(add_node(graph, node,
                         &(struct node_recipe){"DequantizeLinear", node->inputs + 3 * side, 3},
                         &terms[side]));
    FRL_TRY(add_node(graph, node, &(struct node_recipe){"Add", terms, 2}, &sum));
    return replace(graph, node,
                   (struct node_recipe){"QuantizeLinear",
                                        (struct value *[]){sum, node->inputs[6], node->inputs[7]},
                                        3});
}

static frl_status from_quantized_average(struct graph *graph, struct node *node)
{
    struct value *value = NULL;
    struct affine affine;
    frl_dtype dtypes[2];

    if (((const struct qlinear_layer_params *)node->params)->channels_last ||
        !affine_constants(node->inputs + 1, &affine, &dtypes[0]) ||
        !affine_constants(node->inputs + 3, &affine, &dtypes[1]) || dtypes[0] != dtypes[1])
        return FRL_OK;
    FRL_TRY(
        add_node(graph, node, &(struct node_recipe){"DequantizeLinear", node->inputs, 3}, &value));
    FRL_TRY(add_node(graph, node, &(struct node_recipe){"GlobalAveragePool", &value, 1}, &value));
    return replace(graph, node,
                   (struct node_recipe){"QuantizeLinear",
                                        (struct value *[]){value, node->inputs[3], node->inputs[4]},
                                        3});
}

/* The largest of some codes is the code of the largest. Equal constants are one value by now. */
static frl_status from_dequantized_maximum(struct graph *graph, struct node *node)
{
    const struct node *pool = sole_producer(node->inputs[0], "MaxPool");
    const struct node *input =
        pool && pool->output_count == 1 ? plain_dequantizer(pool->inputs[0]) : NULL;

    if (!input || input->inputs[1] != node->inputs[1] || input->inputs[2] != node->inputs[2] ||
        node->attribute_count > (attribute_find(node, "axis") != NULL))
        return FRL_OK;
    return replace(graph, node,
                   (struct node_recipe){
                       .type = "MaxPool", .inputs = input->inputs, .input_count = 1, .like = pool});
}

frl_status find_integer_layer(struct graph *graph, struct node *node)
{
    if (node_is(node, "Conv") || node_is(node, "MatMul"))
        return from_dequantized(graph, node);
    if (node_is(node, "Mul"))
        return from_rescaled(graph, node);
    if (node_is(node, "@DynamicQuantizeMatMul"))
        return from_dynamic_product(graph, node);
    if (node_is(node, "@QLinearAdd"))
        return from_quantized_sum(graph, node);
    if (node_is(node, "@QLinearGlobalAveragePool"))
        return from_quantized_average(graph, node);
    return node_is(node, "QuantizeLinear") ? from_dequantized_maximum(graph, node) : FRL_OK;
}
