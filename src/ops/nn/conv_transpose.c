/* The portable transposed convolution, of any rank. */
#include "ops/nn/conv_transpose.h"

#include "ops/real.h"

static frl_status parse_sizes(const struct node *node, const char *name, struct int_list *out)
{
    FRL_TRY(attribute_ints(node, name, out));
    for (size_t i = 0; i < out->count; i++) {
        FRL_CHECK(out->items[i] >= 0 && out->items[i] <= MAX_ELEMENTS, FRL_BAD_MODEL,
                  "%s holds %" PRId64 ", which is out of range", name, out->items[i]);
    }
    return FRL_OK;
}

static frl_status conv_transpose_parse(const struct node *node, struct region *region, void *params)
{
    struct conv_transpose_params *transpose = params;

    FRL_TRY(conv_parse(node, region, &transpose->conv));
    FRL_TRY(parse_sizes(node, "output_padding", &transpose->output_padding));
    return parse_sizes(node, "output_shape", &transpose->output_shape);
}

/* Turns axis `index` around; its `input` is the size of x on entry. */
static void reverse_axis(const struct conv_transpose_params *params, int index, int rank,
                         struct window_axis *axis)
{
    const struct window_params *window = &params->conv.window;
    struct int_list sizes = params->output_shape;
    int64_t reach = (axis->input - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
    int64_t full = reach + (params->output_padding.count ? params->output_padding.items[index] : 0);

    axis->output = axis->input;
    if (sizes.count || window->auto_pad == PAD_SAME_UPPER || window->auto_pad == PAD_SAME_LOWER) {
        axis->input = sizes.count ? sizes.items[(int)sizes.count - rank + index]
                                  : axis->output * axis->stride;
        axis->pad_before =
            (max64(full - axis->input, 0) + (window->auto_pad != PAD_SAME_UPPER)) / 2;
    } else {
        bool padded = window->auto_pad == PAD_EXPLICIT && window->pads.count;

        axis->pad_before = padded ? window->pads.items[index] : 0;
        axis->input = full - axis->pad_before - (padded ? window->pads.items[rank + index] : 0);
    }
    axis->pad_after = reach - axis->pad_before - axis->input;
}

frl_status conv_transpose_window(const struct conv_transpose_params *params,
                                 const struct shape *input, const int64_t *kernel,
                                 struct window *out)
{
    /* Under this padding every input fits, so only the attributes are checked. */
    struct window_params forward = params->conv.window;

    forward.auto_pad = PAD_SAME_UPPER;
    FRL_TRY(window_resolve(&forward, input, kernel, out));
    size_t rank = (size_t)out->rank;
    size_t sizes = params->output_shape.count;

    /* Some exporters put the batch and the channels in output_shape. */
    OP_CHECK((!params->output_padding.count || params->output_padding.count == rank) &&
                 (!sizes || sizes == rank || sizes == rank + 2),
             "output_padding or output_shape do not fit the input %s", shape_format(input).text);
    for (int i = 0; i < out->rank; i++) {
        reverse_axis(params, i, out->rank, &out->axes[i]);
        OP_CHECK(out->axes[i].input >= 0, "the pads of axis %d are larger than the result", i + 2);
    }
    return FRL_OK;
}

struct shape conv_transpose_output(const struct window *window, int64_t batch, int64_t channels)
{
    struct shape shape = {window->rank + 2, {batch, channels}};

    for (int i = 0; i < window->rank; i++)
        shape.dims[i + 2] = window->axes[i].input;
    return shape;
}

frl_status conv_transpose_shape(const struct op_call *call)
{
    const struct conv_transpose_params *params = call->params;
    const struct shape *input = &call->inputs[0].shape;
    const struct shape *weights = &call->inputs[1].shape;
    const struct shape *bias = &call->inputs[2].shape;
    int64_t groups = params->conv.groups;
    int64_t filters = 0;
    struct window window;

    OP_CHECK(input->rank >= 3 && weights->rank == input->rank &&
                 weights->dims[0] == input->dims[1] && input->dims[1] % groups == 0 &&
                 !__builtin_mul_overflow(weights->dims[1], groups, &filters),
             "the input %s does not fit the weights %s in %" PRId64 " group(s)",
             shape_format(input).text, shape_format(weights).text, groups);
    OP_CHECK(!op_has_input(call, 2) || (bias->rank == 1 && bias->dims[0] == filters),
             "the bias must be [%" PRId64 "], not %s", filters, shape_format(bias).text);
    FRL_TRY(conv_transpose_window(params, input, weights->dims + 2, &window));
    call->outputs[0].dtype = call->inputs[0].dtype;
    call->outputs[0].shape = conv_transpose_output(&window, input->dims[0], filters);
    return FRL_OK;
}

double conv_transpose_flops(const struct op_call *call)
{
    const struct shape *weights = &call->inputs[1].shape;

    return 2 * (double)shape_count(&call->inputs[0].shape) *
           (double)shape_span(weights, 1, weights->rank);
}

struct conv_transpose_job {
    const struct op_call *call;
    struct window window;
    int64_t output_size;
    double *sums; /* a plane for each worker */
};

/* One task is one channel of one output image. */
static void scatter_plane(const void *context, int64_t plane, int worker)
{
    const struct conv_transpose_job *job = context;
    const struct conv_transpose_params *params = job->call->params;
    const struct view *input = &job->call->inputs[0];
    const struct view *weights = &job->call->inputs[1];
    const struct view *output = &job->call->outputs[0];
    int64_t input_size = shape_span(&input->shape, 2, input->shape.rank);
    int64_t kernel_size = shape_span(&weights->shape, 2, input->shape.rank);
    int64_t group_filters = weights->shape.dims[1];
    int64_t depth = input->shape.dims[1] / params->conv.groups;
    int64_t filter = plane % output->shape.dims[1];
    int64_t first_input = plane / group_filters * depth * input_size;
    int64_t first_weight =
        (filter / group_filters * depth * group_filters + filter % group_filters) * kernel_size;
    double *sums = job->sums + worker * job->output_size;

    for (int64_t i = 0; i < job->output_size; i++)
        sums[i] = op_has_input(job->call, 2) ? real_get(&job->call->inputs[2], filter) : 0;
    for (int64_t position = 0; depth > 0 && position < input_size; position++) {
        struct tap_cursor tap;

        for (bool more = tap_first(&tap, &job->window, position); more; more = tap_next(&tap)) {
            double sum = 0;

            for (int64_t channel = 0; channel < depth; channel++) {
                sum += real_get(input, first_input + channel * input_size + position) *
                       real_get(weights, first_weight + channel * group_filters * kernel_size +
                                             tap.kernel_offset);
            }
            sums[tap.input_offset] += sum;
        }
    }
    for (int64_t i = 0; i < job->output_size; i++)
        real_set(output, plane * job->output_size + i, sums[i]);
}

static frl_status conv_transpose_run(const struct op_call *call)
{
    const struct shape *output = &call->outputs[0].shape;
    struct conv_transpose_job job = {call, .output_size = shape_span(output, 2, output->rank)};
    FRL_BUFFER(double) *sums = NULL;

    FRL_TRY(conv_transpose_window(call->params, &call->inputs[0].shape,
                                  call->inputs[1].shape.dims + 2, &job.window));
    FRL_TRY(MEMORY_NEW(sums, job.output_size * pool_threads(call->pool)));
    job.sums = sums;
    pool_for(call->pool, shape_span(output, 0, 2), scatter_plane, &job);
    return FRL_OK;
}

const struct op op_conv_transpose = {
    .name = "ConvTranspose",
    .min_inputs = 2,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .same_type = INPUT_BIT(1) | INPUT_BIT(2),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct conv_transpose_params),
    .parse = conv_transpose_parse,
    .shape = conv_transpose_shape,
    .run = conv_transpose_run,
    .flops = conv_transpose_flops,
};
