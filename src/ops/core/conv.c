/* The portable convolution, of any rank. */
#include "ops/core/conv.h"
#include "base/threads/halt.h"

frl_status conv_parse(const struct node *node, struct region *region, void *params)
{
    struct conv_params *conv = params;

    conv->groups = 1;
    FRL_TRY(attribute_int(node, "group", &conv->groups));
    FRL_CHECK(conv->groups > 0, FRL_BAD_MODEL, "group is %" PRId64, conv->groups);
    return window_parse(node, &conv->window);
}

frl_status conv_window(const struct conv_params *params, const struct shape *input,
                       const struct shape *weights, struct window *out)
{
    OP_CHECK(input->rank >= 3 && weights->rank == input->rank &&
                 weights->dims[0] % params->groups == 0 && input->dims[1] % params->groups == 0 &&
                 input->dims[1] / params->groups == weights->dims[1],
             "the input %s does not fit the weights %s in %" PRId64 " group(s)",
             shape_format(input).text, shape_format(weights).text, params->groups);
    return window_resolve(&params->window, input, weights->dims + 2, out);
}

frl_status conv_shape(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    const struct shape *weights = &call->inputs[1].shape;
    const struct shape *bias = &call->inputs[2].shape;
    struct window window;

    FRL_TRY(conv_window(call->params, input, weights, &window));
    OP_CHECK(!op_has_input(call, 2) || (bias->rank == 1 && bias->dims[0] == weights->dims[0]),
             "the bias %s does not fit the weights %s", shape_format(bias).text,
             shape_format(weights).text);
    call->outputs[0].dtype = call->inputs[0].dtype;
    call->outputs[0].shape = window_output_shape(&window, input->dims[0], weights->dims[0]);
    return FRL_OK;
}

double conv_flops(const struct op_call *call)
{
    const struct shape *weights = &call->inputs[1].shape;

    return 2 * (double)shape_count(&call->outputs[0].shape) *
           (double)shape_span(weights, 1, weights->rank);
}

struct conv_job {
    const struct op_call *call;
    struct window window;
};

static inline double load(const struct view *view, int64_t index)
{
    return view->dtype == FRL_FLOAT32 ? ((const float *)view->data)[index]
                                      : ((const double *)view->data)[index];
}

/* One task is one channel of one output image. */
static void convolve_plane(const void *context, int64_t plane, int worker)
{
    const struct conv_job *job = context;
    const struct conv_params *params = job->call->params;
    const struct view *input = &job->call->inputs[0];
    const struct view *weights = &job->call->inputs[1];
    const struct view *output = &job->call->outputs[0];
    int rank = input->shape.rank;
    int64_t filters = weights->shape.dims[0];
    int64_t depth = weights->shape.dims[1];
    int64_t input_size = shape_span(&input->shape, 2, rank);
    int64_t kernel_size = shape_span(&weights->shape, 2, rank);
    int64_t output_size = shape_span(&output->shape, 2, rank);
    int64_t filter = plane % filters;
    int64_t first_channel =
        plane / filters * input->shape.dims[1] + filter / (filters / params->groups) * depth;

    for (int64_t position = 0; position < output_size && !halt_is_due(); position++) {
        double sum = op_has_input(job->call, 2) ? load(&job->call->inputs[2], filter) : 0;
        struct tap_cursor tap;

        for (bool more = tap_first(&tap, &job->window, position); more; more = tap_next(&tap)) {
            for (int64_t channel = 0; channel < depth; channel++) {
                sum += load(input, (first_channel + channel) * input_size + tap.input_offset) *
                       load(weights, (filter * depth + channel) * kernel_size + tap.kernel_offset);
            }
        }
        element_set(output->dtype, output->data, plane * output_size + position, sum);
    }
}

static frl_status conv_run(const struct op_call *call)
{
    struct conv_job job = {.call = call};

    FRL_TRY(conv_window(call->params, &call->inputs[0].shape, &call->inputs[1].shape, &job.window));
    pool_for(call->pool, shape_span(&call->outputs[0].shape, 0, 2), convolve_plane, &job);
    return FRL_OK;
}

const struct op op_conv = {
    .name = "Conv",
    .min_inputs = 2,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .same_type = INPUT_BIT(1) | INPUT_BIT(2),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct conv_params),
    .parse = conv_parse,
    .shape = conv_shape,
    .run = conv_run,
    .flops = conv_flops,
};
