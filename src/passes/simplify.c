/* One sweep that removes identities, folds constants and eliminates common subexpressions; then
 * dead nodes go. */
#include "passes/tools/fold.h"
#include "passes/tools/key.h"
#include "passes/tools/rewrites.h"

struct simplifier {
    struct graph *graph;
    struct region *scratch;
    struct map constants; /* key -> value */
    struct map nodes;     /* key -> node */
};

/* Equal small constants become one value, so that the nodes which read them can be merged. */
static frl_status canonicalize(struct simplifier *simplifier, struct value **value)
{
    KEY(key);
    void *first = NULL;

    while (*value && (*value)->replacement)
        *value = (*value)->replacement;
    const struct view *view = *value && (*value)->constant ? &(*value)->constant->view : NULL;
    if (!view || !view->data)
        return FRL_OK;
    key_add_view(&key, view);
    FRL_TRY(first_with_key(simplifier->scratch, &simplifier->constants, &key, *value, &first));
    *value = first;
    return FRL_OK;
}

static frl_status find_equal_node(struct simplifier *simplifier, struct node *node, void **out)
{
    KEY(key);

    key_add_operation(&key, node);
    key_add(&key, node->inputs, node->input_count * sizeof(struct value *));
    return first_with_key(simplifier->scratch, &simplifier->nodes, &key, node, out);
}

static bool is_identity(const struct node *node, bool optimize)
{
    return node_is(node, &op_identity) ||
           (optimize && node_is(node, &op_concat) && node->input_count == 1) ||
           (optimize && node_is(node, &op_dropout) && node->output_count == 1 &&
            (node->input_count < 3 || !node->inputs[2]));
}

static frl_status simplify_node(struct simplifier *simplifier, struct node *node, bool optimize,
                                bool *gone)
{
    void *equal = NULL;

    for (size_t i = 0; i < node->input_count; i++)
        FRL_TRY(canonicalize(simplifier, &node->inputs[i]));
    *gone = is_identity(node, optimize);
    if (*gone)
        node->outputs[0]->replacement = node->inputs[0];
    if (*gone || !optimize || (node->op->flags & OP_RANDOM))
        return FRL_OK;
    FRL_TRY(find_equal_node(simplifier, node, &equal));
    *gone = equal != node;
    for (size_t i = 0; *gone && i < node->output_count; i++)
        node->outputs[i]->replacement = ((struct node *)equal)->outputs[i];
    return *gone ? FRL_OK : fold_node(simplifier->graph->module, node, gone);
}

static void remove_dead_nodes(struct graph *graph)
{
    graph_count_uses(graph);
    for (struct node *node = graph->nodes.last, *previous = NULL; node; node = previous) {
        size_t uses = 0;

        previous = node->previous;
        for (size_t i = 0; i < node->output_count; i++)
            uses += node->outputs[i]->use_count;
        if (uses > 0)
            continue;
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i])
                node->inputs[i]->use_count--;
        }
        node_list_remove(&graph->nodes, node);
    }
}

frl_status simplify(struct graph *graph, bool optimize)
{
    REGION_SCOPE(scratch);
    struct simplifier simplifier = {.graph = graph, .scratch = &scratch};

    NODE_LIST_FOR_EACH (node, graph->nodes) {
        bool gone = false;

        FRL_TRY(simplify_node(&simplifier, node, optimize, &gone), "%s", node_format(node).text);
        if (gone)
            node_list_remove(&graph->nodes, node);
    }
    remove_dead_nodes(graph);
    return FRL_OK;
}
