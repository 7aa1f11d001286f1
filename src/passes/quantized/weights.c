/* Keeping a language model's weights small and single, for the CPU. */
#include "ops/fused/columns.h"
#include "ops/index/axis.h"
#include "ops/quantize/low_bit_matmul.h"
#include "passes/quantized/quantized.h"
#include "passes/tools/match.h"

/* Whether the node would take an A of the right type and depth, and all else is constant. */
static bool has_plain_weights(const struct node *node)
{
    const struct low_bit_params *params = node->params;
    struct view inputs[NBITS_BIAS + 1] = {0}, output;

    for (size_t i = NBITS_CODES; i <= NBITS_BIAS; i++) {
        if (node->inputs[i] && (i == NBITS_GROUPS || !node->inputs[i]->constant))
            return false;
        inputs[i] = node->inputs[i] ? node->inputs[i]->constant->view : inputs[i];
    }
    inputs[NBITS_A] = (struct view){inputs[NBITS_SCALES].dtype, {1, {params->k}}, NULL};
    return shape_count(&inputs[NBITS_CODES].shape) > 0 && params->k > 0 && params->n > 0 &&
           (!node->inputs[NBITS_BIAS] || inputs[NBITS_BIAS].shape.rank == 1) &&
           op_infer(node->op, &(struct op_call){.params = params,
                                                .opset = node->opset,
                                                .inputs = inputs,
                                                .input_count = COUNT_OF(inputs),
                                                .outputs = &output,
                                                .output_count = 1}) == FRL_OK;
}

/* MatMulNBits becomes a MatMul, and so gets its fusions. The weights are a recipe, and the back end
 * packs the codes that it finds there. */
frl_status spell_low_bit_product(struct graph *graph, struct node *node)
{
    const struct low_bit_params *params = node->params;
    struct node *recipe = NULL;
    struct value *product = NULL;

    if (!node_is(node, &op_matmul_nbits) || !has_plain_weights(node))
        return FRL_OK;
    FRL_TRY(graph_new_node_of(graph, &op_low_bit_weights, NBITS_BIAS + 1, 1, &recipe));
    FRL_TRY(graph_add_value(graph, node->inputs[NBITS_CODES]->name, &recipe->outputs[0]));
    node_name_after(recipe, node);
    recipe->params = node->params;
    recipe->attributes = node->attributes;
    recipe->attribute_count = node->attribute_count;
    for (size_t i = NBITS_CODES; i <= NBITS_ZEROS; i++)
        recipe->inputs[i] = node->inputs[i];
    FRL_TRY(make_constants(graph->module, recipe,
                           &(struct view){node->inputs[NBITS_SCALES]->constant->view.dtype,
                                          {2, {params->k, params->n}}},
                           1));
    const struct node_recipe matmul = {
        .op = &op_matmul,
        .inputs = (struct value *[]){node->inputs[NBITS_A], recipe->outputs[0]},
        .input_count = 2};

    if (!node->inputs[NBITS_BIAS])
        return replace_node(graph, node, matmul);
    FRL_TRY(add_node(graph, node, &matmul, &product));
    return replace_node(
        graph, node,
        (struct node_recipe){.op = &op_add,
                             .inputs = (struct value *[]){product, node->inputs[NBITS_BIAS]},
                             .input_count = 2});
}

/* The constant that it is under another shape, or else itself. */
static const struct constant *unshaped(const struct value *value)
{
    const struct constant *constant = value ? value->constant : NULL;

    return constant && constant->recipe && constant->recipe->op->flags & OP_RESHAPES
               ? unshaped(constant->recipe->inputs[0])
               : constant;
}

static bool has_attribute(const struct node *node, const char *name, int64_t otherwise,
                          int64_t wanted)
{
    return attribute_int(node, name, &otherwise) == FRL_OK && otherwise == wanted;
}

static bool has_shape(const struct value *value, int64_t rows, int64_t columns)
{
    return value->constant &&
           shape_equal(&value->constant->view.shape, &(struct shape){2, {rows, columns}});
}

static bool gathers_codes_of(const struct node *gather, const struct node *recipe)
{
    if (!recipe || recipe->op != &op_low_bit_weights)
        return false;
    const struct low_bit_params *params = recipe->params;
    struct value *const *inputs = gather->inputs;
    const int64_t blocks = params->k / params->block_size;

    return unshaped(inputs[0]) == unshaped(recipe->inputs[NBITS_CODES]) &&
           unshaped(inputs[2]) == unshaped(recipe->inputs[NBITS_SCALES]) &&
           unshaped(inputs[3]) == unshaped(recipe->inputs[NBITS_ZEROS]) &&
           has_shape(inputs[0], params->n, params->k * params->bits / 8) &&
           has_shape(inputs[2], params->n, blocks) &&
           (!inputs[3] || (has_shape(inputs[3], params->n, ceil_div(blocks * params->bits, 8)) &&
                           inputs[3]->constant->view.dtype == FRL_UINT8)) &&
           has_attribute(gather, "bits", 4, params->bits) &&
           has_attribute(gather, "block_size", 128, params->block_size) &&
           has_attribute(gather, "gather_axis", 0, 0) &&
           has_attribute(gather, "quantize_axis", 1, 1);
}

static bool is_tied(const struct node *gather, const struct node *product)
{
    if (!node_is(product, &op_matmul) || !is_weight(product->inputs[1], 2))
        return false;
    const struct constant *table = gather->inputs[0]->constant,
                          *weights = product->inputs[1]->constant;

    if (!node_is(gather, &op_gather))
        return gathers_codes_of(gather, weights->recipe);
    return dtype_computed(weights->view.dtype) == FRL_FLOAT32 &&
           (constant_transposed(table) == weights || constant_transposed(weights) == table);
}

/* An embedding whose table is a product's weights reads them there. The product is near the end. */
frl_status tie_embedding(struct graph *graph, struct node *node)
{
    const int64_t least_elements = 1 << 16;
    const bool has_codes = node_is(node, &op_gather_block_quantized);
    struct node *product = graph->nodes.last;
    struct value *result = node->output_count ? node->outputs[0] : NULL;

    if (!has_codes &&
        !(node_is(node, &op_gather) && ((const struct axis_params *)node->params)->axis == 0))
        return FRL_OK;
    if (!node->inputs[0]->constant || node->inputs[1]->constant ||
        shape_count(&node->inputs[0]->constant->view.shape) < least_elements)
        return FRL_OK;
    while (product && !is_tied(node, product))
        product = product->previous;
    if (!product)
        return FRL_OK;
    FRL_TRY(replace_node(
        graph, node,
        (struct node_recipe){.op = &op_gather_columns,
                             .inputs = (struct value *[]){product->inputs[1], node->inputs[1]},
                             .input_count = 2}));
    ((struct columns_params *)result->producer->params)->zeros_outside = has_codes;
    return FRL_OK;
}
