/* Making an If's branches its body. */
#include "program/branches.h"

#include "ops/operators.h"
#include "program/partition.h"

/* What is sure of a value without running anything. */
struct facts {
    bool is_tensor; /* and not a sequence, nor absent */
    bool plannable; /* it follows from shapes and constants */
};

static frl_status survey(struct graph *graph, const struct facts *given, struct facts *results,
                         bool *is_segment);

static struct facts facts_of(const struct facts *facts, const struct value *value)
{
    return !value || value->constant ? (struct facts){true, true} : facts[value->id];
}

/* Exchanges each value for the one that `by_id` has for it, or else enters it there. */
static void resolve(struct value **values, size_t count, struct value **by_id)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] && by_id[values[i]->id])
            values[i] = by_id[values[i]->id];
        else if (values[i])
            by_id[values[i]->id] = values[i];
    }
}

static void resolve_in_nodes(const struct node_list *nodes, struct value **by_id)
{
    NODE_LIST_FOR_EACH (node, *nodes) {
        resolve(node->inputs, node->input_count, by_id);
        resolve(node->outputs, node->output_count, by_id);
        resolve_in_nodes(&node->body, by_id);
    }
}

/* Captures give way to what they stand for, and the other values are numbered among the graph's. */
static frl_status adopt_values(struct graph *graph, const struct node *owner, struct graph *branch)
{
    FRL_BUFFER(struct value *) *by_id = NULL;

    FRL_TRY(MEMORY_NEW(by_id, branch->value_count));
    for (size_t i = 0; i < branch->inputs.count; i++)
        by_id[branch->inputs.items[i]->id] = owner->inputs[branch->first_capture + i];
    resolve_in_nodes(&branch->nodes, by_id);
    resolve(branch->outputs.items, branch->outputs.count, by_id);
    for (size_t i = 0; i < branch->inputs.count; i++)
        by_id[branch->inputs.items[i]->id] = NULL;
    for (size_t id = 0; id < branch->value_count; id++) {
        if (by_id[id])
            by_id[id]->id = graph->value_count++;
    }
    return FRL_OK;
}

/* In the body, a branch ends with an Identity for each of the node's outputs. */
static frl_status adopt_branch(struct graph *graph, struct node *owner, struct graph *branch)
{
    FRL_TRY(adopt_values(graph, owner, branch));
    NODE_LIST_FOR_EACH (node, branch->nodes) {
        node_list_remove(&branch->nodes, node);
        node_list_insert(&owner->body, NULL, node);
    }
    for (size_t i = 0; i < owner->output_count; i++) {
        struct node *result = NULL;

        FRL_TRY(graph_new_node_of(graph, &op_identity, 1, 1, &result));
        result->inputs[0] = branch->outputs.items[i];
        result->outputs[0] = owner->outputs[i];
        FRL_TRY(op_bind(graph->module, result));
        node_list_insert(&owner->body, NULL, result);
    }
    return FRL_OK;
}

/* `results` has room for the subgraph's outputs. */
static frl_status survey_subgraph(const struct node *owner, struct graph *subgraph,
                                  const struct facts *facts, struct facts *results,
                                  bool *is_segment)
{
    FRL_BUFFER(struct facts) *captured = NULL;

    FRL_TRY(MEMORY_NEW(captured, subgraph->capture_count));
    for (size_t i = 0; i < subgraph->capture_count; i++) {
        captured[i] = facts_of(facts, owner->inputs[subgraph->first_capture + i]);
        *is_segment &= captured[i].is_tensor;
    }
    return survey(subgraph, captured, results, is_segment);
}

static frl_status survey_control(struct graph *graph, struct node *node, const struct facts *facts)
{
    FRL_BUFFER(struct facts) *results = NULL;
    struct control_params *control = node->params;
    const size_t count = control->graphs[0]->outputs.count;
    const struct value *condition = node_is(node, &op_if) ? node->inputs[0] : NULL;
    bool inlines = condition && facts_of(facts, condition).is_tensor &&
                   !(condition->constant && shape_count(&condition->constant->view.shape) != 1);

    FRL_TRY(MEMORY_NEW(results, MAX_SUBGRAPHS * count));
    for (size_t i = 0; i < MAX_SUBGRAPHS && control->graphs[i]; i++)
        FRL_TRY(survey_subgraph(node, control->graphs[i], facts, results + i * count, &inlines));
    if (!inlines)
        return FRL_OK;
    FRL_TRY(REGION_NEW(&graph->module->region, control->plannable_outputs, count));
    for (size_t i = 0; i < count; i++)
        control->plannable_outputs[i] = results[i].plannable && results[count + i].plannable;
    FRL_TRY(adopt_branch(graph, node, control->graphs[0]));
    const struct node *last_then = node->body.last;

    FRL_TRY(adopt_branch(graph, node, control->graphs[1]));
    control->first_else = last_then->next;
    return FRL_OK;
}

/* Returns whether the node can be planned with nothing that only a run knows. */
static bool survey_node(const struct node *node, struct facts *facts)
{
    const struct control_params *control = node_has_branches(node) ? node->params : NULL;
    const bool in_segment = segment_kind_of(node) == SEGMENT_PLANNED;
    bool plannable = in_segment && !(node->op->flags & OP_RANDOM);
    bool has_keys = true;

    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];

        if (!input || input->constant)
            continue;
        facts[input->id].is_tensor |= in_segment;
        has_keys &= facts[input->id].plannable || !op_mask_has(node->op->value_inputs, i);
        plannable &= facts[input->id].plannable || op_mask_has(node->op->shape_inputs, i);
    }
    for (size_t i = 0; i < node->output_count; i++)
        facts[node->outputs[i]->id] =
            (struct facts){in_segment, control ? control->plannable_outputs[i] : plannable};
    return in_segment && has_keys;
}

/* Takes the facts of the graph's captures, and gives those of its outputs. Clears `*is_segment` if
 * it would be cut into segments. */
static frl_status survey(struct graph *graph, const struct facts *given, struct facts *results,
                         bool *is_segment)
{
    FRL_BUFFER(struct facts) *facts = NULL;
    const size_t own_inputs = graph->inputs.count - graph->capture_count;

    FRL_TRY(MEMORY_NEW(facts, graph->value_count));
    for (size_t i = 0; i < graph->input_ports.count; i++) {
        const struct port *port = &graph->input_ports.items[i];

        facts[graph->inputs.items[i]->id].is_tensor =
            port->dtype != FRL_UNDEFINED && kind_is_dense(port->kind) && !port->optional;
    }
    for (size_t i = 0; i < graph->capture_count; i++)
        facts[graph->inputs.items[own_inputs + i]->id] = given[i];
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        if (node->op->flags & OP_CONTROL)
            FRL_TRY(survey_control(graph, node, facts));
        *is_segment &= survey_node(node, facts);
    }
    for (size_t i = 0; results && i < graph->outputs.count; i++)
        results[i] = facts_of(facts, graph->outputs.items[i]);
    return FRL_OK;
}

frl_status graph_inline_branches(struct graph *graph)
{
    bool is_segment = true;

    return graph->module->graph_count > 1 ? survey(graph, NULL, NULL, &is_segment) : FRL_OK;
}
