/* If and Loop. */
#include <string.h>

#include "ops/arguments.h"
#include "runtime/run.h"
#include "runtime/tensor_list.h"

static frl_status read_scalar(const struct tensor *tensor, const char *what, int64_t *out)
{
    if (!tensor)
        return FRL_OK;
    OP_CHECK(tensor_is_dense(tensor), "%s must be one number, not %s", what,
             tensor_format(tensor).text);
    return argument_int(&tensor->view, what, out);
}

static frl_status run_if(const struct run *run, const struct stage *stage,
                         struct tensor *const *inputs, struct tensor **outputs)
{
    int64_t condition = 0;

    FRL_TRY(read_scalar(inputs[0], "the condition", &condition));
    const struct routine *branch = stage->subroutines[!condition];
    return run_routine(run, branch, inputs + branch->graph->first_capture, NULL, outputs);
}

/* One of a loop's stacked outputs: the iterations so far are the start of `storage`. */
static frl_status stack_append(struct tensor **storage, int64_t iteration,
                               const struct tensor *item)
{
    FRL_AUTO(tensor) *grown = NULL;
    struct shape shape = {1, {*storage ? (*storage)->view.shape.dims[0] : 1}};
    size_t item_bytes = view_bytes(&item->view);

    FRL_CHECK(item->kind == FRL_KIND_DENSE, FRL_UNSUPPORTED, "%s cannot be stacked",
              tensor_format(item).text);
    for (int axis = 0; axis < item->view.shape.rank; axis++)
        FRL_TRY(shape_append(&shape, item->view.shape.dims[axis]));
    OP_CHECK(!*storage || ((*storage)->view.dtype == item->view.dtype &&
                           shape_equal(&(*storage)->view.shape, &shape)),
             "iteration %" PRId64 " gave %s, unlike those before it", iteration,
             tensor_format(item).text);
    if (!*storage || iteration == shape.dims[0]) {
        shape.dims[0] *= 2;
        FRL_TRY(tensor_create(item->view.dtype, &shape, &grown));
        if (*storage)
            memcpy(grown->view.data, (*storage)->view.data, view_bytes(&(*storage)->view));
        object_drop(*storage);
        *storage = FRL_MOVE(grown);
    }
    if (item_bytes > 0)
        memcpy((char *)(*storage)->view.data + (size_t)iteration * item_bytes, item->view.data,
               item_bytes);
    return FRL_OK;
}

/* After no iteration, only the body's declaration tells an output's type. */
static frl_status stack_finish(struct tensor **storage, int64_t iterations, const struct port *port)
{
    struct shape shape = {1, {0}};

    if (*storage) {
        (*storage)->view.shape.dims[0] = iterations;
        return FRL_OK;
    }
    for (int axis = 0; axis < port->shape.rank; axis++)
        FRL_TRY(shape_append(&shape, max64(port->shape.dims[axis], 0)));
    return tensor_create(port->dtype ? port->dtype : FRL_FLOAT32, &shape, storage);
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
                          struct tensor **arguments, struct tensor **outputs)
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
    for (size_t i = carried; i < stage->first->output_count; i++)
        FRL_TRY(stack_append(&outputs[i], iteration, results.items[i + 1]));
    return FRL_OK;
}

static frl_status run_loop(const struct run *run, const struct stage *stage,
                           struct tensor *const *inputs, struct tensor **outputs)
{
    TENSOR_LIST(arguments);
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
        FRL_TRY(iterate(run, stage, iteration, arguments.items, outputs));
        FRL_TRY(read_scalar(arguments.items[1], "the condition", &goes_on));
    }
    for (size_t i = 0; i < carried; i++)
        outputs[i] = object_retain(arguments.items[i + 2]);
    for (size_t i = carried; i < stage->first->output_count; i++)
        FRL_TRY(stack_finish(&outputs[i], iteration, &body->output_ports.items[i + 1]));
    return FRL_OK;
}

frl_status run_control(const struct run *run, const struct stage *stage,
                       struct tensor *const *inputs, struct tensor **outputs)
{
    return (node_is(stage->first, "If") ? run_if : run_loop)(run, stage, inputs, outputs);
}
