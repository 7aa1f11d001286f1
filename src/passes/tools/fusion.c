/* Collecting nodes, and replacing them with one that keeps them as its body. */
#include <string.h>

#include "passes/tools/fusion.h"

struct node *fusion_add(struct fusion *fusion, struct node *node)
{
    if (!node || fusion->count == FUSION_MAX_MEMBERS)
        return NULL;
    fusion->members[fusion->count++] = node;
    return node;
}

static double rounding_of(const struct value *scalar)
{
    const frl_dtype dtype = scalar->constant->view.dtype;

    return dtype == FRL_FLOAT16 ? 0x1p-11 : dtype == FRL_BFLOAT16 ? 0x1p-8 : 0;
}

static bool add_terms(struct fusion *fusion, struct value *value, bool is_root,
                      struct product_terms *terms)
{
    struct node *node = is_root || value->use_count == 1 ? value->producer : NULL;
    float number = 0;

    if (is_scalar(value, &number)) {
        terms->coefficient *= number;
        terms->rounding += rounding_of(value);
        return true;
    }
    if (node_is(node, &op_mul)) {
        return fusion_add(fusion, node) && add_terms(fusion, node->inputs[0], false, terms) &&
               add_terms(fusion, node->inputs[1], false, terms);
    }
    if (node_is(node, &op_div) && is_scalar(node->inputs[1], &number)) {
        terms->coefficient /= number;
        terms->rounding += rounding_of(node->inputs[1]);
        return fusion_add(fusion, node) && add_terms(fusion, node->inputs[0], false, terms);
    }
    if (terms->count == MAX_FACTORS)
        return false;
    terms->factors[terms->count++] = value;
    return true;
}

bool fusion_add_product(struct fusion *fusion, struct value *value, bool is_root,
                        struct product_terms *out)
{
    *out = (struct product_terms){.coefficient = 1};
    return add_terms(fusion, value, is_root, out);
}

/* Moves a member to the body, after the members that it reads. Does nothing for any other node. */
static void move_member(struct graph *graph, struct fusion *fusion, struct node *node,
                        struct node *fused)
{
    int index = 0;

    while (index < fusion->count && fusion->members[index] != node)
        index++;
    if (index == fusion->count)
        return;
    fusion->members[index] = fusion->members[--fusion->count];
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            node->inputs[i]->use_count--;
            move_member(graph, fusion, node->inputs[i]->producer, fused);
        }
    }
    node_list_remove(&graph->nodes, node);
    node_list_insert(&fused->body, NULL, node);
}

frl_status fusion_commit(struct graph *graph, struct fusion *fusion, const struct fused_node *fused)
{
    struct node *node = NULL;

    FRL_CHECK(!fused->params == !fused->op->params_size, FRL_INTERNAL,
              "%s must have both parameters and a params_size, or neither", fused->op->name);
    FRL_TRY(graph_new_node_of(graph, fused->op, fused->input_count, 1, &node));
    memcpy(node->inputs, fused->inputs, fused->input_count * sizeof(struct value *));
    node_name_after(node, fusion->members[0]);
    node->outputs[0] = fused->root->outputs[0];
    FRL_TRY(op_bind(graph->module, node));
    if (fused->params)
        memcpy(node->params, fused->params, node->op->params_size);
    node_list_insert(&graph->nodes, fused->root, node);
    move_member(graph, fusion, fused->root, node);
    FRL_CHECK(fusion->count == 0, FRL_INTERNAL, "%s has members that it does not read",
              fused->op->name);
    node->outputs[0]->producer = node;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            node->inputs[i]->use_count++;
            node->inputs[i]->user = node;
        }
    }
    return FRL_OK;
}
