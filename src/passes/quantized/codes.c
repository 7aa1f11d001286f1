/* Keeping quantized tensors in bytes between the layers. */
#include <float.h>
#include <string.h>

#include "ops/quantize/linear.h"
#include "passes/quantized/quantized.h"
#include "passes/tools/match.h"

bool is_plain_conversion(const struct node *node, const struct op *op, struct holding *out)
{
    const struct linear_params *params = node_is(node, op) ? node->params : NULL;
    struct holding holding;

    if (!params || params->output_dtype || dtype_in(params->precision, DTYPES_HALF) ||
        !affine_constants(node->inputs + 1, &holding.affine, &holding.dtype))
        return false;
    if (out)
        *out = holding;
    return true;
}

/* Rounding could spoil that only by overflow. */
bool undoes_dequantizer(const struct node *quantizer, const struct node *dequantizer)
{
    struct holding before, after;

    return is_plain_conversion(dequantizer, &op_dequantize_linear, &before) &&
           is_plain_conversion(quantizer, &op_quantize_linear, &after) &&
           before.dtype == after.dtype && before.affine.scale == after.affine.scale &&
           before.affine.zero == after.affine.zero && before.affine.scale < FLT_MAX / UINT8_MAX;
}

frl_status replace_node(struct graph *graph, struct node *old, struct node_recipe recipe)
{
    struct value *result = NULL;

    recipe.outputs = old->outputs;
    recipe.output_count = 1;
    FRL_TRY(add_node(graph, old, &recipe, &result));
    node_list_remove(&graph->nodes, old);
    return FRL_OK;
}

static bool has_text(const struct node *node, const char *name, const char *otherwise,
                     const char *wanted)
{
    return attribute_string(node, name, &otherwise) == FRL_OK && strcmp(otherwise, wanted) == 0;
}

/* Whether each element of its outputs is one of input 0's. */
static bool only_selects(const struct node *node)
{
    const struct attribute *kernel = attribute_find(node, "kernel_shape");

    if (node->op->dtypes && (node->op->dtypes & DTYPES_BYTE) != DTYPES_BYTE)
        return false;
    if (node_is(node, &op_resize))
        return has_text(node, "mode", "nearest", "nearest") &&
               !has_text(node, "coordinate_transformation_mode", "", "tf_crop_and_resize");
    /* A window that holds nothing but padding gives the lowest code only if that is quantized so.
     */
    if (node_is(node, &op_max_pool)) {
        const struct node *after = sole_user(node->outputs[0], &op_quantize_linear);
        const struct node *before = node->inputs[0]->producer;

        return node->output_count == 1 && node->opset >= 12 && kernel && kernel->count <= 2 &&
               undoes_dequantizer(after, before);
    }
    return node->op->flags & OP_RESHAPES || (node->op->restride && !node_is(node, &op_expand)) ||
           NODE_IS_ANY(node, &op_gather, &op_depth_to_space, &op_space_to_depth);
}

/* The node selects codes, and each of its outputs is dequantized afterwards. */
static frl_status dequantize_later(struct graph *graph, struct node *node)
{
    struct value *const *triple = node->inputs[0]->producer->inputs;

    node->inputs[0] = triple[0];
    for (size_t i = 0; i < node->output_count; i++) {
        struct value *real = node->outputs[i], *codes = NULL;

        if (!real)
            continue;
        FRL_TRY(graph_add_value(graph, real->name, &codes));
        FRL_TRY(add_node(
            graph, node,
            &(struct node_recipe){.op = &op_dequantize_linear,
                                  .inputs = (struct value *[]){codes, triple[1], triple[2]},
                                  .input_count = 3,
                                  .outputs = &real,
                                  .output_count = 1},
            &real));
        node->outputs[i] = codes;
        codes->producer = node;
        node_list_remove(&graph->nodes, real->producer);
        node_list_insert(&graph->nodes, node->next, real->producer);
    }
    return FRL_OK;
}

/* Each part is brought to the codes of the whole before it is joined. */
static frl_status quantize_before_joining(struct graph *graph, struct node *quantizer,
                                          struct node *concat)
{
    for (size_t i = 0; i < concat->input_count; i++) {
        if (!concat->inputs[i] ||
            !(concat->inputs[i]->constant || plain_dequantizer(concat->inputs[i])))
            return FRL_OK;
    }
    for (size_t i = 0; i < concat->input_count; i++) {
        struct value *inputs[] = {concat->inputs[i], quantizer->inputs[1], quantizer->inputs[2]};

        FRL_TRY(add_node(
            graph, concat,
            &(struct node_recipe){.op = &op_quantize_linear, .inputs = inputs, .input_count = 3},
            &concat->inputs[i]));
        if (concat->inputs[i]->producer)
            FRL_TRY(find_code_table(graph, concat->inputs[i]->producer));
    }
    concat->outputs[0] = quantizer->outputs[0];
    concat->outputs[0]->producer = concat;
    node_list_remove(&graph->nodes, quantizer);
    return FRL_OK;
}

frl_status keep_as_codes(struct graph *graph, struct node *node)
{
    if (is_plain_conversion(node, &op_quantize_linear, NULL)) {
        struct node *concat = sole_producer(node->inputs[0], &op_concat);

        return concat ? quantize_before_joining(graph, node, concat) : find_code_table(graph, node);
    }
    const bool reads_codes =
        node->input_count > 0 && node->inputs[0] && plain_dequantizer(node->inputs[0]);

    return reads_codes && only_selects(node) ? dequantize_later(graph, node) : FRL_OK;
}

static void release(struct graph *graph, struct value *value)
{
    if (--value->use_count == 0 && value->producer)
        node_list_remove(&graph->nodes, value->producer);
}

frl_status find_code_arithmetic(struct graph *graph, struct node *node)
{
    struct holding output, own;

    if (!is_plain_conversion(node, &op_quantize_linear, &output))
        return FRL_OK;
    struct node *sum = sole_producer(node->inputs[0], &op_add);
    struct node *operation = sum ? sum : sole_producer(node->inputs[0], &op_mul);
    struct value *inputs[8] = {[6] = node->inputs[1], node->inputs[2]};

    if (!operation)
        return FRL_OK;
    for (int side = 0; side < 2; side++) {
        const struct value *operand = operation->inputs[side];
        const struct node *source =
            operand->constant ? operand->constant->recipe : operand->producer;

        if (!is_plain_conversion(source, &op_dequantize_linear, &own) || own.dtype != output.dtype)
            return FRL_OK;
        for (int i = 0; i < 3; i++)
            inputs[3 * side + i] = source->inputs[i];
    }
    FRL_TRY(replace_node(graph, node,
                         (struct node_recipe){.op = sum ? &op_qlinear_add : &op_qlinear_mul,
                                              .inputs = inputs,
                                              .input_count = COUNT_OF(inputs)}));
    node_list_remove(&graph->nodes, operation);
    release(graph, operation->inputs[0]);
    release(graph, operation->inputs[1]);
    return FRL_OK;
}
