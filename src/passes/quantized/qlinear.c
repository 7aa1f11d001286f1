/* Spelling ONNX Runtime's QLinear operators as their definitions, so that both of its formats take
 * one way through the passes. */
#include "ops/quantize/qlinear.h"
#include "passes/quantized/quantized.h"

/* Each tensor has a scale and a zero point after it, and the output's come last. */
static const struct spelling {
    const struct op *quantized, *plain;
    int first_tensor, tensors;
} spellings[] = {
    {.quantized = &op_qlinear_add, .plain = &op_add, .tensors = 2},
    {.quantized = &op_qlinear_average_pool, .plain = &op_average_pool, .tensors = 1},
    {.quantized = &op_qlinear_global_average_pool, .plain = &op_global_average_pool, .tensors = 1},
    {.quantized = &op_qlinear_leaky_relu, .plain = &op_leaky_relu, .tensors = 1},
    {.quantized = &op_qlinear_mul, .plain = &op_mul, .tensors = 2},
    {.quantized = &op_qlinear_sigmoid, .plain = &op_sigmoid, .tensors = 1},
    {.quantized = &op_qlinear_softmax, .plain = &op_softmax, .tensors = 1},
    {.quantized = &op_qlinear_where, .plain = &op_where, .first_tensor = 1, .tensors = 2},
};

/* Whether `count` tensors from `triples` on are plain codes of the type of the output's `pair`. */
static bool are_plain(struct value *const *triples, size_t count, struct value *const *pair)
{
    struct affine affine;
    frl_dtype output, own;

    if (!affine_constants(pair, &affine, &output))
        return false;
    for (size_t i = 0; i < count; i++, triples += 3) {
        if (!triples[0] || !affine_constants(triples + 1, &affine, &own) || own != output)
            return false;
    }
    return true;
}

/* The pools and the softmax. Channels-last needs the rank, and so does an old softmax's axis. */
static bool has_plain_axes(const struct node *node)
{
    const struct qlinear_layer_params *layer = node->params;

    if (node_is(node, &op_qlinear_softmax))
        return !layer->softmax.flattens || layer->softmax.axis == -1;
    return !(node_is(node, &op_qlinear_average_pool) ||
             node_is(node, &op_qlinear_global_average_pool)) ||
           !layer->channels_last;
}

static frl_status dequantize(struct graph *graph, struct node *position,
                             struct value *const *triple, struct value **out)
{
    return add_node(
        graph, position,
        &(struct node_recipe){.op = &op_dequantize_linear, .inputs = triple, .input_count = 3},
        out);
}

static frl_status end_with(struct graph *graph, struct node *node, const struct op *op,
                           struct value **operands, size_t count, struct value *const *pair)
{
    struct value *result = NULL;

    FRL_TRY(add_node(
        graph, node,
        &(struct node_recipe){.op = op, .inputs = operands, .input_count = count, .like = node},
        &result));
    return replace_node(graph, node,
                        (struct node_recipe){.op = &op_quantize_linear,
                                             .inputs = (struct value *[]){result, pair[0], pair[1]},
                                             .input_count = 3});
}

static frl_status spell_concat(struct graph *graph, struct node *node)
{
    FRL_BUFFER(struct value *) *operands = NULL;
    const size_t count = node->input_count / 3;

    if (!are_plain(node->inputs + 2, count, node->inputs))
        return FRL_OK;
    FRL_TRY(MEMORY_NEW(operands, count));
    for (size_t i = 0; i < count; i++)
        FRL_TRY(dequantize(graph, node, node->inputs + 2 + 3 * i, &operands[i]));
    return end_with(graph, node, &op_concat, operands, count, node->inputs);
}

frl_status spell_qlinear(struct graph *graph, struct node *node)
{
    const struct spelling *own = spellings;

    if (node_is(node, &op_qlinear_concat))
        return spell_concat(graph, node);
    while (!node_is(node, own->quantized)) {
        if (++own == spellings + COUNT_OF(spellings))
            return FRL_OK;
    }
    struct value *const *triples = node->inputs + own->first_tensor, *const *pair =
                                                                         triples + 3 * own->tensors;
    struct value *operands[3] = {node->inputs[0]};

    if (!are_plain(triples, (size_t)own->tensors, pair) || !has_plain_axes(node))
        return FRL_OK;
    for (int i = 0; i < own->tensors; i++)
        FRL_TRY(dequantize(graph, node, triples + 3 * i, &operands[own->first_tensor + i]));
    return end_with(graph, node, own->plain, operands,
                    (size_t)own->first_tensor + (size_t)own->tensors, pair);
}
