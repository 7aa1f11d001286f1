/* Quantizing and dequantizing whole tensors, with one scale or one along an axis, in whatever dense
 * layout they lie, or with one for each block of the last axis. */
#include <math.h>

#include "backend/cpu/integer/codes.h"
#include "backend/cpu/integer/plans.h"
#include "ops/quantize/linear.h"

struct convert_args {
    const struct code_kernels *kernels;
    int64_t count, tasks;
    int64_t scales, repeats; /* in memory, each scale in turn is for this many elements */
    bool is_signed, has_zero, to_codes;
};

struct convert_job {
    const struct step_call *call;
    struct code_lists lists;
};

/* Elements that have one scale, or that each have the next. */
static void convert_run(const struct convert_job *job, int64_t first, int64_t count, int64_t scale)
{
    const struct convert_args *args = job->call->args;
    const struct code_lists lists = {job->lists.scales + scale,
                                     job->lists.zeros ? job->lists.zeros + scale : NULL,
                                     args->is_signed};
    const uint8_t zero = lists.zeros ? *lists.zeros : 0;
    const struct byte_codes codes = {*lists.scales, args->is_signed ? (int8_t)zero : zero,
                                     args->is_signed};
    void *const input = job->call->inputs[0], *const output = job->call->outputs[0];
    float *floats = (float *)(args->to_codes ? input : output) + first;
    uint8_t *bytes = (uint8_t *)(args->to_codes ? output : input) + first;

    if (args->to_codes && args->repeats == 1)
        args->kernels->quantize_each(lists, floats, bytes, count);
    else if (args->to_codes)
        args->kernels->quantize(codes, floats, bytes, count);
    else if (args->repeats == 1)
        args->kernels->dequantize_each(lists, bytes, floats, count);
    else
        args->kernels->dequantize(codes, bytes, floats, count);
}

static void convert_task(const void *context, int64_t task, int worker)
{
    const struct convert_job *job = context;
    const struct convert_args *args = job->call->args;
    const int64_t end = share_start(args->count, args->tasks, task + 1);
    const int64_t length = args->repeats == 1 ? args->scales : args->repeats;
    int64_t at = share_start(args->count, args->tasks, task);
    int64_t scale = at / args->repeats % args->scales;

    for (int64_t count = length - at % length; at < end; at += count, count = length) {
        convert_run(job, at, min64(count, end - at), scale);
        scale = args->repeats > 1 && scale + 1 < args->scales ? scale + 1 : 0;
    }
}

static frl_status run_convert(const struct step_call *call)
{
    const struct convert_args *args = call->args;

    pool_for(
        call->pool, args->tasks, convert_task,
        &(struct convert_job){call, {call->inputs[1], args->has_zero ? call->inputs[2] : NULL}});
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
        .scales = op_has_input(call, 1) ? shape_count(&call->inputs[1].shape) : 1,
        .repeats = shape_count(shape),
        .is_signed = (to_codes ? call->outputs : call->inputs)->dtype == FRL_INT8,
        .has_zero = op_has_input(call, 2),
        .to_codes = to_codes,
    };

    args.tasks =
        cpu_task_count(request->threads, args.count, work_per_element * (double)args.count);
    const int64_t block =
        args.scales > 1 ? ((const struct linear_params *)call->params)->block_size : 0;

    request->outputs[0].layout =
        block ? layout_row_major(shape) : layout_like(shape, &request->inputs[0].layout);
    FRL_TRY(step_use_as(request, 0, request->outputs[0].layout));
    for (size_t i = 1; i < call->input_count; i++)
        FRL_TRY(step_use_row_major(request, i));
    if (block) {
        args.repeats = block;
    } else if (args.scales > 1) {
        int axis = 0;

        FRL_TRY(shape_axis(((const struct linear_params *)call->params)->axis, shape->rank, &axis));
        args.repeats = request->outputs[0].layout.strides[axis];
    }
    request->scratch_bytes =
        run == run_convert ? 0 : (size_t)args.tasks * sizeof(struct float_range);
    return step_accept(request, name, run, &args, sizeof args);
}

static bool has_plain_blocks(const struct op_call *call)
{
    const struct linear_params *params = call->params;
    const struct shape *shape = &call->inputs[0].shape;

    return !params->block_size ||
           (shape->rank > 0 && (params->axis == -1 || params->axis == shape->rank - 1) &&
            shape->dims[shape->rank - 1] % params->block_size == 0);
}

static bool is_plain(const struct op_call *call, const struct view *real, const struct view *codes)
{
    return real->dtype == FRL_FLOAT32 && dtype_in(codes->dtype, DTYPES_BYTE) &&
           call->inputs[1].dtype == FRL_FLOAT32 &&
           (shape_count(&call->inputs[1].shape) == 1 || has_plain_blocks(call)) &&
           !dtype_in(((const struct linear_params *)call->params)->precision, DTYPES_HALF);
}

frl_status cpu_plan_quantize(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct linear_params *params = call->params;

    /* Unless it says otherwise, the division has the scale's precision. */
    if (!params->precision && dtype_in(request->typed->inputs[1].dtype, DTYPES_HALF))
        return FRL_OK;
    return is_plain(call, call->inputs, call->outputs)
               ? accept(request, "quantize", run_convert, true)
               : FRL_OK;
}

frl_status cpu_plan_dequantize(struct step_request *request)
{
    const struct op_call *call = request->call;

    return is_plain(call, call->outputs, call->inputs)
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
             &(struct convert_job){call, {call->outputs[1], call->outputs[2]}});
    return FRL_OK;
}

frl_status cpu_plan_dynamic_quantize(struct step_request *request)
{
    return accept(request, "quantize_dynamic", run_dynamic, true);
}
