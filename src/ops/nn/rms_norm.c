/* RMSNormalization. */
#include <math.h>

#include "ops/arguments.h"
#include "ops/core/normalize.h"
#include "ops/real.h"
#include "tensor/walk.h"

static frl_status rms_norm_parse(const struct node *node, struct region *region, void *params)
{
    struct layer_norm_params *norm = params;

    *norm = (struct layer_norm_params){.axis = -1, .epsilon = 1e-5F};
    FRL_TRY(attribute_int(node, "axis", &norm->axis));
    return attribute_float(node, "epsilon", &norm->epsilon);
}

static frl_status rms_norm_shape(const struct op_call *call)
{
    const struct layer_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[0].shape;
    const struct view *scale = &call->inputs[1];
    int axis = 0;

    FRL_TRY(shape_axis(norm->axis, input->rank, &axis));
    FRL_TRY(argument_check_dtype(scale, DTYPES_FLOAT, "a scale"));
    OP_CHECK(shape_broadcasts_to(&scale->shape, input), "the scale, %s, does not fit the input %s",
             shape_format(&scale->shape).text, shape_format(input).text);
    call->outputs[0].dtype = scale->dtype;
    call->outputs[0].shape = *input;
    return FRL_OK;
}

struct rms_norm_job {
    const struct op_call *call;
    struct walk scale; /* not simplified, so that its rows lie within those that are normalized */
    int64_t length;
};

static void normalize_row(const void *context, int64_t row, int worker)
{
    const struct rms_norm_job *job = context;
    const struct layer_norm_params *norm = job->call->params;
    const struct view *inputs = job->call->inputs;
    int64_t run = walk_length(&job->scale);
    int64_t step = walk_step(&job->scale, 0);
    int64_t end = (row + 1) * job->length;
    double squares = 0;

    for (int64_t i = row * job->length; i < end; i++) {
        double value = real_get(&inputs[0], i);

        squares += value * value;
    }
    double factor = 1 / sqrt(squares / (double)job->length + norm->epsilon);

    for (int64_t first = row * job->length; first < end; first += run) {
        int64_t offset = 0;

        walk_offsets(&job->scale, first / run, &offset);
        for (int64_t i = 0; i < run; i++)
            real_set(job->call->outputs, first + i,
                     real_get(&inputs[0], first + i) * factor *
                         real_get(&inputs[1], offset + i * step));
    }
}

static frl_status rms_norm_run(const struct op_call *call)
{
    const struct layer_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[0].shape;
    int axis = 0;

    FRL_TRY(shape_axis(norm->axis, input->rank, &axis));
    struct rms_norm_job job = {call, walk_start(input), shape_span(input, axis, input->rank)};

    walk_add(&job.scale, &call->inputs[1].shape, NULL);
    pool_for(call->pool, shape_span(input, 0, axis), normalize_row, &job);
    return FRL_OK;
}

const struct op op_rms_normalization = {
    .name = "RMSNormalization",
    .since = 23,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct layer_norm_params),
    .parse = rms_norm_parse,
    .shape = rms_norm_shape,
    .run = rms_norm_run,
};
