/* Quantizing and dequantizing whole tensors, in whatever dense layout they lie. */
#include <math.h>

#include "backend/cpu/integer/codes.h"
#include "backend/cpu/integer/plans.h"
#include "ops/quantize/linear.h"

struct convert_args {
    const struct code_kernels *kernels;
    int64_t count, tasks;
    bool is_signed, has_zero, to_codes;
};

struct convert_job {
    const struct step_call *call;
    struct byte_codes codes;
};

static void convert_task(const void *context, int64_t task, int worker)
{
    const struct convert_job *job = context;
    const struct step_call *call = job->call;
    const struct convert_args *args = call->args;
    int64_t first = share_start(args->count, args->tasks, task);
    int64_t count = share_start(args->count, args->tasks, task + 1) - first;

    if (args->to_codes)
        args->kernels->quantize(job->codes, (const float *)call->inputs[0] + first,
                                (uint8_t *)call->outputs[0] + first, count);
    else
        args->kernels->dequantize(job->codes, (const uint8_t *)call->inputs[0] + first,
                                  (float *)call->outputs[0] + first, count);
}

static frl_status run_convert(const struct step_call *call)
{
    const struct convert_args *args = call->args;
    struct convert_job job = {call, {*(const float *)call->inputs[1], 0, args->is_signed}};

    if (args->has_zero)
        job.codes.zero =
            (int32_t)element_get_int(args->is_signed ? FRL_INT8 : FRL_UINT8, call->inputs[2], 0);
    pool_for(call->pool, args->tasks, convert_task, &job);
    return FRL_OK;
}

static frl_status accept(struct step_request *request, const char *name, step_function run,
                         bool to_codes)
{
    const double work_per_element = 12;
    const struct op_call *call = request->call;
    const struct shape *shape = &call->inputs[0].shape;
    struct convert_args args = {
        .kernels = code_kernels_of(request->backend),
        .count = shape_count(shape),
        .is_signed = (to_codes ? call->outputs : call->inputs)->dtype == FRL_INT8,
        .has_zero = op_has_input(call, 2),
        .to_codes = to_codes,
    };

    args.tasks =
        cpu_task_count(request->threads, args.count, work_per_element * (double)args.count);
    request->outputs[0].layout = layout_like(shape, &request->inputs[0].layout);
    FRL_TRY(step_use_as(request, 0, request->outputs[0].layout));
    for (size_t i = 1; i < call->input_count; i++)
        FRL_TRY(request->use_input(request, i, NULL));
    request->scratch_bytes =
        run == run_convert ? 0 : (size_t)args.tasks * sizeof(struct float_range);
    return step_accept(request, name, run, &args, sizeof args);
}

static bool is_per_tensor(const struct op_call *call, const struct view *real,
                          const struct view *codes)
{
    return real->dtype == FRL_FLOAT32 && dtype_in(codes->dtype, DTYPES_BYTE) &&
           call->inputs[1].dtype == FRL_FLOAT32 && shape_count(&call->inputs[1].shape) == 1 &&
           !dtype_in(((const struct linear_params *)call->params)->precision, DTYPES_HALF);
}

frl_status cpu_plan_quantize(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct linear_params *params = call->params;

    /* Unless it says otherwise, the division has the scale's precision. */
    if (!params->precision && dtype_in(request->typed->inputs[1].dtype, DTYPES_HALF))
        return FRL_OK;
    return is_per_tensor(call, call->inputs, call->outputs)
               ? accept(request, "quantize", run_convert, true)
               : FRL_OK;
}

frl_status cpu_plan_dequantize(struct step_request *request)
{
    const struct op_call *call = request->call;

    return is_per_tensor(call, call->outputs, call->inputs)
               ? accept(request, "dequantize", run_convert, false)
               : FRL_OK;
}

static void range_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct convert_args *args = call->args;
    int64_t first = share_start(args->count, args->tasks, task);

    ((struct float_range *)call->scratch)[task] =
        args->kernels->range((const float *)call->inputs[0] + first,
                             share_start(args->count, args->tasks, task + 1) - first);
}

static frl_status run_dynamic(const struct step_call *call)
{
    const struct convert_args *args = call->args;
    const struct float_range *parts = call->scratch;
    struct float_range whole = {0};

    pool_for(call->pool, args->tasks, range_task, call);
    for (int64_t i = 0; i < args->tasks; i++)
        whole =
            (struct float_range){fminf(whole.low, parts[i].low), fmaxf(whole.high, parts[i].high)};
    struct affine affine = affine_of_range(whole.low, whole.high);

    *(float *)call->outputs[1] = affine.scale;
    *(uint8_t *)call->outputs[2] = (uint8_t)affine.zero;
    pool_for(call->pool, args->tasks, convert_task,
             &(struct convert_job){call, {affine.scale, (int32_t)affine.zero}});
    return FRL_OK;
}

frl_status cpu_plan_dynamic_quantize(struct step_request *request)
{
    return accept(request, "quantize_dynamic", run_dynamic, true);
}
