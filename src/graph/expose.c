/* Making a value of the file an output of the model. One in a subgraph is handed out through each
 * node around it: an If gives an absent value from its other branch, and a loop stacks its
 * iterations.
 */
#include <string.h>

#include "graph/attribute.h"

enum {
    /* The first with Optional. */
    OPTIONAL_OPSET = 15
};

static struct value *named(struct value *const *values, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] && strcmp(values[i]->name, name) == 0)
            return values[i];
    }
    return NULL;
}

static frl_status add_output(struct graph *graph, struct value *value)
{
    FRL_TRY(LIST_PUSH(&graph->module->region, graph->outputs, value));
    return LIST_PUSH(&graph->module->region, graph->output_ports, (struct port){value->name});
}

static frl_status add_absent_output(struct graph *graph, const char *name)
{
    struct node *node = NULL;

    FRL_TRY(graph_new_node(graph, "Optional", 0, 1, &node));
    FRL_TRY(graph_add_value(graph, name, &node->outputs[0]));
    node->opset = OPTIONAL_OPSET;
    node->outputs[0]->producer = node;
    node_list_insert(&graph->nodes, NULL, node);
    return add_output(graph, node->outputs[0]);
}

/* Scan lists a setting for each output that it stacks. */
static frl_status append_zero(struct region *region, struct attribute *list)
{
    int64_t *items = NULL;

    FRL_TRY(REGION_NEW(region, items, list->count + 1));
    list->ints = memcpy(items, list->ints, list->count * sizeof *items);
    list->count += list->count > 0;
    return FRL_OK;
}

/* `inner` is a value of the subgraph `owner`. */
static frl_status hand_out(struct graph *graph, struct node *node, const struct graph *owner,
                           struct value *inner, struct value **out)
{
    struct region *region = &graph->module->region;
    struct value **outputs = NULL;

    for (struct attribute *each = node->attributes; each < node->attributes + node->attribute_count;
         each++) {
        if (each->type == ATTRIBUTE_GRAPH)
            FRL_TRY(each->graph == owner ? add_output(each->graph, inner)
                                         : add_absent_output(each->graph, inner->name));
        if (each->type == ATTRIBUTE_INTS &&
            strncmp(each->name, "scan_output_", strlen("scan_output_")) == 0)
            FRL_TRY(append_zero(region, each));
    }
    /* NOLINTBEGIN(bugprone-sizeof-expression): of pointers */
    FRL_TRY(REGION_NEW(region, outputs, node->output_count + 1));
    node->outputs = memcpy(outputs, node->outputs, node->output_count * sizeof *outputs);
    /* NOLINTEND(bugprone-sizeof-expression) */
    FRL_TRY(graph_add_value(graph, inner->name, out));
    (*out)->producer = node;
    node->outputs[node->output_count++] = *out;
    return FRL_OK;
}

/* `*out` is a value of `graph` itself; or NULL. Where names repeat, the outermost and first wins.
 */
static frl_status find(struct graph *graph, const char *name, const struct node **namesake,
                       struct value **out)
{
    *out = named(graph->inputs.items, graph->inputs.count, name);
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        *out = *out ? *out : named(node->outputs, node->output_count, name);
        *out = *out ? *out : named(node->inputs, node->input_count, name);
        *namesake = strcmp(node->name, name) == 0 ? node : *namesake;
    }
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        for (size_t i = 0; !*out && i < node->attribute_count; i++) {
            struct value *inner = NULL;

            if (node->attributes[i].type == ATTRIBUTE_GRAPH)
                FRL_TRY(find(node->attributes[i].graph, name, namesake, &inner));
            if (inner)
                FRL_TRY(hand_out(graph, node, node->attributes[i].graph, inner, out));
        }
    }
    return FRL_OK;
}

frl_status graph_expose(struct graph *graph, const char *name)
{
    const struct node *namesake = NULL;
    struct value *value = NULL;

    for (size_t i = 0; i < graph->output_ports.count; i++) {
        if (strcmp(graph->output_ports.items[i].name, name) == 0)
            return FRL_OK;
    }
    if (*name)
        FRL_TRY(find(graph, name, &namesake, &value));
    FRL_CHECK(value || !namesake, FRL_INVALID_ARGUMENT,
              "\"%.200s\" is a node, and no value. Its output is \"%.200s\"", name,
              namesake->outputs[0]->name);
    FRL_CHECK(value, FRL_INVALID_ARGUMENT, "it has no value \"%.200s\"", name);
    return add_output(graph, value);
}
