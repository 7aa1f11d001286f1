/* Bringing products with constant weights into one form, and joining those that share an input. */
#include "ops/core/matmul.h"
#include "ops/quantize/low_bit_matmul.h"
#include "passes/quantized/quantized.h"
#include "passes/tools/match.h"
#include "passes/tools/rewrites.h"

enum {
    MOST_MERGED = 4
};

static frl_status add_binary(struct graph *graph, struct node *position, const struct op *op,
                             struct value *left, struct value *right, struct value **result)
{
    struct node_recipe recipe = {.op = op,
                                 .inputs = (struct value *[]){left, right},
                                 .input_count = 2,
                                 .outputs = *result ? result : NULL,
                                 .output_count = 1};

    return add_node(graph, position, &recipe, result);
}

static frl_status scale_by(struct graph *graph, struct node *position, float factor,
                           struct value **value)
{
    struct value *constant = NULL;
    struct value *unscaled = *value;

    if (factor == 1)
        return FRL_OK;
    *value = NULL;
    FRL_TRY(add_constant(graph, &(struct view){FRL_FLOAT32, {0}, &factor}, &constant));
    return add_binary(graph, position, &op_mul, unscaled, constant, value);
}

static frl_status transpose(struct graph *graph, struct node *position, struct value **value)
{
    return add_node(graph, position,
                    &(struct node_recipe){.op = &op_transpose, .inputs = value, .input_count = 1},
                    value);
}

/* Gemm becomes MatMul and Add. Its factors go into constant float32 weights, if it has those. */
frl_status split_gemm(struct graph *graph, struct node *node)
{
    const struct gemm_params *gemm = node->params;

    if (!node_is(node, &op_gemm))
        return FRL_OK;
    struct value *input = node->inputs[0];
    struct value *weights = node->inputs[1];
    struct value *addend = gemm->beta != 0 ? node->inputs[2] : NULL;
    const bool scales_last =
        (gemm->alpha != 1 || (addend && gemm->beta != 1)) &&
        !(is_weight(weights, 2) && weights->constant->view.dtype == FRL_FLOAT32);
    struct value *product = addend || scales_last ? NULL : node->outputs[0];

    /* A Transpose cannot name the last two axes without knowing the rank. */
    if (gemm->transpose_a && node->opset >= GEMM_ANY_RANK_SINCE)
        return FRL_OK;
    if (gemm->transpose_a)
        FRL_TRY(transpose(graph, node, &input));
    if (gemm->transpose_b)
        FRL_TRY(transpose(graph, node, &weights));
    FRL_TRY(scale_by(graph, node, scales_last ? 1 : gemm->alpha, &weights));
    FRL_TRY(add_binary(graph, node, &op_matmul, input, weights, &product));
    if (scales_last) {
        FRL_TRY(add_node(graph, node,
                         &(struct node_recipe){.op = &op_scaled_sum,
                                               .inputs = (struct value *[]){product, addend},
                                               .input_count = 2,
                                               .outputs = node->outputs,
                                               .output_count = 1,
                                               .like = node},
                         &product));
    } else if (addend) {
        FRL_TRY(scale_by(graph, node, gemm->beta, &addend));
        FRL_TRY(add_binary(graph, node, &op_add, product, addend, &node->outputs[0]));
    }
    node_list_remove(&graph->nodes, node);
    return FRL_OK;
}

/* The products of one input that can be joined. */
struct siblings {
    struct node *products[MOST_MERGED];
    size_t count;
};

static struct value *result_of(const struct node *product)
{
    const struct node *add = bias_add_of(product);

    return (add ? add : product)->outputs[0];
}

static bool is_decoded(const struct constant *weights)
{
    const struct node *recipe =
        (constant_transposed(weights) ? constant_transposed(weights) : weights)->recipe;

    return node_is(recipe, &op_dequantize_linear) || node_is(recipe, &op_low_bit_weights);
}

/* One that goes on to be split into heads: any other would lose its fused epilogue. Weights with
 * another use would be kept twice, and those that are made from codes would no longer be. */
static bool is_mergeable(const struct node *node)
{
    return (node_is(node, &op_matmul)
                ? is_weight(node->inputs[1], 2) && !is_decoded(node->inputs[1]->constant)
                : is_joinable_integer_product(node)) &&
           node->inputs[1]->use_count == 1 && node_is(result_of(node)->user, &op_reshape);
}

static bool are_alike(const struct node *a, const struct node *b)
{
    const struct view *left = &a->inputs[1]->constant->view;
    const struct view *right = &b->inputs[1]->constant->view;

    return left->dtype == right->dtype && left->shape.dims[0] == right->shape.dims[0] &&
           !bias_add_of(a) == !bias_add_of(b) && a->op == b->op &&
           (node_is(a, &op_matmul) || integer_products_agree(a, b));
}

static frl_status merge(struct graph *graph, const struct siblings *siblings)
{
    static const int64_t last_axis = -1;
    struct node *first = siblings->products[0];
    struct node *adds[MOST_MERGED];
    struct value *weights[MOST_MERGED], *biases[MOST_MERGED], *results[MOST_MERGED];
    int64_t widths[MOST_MERGED];
    struct value *joined = NULL, *product = NULL, *sum = NULL, *sizes = NULL;
    size_t count = siblings->count;

    for (size_t i = 0; i < count; i++) {
        const struct node *node = siblings->products[i];

        adds[i] = bias_add_of(node);
        weights[i] = node->inputs[1];
        biases[i] = adds[i] ? other_input(adds[i], node->outputs[0]) : NULL;
        results[i] = result_of(node);
        widths[i] = weights[i]->constant->view.shape.dims[1];
    }
    FRL_TRY(
        add_node(graph, first,
                 &(struct node_recipe){
                     .op = &op_concat, .inputs = weights, .input_count = count, .axis = &last_axis},
                 &joined));
    FRL_TRY(node_is(first, &op_matmul)
                ? add_binary(graph, first, &op_matmul, first->inputs[0], joined, &product)
                : join_integer_products(graph, siblings->products, count, joined, &product));
    if (adds[0]) {
        FRL_TRY(add_node(
            graph, first,
            &(struct node_recipe){
                .op = &op_concat, .inputs = biases, .input_count = count, .axis = &last_axis},
            &joined));
        FRL_TRY(add_binary(graph, first, &op_add, product, joined, &sum));
    }
    FRL_TRY(add_constant(graph, &(struct view){FRL_INT64, {1, {(int64_t)count}}, widths}, &sizes));
    FRL_TRY(add_node(graph, first,
                     &(struct node_recipe){.op = &op_split,
                                           .inputs = (struct value *[]){sum ? sum : product, sizes},
                                           .input_count = 2,
                                           .axis = &last_axis,
                                           .outputs = results,
                                           .output_count = count},
                     &joined));
    for (size_t i = 0; i < count; i++) {
        node_list_remove(&graph->nodes, siblings->products[i]);
        if (adds[i])
            node_list_remove(&graph->nodes, adds[i]);
    }
    return FRL_OK;
}

frl_status merge_products(struct graph *graph)
{
    FRL_BUFFER(struct siblings) *by_input = NULL;
    size_t value_count = graph->value_count;

    graph_count_uses(graph);
    FRL_TRY(MEMORY_NEW(by_input, value_count));
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        struct siblings *siblings = is_mergeable(node) ? &by_input[node->inputs[0]->id] : NULL;

        if (siblings && siblings->count < MOST_MERGED &&
            (siblings->count == 0 || are_alike(siblings->products[0], node)))
            siblings->products[siblings->count++] = node;
    }
    for (size_t i = 0; i < value_count; i++) {
        if (by_input[i].count > 1)
            FRL_TRY(merge(graph, &by_input[i]));
    }
    return FRL_OK;
}
