/* The copy that changes a value's storage. The planner changes its layout in another. */
#include "backend/cpu/movement/convert.h"

struct convert_args {
    const struct convert_kernels *kernels;
    frl_dtype from, to;
    int64_t count, tasks;
};

static void convert_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct convert_args *args = call->args;
    const int64_t first = share_start(args->count, args->tasks, task),
                  count = share_start(args->count, args->tasks, task + 1) - first;

    if (args->to == FRL_FLOAT32)
        args->kernels->widen(args->from, (const uint16_t *)call->inputs[0] + first,
                             (float *)call->outputs[0] + first, count);
    else
        args->kernels->narrow(args->to, (const float *)call->inputs[0] + first,
                              (uint16_t *)call->outputs[0] + first, count);
}

static frl_status run_conversion(const struct step_call *call)
{
    pool_for(call->pool, ((const struct convert_args *)call->args)->tasks, convert_task, call);
    return FRL_OK;
}

frl_status cpu_plan_conversion(struct step_request *request)
{
    const double work_per_element = 4;
    struct convert_args args = {convert_kernels_of(request->backend), request->inputs[0].stored,
                                request->outputs[0].stored,
                                shape_count(&request->call->inputs[0].shape)};

    args.tasks =
        cpu_task_count(request->threads, args.count, work_per_element * (double)args.count);
    return step_accept(request, "convert", run_conversion, &args, sizeof args);
}
