/* Softmax and LogSoftmax along any axis. */
#include "backend/cpu/reduce/softmax.h"

#include "backend/cpu/reduce/plans.h"
#include "ops/core/normalize.h"

struct softmax_args {
    struct line_step step;
    const struct softmax_kernels *kernels;
    bool logarithm, has_doubles;
};

static void softmax_block(const void *context, const struct line_block *block)
{
    const struct step_call *call = context;
    const struct softmax_args *args = call->args;

    if (args->has_doubles)
        args->kernels->softmax_of_doubles(
            block->lines, (const double *)call->inputs[0] + block->offset,
            (double *)call->outputs[0] + block->offset, args->logarithm);
    else
        args->kernels->softmax(block->lines, (const float *)call->inputs[0] + block->offset,
                               (float *)call->outputs[0] + block->offset, args->logarithm);
}

frl_status cpu_plan_softmax(struct step_request *request)
{
    const double work_per_element = 30;
    const struct softmax_params *params = request->node->params;
    const int rank = request->call->inputs[0].shape.rank;
    struct softmax_args args = {.step.visit = softmax_block,
                                .kernels = softmax_kernels_of(request->backend),
                                .logarithm = params->logarithm,
                                .has_doubles = !is_float32_call(request)};
    int axis = 0;

    FRL_TRY(shape_axis(params->axis, rank, &axis));
    FRL_TRY(cpu_use_lines(request, params->flattens ? axes_from(axis, rank) : 1U << axis,
                          work_per_element, &args.step.grid));
    return step_accept(request, "softmax", cpu_run_lines, &args, sizeof args);
}
