/* Giving an operator that a back end may claim whole its expansion as a body. */
#include "ops/expansion.h"
#include "passes/tools/fold.h"
#include "passes/tools/rewrites.h"

static bool makes_a_result(const struct node *member, const struct node *whole)
{
    for (size_t i = 0; i < member->output_count; i++) {
        for (size_t j = 0; j < whole->output_count; j++) {
            if (member->outputs[i] == whole->outputs[j])
                return true;
        }
    }
    return false;
}

frl_status expand_into_body(struct graph *graph, struct node *node)
{
    struct node *const before = node->previous, *const after = node->next;

    if (!node->op->expand || node->body.first)
        return FRL_OK;
    FRL_TRY(node_expand(graph, node), "%s", node_format(node).text);
    for (struct node *member; (member = before ? before->next : graph->nodes.first) != after;) {
        bool folded = false;

        node_list_remove(&graph->nodes, member);
        if (!makes_a_result(member, node))
            FRL_TRY(fold_node(graph->module, member, &folded));
        if (!folded)
            node_list_insert(&node->body, NULL, member);
    }
    node_list_insert(&graph->nodes, after, node);
    for (size_t i = 0; i < node->output_count; i++)
        node->outputs[i]->producer = node;
    return FRL_OK;
}
