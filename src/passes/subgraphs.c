/* Constants that graphs and their subgraphs have in common. */
#include "passes/subgraphs.h"

#include "passes/tools/key.h"
#include "passes/tools/match.h"

void pass_constants_in(struct node *owner, struct graph *subgraph)
{
    if (subgraph->capture_count == 0)
        return;
    const struct control_params *control = owner->params;
    struct value **inner =
        subgraph->inputs.items + subgraph->inputs.count - subgraph->capture_count;
    struct value **outer = owner->inputs + subgraph->first_capture;
    const size_t count = subgraph->capture_count;
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        inner[i]->constant = outer[i]->constant;
        inner[kept] = inner[i];
        outer[kept] = outer[i];
        kept += !outer[i]->constant;
    }
    memmove(outer + kept, outer + count,
            (owner->input_count - subgraph->first_capture - count) * sizeof *outer);
    for (size_t i = 0; i < MAX_SUBGRAPHS && control->graphs[i]; i++) {
        if (control->graphs[i] != subgraph &&
            control->graphs[i]->first_capture >= subgraph->first_capture + count)
            control->graphs[i]->first_capture -= count - kept;
    }
    owner->input_count -= count - kept;
    subgraph->inputs.count -= count - kept;
    subgraph->capture_count = kept;
}

/* The body's nodes have their operators, but are not bound yet, so their inputs are unchecked. */
static const struct value *behind_identities(const struct value *value)
{
    for (const struct node *maker; node_is(maker = value->producer, &op_identity) &&
                                   maker->input_count == 1 && maker->inputs[0];)
        value = maker->inputs[0];
    return value;
}

frl_status pass_unchanged_constants_in(const struct node *owner)
{
    const struct control_params *control = owner->params;

    for (size_t i = 0; node_is(owner, &op_loop) && i < control->carried_count; i++) {
        struct graph *body = control->graphs[0];
        const struct value *initial = owner->inputs[2 + i];
        struct value *carried = body->inputs.items[2 + i];

        if (!initial || !initial->constant ||
            behind_identities(body->outputs.items[1 + i]) != carried)
            continue;
        FRL_TRY(graph_add_value(body, carried->name, &carried->replacement));
        carried->replacement->constant = initial->constant;
    }
    return FRL_OK;
}

struct sharer {
    struct region *scratch;
    struct map by_key;     /* to the first constant that had it */
    struct map by_address; /* from any constant to that one */
};

static frl_status share_values(struct sharer *sharer, struct value *const *values, size_t count);

/* A recipe has a cost until it is computed, and that bounds the recursion. */
static frl_status find_first_equal(struct sharer *sharer, struct constant *constant, void **out)
{
    KEY(key);
    const struct node *recipe = constant->cost > 0 ? constant->recipe : NULL;

    *out = constant;
    if (!recipe && !constant->view.data)
        return FRL_OK;
    KEY_ADD(&key, constant->cost);
    if (recipe)
        key_add_operation(&key, recipe);
    else
        key_add_view(&key, &constant->view);
    for (size_t i = 0; recipe && i < recipe->input_count; i++) {
        FRL_TRY(share_values(sharer, &recipe->inputs[i], 1));
        const struct constant *input = recipe->inputs[i] ? recipe->inputs[i]->constant : NULL;

        KEY_ADD(&key, input);
    }
    for (size_t i = 0; recipe && i < recipe->output_count; i++) {
        if (recipe->outputs[i]->constant == constant)
            KEY_ADD(&key, i);
    }
    return first_with_key(sharer->scratch, &sharer->by_key, &key, constant, out);
}

static frl_status share_values(struct sharer *sharer, struct value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct constant *constant = values[i] ? values[i]->constant : NULL;
        struct constant **address = NULL;

        if (!constant)
            continue;
        void *first = map_get(&sharer->by_address, &constant, sizeof constant);

        if (!first) {
            FRL_TRY(find_first_equal(sharer, constant, &first));
            FRL_TRY(REGION_NEW(sharer->scratch, address, 1));
            *address = constant;
            FRL_TRY(map_put(sharer->scratch, &sharer->by_address, address, sizeof *address, first));
        }
        values[i]->constant = first;
    }
    return FRL_OK;
}

static frl_status share_in_nodes(struct sharer *sharer, const struct node_list *nodes)
{
    NODE_LIST_FOR_EACH (node, *nodes) {
        const struct control_params *control = node->op->flags & OP_CONTROL ? node->params : NULL;

        FRL_TRY(share_values(sharer, node->inputs, node->input_count));
        FRL_TRY(share_in_nodes(sharer, &node->body));
        for (size_t i = 0; control && i < MAX_SUBGRAPHS && control->graphs[i]; i++) {
            const struct graph *graph = control->graphs[i];

            FRL_TRY(share_in_nodes(sharer, &graph->nodes));
            FRL_TRY(share_values(sharer, graph->outputs.items, graph->outputs.count));
        }
    }
    return FRL_OK;
}

frl_status share_recipes(struct graph *graph)
{
    REGION_SCOPE(scratch);
    struct sharer sharer = {&scratch};

    if (graph->module->graph_count == 1)
        return FRL_OK;
    FRL_TRY(share_in_nodes(&sharer, &graph->nodes));
    return share_values(&sharer, graph->outputs.items, graph->outputs.count);
}
