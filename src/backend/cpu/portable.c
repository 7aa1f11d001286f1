/* The step that calls an operator's portable kernel. */
#include "backend/cpu/portable.h"

#include <string.h>

struct portable_args {
    const struct op *op;
    struct op_call call; /* its inputs and outputs are one array, with no data */
    size_t view_count;
};

/* The views are completed in the step's scratch memory, since plans are shared between threads. */
static frl_status run_portable(const struct step_call *step)
{
    const struct portable_args *args = step->args;
    struct view *views = memcpy(step->scratch, args->call.inputs, args->view_count * sizeof *views);
    struct op_call call = args->call;
    const struct view *later = ((const struct portable_args *)step->later_args)->call.inputs;

    for (size_t i = 0; step->growth && i < args->view_count; i++)
        grow_each(views[i].shape.dims, later[i].shape.dims, views[i].shape.rank, step->growth);
    call.inputs = views;
    call.outputs = views + call.input_count;
    call.pool = step->pool;
    for (size_t i = 0; i < call.input_count; i++)
        views[i].data = step->inputs[i];
    for (size_t i = 0; i < call.output_count; i++)
        call.outputs[i].data = step->outputs[i];
    return op_run(args->op, &call);
}

frl_status plan_portable(struct step_request *request)
{
    const struct node *node = request->node;
    struct portable_args args = {node->op, *request->call,
                                 node->input_count + op_output_slots(node)};
    struct view *views = NULL;

    FRL_TRY(REGION_NEW(request->region, views, args.view_count));
    for (size_t i = 0; i < node->input_count; i++) {
        views[i] = request->call->inputs[i];
        if (!op_mask_has(node->op->shape_inputs, i))
            FRL_TRY(step_use_row_major(request, i));
    }
    for (size_t i = 0; i < node->output_count; i++)
        views[node->input_count + i] = request->call->outputs[i];
    request->updates_in_place = node->op->updated_input != 0;
    args.call.inputs = views;
    request->scratch_bytes = args.view_count * sizeof *views;
    return step_accept(request, "portable", run_portable, &args, sizeof args);
}

frl_status plan_portable_as(struct step_request *request, const char *name)
{
    if (request->inputs[0].stored != FRL_FLOAT32 && !(request->node->op->flags & OP_WIDENS_HALF))
        request->call = request->typed;
    for (size_t i = 0; i < request->call->output_count; i++)
        request->outputs[i].stored = request->call->outputs[i].dtype;
    FRL_TRY(plan_portable(request));
    request->name = name;
    return FRL_OK;
}
