/* If, Loop and SequenceMap. */
#include "ops/arguments.h"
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

static frl_status run_if(const struct run *run, const struct stage *stage,
                         struct tensor *const *inputs, struct tensor **outputs)
{
    int64_t condition = 0;

    FRL_TRY(read_scalar(inputs[0], "the condition", &condition));
    const struct routine *branch = stage->subroutines[!condition];
    return run_routine(run, branch, inputs + branch->graph->first_capture, NULL, outputs);
}

static frl_status replace_scalar(struct tensor **place, frl_dtype dtype, int64_t value)
{
    object_drop(FRL_MOVE(*place));
    FRL_TRY(tensor_create(dtype, &(struct shape){0}, place));
    element_set_int(dtype, (*place)->view.data, 0, value);
    return FRL_OK;
}

/* The body takes the iteration, the condition, the carried values and the captures. It gives the
 * condition, the carried values and the items to stack. */
static frl_status iterate(const struct run *run, const struct stage *stage, int64_t iteration,
                          struct tensor **arguments, struct region *characters,
                          struct tensor **outputs)
{
    TENSOR_LIST(results);
    size_t carried = ((const struct control_params *)stage->first->params)->carried_count;

    FRL_TRY(run_check(run));
    FRL_TRY(tensor_list_reserve(&results, stage->first->output_count + 1));
    FRL_TRY(replace_scalar(&arguments[0], FRL_INT64, iteration));
    FRL_TRY(run_routine(run, stage->subroutines[0], arguments, NULL, results.items));
    for (size_t i = 0; i <= carried; i++) {
        object_drop(arguments[i + 1]);
        arguments[i + 1] = FRL_MOVE(results.items[i]);
    }
    FRL_TRY(tensors_to_host(results.items + carried + 1, stage->first->output_count - carried));
    for (size_t i = carried; i < stage->first->output_count; i++)
        FRL_TRY(stack_append(&outputs[i], iteration, results.items[i + 1], characters));
    return FRL_OK;
}

static frl_status run_loop(const struct run *run, const struct stage *stage,
                           struct tensor *const *inputs, struct tensor **outputs)
{
    TENSOR_LIST(arguments);
    REGION_SCOPE(characters);
    const struct graph *body = stage->subroutines[0]->graph;
    size_t carried = ((const struct control_params *)stage->first->params)->carried_count;
    int64_t trip_count = INT64_MAX;
    int64_t goes_on = 1;
    int64_t iteration = 0;

    FRL_TRY(read_scalar(inputs[0], "the trip count", &trip_count));
    FRL_TRY(read_scalar(inputs[1], "the condition", &goes_on));
    FRL_TRY(tensor_list_reserve(&arguments, body->inputs.count));
    for (size_t i = 1; i < body->inputs.count; i++)
        arguments.items[i] = object_retain(inputs[i]);
    if (!inputs[1])
        FRL_TRY(replace_scalar(&arguments.items[1], FRL_BOOL, true));
    for (; iteration < trip_count && goes_on; iteration++) {
        FRL_TRY(iterate(run, stage, iteration, arguments.items, &characters, outputs));
        FRL_TRY(read_scalar(arguments.items[1], "the condition", &goes_on));
    }
    for (size_t i = 0; i < carried; i++)
        outputs[i] = object_retain(arguments.items[i + 2]);
    for (size_t i = carried; i < stage->first->output_count; i++)
        FRL_TRY(stack_finish(&outputs[i], iteration, &body->output_ports.items[i + 1]));
    return FRL_OK;
}

/* The body takes an item of each sequence, and the other inputs and the captures whole. */
static frl_status map_item(const struct run *run, const struct routine *body, size_t index,
                           struct tensor *const *inputs, struct tensor **outputs)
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
    FRL_TRY(run_routine(run, body, arguments.items, NULL, results.items));
    FRL_TRY(tensors_to_host(results.items, results.count));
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

static frl_status run_sequence_map(const struct run *run, const struct stage *stage,
                                   struct tensor *const *inputs, struct tensor **outputs)
{
    const struct graph *body = stage->subroutines[0]->graph;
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
    for (size_t index = 0; index < count; index++)
        FRL_TRY(map_item(run, stage->subroutines[0], index, inputs, outputs));
    return FRL_OK;
}

frl_status run_control(const struct run *run, const struct stage *stage,
                       struct tensor *const *inputs, struct tensor **outputs)
{
    if (node_is(stage->first, "If"))
        return run_if(run, stage, inputs, outputs);
    if (node_is(stage->first, "Loop"))
        return run_loop(run, stage, inputs, outputs);
    if (node_is(stage->first, "Scan"))
        return run_scan(run, stage, inputs, outputs);
    return run_sequence_map(run, stage, inputs, outputs);
}
