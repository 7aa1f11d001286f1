/* Running a partition's segments over its slots. */
#include "run/run.h"

#include "run/check.h"
#include "run/tensor_list.h"
#include "tensor/room.h"

struct frame {
    const struct run *run;
    const struct partition *partition;
    const struct delivery *deliveries;
    struct tensor_list *slots;
};

static struct tensor **slot(const struct frame *frame, const struct value *value)
{
    return &frame->slots->items[frame->partition->slot_of[value->id]];
}

static struct tensor *tensor_of(const struct frame *frame, const struct value *value)
{
    return value->constant ? value->constant->tensor : *slot(frame, value);
}

static struct delivery delivery_of(const struct frame *frame, const struct segment_output *output)
{
    if (output->graph_output == NOT_AN_OUTPUT)
        return (struct delivery){output->wanted_on_host ? PLACE_ON_HOST : PLACE_WHERE_MADE};
    return frame->deliveries[output->graph_output];
}

/* The number, plus 1, of the input that the caller lets the segment overwrite with an output; or 0.
 */
static uint32_t offered_input(const struct frame *frame, const struct segment *segment,
                              struct delivery delivery)
{
    for (uint32_t i = 0; delivery.overwritten && i < segment->inputs.count; i++) {
        const struct segment_input *input = &segment->inputs.items[i];

        if ((input->exclusive || (delivery.overwritten->room_axis && !input->keyed)) &&
            *slot(frame, input->value) == delivery.overwritten &&
            (uintptr_t)delivery.overwritten->view.data % OPERAND_ALIGNMENT == 0)
            return i + 1;
    }
    return 0;
}

/* Whether the input is the run's own, on the host, and of no use after the segment. */
static bool is_spent(const struct frame *frame, const struct segment_input *input)
{
    const struct tensor *tensor = *slot(frame, input->value);

    return input->ends &&
           tensor_list_owns(frame->slots, frame->partition->slot_of[input->value->id]) &&
           !tensor->space && tensor_is_fresh(tensor);
}

static struct output_wish wish_of(const struct frame *frame, const struct segment *segment,
                                  const struct segment_output *output)
{
    const struct delivery delivery = delivery_of(frame, output);

    if (delivery.destination || delivery.overwritten)
        return (struct output_wish){delivery.placement, offered_input(frame, segment, delivery)};
    const bool reuses =
        output->updates > 0 && is_spent(frame, &segment->inputs.items[output->updates - 1]);

    return (struct output_wish){delivery.placement, reuses ? output->updates : 0};
}

/* `overwritten` is the input that the plan was offered for it, if any. */
static frl_status prepare_output(const struct frame *frame, const struct plan *plan, size_t index,
                                 int64_t growth, struct tensor *overwritten, struct tensor **out)
{
    const struct delivery delivery = delivery_of(frame, &plan->segment->outputs.items[index]);
    const struct plan_output *later = &plan->later_outputs[index], *output = &plan->outputs[index];
    const bool grows = later != output && !shape_equal(&later->view.shape, &output->view.shape);
    const struct tensor *destination = delivery.destination;
    const struct view grown_view = plan_output_at(plan, index, growth), *type = &grown_view;

    if (delivery.placement == PLACE_NOWHERE)
        return FRL_OK;
    if (output->in_place && overwritten->room_axis)
        return tensor_with_length(overwritten, overwritten->room_axis - 1,
                                  type->shape.dims[overwritten->room_axis - 1], out);
    if (output->in_place) {
        *out = object_retain(destination ? delivery.destination : overwritten);
        return FRL_OK;
    }
    /* A destination that does not fit is reported, by name, when the result is handed over. */
    if (destination && !delivery.overwritten && destination->view.dtype == type->dtype &&
        shape_equal(&destination->view.shape, &type->shape)) {
        *out = object_retain(delivery.destination);
        return FRL_OK;
    }
    if (output->on_device)
        return tensor_create_in(device_space(frame->run->program->device), type->dtype,
                                &type->shape, out);
    FRL_TRY(grows ? loans_lend(&frame->run->workspace->loans, index, plan->segment->outputs.count,
                               type, out)
                  : tensor_create_passing(type->dtype, &type->shape, out));
    if (output->is_channels_last) {
        (*out)->layout = layout_channels_last(&type->shape);
        (*out)->plain = false;
    }
    return FRL_OK;
}

/* A plan takes what another has made as it lies, and a caller's tensor if it is plain. */
static bool suits_plans(const struct tensor *tensor)
{
    return tensor->plain || tensor->room_axis || tensor->storage != STORAGE_BORROWED;
}

/* The plan for a segment's operands, once the inputs that it makes longer have room for that. */
static frl_status find_plan(const struct frame *frame, const struct segment *segment,
                            struct tensor *const *inputs, const struct output_wish *wishes,
                            struct plan **plan, int64_t *growth)
{
    for (bool moved = true; moved;) {
        FRL_TRY(plan_for_inputs(frame->run->program, segment, inputs, wishes, plan, growth));
        moved = false;
        for (size_t i = 0; i < segment->outputs.count; i++) {
            const int64_t room = (*plan)->outputs[i].room;

            if (room > 0)
                FRL_TRY(tensor_reserve(inputs[wishes[i].overwritten - 1],
                                       grown(room, (*plan)->later_outputs[i].room, *growth),
                                       &moved));
        }
    }
    return FRL_OK;
}

static frl_status run_planned(const struct frame *frame, const struct segment *segment)
{
    TENSOR_LIST(operands);
    FRL_BUFFER(struct output_wish) *many_wishes = NULL;
    struct output_wish few_wishes[SHORT_LIST];
    struct plan **recent = &frame->run->workspace->plans[segment->number % RECENT_PLANS];
    int64_t growth = 0;

    FRL_TRY(tensor_list_reserve(&operands, segment->inputs.count + segment->outputs.count));
    if (segment->outputs.count > SHORT_LIST)
        FRL_TRY(MEMORY_NEW(many_wishes, segment->outputs.count));
    struct output_wish *wishes = many_wishes ? many_wishes : few_wishes;
    struct tensor **outputs = operands.items + segment->inputs.count;

    for (size_t i = 0; i < segment->inputs.count; i++) {
        const struct segment_input *input = &segment->inputs.items[i];
        struct tensor *tensor = *slot(frame, input->value);

        FRL_CHECK(tensor_is_dense(tensor), FRL_INVALID_ARGUMENT, "\"%s\" must be a tensor, not %s",
                  input->value->name, tensor_format(tensor).text);
        if (input->keyed ? tensor->plain && !tensor->space : suits_plans(tensor))
            tensor_list_lend(&operands, i, tensor);
        else
            FRL_TRY(tensor_clone(tensor, input->keyed ? NULL : tensor->space, &operands.items[i]));
    }
    for (size_t i = 0; i < segment->outputs.count; i++)
        wishes[i] = wish_of(frame, segment, &segment->outputs.items[i]);
    FRL_TRY(find_plan(frame, segment, operands.items, wishes, recent, &growth));
    for (size_t i = 0; i < segment->outputs.count; i++)
        FRL_TRY(prepare_output(
            frame, *recent, i, growth,
            wishes[i].overwritten ? operands.items[wishes[i].overwritten - 1] : NULL, &outputs[i]));
    FRL_TRY(run_plan(frame->run, *recent, growth, operands.items));
    for (size_t i = 0; i < segment->outputs.count; i++) {
        if (outputs[i])
            FRL_TRY(tensor_own_strings(outputs[i]));
        *slot(frame, segment->outputs.items[i].value) = FRL_MOVE(outputs[i]);
    }
    return FRL_OK;
}

static frl_status evaluate(const struct run *run, const struct node *node,
                           struct tensor *const *inputs, struct tensor **outputs)
{
    struct stopwatch watch;
    struct halt halt = run_halt(run);
    HALT_SCOPE(&halt);

    stopwatch_start(run, &watch);
    frl_status status =
        run_outcome(run, &halt, op_apply(node, inputs, outputs, run->program->device->pool));
    stopwatch_stop(run, &watch);
    if (status == FRL_OK && run->timing) {
        struct step step = {.node = node,
                            .op_name = node->op->name,
                            .kernel_name = "portable",
                            .shape = outputs[0]->view.shape};

        run_report(run, &step, &watch);
    }
    return status == FRL_OK && run->checker
               ? run_outcome(run, &halt, checker_see_node(run->checker, node, outputs))
               : status;
}

static void finish_slots(const struct frame *frame, const struct segment *segment)
{
    for (size_t i = 0; i < segment->finished_slots.count; i++)
        tensor_list_clear(frame->slots, segment->finished_slots.items[i]);
}

/* For a subgraph, which cannot tell whether an input has readers outside it. */
static frl_status pass_on_deliveries(const struct frame *frame, const struct segment *segment,
                                     struct delivery **out)
{
    FRL_TRY(MEMORY_NEW(*out, segment->outputs.count));
    for (size_t i = 0; i < segment->outputs.count; i++) {
        const struct delivery own = delivery_of(frame, &segment->outputs.items[i]);

        (*out)[i] = own.overwritten && !offered_input(frame, segment, own)
                        ? (struct delivery){own.placement}
                        : own;
    }
    return FRL_OK;
}

static frl_status run_node(const struct frame *frame, const struct segment *segment)
{
    TENSOR_LIST(operands);
    FRL_BUFFER(struct delivery) *deliveries = NULL;
    const struct node *node = segment->first;
    const bool passes_on = segment->kind == SEGMENT_CONTROL && segment_passes_on(node);

    FRL_TRY(run_check(frame->run));
    FRL_TRY(tensor_list_reserve(&operands, node->input_count + node->output_count));
    struct tensor **outputs = operands.items + node->input_count;

    for (size_t i = 0; i < node->input_count; i++) {
        struct tensor *tensor = node->inputs[i] ? tensor_of(frame, node->inputs[i]) : NULL;

        if (tensor && passes_on && suits_plans(tensor))
            operands.items[i] = object_retain(tensor);
        else if (tensor)
            FRL_TRY(
                tensor_make_plain(tensor, passes_on ? tensor->space : NULL, &operands.items[i]));
    }
    if (passes_on)
        FRL_TRY(pass_on_deliveries(frame, segment, &deliveries));
    /* Already, so that the node has the only reference to an input that it is the last to read. */
    finish_slots(frame, segment);
    FRL_TRY(segment->kind == SEGMENT_CONTROL
                ? run_control(frame->run, segment, operands.items, deliveries, outputs)
                : evaluate(frame->run, node, operands.items, outputs),
            "%s", node_format(node).text);
    for (size_t i = 0; i < node->output_count; i++)
        *slot(frame, node->outputs[i]) = FRL_MOVE(outputs[i]);
    return FRL_OK;
}

frl_status run_partition(const struct run *run, const struct partition *partition,
                         struct tensor **inputs, size_t given_count,
                         const struct delivery *deliveries, struct tensor **outputs)
{
    TENSOR_LIST(slots);
    const struct graph *graph = partition->graph;
    const struct frame frame = {run, partition, deliveries, &slots};

    if (run->checker)
        checker_enter(run->checker, partition);
    FRL_TRY(tensor_list_reserve(&slots, partition->slot_count));
    for (size_t i = 0; i < given_count; i++)
        slots.items[i] = FRL_MOVE(inputs[i]);
    for (size_t i = given_count; i < graph->inputs.count; i++)
        tensor_list_lend(&slots, i, inputs[i]);
    for (size_t i = 0; i < partition->segments.count; i++) {
        const struct segment *segment = &partition->segments.items[i];

        FRL_TRY(segment->kind == SEGMENT_PLANNED ? run_planned(&frame, segment)
                                                 : run_node(&frame, segment));
        finish_slots(&frame, segment);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        if (deliveries[i].placement != PLACE_NOWHERE)
            outputs[i] = object_retain(tensor_of(&frame, graph->outputs.items[i]));
    }
    return FRL_OK;
}
