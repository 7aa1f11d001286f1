/* The portable maximum and average pools, of any rank. */
#include "ops/core/pooling.h"
#include "base/threads/halt.h"

#include <math.h>

static frl_status pooling_parse(const struct node *node, struct region *region, void *params)
{
    struct pooling_params *pooling = params;

    *pooling = *(const struct pooling_params *)node->op->variant;
    FRL_TRY(attribute_bool(node, "count_include_pad", &pooling->count_padding));
    FRL_TRY(attribute_bool(node, "storage_order", &pooling->column_major_indices));
    return window_parse(node, &pooling->window);
}

static frl_status pooling_shape(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    struct window window;

    FRL_TRY(pooling_window(call->params, input, &window));
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = i == 0 ? call->inputs[0].dtype : FRL_INT64;
        call->outputs[i].shape = window_output_shape(&window, input->dims[0], input->dims[1]);
    }
    return FRL_OK;
}

struct pooling_job {
    const struct op_call *call;
    struct window window;
    int64_t input_size, output_size;
};

static void pool_plane(const void *context, int64_t plane, int worker)
{
    const struct pooling_job *job = context;
    const struct pooling_params *params = job->call->params;
    const struct view *input = &job->call->inputs[0];
    const struct view *outputs = job->call->outputs;

    for (int64_t position = 0; position < job->output_size && !halt_is_due(); position++) {
        int64_t at = plane * job->output_size + position;
        double result = params->average ? 0 : -INFINITY;
        int64_t chosen = -1;
        struct tap_cursor tap;

        for (bool more = tap_first(&tap, &job->window, position); more; more = tap_next(&tap)) {
            double value =
                element_get(input->dtype, input->data, plane * job->input_size + tap.input_offset);

            if (params->average) {
                result += value;
            } else if (value > result || (chosen < 0 && value == result)) {
                result = value;
                chosen = tap.input_offset;
            }
        }
        for (int i = 0; params->average && i < job->window.rank; i++)
            result /= (double)pooling_divisor(&job->window.axes[i], tap.position[i],
                                              params->count_padding);
        element_set(input->dtype, outputs[0].data, at, result);
        if (chosen >= 0 && params->column_major_indices)
            chosen = pooling_column_major(&job->window, chosen);
        if (job->call->output_count > 1)
            ((int64_t *)outputs[1].data)[at] = chosen < 0 ? -1 : plane * job->input_size + chosen;
    }
}

static frl_status pooling_run(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    struct pooling_job job = {
        .call = call,
        .input_size = shape_span(input, 2, input->rank),
        .output_size = shape_span(&call->outputs[0].shape, 2, input->rank),
    };

    FRL_TRY(pooling_window(call->params, input, &job.window));
    pool_for(call->pool, shape_span(input, 0, 2), pool_plane, &job);
    return FRL_OK;
}

#define POOLING_OP(op_name, outputs, types, ...)                                                   \
    {                                                                                              \
        .name = (op_name), .min_inputs = 1, .max_inputs = 1, .min_outputs = 1,                     \
        .max_outputs = (outputs), .dtypes = (types), .params_size = sizeof(struct pooling_params), \
        .parse = pooling_parse, .shape = pooling_shape, .run = pooling_run,                        \
        .variant = &(const struct pooling_params){__VA_ARGS__},                                    \
    }

const struct op op_max_pool = POOLING_OP(
    "MaxPool", 2, DTYPES_FLOAT | DTYPE_BIT(FRL_INT8) | DTYPE_BIT(FRL_UINT8), .average = false);
const struct op op_average_pool = POOLING_OP("AveragePool", 1, DTYPES_FLOAT, .average = true);
const struct op op_global_max_pool = POOLING_OP("GlobalMaxPool", 1, DTYPES_FLOAT, .global = true);
const struct op op_global_average_pool =
    POOLING_OP("GlobalAveragePool", 1, DTYPES_FLOAT, .global = true, .average = true);
