/* Cutting a graph into segments, and finding what crosses between them. */
#include "program/partition.h"
#include "ops/operators.h"

/* Segments are numbered from 1 here, and 0 stands for the graph's inputs. */
struct trace {
    size_t made_in;
    size_t first_read_in, last_read_in;
    size_t listed_in;      /* the last segment that took it as an input */
    uint32_t input_number; /* there, plus 1 */
    /* The value from before its segment of which it is a changed copy, if any. */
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
    int conditions; /* that the last segment is keyed by */
    struct partition *partition;
    struct region *region;
    struct trace *traces;
};

static bool is_variable(const struct value *value)
{
    return value && !value->constant;
}

static struct segment *last_segment(const struct partition *partition)
{
    return partition->segments.count ? &partition->segments.items[partition->segments.count - 1]
                                     : NULL;
}

/* Whether the node's shape rule reads what the present segment computes only when it runs. From
 * here on such a value is a key, and so counts as plannable. */
static bool takes_keys_from_segment(struct builder *builder, const struct node *node)
{
    bool found = false;

    for (size_t i = 0; i < node->input_count; i++) {
        if (!is_variable(node->inputs[i]) || !op_mask_has(node->op->value_inputs, i))
            continue;
        struct trace *trace = &builder->traces[node->inputs[i]->id];
        found |= !trace->plannable && trace->made_in == builder->partition->segments.count;
        trace->plannable = true;
    }
    return found;
}

static bool is_unplannable_condition(const struct builder *builder, const struct node *node)
{
    return node_has_branches(node) && is_variable(node->inputs[0]) &&
           !builder->traces[node->inputs[0]->id].plannable;
}

static enum segment_kind kind_in(const struct builder *builder, const struct node *node)
{
    const enum segment_kind kind = segment_kind_of(node);

    return kind == SEGMENT_PLANNED && builder->partition->graph->module->runs_node_by_node
               ? SEGMENT_EVALUATE
               : kind;
}

static frl_status choose_segment(struct builder *builder, const struct node *node)
{
    struct partition *partition = builder->partition;
    const enum segment_kind kind = kind_in(builder, node);
    const bool adds_condition = is_unplannable_condition(builder, node);
    const bool cuts = kind != SEGMENT_PLANNED || takes_keys_from_segment(builder, node) ||
                      builder->conditions + adds_condition > MOST_CONDITIONS;

    if (cuts || !last_segment(partition) || last_segment(partition)->kind != SEGMENT_PLANNED) {
        builder->conditions = 0;
        FRL_TRY(LIST_PUSH(builder->region, partition->segments,
                          (struct segment){.kind = kind, .partition = partition, .first = node}));
    }
    builder->conditions += adds_condition;
    last_segment(partition)->end = node->next;
    return FRL_OK;
}

static void trace_node(struct builder *builder, const struct node *node)
{
    const uint32_t updated = node->op->flags & OP_RESHAPES ? INPUT_BIT(0) : node->op->updated_input;
    const struct value *input = updated ? node->inputs[__builtin_ctz(updated)] : NULL;

    last_segment(builder->partition)->attends |=
        node_is(node, &op_attention) || node_is(node, &op_fused_attention);
    NODE_LIST_FOR_EACH (member, node->body)
        trace_node(builder, member);
    for (size_t i = 0; i < node->output_count; i++)
        builder->traces[node->outputs[i]->id].made_in = builder->partition->segments.count;
    if (!is_variable(input))
        return;
    const struct trace *from = &builder->traces[input->id];
    struct trace *to = &builder->traces[node->outputs[0]->id];

    if (!to->original)
        to->original = from->made_in == to->made_in ? from->original : input;
}

static frl_status place_node(struct builder *builder, const struct node *node)
{
    FRL_TRY(choose_segment(builder, node));
    const size_t number = builder->partition->segments.count;
    const enum segment_kind kind = kind_in(builder, node);
    const bool reads_on_host = kind != SEGMENT_PLANNED && !segment_passes_on(node);
    bool plannable = kind == SEGMENT_PLANNED && !(node->op->flags & OP_RANDOM);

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

static frl_status list_inputs(struct builder *builder, struct segment *segment, size_t number)
{
    struct partition *partition = builder->partition;
    bool *needed = partition->needed_by_shapes;

    mark_needs(needed, segment->first,
               segment->end ? segment->end->previous : partition->graph->nodes.last);
    for (const struct node *node = segment->first; node != segment->end; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++) {
            const struct value *value = node->inputs[i];
            struct trace *trace = is_variable(value) ? &builder->traces[value->id] : NULL;

            if (!trace || trace->made_in == number || trace->listed_in == number)
                continue;
            trace->listed_in = number;
            trace->wanted_on_host |= needed[value->id];
            const bool ends = trace->last_read_in == number && trace->output_uses == 0;

            FRL_TRY(LIST_PUSH(builder->region, segment->inputs,
                              (struct segment_input){value, needed[value->id], ends,
                                                     ends && trace->made_in == 0 &&
                                                         trace->first_read_in == number}));
            trace->input_number = (uint32_t)segment->inputs.count;
            /* A key is read from its tensor, so the segment that makes it need not plan it. */
            needed[value->id] = false;
        }
    }
    return FRL_OK;
}

static frl_status give_slot(struct builder *builder, const struct value *value)
{
    struct partition *partition = builder->partition;
    const struct trace *trace = &builder->traces[value->id];
    size_t slot = partition->slot_count++;

    partition->slot_of[value->id] = slot;
    if (trace->output_uses > 0 || trace->last_read_in == 0)
        return FRL_OK;
    return LIST_PUSH(builder->region,
                     partition->segments.items[trace->last_read_in - 1].finished_slots, slot);
}

static frl_status list_outputs(struct builder *builder, struct segment *segment, size_t number)
{
    for (const struct node *node = segment->first; node != segment->end; node = node->next) {
        for (size_t i = 0; i < node->output_count; i++) {
            const struct trace *trace = &builder->traces[node->outputs[i]->id];
            bool read_later = trace->last_read_in > number;
            bool only_output = trace->output_uses == 1 && !read_later;

            if (segment->kind == SEGMENT_PLANNED && !read_later && trace->output_uses == 0)
                continue;
            FRL_TRY(give_slot(builder, node->outputs[i]));
            FRL_TRY(LIST_PUSH(
                builder->region, segment->outputs,
                (struct segment_output){
                    node->outputs[i], only_output ? trace->graph_output : NOT_AN_OUTPUT,
                    trace->wanted_on_host,
                    trace->original ? builder->traces[trace->original->id].input_number : 0}));
        }
    }
    return FRL_OK;
}

static frl_status build_subpartitions(struct segment *segment)
{
    const struct control_params *control = segment->first->params;

    for (size_t i = 0; i < MAX_SUBGRAPHS && control->graphs[i]; i++) {
        struct partition *subpartition = NULL;

        FRL_TRY(partition_build(control->graphs[i], &subpartition));
        segment->subpartitions[i] = subpartition;
    }
    return FRL_OK;
}

frl_status partition_build(struct graph *graph, struct partition **out)
{
    FRL_BUFFER(struct trace) *traces = NULL;
    struct region *region = &graph->module->region;
    struct partition *partition = NULL;

    FRL_TRY(MEMORY_NEW(traces, graph->value_count));
    FRL_TRY(REGION_NEW(region, partition, 1));
    FRL_TRY(REGION_NEW(region, partition->slot_of, graph->value_count));
    FRL_TRY(REGION_NEW(region, partition->needed_by_shapes, graph->value_count));
    partition->graph = graph;
    struct builder builder = {.partition = partition, .region = region, .traces = traces};

    NODE_LIST_FOR_EACH (node, graph->nodes)
        FRL_TRY(place_node(&builder, node));
    for (size_t i = 0; i < graph->outputs.count; i++) {
        traces[graph->outputs.items[i]->id].output_uses++;
        traces[graph->outputs.items[i]->id].graph_output = i;
    }
    for (size_t i = 0; i < graph->inputs.count; i++)
        FRL_TRY(give_slot(&builder, graph->inputs.items[i]));
    for (size_t number = partition->segments.count; number > 0; number--) {
        struct segment *segment = &partition->segments.items[number - 1];

        FRL_TRY(list_inputs(&builder, segment, number));
        FRL_TRY(list_outputs(&builder, segment, number));
        if (segment->kind == SEGMENT_CONTROL)
            FRL_TRY(build_subpartitions(segment));
    }
    *out = partition;
    return FRL_OK;
}
