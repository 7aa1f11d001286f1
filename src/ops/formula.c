/* A formula is the expansion of a node that stands in for it. */
#include "ops/formula.h"

#include <string.h>

#include "ops/expansion.h"

static frl_status expand(const struct node *node, struct expansion *e)
{
    const struct formula *formula = node->params;

    for (size_t i = 0; i < formula->name_count; i++) {
        const struct formula_name *each = &formula->names[i];

        if (each->is_left_out)
            expansion_name_value(e, each->name, NULL);
        else if (each->constant.dtype)
            expansion_name_constant(e, each->name, each->constant.dtype, &each->constant);
        else
            expansion_name_number(e, each->name, each->number);
    }
    for (const char *at = formula->lines; *(at += strspn(at, "; ")); at += strcspn(at, ";"))
        expansion_add(e, "%.*s", (int)strcspn(at, ";"), at);
    return FRL_OK;
}

frl_status formula_insert(const struct formula *formula, struct graph *graph, bool in_front,
                          struct value *const *inputs, struct value *const *outputs)
{
    static const struct op placeholder = {.name = "Operation", .expand = expand};
    struct node *node = NULL;

    FRL_TRY(graph_new_node(graph, placeholder.name, formula->input_count, formula->output_count,
                           &node));
    FRL_TRY(
        region_string(&graph->module->region, formula->name, strlen(formula->name), &node->name));
    for (size_t i = 0; i < formula->input_count; i++)
        node->inputs[i] = inputs[i];
    for (size_t i = 0; i < formula->output_count; i++)
        node->outputs[i] = outputs[i];
    node->op = &placeholder;
    node->params = (void *)formula;
    node_list_insert(&graph->nodes, in_front ? graph->nodes.first : NULL, node);
    return node_expand(graph, node);
}

frl_status formula_to_module(const struct formula *formula, struct module **out)
{
    FRL_AUTO(module) *module = NULL;
    struct value *value = NULL;

    FRL_TRY(module_create(&module));
    FRL_TRY(module_add_graph(module, &module->graph));
    struct graph *graph = module->graph;

    module->metadata.format = "formula";
    for (size_t i = 0; i < formula->input_count; i++) {
        FRL_TRY(graph_add_value(graph, "an operand", &value));
        FRL_TRY(LIST_PUSH(&module->region, graph->inputs, value));
        FRL_TRY(LIST_PUSH(&module->region, graph->input_ports, (struct port){value->name}));
    }
    for (size_t i = 0; i < formula->output_count; i++) {
        FRL_TRY(graph_add_value(graph, "a result", &value));
        FRL_TRY(LIST_PUSH(&module->region, graph->outputs, value));
        FRL_TRY(LIST_PUSH(&module->region, graph->output_ports, (struct port){value->name}));
    }
    FRL_TRY(formula_insert(formula, graph, false, graph->inputs.items, graph->outputs.items));
    *out = FRL_MOVE(module);
    return FRL_OK;
}
