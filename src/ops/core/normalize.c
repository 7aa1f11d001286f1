/* The portable softmax and layer normalization. */
#include "ops/core/normalize.h"

#include <math.h>

#include "ops/arguments.h"
#include "ops/operators.h"
#include "ops/real.h"
#include "tensor/walk.h"

static frl_status softmax_parse(const struct node *node, struct region *region, void *params)
{
    struct softmax_params *softmax = params;

    softmax->logarithm = node_is(node, &op_log_softmax);
    softmax->flattens = node->opset < 13;
    softmax->axis = softmax->flattens ? 1 : -1;
    return attribute_int(node, "axis", &softmax->axis);
}

static frl_status softmax_shape(const struct op_call *call)
{
    const struct softmax_params *softmax = call->params;
    int axis = 0;

    FRL_TRY(shape_axis(softmax->axis, call->inputs[0].shape.rank, &axis));
    return op_shape_like_input(call);
}

static frl_status softmax_run(const struct op_call *call)
{
    const struct softmax_params *softmax = call->params;
    const struct view *input = &call->inputs[0];
    struct softmax_geometry geometry = softmax_resolve(softmax, &input->shape);
    int64_t step = geometry.inner;

    for (int64_t row = 0; row < geometry.outer * step; row++) {
        int64_t first = row / step * geometry.length * step + row % step;
        int64_t end = first + geometry.length * step;
        double largest = -INFINITY;
        /* The sum less 1, with the terms that are 1 kept apart, so that its logarithm is exact. */
        double ones = -1;
        double rest = 0;

        for (int64_t i = first; i < end; i += step)
            largest = fmax(largest, element_get(input->dtype, input->data, i));
        for (int64_t i = first; i < end; i += step) {
            double shifted = element_get(input->dtype, input->data, i) - largest;

            *(shifted == 0 ? &ones : &rest) += exp(shifted);
        }
        rest += ones;
        for (int64_t i = first; i < end; i += step) {
            double shifted = element_get(input->dtype, input->data, i) - largest;

            element_set(input->dtype, call->outputs[0].data, i,
                        softmax->logarithm ? shifted - log1p(rest) : exp(shifted) / (1 + rest));
        }
    }
    return FRL_OK;
}

#define SOFTMAX_OP(op_name)                                                                      \
    {                                                                                            \
        .name = (op_name), .min_inputs = 1, .max_inputs = 1, .min_outputs = 1, .max_outputs = 1, \
        .dtypes = DTYPES_FLOAT, .flags = OP_WIDENS_HALF,                                         \
        .params_size = sizeof(struct softmax_params), .parse = softmax_parse,                    \
        .shape = softmax_shape, .run = softmax_run,                                              \
    }

const struct op op_softmax = SOFTMAX_OP("Softmax");
const struct op op_log_softmax = SOFTMAX_OP("LogSoftmax");

static frl_status layer_norm_parse(const struct node *node, struct region *region, void *params)
{
    struct layer_norm_params *norm = params;

    *norm = (struct layer_norm_params){.axis = -1, .epsilon = 1e-5F};
    FRL_TRY(attribute_int(node, "axis", &norm->axis));
    return attribute_float(node, "epsilon", &norm->epsilon);
}

static frl_status layer_norm_shape(const struct op_call *call)
{
    const struct layer_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[0].shape;
    struct view statistic = {FRL_FLOAT32, *input, NULL};
    int first_axis = 0;

    FRL_TRY(shape_axis(norm->axis, input->rank, &first_axis));
    for (size_t i = 1; i < 3; i++) {
        OP_CHECK(shape_broadcasts_to(&call->inputs[i].shape, input),
                 "the %s, %s, does not fit the input %s", i == 1 ? "scale" : "bias",
                 shape_format(&call->inputs[i].shape).text, shape_format(input).text);
    }
    for (int axis = first_axis; axis < input->rank; axis++)
        statistic.shape.dims[axis] = 1;
    call->outputs[1] = statistic;
    call->outputs[2] = statistic;
    return op_shape_like_input(call);
}

struct layer_norm_job {
    const struct op_call *call;
    struct walk weights; /* of the scale and the bias, over the input's shape */
    int64_t length;
};

static void normalize_row(const void *context, int64_t row, int worker)
{
    const struct layer_norm_job *job = context;
    const struct op_call *call = job->call;
    const struct layer_norm_params *norm = call->params;
    const struct view input = call->inputs[0], output = call->outputs[0];
    const int64_t start = row * job->length, end = start + job->length;
    const int64_t run = walk_length(&job->weights);
    double mean = 0, variance = 0;

    for (int64_t i = start; i < end; i++)
        mean += real_get(&input, i);
    mean /= (double)job->length;
    for (int64_t i = start; i < end; i++)
        variance += (real_get(&input, i) - mean) * (real_get(&input, i) - mean);
    const double factor = 1 / sqrt(variance / (double)job->length + norm->epsilon);

    for (int64_t first = start; first < end; first += run) {
        int64_t offsets[WALK_MAX_OPERANDS];

        walk_offsets(&job->weights, first / run, offsets);
        for (int64_t i = 0; i < run; i++) {
            double value = (real_get(&input, first + i) - mean) * factor *
                           real_get(&call->inputs[1], offsets[0] + i * walk_step(&job->weights, 0));

            if (op_has_input(call, 2))
                value += real_get(&call->inputs[2], offsets[1] + i * walk_step(&job->weights, 1));
            real_set(&output, first + i, value);
        }
    }
    for (size_t i = 1; i < call->output_count; i++)
        element_set(FRL_FLOAT32, call->outputs[i].data, row, i == 1 ? mean : factor);
}

static frl_status layer_norm_run(const struct op_call *call)
{
    const struct layer_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[0].shape;
    int axis = 0;

    FRL_TRY(shape_axis(norm->axis, input->rank, &axis));
    struct layer_norm_job job = {call, walk_start(input), shape_span(input, axis, input->rank)};

    walk_add(&job.weights, &call->inputs[1].shape, NULL);
    walk_add(&job.weights, &call->inputs[2].shape, NULL);
    pool_for(call->pool, shape_span(input, 0, axis), normalize_row, &job);
    return FRL_OK;
}

/* ONNX Runtime's optimizer writes it into models of any opset. */
const struct op op_layer_normalization = {
    .name = "LayerNormalization",
    .min_inputs = 2,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 3,
    .dtypes = DTYPES_FLOAT,
    .same_type = INPUT_BIT(1) | INPUT_BIT(2),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct layer_norm_params),
    .parse = layer_norm_parse,
    .shape = layer_norm_shape,
    .run = layer_norm_run,
};
