/* Cutting a graph into stages, and finding what crosses between them. */
#include "program/routine.h"

/* Stages are numbered from 1 here, and 0 stands for the graph's inputs. */
struct trace {
    size_t made_in;
    size_t first_read_in, last_read_in;
    size_t listed_in;      /* the last stage that took it as an input */
    uint32_t input_number; /* there, plus 1 */
    /* The value from before its stage of which it is a changed copy, if any. */
    const struct value *original;
    size_t output_uses;
    size_t graph_output;
    /* It follows from constants, shapes and keyed inputs alone. */
    bool plannable;
    bool wanted_on_host;
};

/* Each condition that is known only at run time doubles the plans that a segment may need. */
enum {
    MOST_CONDITIONS = 2
};

struct builder {
    int conditions; /* that the last stage is keyed by */
    struct routine *routine;
    struct region *region;
    struct trace *traces;
};

static bool is_variable(const struct value *value)
{
    return value && !value->constant;
}

static struct stage *last_stage(const struct routine *routine)
{
    return routine->stages.count ? &routine->stages.items[routine->stages.count - 1] : NULL;
}

/* Whether the node's shape rule reads what the present stage computes only when it runs. From here
 * on such a value is a key, and so counts as plannable. */
static bool takes_keys_from_stage(struct builder *builder, const struct node *node)
{
    bool found = false;

    for (size_t i = 0; i < node->input_count; i++) {
        if (!is_variable(node->inputs[i]) || !op_mask_has(node->op->value_inputs, i))
            continue;
        struct trace *trace = &builder->traces[node->inputs[i]->id];
        found |= !trace->plannable && trace->made_in == builder->routine->stages.count;
        trace->plannable = true;
    }
    return found;
}

static bool is_unplannable_condition(const struct builder *builder, const struct node *node)
{
    return node_has_branches(node) && is_variable(node->inputs[0]) &&
           !builder->traces[node->inputs[0]->id].plannable;
}

static enum stage_kind kind_in(const struct builder *builder, const struct node *node)
{
    const enum stage_kind kind = stage_kind_of(node);

    return kind == STAGE_SEGMENT && builder->routine->graph->module->runs_node_by_node
               ? STAGE_EVALUATE
               : kind;
}

static frl_status choose_stage(struct builder *builder, const struct node *node)
{
    struct routine *routine = builder->routine;
    const enum stage_kind kind = kind_in(builder, node);
    const bool adds_condition = is_unplannable_condition(builder, node);
    const bool cuts = kind != STAGE_SEGMENT || takes_keys_from_stage(builder, node) ||
                      builder->conditions + adds_condition > MOST_CONDITIONS;

    if (cuts || !last_stage(routine) || last_stage(routine)->kind != STAGE_SEGMENT) {
        builder->conditions = 0;
        FRL_TRY(LIST_PUSH(builder->region, routine->stages,
                          (struct stage){.kind = kind, .routine = routine, .first = node}));
    }
    builder->conditions += adds_condition;
    last_stage(routine)->end = node->next;
    return FRL_OK;
}

static void trace_node(struct builder *builder, const struct node *node)
{
    const uint32_t updated = node->op->flags & OP_RESHAPES ? INPUT_BIT(0) : node->op->updated_input;
    const struct value *input = updated ? node->inputs[__builtin_ctz(updated)] : NULL;

    last_stage(builder->routine)->attends |=
        node_is(node, "Attention") || node_is(node, "FusedAttention");
    NODE_LIST_FOR_EACH (member, node->body)
        trace_node(builder, member);
    for (size_t i = 0; i < node->output_count; i++)
        builder->traces[node->outputs[i]->id].made_in = builder->routine->stages.count;
    if (!is_variable(input))
        return;
    const struct trace *from = &builder->traces[input->id];
    struct trace *to = &builder->traces[node->outputs[0]->id];

    if (!to->original)
        to->original = from->made_in == to->made_in ? from->original : input;
}

static frl_status place_node(struct builder *builder, const struct node *node)
{
    FRL_TRY(choose_stage(builder, node));
    const size_t number = builder->routine->stages.count;
    const enum stage_kind kind = kind_in(builder, node);
    const bool reads_on_host = kind != STAGE_SEGMENT && !stage_passes_on(node);
    bool plannable = kind == STAGE_SEGMENT && !(node->op->flags & OP_RANDOM);

    for (size_t i = 0; i < node->input_count; i++) {
        if (!is_variable(node->inputs[i]))
            continue;
        struct trace *trace = &builder->traces[node->inputs[i]->id];
        trace->first_read_in = trace->first_read_in ? trace->first_read_in : number;
        trace->last_read_in = number;
        trace->wanted_on_host |= reads_on_host;
        plannable &= trace->plannable || op_mask_has(node->op->shape_inputs, i);
    }
    trace_node(builder, node);
    for (size_t i = 0; i < node->output_count; i++) {
        struct trace *trace = &builder->traces[node->outputs[i]->id];

        trace->last_read_in = number;
        trace->plannable = node_has_branches(node)
                               ? ((const struct control_params *)node->params)->plannable_outputs[i]
                               : plannable;
    }
    return FRL_OK;
}

/* Marks, backwards, all that the shape rules of the nodes `first` .. `last` depend on. */
static void mark_needs(bool *needed, const struct node *first, const struct node *last)
{
    for (const struct node *node = last; node && node != first->previous; node = node->previous) {
        bool result_needed = false;

        for (size_t i = 0; i < node->output_count && !node_has_branches(node); i++)
            result_needed |= needed[node->outputs[i]->id];
        mark_needs(needed, node->body.first, node->body.last);
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] && (op_mask_has(node->op->value_inputs, i) ||
                                    (result_needed && !op_mask_has(node->op->shape_inputs, i))))
                needed[node->inputs[i]->id] = true;
        }
    }
}

static frl_status list_inputs(struct builder *builder, struct stage *stage, size_t number)
{
    struct routine *routine = builder->routine;
    bool *needed = routine->needed_by_shapes;

    mark_needs(needed, stage->first,
               stage->end ? stage->end->previous : routine->graph->nodes.last);
    for (const struct node *node = stage->first; node != stage->end; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++) {
            const struct value *value = node->inputs[i];
            struct trace *trace = is_variable(value) ? &builder->traces[value->id] : NULL;

            if (!trace || trace->made_in == number || trace->listed_in == number)
                continue;
            trace->listed_in = number;
            trace->wanted_on_host |= needed[value->id];
            const bool ends = trace->last_read_in == number && trace->output_uses == 0;

            FRL_TRY(LIST_PUSH(builder->region, stage->inputs,
                              (struct stage_input){value, needed[value->id], ends,
                                                   ends && trace->made_in == 0 &&
                                                       trace->first_read_in == number}));
            trace->input_number = (uint32_t)stage->inputs.count;
            /* A key is read from its tensor, so the stage that makes it need not plan it. */
            needed[value->id] = false;
        }
    }
    return FRL_OK;
}

static frl_status give_slot(struct builder *builder, const struct value *value)
{
    struct routine *routine = builder->routine;
    const struct trace *trace = &builder->traces[value->id];
    size_t slot = routine->slot_count++;

    routine->slot_of[value->id] = slot;
    if (trace->output_uses > 0 || trace->last_read_in == 0)
        return FRL_OK;
    return LIST_PUSH(builder->region, routine->stages.items[trace->last_read_in - 1].finished_slots,
                     slot);
}

static frl_status list_outputs(struct builder *builder, struct stage *stage, size_t number)
{
    for (const struct node *node = stage->first; node != stage->end; node = node->next) {
        for (size_t i = 0; i < node->output_count; i++) {
            const struct trace *trace = &builder->traces[node->outputs[i]->id];
            bool read_later = trace->last_read_in > number;
            bool only_output = trace->output_uses == 1 && !read_later;

            if (stage->kind == STAGE_SEGMENT && !read_later && trace->output_uses == 0)
                continue;
            FRL_TRY(give_slot(builder, node->outputs[i]));
            FRL_TRY(LIST_PUSH(
                builder->region, stage->outputs,
                (struct stage_output){
                    node->outputs[i], only_output ? trace->graph_output : NOT_AN_OUTPUT,
                    trace->wanted_on_host,
                    trace->original ? builder->traces[trace->original->id].input_number : 0}));
        }
    }
    return FRL_OK;
}

static frl_status build_subroutines(struct stage *stage)
{
    const struct control_params *control = stage->first->params;

    for (size_t i = 0; i < MAX_SUBGRAPHS && control->graphs[i]; i++) {
        struct routine *subroutine = NULL;

        FRL_TRY(routine_build(control->graphs[i], &subroutine));
        stage->subroutines[i] = subroutine;
    }
    return FRL_OK;
}

frl_status routine_build(struct graph *graph, struct routine **out)
{
    FRL_BUFFER(struct trace) *traces = NULL;
    struct region *region = &graph->module->region;
    struct routine *routine = NULL;

    FRL_TRY(MEMORY_NEW(traces, graph->value_count));
    FRL_TRY(REGION_NEW(region, routine, 1));
    FRL_TRY(REGION_NEW(region, routine->slot_of, graph->value_count));
    FRL_TRY(REGION_NEW(region, routine->needed_by_shapes, graph->value_count));
    routine->graph = graph;
    struct builder builder = {.routine = routine, .region = region, .traces = traces};

    NODE_LIST_FOR_EACH (node, graph->nodes)
        FRL_TRY(place_node(&builder, node));
    for (size_t i = 0; i < graph->outputs.count; i++) {
        traces[graph->outputs.items[i]->id].output_uses++;
        traces[graph->outputs.items[i]->id].graph_output = i;
    }
    for (size_t i = 0; i < graph->inputs.count; i++)
        FRL_TRY(give_slot(&builder, graph->inputs.items[i]));
    for (size_t number = routine->stages.count; number > 0; number--) {
        struct stage *stage = &routine->stages.items[number - 1];

        FRL_TRY(list_inputs(&builder, stage, number));
        FRL_TRY(list_outputs(&builder, stage, number));
        if (stage->kind == STAGE_CONTROL)
            FRL_TRY(build_subroutines(stage));
    }
    *out = routine;
    return FRL_OK;
}
