/* CausalConvWithState: a depthwise convolution over the past samples followed by the new ones. */
#include <math.h>

#include "ops/op.h"
#include "ops/recurrent/rows.h"

enum {
    INPUT,
    WEIGHT,
    BIAS,
    PAST
};

struct causal_conv_params {
    int64_t dilation;
    bool silu;
};

static frl_status causal_conv_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const activations[] = {"none", "silu", "swish", NULL};
    struct causal_conv_params *conv = params;
    int activation = 0;

    FRL_TRY(attribute_choice(node, "activation", activations, &activation));
    *conv = (struct causal_conv_params){.dilation = 1, .silu = activation != 0};
    FRL_TRY(attribute_int(node, "dilation", &conv->dilation));
    FRL_CHECK(conv->dilation >= 1, FRL_BAD_MODEL, "the dilation must be positive");
    return FRL_OK;
}

static frl_status causal_conv_shape(const struct op_call *call)
{
    const struct causal_conv_params *conv = call->params;
    const struct view *input = &call->inputs[INPUT];
    const struct shape *weight = &call->inputs[WEIGHT].shape;

    OP_CHECK(input->shape.rank == 3, "the input must have rank 3, not the shape %s",
             shape_format(&input->shape).text);
    int64_t channels = input->shape.dims[1];

    OP_CHECK(weight->rank == 3 && weight->dims[0] == channels && weight->dims[1] == 1 &&
                 weight->dims[2] > 0,
             "the weight must be [%" PRId64 ",1,k], not %s", channels, shape_format(weight).text);
    OP_CHECK(weight->dims[2] - 1 <= MAX_ELEMENTS / conv->dilation, "the dilation is too large");
    struct shape state = {3,
                          {input->shape.dims[0], channels, (weight->dims[2] - 1) * conv->dilation}};

    OP_CHECK(!op_has_input(call, BIAS) ||
                 shape_equal(&call->inputs[BIAS].shape, &(struct shape){1, {channels}}),
             "the bias must be [%" PRId64 "], not %s", channels,
             shape_format(&call->inputs[BIAS].shape).text);
    OP_CHECK(!op_has_input(call, PAST) || shape_equal(&call->inputs[PAST].shape, &state),
             "past_state must be %s, not %s", shape_format(&state).text,
             shape_format(&call->inputs[PAST].shape).text);
    call->outputs[0] = (struct view){input->dtype, input->shape, NULL};
    call->outputs[1] = (struct view){input->dtype, state, NULL};
    return FRL_OK;
}

static void convolve_row(const struct op_call *call, int64_t row)
{
    const struct causal_conv_params *conv = call->params;
    const struct view *inputs = call->inputs;
    int64_t channel = row % inputs[INPUT].shape.dims[1];
    int64_t length = inputs[INPUT].shape.dims[2];
    int64_t taps = inputs[WEIGHT].shape.dims[2];
    int64_t history = (taps - 1) * conv->dilation;
    const float *input = (const float *)inputs[INPUT].data + row * length;
    const float *weights = (const float *)inputs[WEIGHT].data + channel * taps;
    float *output = (float *)call->outputs[0].data + row * length;
    float bias = op_has_input(call, BIAS) ? ((const float *)inputs[BIAS].data)[channel] : 0;

    for (int64_t i = 0; i < length; i++)
        output[i] = bias;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t start = tap * conv->dilation;
        int64_t from_past = min64(history - start, length);

        if (from_past > 0 && op_has_input(call, PAST))
            row_add_scaled(output, (const float *)inputs[PAST].data + row * history + start,
                           weights[tap], from_past);
        row_add_scaled(output + from_past, input, weights[tap], length - from_past);
    }
    for (int64_t i = 0; conv->silu && i < length; i++)
        output[i] /= 1 + expf(-output[i]);
}

static void advance_state(const struct op_call *call, int64_t row)
{
    const float *input = call->inputs[INPUT].data;
    const float *past = op_has_input(call, PAST) ? call->inputs[PAST].data : NULL;
    float *present = call->outputs[1].data;
    int64_t length = call->inputs[INPUT].shape.dims[2];
    int64_t history = call->outputs[1].shape.dims[2];
    int64_t kept = max64(history - length, 0);

    for (int64_t i = 0; i < kept; i++)
        present[row * history + i] = past ? past[row * history + length + i] : 0;
    for (int64_t i = kept; i < history; i++)
        present[row * history + i] = input[(row + 1) * length - history + i];
}

/* A decoder's rows have one sample each, too little for a task. */
enum {
    TASK_ROWS = 64
};

static void run_rows(const void *context, int64_t task, int worker)
{
    const struct op_call *call = context;
    const struct shape *input = &call->inputs[INPUT].shape;
    int64_t end = min64((task + 1) * TASK_ROWS, shape_span(input, 0, 2));

    for (int64_t row = task * TASK_ROWS; row < end; row++) {
        if (input->dims[2] > 0)
            convolve_row(call, row);
        if (call->output_count > 1)
            advance_state(call, row);
    }
}

static frl_status causal_conv_run(const struct op_call *call)
{
    pool_for(call->pool, ceil_div(shape_span(&call->inputs[INPUT].shape, 0, 2), TASK_ROWS),
             run_rows, call);
    return FRL_OK;
}

static double causal_conv_flops(const struct op_call *call)
{
    return 2 * (double)shape_count(&call->inputs[INPUT].shape) *
           (double)call->inputs[WEIGHT].shape.dims[2];
}

const struct op op_causal_conv_with_state = {
    .name = "CausalConvWithState",
    .since = 27,
    .min_inputs = 2,
    .max_inputs = 4,
    .min_outputs = 1,
    .max_outputs = 2,
    .dtypes = DTYPE_BIT(FRL_FLOAT32) | DTYPES_HALF,
    .same_type = INPUT_BIT(WEIGHT) | INPUT_BIT(BIAS) | INPUT_BIT(PAST),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct causal_conv_params),
    .parse = causal_conv_parse,
    .shape = causal_conv_shape,
    .run = causal_conv_run,
    .flops = causal_conv_flops,
};
