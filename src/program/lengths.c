/* Moving the nodes that measure a cache's length to the front of their graph. */
#include "program/lengths.h"

#include "ops/op.h"

/* The one value, other than constants, that the node reads; or NULL. */
static const struct value *sole_variable(const struct node *node)
{
    const struct value *found = NULL;

    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];

        if (!input || input->constant || input == found)
            continue;
        if (found)
            return NULL;
        found = input;
    }
    return found;
}

/* The input of the graph from which alone the first length is computed; or NULL. */
static const struct value *find_mask(const struct graph *graph)
{
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        const uint32_t length = node->op->length_input;
        const struct value *value = length ? node->inputs[__builtin_ctz(length)] : NULL;

        if (!value || value->constant || !value->producer)
            continue;
        while (value && value->producer)
            value = sole_variable(value->producer);
        return value;
    }
    return NULL;
}

static bool reads_only(const struct node *node, const bool *is_measure)
{
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !node->inputs[i]->constant && !is_measure[node->inputs[i]->id])
            return false;
    }
    return true;
}

frl_status graph_hoist_lengths(struct graph *graph, const struct node **last)
{
    FRL_BUFFER(bool) *is_measure = NULL;
    const struct value *mask = find_mask(graph);

    *last = NULL;
    if (!mask)
        return FRL_OK;
    FRL_TRY(MEMORY_NEW(is_measure, graph->value_count));
    is_measure[mask->id] = true;
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        if (!reads_only(node, is_measure))
            continue;
        for (size_t i = 0; i < node->output_count; i++)
            is_measure[node->outputs[i]->id] = true;
        node_list_remove(&graph->nodes, node);
        node_list_insert(&graph->nodes, *last ? (*last)->next : graph->nodes.first, node);
        *last = node;
    }
    return FRL_OK;
}
