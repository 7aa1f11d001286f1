/* Running a routine's stages over its slots. */
#include "run/run.h"

#include "base/sync.h"
#include "run/tensor_list.h"

struct frame {
    const struct run *run;
    const struct routine *routine;
    const struct delivery *deliveries;
    struct tensor **slots;
};

static bool is_told_to_stop(const struct run *run)
{
    const int64_t interval = 20000000;
    struct stop_poll *poll = run->poll;
    int64_t now = clock_now();

    if (poll->next_time == 0)
        poll->next_time = now + interval;
    if (now < poll->next_time)
        return false;
    BUDGET_SCOPE(NULL);
    HOST_FLOAT_STATE_SCOPE(run->host_float_state);
    bool stop = poll->should_stop(poll->context);
    poll->next_time = clock_now() + interval;
    return stop;
}

frl_status run_check(const struct run *run)
{
    FRL_CHECK(!run->poll || !is_told_to_stop(run), FRL_CANCELLED, "the run was told to stop");
    FRL_CHECK(atomic_load_explicit(run->cancellations, memory_order_relaxed) ==
                  run->cancellations_before,
              FRL_CANCELLED, "the run was cancelled");
    FRL_CHECK(run->deadline == NO_DEADLINE || clock_now() < run->deadline, FRL_TIMEOUT,
              "the run passed its deadline");
    return FRL_OK;
}

static struct tensor **slot(const struct frame *frame, const struct value *value)
{
    return &frame->slots[frame->routine->slot_of[value->id]];
}

static struct tensor *tensor_of(const struct frame *frame, const struct value *value)
{
    return value->constant ? value->constant->tensor : *slot(frame, value);
}

static struct delivery delivery_of(const struct frame *frame, const struct stage_output *output)
{
    if (!frame->deliveries || output->graph_output == NOT_AN_OUTPUT)
        return (struct delivery){output->wanted_on_host ? PLACE_ON_HOST : PLACE_WHERE_MADE};
    return frame->deliveries[output->graph_output];
}

static struct output_wish wish_of(const struct stage *stage, struct tensor *const *inputs,
                                  struct delivery delivery)
{
    for (uint32_t i = 0; delivery.overwritten && i < stage->inputs.count; i++) {
        if (inputs[i] == delivery.overwritten && stage->inputs.items[i].exclusive &&
            (uintptr_t)inputs[i]->view.data % OPERAND_ALIGNMENT == 0)
            return (struct output_wish){delivery.placement, i + 1};
    }
    return (struct output_wish){delivery.placement};
}

static frl_status prepare_output(const struct frame *frame, struct delivery delivery,
                                 const struct plan_output *output, struct tensor **out)
{
    const struct tensor *destination = delivery.destination;
    const struct view *type = &output->view;

    if (delivery.placement == PLACE_NOWHERE)
        return FRL_OK;
    /* A destination that does not fit is reported, by name, when the result is handed over. */
    if (destination && (!delivery.overwritten || output->in_place) &&
        destination->view.dtype == type->dtype &&
        shape_equal(&destination->view.shape, &type->shape)) {
        *out = object_retain(delivery.destination);
        return FRL_OK;
    }
    return output->on_device ? tensor_create_in(device_space(frame->run->program->device),
                                                type->dtype, &type->shape, out)
                             : tensor_create_passing(type->dtype, &type->shape, out);
}

static frl_status run_segment(const struct frame *frame, const struct stage *stage)
{
    TENSOR_LIST(operands);
    FRL_BUFFER(struct output_wish) *many_wishes = NULL;
    struct output_wish few_wishes[SHORT_LIST];
    struct plan **recent = &frame->run->workspace->plans[stage->number % RECENT_PLANS];

    FRL_TRY(tensor_list_reserve(&operands, stage->inputs.count + stage->outputs.count));
    if (stage->outputs.count > SHORT_LIST)
        FRL_TRY(MEMORY_NEW(many_wishes, stage->outputs.count));
    struct output_wish *wishes = many_wishes ? many_wishes : few_wishes;
    struct tensor **outputs = operands.items + stage->inputs.count;

    for (size_t i = 0; i < stage->inputs.count; i++) {
        const struct stage_input *input = &stage->inputs.items[i];
        struct tensor *tensor = *slot(frame, input->value);

        FRL_CHECK(tensor_is_dense(tensor), FRL_INVALID_ARGUMENT, "\"%s\" must be a tensor, not %s",
                  input->value->name, tensor_format(tensor).text);
        if (tensor->plain && !(input->keyed && tensor->space))
            tensor_list_lend(&operands, i, tensor);
        else
            FRL_TRY(tensor_clone(tensor, input->keyed ? NULL : tensor->space, &operands.items[i]));
    }
    for (size_t i = 0; i < stage->outputs.count; i++)
        wishes[i] = wish_of(stage, operands.items, delivery_of(frame, &stage->outputs.items[i]));
    FRL_TRY(plan_for_inputs(frame->run->program, stage, operands.items, wishes, recent));
    const struct plan *plan = *recent;
    for (size_t i = 0; i < stage->outputs.count; i++)
        FRL_TRY(prepare_output(frame, delivery_of(frame, &stage->outputs.items[i]),
                               &plan->outputs[i], &outputs[i]));
    FRL_TRY(run_plan(frame->run, plan, operands.items));
    for (size_t i = 0; i < stage->outputs.count; i++) {
        if (outputs[i])
            FRL_TRY(tensor_own_strings(outputs[i]));
        *slot(frame, stage->outputs.items[i].value) = FRL_MOVE(outputs[i]);
    }
    return FRL_OK;
}

static frl_status evaluate(const struct run *run, const struct node *node,
                           struct tensor *const *inputs, struct tensor **outputs)
{
    struct stopwatch watch;

    stopwatch_start(run, &watch);
    frl_status status = op_apply(node, inputs, outputs, run->program->device->pool);
    stopwatch_stop(run, &watch);
    if (status == FRL_OK && run->profile) {
        struct step step = {.node = node,
                            .op_name = node->op->name,
                            .kernel_name = "portable",
                            .shape = outputs[0]->view.shape};

        run_report(run, &step, &watch);
    }
    return status;
}

static frl_status run_node(const struct frame *frame, const struct stage *stage)
{
    TENSOR_LIST(operands);
    const struct node *node = stage->first;
    /* These hand their inputs to a subgraph as they are, so those stay in the device's memory. */
    const bool passes_on = node_is(node, "If") || node_is(node, "Loop");

    FRL_TRY(run_check(frame->run));
    FRL_TRY(tensor_list_reserve(&operands, node->input_count + node->output_count));
    struct tensor **outputs = operands.items + node->input_count;

    for (size_t i = 0; i < node->input_count; i++) {
        struct tensor *tensor = node->inputs[i] ? tensor_of(frame, node->inputs[i]) : NULL;

        if (tensor)
            FRL_TRY(
                tensor_make_plain(tensor, passes_on ? tensor->space : NULL, &operands.items[i]));
    }
    FRL_TRY(stage->kind == STAGE_CONTROL ? run_control(frame->run, stage, operands.items, outputs)
                                         : evaluate(frame->run, node, operands.items, outputs),
            "%s", node_format(node).text);
    for (size_t i = 0; i < node->output_count; i++)
        *slot(frame, node->outputs[i]) = FRL_MOVE(outputs[i]);
    return FRL_OK;
}

frl_status run_routine(const struct run *run, const struct routine *routine,
                       struct tensor *const *inputs, const struct delivery *deliveries,
                       struct tensor **outputs)
{
    TENSOR_LIST(slots);
    const struct graph *graph = routine->graph;

    FRL_TRY(tensor_list_reserve(&slots, routine->slot_count));
    struct frame frame = {run, routine, deliveries, slots.items};

    for (size_t i = 0; i < graph->inputs.count; i++)
        tensor_list_lend(&slots, i, inputs[i]);
    for (size_t i = 0; i < routine->stages.count; i++) {
        const struct stage *stage = &routine->stages.items[i];

        FRL_TRY(stage->kind == STAGE_SEGMENT ? run_segment(&frame, stage)
                                             : run_node(&frame, stage));
        for (size_t j = 0; j < stage->finished_slots.count; j++)
            tensor_list_clear(&slots, stage->finished_slots.items[j]);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        if (!deliveries || deliveries[i].placement != PLACE_NOWHERE)
            outputs[i] = object_retain(tensor_of(&frame, graph->outputs.items[i]));
    }
    return FRL_OK;
}
