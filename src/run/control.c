/* If, Loop and SequenceMap. */
#include "ops/arguments.h"
#include "ops/operators.h"
#include "run/run.h"
#include "run/scan.h"
#include "run/stack.h"
#include "run/tensor_list.h"

static frl_status read_scalar(struct tensor *tensor, const char *what, int64_t *out)
{
    FRL_AUTO(tensor) *on_host = NULL;

    if (!tensor)
        return FRL_OK;
    OP_CHECK(tensor_is_dense(tensor), "%s must be one number, not %s", what,
             tensor_format(tensor).text);
    if (tensor->space)
        FRL_TRY(tensor_clone(tensor, NULL, &on_host));
    return argument_int(on_host ? &on_host->view : &tensor->view, what, out);
}

static frl_status run_if(const struct run *run, const struct segment *segment,
                         struct tensor **inputs, const struct delivery *deliveries,
                         struct tensor **outputs)
{
    int64_t condition = 0;

    FRL_TRY(read_scalar(inputs[0], "the condition", &condition));
    const struct partition *branch = segment->subpartitions[!condition];
    const struct graph *other = segment->subpartitions[!!condition]->graph;

    for (size_t i = 0; i < other->capture_count; i++)
        object_drop(FRL_MOVE(inputs[other->first_capture + i]));
    return run_partition(run, branch, inputs + branch->graph->first_capture,
                         branch->graph->capture_count, deliveries, outputs);
}

/* It makes a new tensor only if the old one is in use. */
static frl_status set_scalar(struct tensor **place, frl_dtype dtype, int64_t value)
{
    if (!*place || !tensor_is_fresh(*place)) {
        object_drop(FRL_MOVE(*place));
        FRL_TRY(tensor_create(dtype, &(struct shape){0}, place));
    }
    element_set_int(dtype, (*place)->view.data, 0, value);
    return FRL_OK;
}

struct loop {
    const struct run *run;
    const struct partition *body;
    size_t carried_count;
    /* The iteration, the condition, the carried values and the captures. */
    struct tensor **arguments;
    /* Of the condition, the carried values and the items to stack. */
    const struct delivery *deliveries;
    struct region *characters;
    struct tensor **stacks;
};

static frl_status iterate(const struct loop *loop, int64_t iteration)
{
    TENSOR_LIST(results);
    const size_t first_item = loop->carried_count + 1;

    FRL_TRY(run_check(loop->run));
    FRL_TRY(tensor_list_reserve(&results, loop->body->graph->outputs.count));
    FRL_TRY(run_partition(loop->run, loop->body, loop->arguments, first_item + 1, loop->deliveries,
                          results.items));
    for (size_t i = 0; i < first_item; i++)
        loop->arguments[i + 1] = FRL_MOVE(results.items[i]);
    FRL_TRY(tensors_make_plain(results.items + first_item, results.count - first_item));
    for (size_t i = first_item; i < results.count; i++)
        FRL_TRY(stack_append(&loop->stacks[i - first_item], iteration, 1, results.items[i],
                             loop->characters));
    return FRL_OK;
}

/* The node's inputs are the body's, with the trip count in the iteration's place. */
static frl_status run_loop(const struct run *run, const struct segment *segment,
                           struct tensor **inputs, struct tensor **outputs)
{
    REGION_SCOPE(characters);
    FRL_BUFFER(struct delivery) *deliveries = NULL;
    FRL_AUTO(tensor) *counter = NULL;
    const struct partition *body = segment->subpartitions[0];
    const size_t carried = ((const struct control_params *)segment->first->params)->carried_count;
    int64_t trip_count = INT64_MAX, goes_on = 1, iteration = 0;

    FRL_TRY(read_scalar(inputs[0], "the trip count", &trip_count));
    FRL_TRY(read_scalar(inputs[1], "the condition", &goes_on));
    object_drop(FRL_MOVE(inputs[0]));
    if (!inputs[1])
        FRL_TRY(set_scalar(&inputs[1], FRL_BOOL, true));
    FRL_TRY(stack_deliveries(body->graph, carried + 1, &deliveries));
    deliveries[0].placement = PLACE_ON_HOST;
    const struct loop loop = {.run = run,
                              .body = body,
                              .carried_count = carried,
                              .arguments = inputs,
                              .deliveries = deliveries,
                              .characters = &characters,
                              .stacks = outputs + carried};

    for (; iteration < trip_count && goes_on; iteration++) {
        FRL_TRY(set_scalar(&counter, FRL_INT64, iteration));
        inputs[0] = object_retain(counter);
        FRL_TRY(iterate(&loop, iteration));
        FRL_TRY(read_scalar(inputs[1], "the condition", &goes_on));
    }
    for (size_t i = 0; i < carried; i++)
        outputs[i] = FRL_MOVE(inputs[i + 2]);
    for (size_t i = carried; i < segment->first->output_count; i++)
        FRL_TRY(stack_finish(&outputs[i], iteration, &body->graph->output_ports.items[i + 1]));
    return FRL_OK;
}

/* The body takes an item of each sequence, and the other inputs and the captures whole. */
static frl_status map_item(const struct run *run, const struct partition *body, size_t index,
                           struct tensor *const *inputs, const struct delivery *deliveries,
                           struct tensor **outputs)
{
    TENSOR_LIST(arguments);
    TENSOR_LIST(results);
    const struct graph *graph = body->graph;

    FRL_TRY(run_check(run));
    FRL_TRY(tensor_list_reserve(&arguments, graph->inputs.count));
    FRL_TRY(tensor_list_reserve(&results, graph->outputs.count));
    for (size_t i = 0; i < arguments.count; i++) {
        bool mapped = i < graph->first_capture && inputs[i]->kind == FRL_KIND_SEQUENCE;

        FRL_TRY(tensor_make_plain(mapped ? inputs[i]->items[index] : inputs[i], NULL,
                                  &arguments.items[i]));
    }
    FRL_TRY(run_partition(run, body, arguments.items, 0, deliveries, results.items));
    FRL_TRY(tensors_make_plain(results.items, results.count));
    for (size_t i = 0; i < results.count; i++) {
        const struct tensor *item = results.items[i];

        OP_CHECK(tensor_is_dense(item) &&
                     (index == 0 || item->view.dtype == outputs[i]->view.dtype),
                 "its body must give tensors of one type, but gave %s", tensor_format(item).text);
        outputs[i]->view.dtype = item->view.dtype;
        outputs[i]->items[index] = FRL_MOVE(results.items[i]);
    }
    return FRL_OK;
}

static frl_status run_sequence_map(const struct run *run, const struct segment *segment,
                                   struct tensor *const *inputs, struct tensor **outputs)
{
    FRL_BUFFER(struct delivery) *deliveries = NULL;
    const struct graph *body = segment->subpartitions[0]->graph;
    size_t count = inputs[0]->item_count;

    OP_CHECK(inputs[0]->kind == FRL_KIND_SEQUENCE, "input 0 must be a sequence, not %s",
             tensor_format(inputs[0]).text);
    for (size_t i = 1; i < body->first_capture; i++) {
        OP_CHECK(inputs[i]->kind != FRL_KIND_SEQUENCE || inputs[i]->item_count == count,
                 "input %zu has %zu items, but input 0 has %zu", i, inputs[i]->item_count, count);
    }
    for (size_t i = 0; i < body->outputs.count; i++) {
        frl_dtype declared = body->output_ports.items[i].dtype;

        FRL_TRY(tensor_create_sequence(declared ? declared : inputs[0]->view.dtype, count,
                                       &outputs[i]));
    }
    FRL_TRY(stack_deliveries(body, 0, &deliveries));
    for (size_t index = 0; index < count; index++)
        FRL_TRY(map_item(run, segment->subpartitions[0], index, inputs, deliveries, outputs));
    return FRL_OK;
}

frl_status run_control(const struct run *run, const struct segment *segment, struct tensor **inputs,
                       const struct delivery *deliveries, struct tensor **outputs)
{
    if (node_is(segment->first, &op_if))
        return run_if(run, segment, inputs, deliveries, outputs);
    if (node_is(segment->first, &op_loop))
        return run_loop(run, segment, inputs, outputs);
    if (node_is(segment->first, &op_scan))
        return run_scan(run, segment, inputs, outputs);
    return run_sequence_map(run, segment, inputs, outputs);
}
