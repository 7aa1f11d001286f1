/* Scaler of float32 features, which is the last pass of a norm. */
#include "backend/cpu/classical/plans.h"
#include "backend/cpu/reduce/norm.h"
#include "ops/ml/rescale.h"

struct scaler_args {
    const struct norm_kernels *kernels;
    float *offsets, *scales; /* for each feature */
    int64_t rows, features, tasks;
};

static void scaler_task(const void *context, int64_t task, int worker)
{
    static const float unit_scale = 1, no_bias = -0.0F;
    const struct step_call *call = context;
    const struct scaler_args *args = call->args;
    const int64_t first = share_start(args->rows, args->tasks, task);

    args->kernels->rescale(&(struct rescaling){
        .input = (const float *)call->inputs[0] + first * args->features,
        .output = (float *)call->outputs[0] + first * args->features,
        .rows = share_start(args->rows, args->tasks, task + 1) - first,
        .columns = args->features,
        .mean = {args->offsets},
        .factors = args->scales,
        .scale = {&unit_scale, .repeats = true},
        .bias = {&no_bias, .repeats = true},
    });
}

static frl_status run_scaler(const struct step_call *call)
{
    pool_for(call->pool, ((const struct scaler_args *)call->args)->tasks, scaler_task, call);
    return FRL_OK;
}

static frl_status for_each_feature(struct region *region, struct float_list list, int64_t features,
                                   float **out)
{
    FRL_TRY(REGION_NEW(region, *out, features));
    for (int64_t i = 0; i < features; i++)
        (*out)[i] = list.items[list.count > 1 ? i : 0];
    return FRL_OK;
}

frl_status cpu_plan_scaler(struct step_request *request)
{
    const double work_per_element = 10;
    const struct scaler_params *params = request->node->params;
    const int64_t count = shape_count(&request->call->inputs[0].shape);
    struct scaler_args args = {norm_kernels_of(request->backend),
                               .features = ml_features(request->call->inputs)};

    if (!is_float32_call(request))
        return FRL_OK;
    args.rows = count / args.features;
    args.tasks = cpu_task_count(request->threads, args.rows, work_per_element * (double)count);
    FRL_TRY(for_each_feature(request->region, params->offsets, args.features, &args.offsets));
    FRL_TRY(for_each_feature(request->region, params->scales, args.features, &args.scales));
    FRL_TRY(step_use_row_major(request, 0));
    return step_accept(request, "scaler", run_scaler, &args, sizeof args);
}
