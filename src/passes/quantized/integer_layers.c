/* Bringing the ways in which files spell a quantized layer to one: an integer layer with a float32
 * result, between a QuantizeLinear and a DequantizeLinear of their own. */
#include "ops/quantize/integer_layers.h"
#include "ops/quantize/linear.h"
#include "passes/quantized/quantized.h"
#include "passes/tools/match.h"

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

/* `conv` has the attributes; NULL makes a product. */
static frl_status replace_with_layer(struct graph *graph, struct node *old, const struct node *conv,
                                     struct value **inputs)
{
    return replace_node(
        graph, old,
        (struct node_recipe){.op = conv ? &op_conv_integer_to_float : &op_matmul_integer_to_float,
                             .inputs = inputs,
                             .input_count = INPUT_COUNT,
                             .like = conv});
}

/* A constant with one element, or with a list of `count`. */
static bool is_list(const struct value *value, frl_dtype dtype, int64_t count)
{
    const struct view *view = value && value->constant ? &value->constant->view : NULL;

    return view && view->dtype == dtype && view->shape.rank <= 1 &&
           (shape_count(&view->shape) == 1 || shape_count(&view->shape) == count);
}

static bool is_scale(const struct value *value, int64_t count)
{
    return is_list(value, FRL_FLOAT32, count);
}

/* Whether a folded node made float32 weights from bytes, with a scale for all or for each of
 * `axis`. */
static bool dequantizes_along(const struct node *node, int axis)
{
    if (!node_is(node, &op_dequantize_linear))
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
    const bool is_conv = node_is(node, &op_conv);
    const struct constant *weights = node->inputs[1]->constant;
    const struct node *input = plain_dequantizer(node->inputs[0]);
    const struct node *recipe = weights ? weights->recipe : NULL;
    /* As a Gemm leaves it. */
    const bool transposed = !is_conv && node_is(recipe, &op_transpose) && !recipe->attribute_count;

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
        FRL_TRY(add_node(graph, node,
                         &(struct node_recipe){
                             .op = &op_transpose, .inputs = &inputs[WEIGHTS], .input_count = 1},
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
        node_is(reshape, &op_reshape) ? reshape->inputs[1]->constant : NULL;
    const struct node *node = sizes ? reshape->inputs[0]->producer : NULL;

    if (!node_is(node, &op_cast) || !sizes->view.data || sizes->view.dtype != FRL_INT64 ||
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
    node = node_is(node, &op_floor) || node_is(node, &op_round) ? node->inputs[0]->producer : node;
    return node_is(node, &op_div) && node->inputs[1] == scales && is_weight(node->inputs[0], 1) &&
                   node->inputs[0]->constant->view.shape.dims[0] == weights->dims[0]
               ? reshape->inputs[0]
               : NULL;
}

/* Cast(MatMulInteger or ConvInteger) * (the scale of DynamicQuantizeLinear * the weights' scale) */
static frl_status from_rescaled(struct graph *graph, struct node *node)
{
    const bool side = !sole_producer(node->inputs[0], &op_cast);
    const struct node *cast = sole_producer(node->inputs[side], &op_cast);
    const struct node *scales = node->inputs[!side]->producer;
    const struct node *add = cast ? sole_producer(cast->inputs[0], &op_add) : NULL;
    const struct node *conv =
        cast ? sole_producer((add ? add : cast)->inputs[0], &op_conv_integer) : NULL;
    const struct node *layer =
        cast && !conv ? sole_producer(cast->inputs[0], &op_matmul_integer) : conv;
    const struct node *quantizer = layer ? layer->inputs[0]->producer : NULL;
    frl_dtype type = FRL_UNDEFINED;

    if (!node_is(quantizer, &op_dynamic_quantize_linear) || !node_is(scales, &op_mul))
        return FRL_OK;
    const struct constant *constant = layer->inputs[1]->constant;
    const struct node *other = layer->inputs[1]->producer;
    struct value *input_scale = quantizer->outputs[1];
    struct value *weight_scale = other_input(scales, input_scale);

    if (constant ? (!conv && constant->view.shape.rank != 2) ||
                       !is_scale(weight_scale, conv ? 1 : constant->view.shape.dims[1])
                 : conv || !node_is(other, &op_dynamic_quantize_linear) ||
                       weight_scale != other->outputs[1])
        return FRL_OK;
    struct value *bias =
        add ? bias_in_steps(add->inputs[1], scales->outputs[0], &constant->view.shape) : NULL;

    FRL_TRY(attribute_dtype(cast, "to", &type));
    if (type != FRL_FLOAT32 || (add && !bias) || other_input(scales, weight_scale) != input_scale)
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
    FRL_TRY(add_node(graph, node,
                     &(struct node_recipe){.op = &op_dynamic_quantize_linear,
                                           .inputs = own,
                                           .input_count = 1,
                                           .outputs = parts,
                                           .output_count = COUNT_OF(parts)},
                     &first));
    return replace_with_layer(
        graph, node, NULL,
        (struct value *[]){parts[0], own[1], parts[1], own[2], parts[2], own[3], own[4]});
}

/* A quantized MatMul of two quantized activations. */
static frl_status from_two_activations(struct graph *graph, struct node *node)
{
    const struct node *a = plain_dequantizer(node->inputs[0]),
                      *b = plain_dequantizer(node->inputs[1]);

    if (!a || !b || !sole_user(node->outputs[0], &op_quantize_linear))
        return FRL_OK;
    return replace_with_layer(graph, node, NULL,
                              (struct value *[]){a->inputs[0], b->inputs[0], a->inputs[1],
                                                 b->inputs[1], a->inputs[2], b->inputs[2], NULL});
}

frl_status find_integer_layer(struct graph *graph, struct node *node)
{
    if (node_is(node, &op_matmul) && !node->inputs[1]->constant)
        return from_two_activations(graph, node);
    if (node_is(node, &op_conv) || node_is(node, &op_matmul))
        return from_dequantized(graph, node);
    if (node_is(node, &op_mul))
        return from_rescaled(graph, node);
    return node_is(node, &op_dynamic_quantize_matmul) ? from_dynamic_product(graph, node) : FRL_OK;
}

bool is_joinable_integer_product(const struct node *node)
{
    const struct constant *weights =
        node_is(node, &op_matmul_integer_to_float) ? node->inputs[WEIGHTS]->constant : NULL;

    if (!weights || weights->view.shape.rank != 2 || shape_count(&weights->view.shape) == 0)
        return false;
    const int64_t columns = weights->view.shape.dims[1];

    return !node->inputs[BIAS] && is_scale(node->inputs[WEIGHT_SCALE], columns) &&
           (!node->inputs[WEIGHT_ZERO] ||
            is_list(node->inputs[WEIGHT_ZERO], weights->view.dtype, columns));
}

bool integer_products_agree(const struct node *a, const struct node *b)
{
    return a->inputs[INPUT_SCALE] == b->inputs[INPUT_SCALE] &&
           a->inputs[INPUT_ZERO] == b->inputs[INPUT_ZERO];
}

/* Input `index` of all the products, with an element for each column. One that is left out is 0. */
static frl_status join_lists(struct graph *graph, struct node *const *products, size_t count,
                             int index, struct view joined, struct value **out)
{
    FRL_BUFFER(float) *elements = NULL;
    int64_t at = 0;

    FRL_TRY(MEMORY_NEW(elements, joined.shape.dims[0]));
    for (size_t i = 0; i < count; i++) {
        const struct value *list = products[i]->inputs[index];
        const int64_t columns = products[i]->inputs[WEIGHTS]->constant->view.shape.dims[1];

        FRL_TRY(list ? constant_make_resident(list->constant) : FRL_OK);
        for (int64_t c = 0; list && c < columns; c++) {
            const struct view *view = &list->constant->view;

            elements[at + c] =
                (float)element_get(view->dtype, view->data, c % shape_count(&view->shape));
        }
        at += columns;
    }
    return add_constant_as(graph, joined.dtype, &(struct view){FRL_FLOAT32, joined.shape, elements},
                           out);
}

frl_status join_integer_products(struct graph *graph, struct node *const *products, size_t count,
                                 struct value *weights, struct value **out)
{
    struct value *const *own = products[0]->inputs;
    struct value *inputs[INPUT_COUNT] = {own[INPUT], weights,
                                         own[INPUT_SCALE], [INPUT_ZERO] = own[INPUT_ZERO]};
    struct view list = {FRL_FLOAT32, {1}};

    for (size_t i = 0; i < count; i++)
        list.shape.dims[0] += products[i]->inputs[WEIGHTS]->constant->view.shape.dims[1];
    FRL_TRY(join_lists(graph, products, count, WEIGHT_SCALE, list, &inputs[WEIGHT_SCALE]));
    list.dtype = own[WEIGHTS]->constant->view.dtype;
    FRL_TRY(join_lists(graph, products, count, WEIGHT_ZERO, list, &inputs[WEIGHT_ZERO]));
    return add_node(graph, products[0],
                    &(struct node_recipe){.op = &op_matmul_integer_to_float,
                                          .inputs = inputs,
                                          .input_count = INPUT_COUNT},
                    out);
}
