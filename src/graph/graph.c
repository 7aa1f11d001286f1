/* Building and editing graphs. */
#include "graph/graph.h"

#include <stdio.h>

frl_status graph_add_value(struct graph *graph, const char *name, struct value **out)
{
    FRL_TRY(REGION_NEW(&graph->module->region, *out, 1));
    (*out)->name = name;
    (*out)->id = graph->value_count++;
    return FRL_OK;
}

frl_status graph_new_node(struct graph *graph, const char *type, size_t input_count,
                          size_t output_count, struct node **out)
{
    struct module *module = graph->module;
    struct node *node = NULL;

    FRL_TRY(REGION_NEW(&module->region, node, 1));
    FRL_TRY(REGION_NEW(&module->region, node->inputs, input_count));
    FRL_TRY(REGION_NEW(&module->region, node->outputs, output_count));
    node->name = "";
    node->domain = "";
    node->type = type;
    node->id = module->node_count++;
    node->input_count = input_count;
    node->output_count = output_count;
    *out = node;
    return FRL_OK;
}

void node_name_after(struct node *node, const struct node *source)
{
    node->name = source->name;
    node->origin = source->origin ? source->origin : source;
}

void node_list_insert(struct node_list *list, struct node *position, struct node *node)
{
    list->edits++;
    node->next = position;
    node->previous = position ? position->previous : list->last;
    *(node->previous ? &node->previous->next : &list->first) = node;
    *(position ? &position->previous : &list->last) = node;
}

void node_list_remove(struct node_list *list, struct node *node)
{
    list->edits++;
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
    node->previous = NULL;
    node->next = NULL;
}

/* A count is cleared when it is first met, since a large graph is slow to walk twice. */
static void meet(const struct graph *graph, struct value *value)
{
    if (value->counted_in != graph->counts_taken)
        value->use_count = 0;
    value->counted_in = graph->counts_taken;
}

static void add_uses(const struct graph *graph, struct value **values, size_t count,
                     struct node *user)
{
    const size_t ahead = 16;

    for (size_t i = 0; i < count; i++) {
        if (i + ahead < count)
            __builtin_prefetch(values[i + ahead]);
        if (!values[i])
            continue;
        while (values[i]->replacement)
            values[i] = values[i]->replacement;
        meet(graph, values[i]);
        values[i]->use_count++;
        values[i]->user = user;
    }
}

void graph_count_uses(struct graph *graph)
{
    graph->counts_taken++;
    graph->nodes.edits = 0;
    for (size_t i = 0; i < graph->inputs.count; i++)
        meet(graph, graph->inputs.items[i]);
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        add_uses(graph, node->inputs, node->input_count, node);
        for (size_t i = 0; i < node->output_count; i++)
            meet(graph, node->outputs[i]);
    }
    add_uses(graph, graph->outputs.items, graph->outputs.count, NULL);
}

struct node_text node_format(const struct node *node)
{
    struct node_text result;

    node = node->origin ? node->origin : node;
    const bool by_output = !*node->name && node->output_count > 0 && node->outputs[0];

    snprintf(result.text, sizeof result.text, "%.48s %s\"%.120s\"", node->type,
             by_output ? "that makes " : "", by_output ? node->outputs[0]->name : node->name);
    return result;
}
