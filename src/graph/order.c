/* The order of a graph's nodes: establishing it, and checking it. */
#include "graph/graph.h"

enum mark {
    UNSEEN,
    IN_PROGRESS,
    PLACED
};

struct frame {
    struct node *node;
    size_t next_input;
};

/* A node's mark is kept under the id of its first output. */
static unsigned char *mark_of(unsigned char *marks, const struct node *node)
{
    return &marks[node->outputs[0]->id];
}

/* Depth first, on a stack of our own: a chain can be longer than the thread's stack is deep. */
frl_status graph_sort(struct graph *graph)
{
    FRL_BUFFER(unsigned char) *marks = NULL;
    FRL_BUFFER(struct frame) *stack = NULL;
    struct node_list sorted = {0};
    size_t depth = 0;

    FRL_TRY(MEMORY_NEW(marks, graph->value_count));
    FRL_TRY(MEMORY_NEW(stack, graph->value_count));
    while (graph->nodes.first) {
        if (depth == 0)
            stack[depth++] = (struct frame){graph->nodes.first, 0};
        struct frame *top = &stack[depth - 1];

        *mark_of(marks, top->node) = IN_PROGRESS;
        if (top->next_input == top->node->input_count) {
            *mark_of(marks, top->node) = PLACED;
            node_list_remove(&graph->nodes, top->node);
            node_list_insert(&sorted, NULL, top->node);
            depth--;
            continue;
        }
        struct value *input = top->node->inputs[top->next_input++];
        if (!input || !input->producer || *mark_of(marks, input->producer) == PLACED)
            continue;
        FRL_CHECK(*mark_of(marks, input->producer) == UNSEEN, FRL_BAD_MODEL,
                  "the graph has a cycle through \"%s\"", input->name);
        stack[depth++] = (struct frame){input->producer, 0};
    }
    graph->nodes = sorted;
    return FRL_OK;
}

static frl_status verify_uses(struct value *const *values, size_t count, const bool *defined)
{
    for (size_t i = 0; i < count; i++) {
        FRL_CHECK(!values[i] || values[i]->constant || defined[values[i]->id], FRL_INTERNAL,
                  "\"%s\" is used before it is made", values[i]->name);
    }
    return FRL_OK;
}

static frl_status verify_nodes(const struct node_list *nodes, bool *defined)
{
    NODE_LIST_FOR_EACH (node, *nodes) {
        FRL_TRY(verify_uses(node->inputs, node->input_count, defined), "%s",
                node_format(node).text);
        FRL_TRY(verify_nodes(&node->body, defined));
        for (size_t i = 0; i < node->output_count; i++) {
            const struct value *output = node->outputs[i];

            /* A node's body makes those of its outputs that are used. */
            FRL_CHECK(node->body.first ? defined[output->id] || output->use_count == 0
                                       : !defined[output->id],
                      FRL_INTERNAL, "\"%s\" is not made exactly once", output->name);
            defined[output->id] = true;
        }
    }
    return FRL_OK;
}

frl_status graph_verify(const struct graph *graph)
{
    FRL_BUFFER(bool) *defined = NULL;

    FRL_TRY(MEMORY_NEW(defined, graph->value_count));
    for (size_t i = 0; i < graph->inputs.count; i++)
        defined[graph->inputs.items[i]->id] = true;
    FRL_TRY(verify_nodes(&graph->nodes, defined));
    return verify_uses(graph->outputs.items, graph->outputs.count, defined);
}
