/* A Loop that only appends to a tensor would copy all of it, and plan anew, in each iteration. So
 * it collects the parts in a sequence instead, and they are joined once, after it. */
#include "ops/core/control.h"
#include "passes/tools/match.h"
#include "passes/tools/rewrites.h"

/* A node with the name and the attributes of `concat`, before `position`. It makes `*result`, or a
 * new value if that is NULL. `second` is optional. */
struct part_node {
    const struct op *op;
    const struct node *concat;
    struct value *first, *second;
    struct node *position;
};

static frl_status add_part_node(struct graph *graph, struct part_node part, struct value **result)
{
    struct node *node = NULL;

    FRL_TRY(graph_new_node_of(graph, part.op, part.second ? 2 : 1, 1, &node));
    if (!*result)
        FRL_TRY(graph_add_value(graph, part.concat->outputs[0]->name, result));
    node_name_after(node, part.concat);
    node->attributes = part.concat->attributes;
    node->attribute_count = part.concat->attribute_count;
    node->inputs[0] = part.first;
    if (part.second)
        node->inputs[1] = part.second;
    node->outputs[0] = *result;
    (*result)->producer = node;
    node_list_insert(&graph->nodes, part.position, node);
    return op_bind(graph->module, node);
}

/* The Concat that alone reads a carried value, as its first input, and only makes the next. */
static struct node *appender_of(const struct graph *body, size_t carried)
{
    const struct value *before = body->inputs.items[carried + 2];
    const struct value *after = body->outputs.items[carried + 1];
    struct node *concat = sole_producer(after, &op_concat);

    if (!concat || concat->inputs[0] != before || before->use_count != 1)
        return NULL;
    for (size_t i = 0; i < concat->input_count; i++) {
        if (!concat->inputs[i])
            return NULL;
    }
    return concat;
}

/* The insertions go last, so that they do not cut the body into more segments than they must. */
static frl_status collect_parts(struct graph *body, struct node *concat, size_t carried)
{
    struct value *parts = concat->inputs[0];

    for (size_t i = 1; i < concat->input_count; i++) {
        const struct part_node insertion = {&op_sequence_insert, concat, parts, concat->inputs[i]};

        parts = NULL;
        FRL_TRY(add_part_node(body, insertion, &parts));
    }
    body->outputs.items[carried + 1] = parts;
    node_list_remove(&body->nodes, concat);
    return FRL_OK;
}

static frl_status surround(struct graph *graph, struct node *loop, const struct node *concat,
                           size_t carried)
{
    struct value *start = FRL_MOVE(loop->inputs[carried + 2]);
    struct value *joined = loop->outputs[carried];

    FRL_TRY(add_part_node(graph,
                          (struct part_node){&op_sequence_construct, concat, start, NULL, loop},
                          &loop->inputs[carried + 2]));
    FRL_TRY(graph_add_value(graph, joined->name, &loop->outputs[carried]));
    loop->outputs[carried]->producer = loop;
    return add_part_node(graph,
                         (struct part_node){.op = &op_concat_from_sequence,
                                            .concat = concat,
                                            .first = loop->outputs[carried],
                                            .position = loop->next},
                         &joined);
}

frl_status defer_appends(struct graph *graph, struct node *node)
{
    const struct control_params *control = node->params;

    if (!node_is(node, &op_loop))
        return FRL_OK;
    graph_count_uses(control->graphs[0]);
    for (size_t carried = 0; carried < control->carried_count; carried++) {
        struct node *concat = appender_of(control->graphs[0], carried);

        if (!concat)
            continue;
        FRL_TRY(collect_parts(control->graphs[0], concat, carried));
        FRL_TRY(surround(graph, node, concat, carried));
    }
    return FRL_OK;
}
