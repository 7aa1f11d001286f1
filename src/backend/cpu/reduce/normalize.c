/* Softmax and layer normalization along the last axis, shared among threads by rows. */
#include "ops/core/normalize.h"
#include "backend/cpu/reduce/plans.h"

struct rows_args {
    const struct cpu_kernels *kernels;
    void (*some_rows)(const struct step_call *call, int64_t first, int64_t end);
    int64_t rows, length, tasks;
    const struct fused_layer_norm_params *norm;
};

static void rows_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct rows_args *args = call->args;

    args->some_rows(call, share_start(args->rows, args->tasks, task),
                    share_start(args->rows, args->tasks, task + 1));
}

static frl_status run_rows(const struct step_call *call)
{
    pool_for(call->pool, ((const struct rows_args *)call->args)->tasks, rows_task, call);
    return FRL_OK;
}

static frl_status accept_rows(struct step_request *request, const char *name, struct rows_args args)
{
    const double work_per_element = 30;
    int64_t count = shape_count(&request->call->inputs[0].shape);

    for (size_t i = 0; i < request->call->input_count; i++)
        FRL_TRY(step_use_row_major(request, i));
    args.kernels = kernels_of(request->backend);
    args.rows = count / args.length;
    args.tasks = cpu_task_count(request->threads, args.rows, work_per_element * (double)count);
    return step_accept(request, name, run_rows, &args, sizeof args);
}

static void softmax_of(const struct step_call *call, int64_t first, int64_t end)
{
    const struct rows_args *args = call->args;
    struct softmax_rows rows = {.input = (const float *)call->inputs[0] + first * args->length,
                                .output = (float *)call->outputs[0] + first * args->length,
                                .count = end - first,
                                .length = args->length,
                                .scale = 1};

    args->kernels->softmax_rows(&rows);
}

frl_status cpu_plan_softmax(struct step_request *request)
{
    struct softmax_geometry geometry =
        softmax_resolve(request->node->params, &request->call->inputs[0].shape);

    if (!is_float32_call(request) || geometry.inner != 1)
        return FRL_OK;
    return accept_rows(request, "softmax",
                       (struct rows_args){.some_rows = softmax_of, .length = geometry.length});
}

static void layer_norm_at(const struct step_call *call, int64_t offset)
{
    const struct rows_args *args = call->args;
    const float *residual = call->inputs[FUSED_RESIDUAL];
    struct layer_norm_row row = {
        .input = (const float *)call->inputs[FUSED_INPUT] + offset,
        .residual = residual ? residual + offset : NULL,
        .scale = call->inputs[FUSED_WEIGHTS],
        .bias = call->inputs[FUSED_BIAS],
        .output = (float *)call->outputs[0] + offset,
        .length = args->length,
        .epsilon = args->norm->epsilon,
        .uncentered = args->norm->uncentered,
    };

    args->kernels->layer_norm_row(&row);
}

static void layer_norm_of(const struct step_call *call, int64_t first, int64_t end)
{
    for (int64_t row = first; row < end; row++)
        layer_norm_at(call, row * ((const struct rows_args *)call->args)->length);
}

frl_status cpu_plan_layer_norm(struct step_request *request)
{
    const struct fused_layer_norm_params *params = request->node->params;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;

    if (!is_float32_call(request))
        return FRL_OK;
    return accept_rows(request, "layer_norm",
                       (struct rows_args){.some_rows = layer_norm_of,
                                          .length = input->dims[input->rank - 1],
                                          .norm = params});
}
