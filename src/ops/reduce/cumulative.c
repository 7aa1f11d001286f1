/* CumSum, CumProd and LogCumSumExp: folds that keep every partial result. */
#include "ops/reduce/cumulative.h"

#include <string.h>

#include "ops/arguments.h"
#include "ops/reduce/fold.h"

static frl_status cumulative_parse(const struct node *node, struct region *region, void *params)
{
    struct cumulative_params *cumulative = params;

    cumulative->kind = *(const enum reduce_kind *)node->op->variant;
    if (node->op->max_inputs == 1)
        return attribute_int(node, "axis", &cumulative->axis);
    FRL_TRY(attribute_bool(node, "exclusive", &cumulative->exclusive));
    return attribute_bool(node, "reverse", &cumulative->reverse);
}

struct cumulative_job {
    const struct op_call *call;
    struct fold fold;
    int64_t length, inner; /* along the axis, and after it */
};

/* Runs down `width` columns from the element `first`. Whole rows that follow each other in memory
 * go many to a block, each folded with the one before it. */
static void scan_columns(const struct cumulative_job *job, int64_t first, int64_t width)
{
    const struct cumulative_params *params = job->call->params;
    const int64_t block_rows = width == job->inner && !params->reverse ? FOLD_BLOCK / width : 1;
    union accumulator values[FOLD_BLOCK];
    union accumulator totals[2 * FOLD_BLOCK];

    for (int64_t i = 0; i < width; i++)
        totals[i] = job->fold.identity;
    for (int64_t row = 0; row < job->length; row += block_rows) {
        int64_t offset = first + (params->reverse ? job->length - 1 - row : row) * job->inner;
        int64_t count = min64(block_rows, job->length - row) * width;

        fold_load(&job->fold, values, job->call->inputs[0].data, offset, count);
        job->fold.loops.along(totals + width, totals, values, count);
        fold_store(&job->fold, params->exclusive ? totals : totals + width,
                   job->call->outputs[0].data, offset, count);
        memcpy(totals, totals + count, (size_t)width * sizeof *totals);
    }
}

static frl_status cumulative_run(const struct op_call *call)
{
    const struct cumulative_params *params = call->params;
    const struct shape *shape = &call->inputs[0].shape;
    int64_t named = params->axis;
    int axis = 0;

    if (op_has_input(call, 1))
        FRL_TRY(argument_int(&call->inputs[1], "axis", &named));
    FRL_TRY(shape_axis(named, shape->rank, &axis));
    struct cumulative_job job = {call, fold_for(params->kind, call->inputs[0].dtype),
                                 shape->dims[axis], shape_span(shape, axis + 1, shape->rank)};

    for (int64_t plane = 0, planes = shape_span(shape, 0, axis); plane < planes; plane++) {
        for (int64_t column = 0; column < job.inner; column += FOLD_BLOCK)
            scan_columns(&job, plane * job.length * job.inner + column,
                         min64(FOLD_BLOCK, job.inner - column));
    }
    return FRL_OK;
}

static frl_status cumulative_shape(const struct op_call *call)
{
    if (op_has_input(call, 1))
        FRL_TRY(argument_check_dtype(&call->inputs[1], DTYPES_INDEX, "an axis"));
    return op_shape_like_input(call);
}

#define CUMULATIVE_OP(op_name, kind, inputs, types)                                           \
    {                                                                                         \
        .name = (op_name), .min_inputs = (inputs), .max_inputs = (inputs), .min_outputs = 1,  \
        .max_outputs = 1, .dtypes = (types), .params_size = sizeof(struct cumulative_params), \
        .parse = cumulative_parse, .shape = cumulative_shape, .run = cumulative_run,          \
        .variant = &(const enum reduce_kind){kind},                                           \
    }

const struct op op_cum_sum = CUMULATIVE_OP("CumSum", REDUCE_SUM, 2, DTYPES_NUMBER);
const struct op op_cum_prod = CUMULATIVE_OP("CumProd", REDUCE_PROD, 2, DTYPES_NUMBER);
const struct op op_log_cum_sum_exp =
    CUMULATIVE_OP("LogCumSumExp", REDUCE_LOG_SUM_EXP, 1, DTYPES_FLOAT);
