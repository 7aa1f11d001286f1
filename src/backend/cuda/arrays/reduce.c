/* The Reduce operators, those that rank, and those that accumulate. */
#include "ops/reduce/reduce.h"

#include "backend/cuda/arrays/arrays.h"
#include "backend/cuda/arrays/fold.h"
#include "ops/reduce/cumulative.h"
#include "ops/reduce/ranking.h"

enum {
    /* The elements that one thread scans. A line of up to twice as many is not worth splitting. */
    SCAN_CHUNK = 32
};

static const struct fold_rule rules[] = {
    [REDUCE_SUM] = {FOLD_SUM, END_TOTAL},
    [REDUCE_MEAN] = {FOLD_SUM, END_MEAN},
    [REDUCE_MAX] = {FOLD_EXTREME, END_EXTREME},
    [REDUCE_MIN] = {FOLD_EXTREME, END_EXTREME, .smallest = true},
    [REDUCE_PROD] = {FOLD_PRODUCT, END_TOTAL},
    [REDUCE_L1] = {FOLD_MAGNITUDES, END_TOTAL},
    [REDUCE_L2] = {FOLD_SQUARES, END_ROOT},
    [REDUCE_SUM_SQUARE] = {FOLD_SQUARES, END_TOTAL},
    [REDUCE_LOG_SUM] = {FOLD_SUM, END_LOG},
    [REDUCE_LOG_SUM_EXP] = {FOLD_EXPONENTIALS, END_LOG_SUM_EXP},
};

static bool is_real_call(const struct step_request *request)
{
    return dtype_in(request->call->inputs[0].dtype, GPU_REALS);
}

/* The output keeps the order of the input's axes. */
static frl_status plan_reduction(struct step_request *request, struct fold_rule rule, uint32_t axes)
{
    struct folding folding = {rule, axes};
    struct array *input = &folding.arrays[FOLD_INPUT], *output = &folding.arrays[FOLD_OUTPUT];

    if (!is_real_call(request))
        return FRL_OK;
    FRL_TRY(array_of_input(request, 0, input));
    /* The others may outgrow half precision. */
    if (rule.ending == END_MEAN || rule.ending == END_EXTREME)
        request->outputs[0].stored = input->stored;
    *output = array_of_output(request, 0);
    output->shape = reduce_shape_of(&input->shape, axes, true);
    output->layout = layout_like(&output->shape, &input->layout);
    layout_reshape(&output->shape, &output->layout, &request->call->outputs[0].shape,
                   &request->outputs[0].layout);
    FRL_TRY(add_fold(request, &folding));
    return accept_launches(request, "reduce");
}

frl_status gpu_plan_reduce(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct reduce_params *params = call->params;
    uint32_t axes = 0;

    FRL_TRY(reduce_axes(params, &call->inputs[0], &call->inputs[1], &axes));
    return plan_reduction(request, rules[params->kind], axes);
}

frl_status gpu_plan_arg_extreme(struct step_request *request)
{
    const struct ranking_params *params = request->call->params;
    int axis = 0;

    FRL_TRY(shape_axis(params->axis, request->call->inputs[0].shape.rank, &axis));
    return plan_reduction(
        request,
        (struct fold_rule){FOLD_EXTREME, END_POSITION, !params->largest, params->last_of_equals},
        1U << axis);
}

frl_status gpu_plan_top_k(struct step_request *request)
{
    const struct ranking_params *params = request->call->params;
    struct array input;
    int axis = 0;

    if (!is_real_call(request))
        return FRL_OK;
    FRL_TRY(array_of_input(request, 0, &input));
    FRL_TRY(shape_axis(params->axis, input.shape.rank, &axis));
    request->outputs[0].stored = input.stored;
    FRL_TRY(add_sort(request, input, axis, !params->largest, array_of_output(request, 0),
                     array_of_output(request, 1)));
    return accept_launches(request, "top_k");
}

/* A long line's chunks are totalled, the totals scanned, and the chunks then go on from those. */
static frl_status add_scan(struct step_request *request, struct scan_arguments arguments,
                           struct array input, struct array output)
{
    const bool is_real = dtype_in(input.stored, DTYPES_FLOAT);
    const frl_dtype working = is_real ? FRL_FLOAT64 : FRL_INT64;
    struct array operands[SCAN_OPERANDS] = {input};

    arguments.chunk_length =
        arguments.length > 2 * (int64_t)SCAN_CHUNK ? SCAN_CHUNK : arguments.length;
    arguments.chunks = ceil_div(arguments.length, arguments.chunk_length);
    arguments.threads = shape_count(&input.shape) / arguments.length * arguments.chunks;
    const struct launch launch = {is_real ? KERNEL_scan_f64 : KERNEL_scan_i64,
                                  arguments.threads,
                                  &arguments,
                                  sizeof arguments,
                                  operands,
                                  SCAN_OPERANDS};

    if (arguments.chunks > 1) {
        const struct shape shape = {1, {arguments.threads}};
        const struct array totals = array_of_scratch(request, working, shape);
        const struct scan_arguments over_chunks = {.code = arguments.code,
                                                   .exclusive = true,
                                                   .length = arguments.chunks,
                                                   .inner = arguments.inner};

        operands[SCAN_TOTALS] = totals;
        FRL_TRY(add_launch(request, launch));
        operands[SCAN_TOTALS] = (struct array){0};
        operands[SCAN_CARRIES] = array_of_scratch(request, working, shape);
        FRL_TRY(add_scan(request, over_chunks, totals, operands[SCAN_CARRIES]));
    }
    operands[SCAN_OUTPUT] = output;
    return add_launch(request, launch);
}

/* The axis must be known by now. The output is never narrowed, since a running sum outgrows the
 * digits of half precision. */
frl_status gpu_plan_cumulative(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct cumulative_params *params = call->params;
    const struct shape *shape = &call->inputs[0].shape;
    struct array input;
    int axis = 0;

    if (!is_real_call(request) || (op_has_input(call, 1) && !call->inputs[1].data))
        return FRL_OK;
    FRL_TRY(cumulative_axis(call, &axis));
    FRL_TRY(array_of_dense_input(request, 0, &input));
    const struct scan_arguments arguments = {.code = rules[params->kind].code,
                                             .exclusive = params->exclusive,
                                             .reverse = params->reverse,
                                             .length = shape->dims[axis],
                                             .inner = shape_span(shape, axis + 1, shape->rank)};

    FRL_TRY(add_scan(request, arguments, input, array_of_output(request, 0)));
    return accept_launches(request, "scan");
}
