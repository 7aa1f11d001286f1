/* DeformConv, of any rank: a convolution whose taps each move by a given, fractional offset. */
#include "ops/nn/deform_conv.h"

#include "ops/arguments.h"
#include "ops/expansion.h"
#include "ops/image/sample.h"
#include "ops/real.h"
#include "tensor/walk.h"

struct deform_conv_params {
    struct conv_params conv;
    int64_t offset_groups;
};

static frl_status deform_conv_parse(const struct node *node, struct region *region, void *params)
{
    struct deform_conv_params *deform = params;

    deform->offset_groups = 1;
    FRL_TRY(attribute_int(node, "offset_group", &deform->offset_groups));
    FRL_CHECK(deform->offset_groups > 0, FRL_BAD_MODEL, "offset_group is %" PRId64,
              deform->offset_groups);
    return conv_parse(node, region, &deform->conv);
}

/* Checks an input that has `per_tap` numbers for each tap of each output position. */
static frl_status check_field(const struct op_call *call, size_t index, int per_tap,
                              const char *what)
{
    const struct deform_conv_params *deform = call->params;
    const struct shape *weights = &call->inputs[DEFORM_WEIGHTS].shape;
    struct shape wanted = call->outputs[0].shape;

    OP_CHECK(!__builtin_mul_overflow(shape_span(weights, 2, weights->rank) * per_tap,
                                     deform->offset_groups, &wanted.dims[1]),
             "offset_group is too large");
    OP_CHECK(!op_has_input(call, index) || shape_equal(&call->inputs[index].shape, &wanted),
             "%s must be %s, not %s", what, shape_format(&wanted).text,
             shape_format(&call->inputs[index].shape).text);
    return FRL_OK;
}

static frl_status windows_shape(const struct op_call *call)
{
    const struct deform_conv_params *deform = call->params;
    const struct shape *input = &call->inputs[DEFORM_INPUT].shape;
    const struct view inputs[] = {call->inputs[DEFORM_INPUT], call->inputs[DEFORM_WEIGHTS],
                                  call->inputs[DEFORM_BIAS]};
    struct op_call plain = *call;

    plain.inputs = inputs;
    plain.input_count = COUNT_OF(inputs);
    FRL_TRY(conv_shape(&plain));
    OP_CHECK(input->dims[1] % deform->offset_groups == 0,
             "%" PRId64 " channels do not divide into %" PRId64 " offset groups", input->dims[1],
             deform->offset_groups);
    FRL_TRY(check_field(call, DEFORM_OFFSETS, input->rank - 2, "the offsets"));
    FRL_TRY(check_field(call, DEFORM_MASK, 1, "the mask"));
    const struct shape *weights = &call->inputs[DEFORM_WEIGHTS].shape;

    OP_CHECK(!__builtin_mul_overflow(input->dims[1], shape_span(weights, 2, weights->rank),
                                     &call->outputs[0].shape.dims[1]),
             "the windows are too large");
    return FRL_OK;
}

frl_status deformed_windows_resolve(const struct op_call *call, struct deformed_windows *out)
{
    const struct deform_conv_params *deform = call->params;
    const struct shape *input = &call->inputs[DEFORM_INPUT].shape;
    const struct shape *weights = &call->inputs[DEFORM_WEIGHTS].shape;

    out->kernel_size = shape_span(weights, 2, weights->rank);
    out->group_depth = weights->dims[1];
    out->offset_depth = input->dims[1] / deform->offset_groups;
    return conv_window(&deform->conv, input, weights, &out->window);
}

struct windows_job {
    const struct op_call *call;
    struct deformed_windows windows;
    int64_t output_size;
};

/* `entry` counts the taps of every image and offset group. */
static void place_tap(const struct windows_job *job, int64_t entry, int64_t position,
                      struct sample_axis *axes)
{
    int rank = job->windows.window.rank;
    int64_t tap = entry;
    int64_t rest = position;

    for (int i = rank - 1; i >= 0; i--) {
        const struct window_axis *axis = &job->windows.window.axes[i];
        int64_t regular = rest % axis->output * axis->stride - axis->pad_before +
                          tap % axis->kernel * axis->dilation;
        double offset = real_get(&job->call->inputs[DEFORM_OFFSETS],
                                 (entry * rank + i) * job->output_size + position);

        axes[i] = sample_linear(axis->input, (double)regular + offset);
        rest /= axis->output;
        tap /= axis->kernel;
    }
}

/* One task is one position of one image. */
static void sample_window(const void *context, int64_t task, int worker)
{
    const struct windows_job *job = context;
    const struct deformed_windows *windows = &job->windows;
    const struct view *inputs = job->call->inputs, *output = &job->call->outputs[0];
    const int64_t image = task / job->output_size, position = task % job->output_size;
    const int64_t channels = inputs[DEFORM_INPUT].shape.dims[1], pitch = output->shape.dims[1];
    const int64_t entries = pitch / windows->offset_depth;

    for (int64_t i = 0; i < entries; i++) {
        int64_t entry = image * entries + i;
        int64_t first = i / windows->kernel_size * windows->offset_depth;
        double gain = op_has_input(job->call, DEFORM_MASK)
                          ? real_get(&inputs[DEFORM_MASK], entry * job->output_size + position)
                          : 1;
        struct sample_axis axes[MAX_SPATIAL];

        place_tap(job, entry, position, axes);
        for (int64_t channel = first; channel < first + windows->offset_depth; channel++) {
            int64_t plane =
                image * pitch + deformed_channel(windows, channel, i % windows->kernel_size);

            real_set(output, plane * job->output_size + position,
                     gain * sample_read(&inputs[DEFORM_INPUT], image * channels + channel, axes,
                                        windows->window.rank));
        }
    }
}

static frl_status windows_run(const struct op_call *call)
{
    const struct shape *output = &call->outputs[0].shape;
    struct windows_job job = {call, .output_size = shape_span(output, 2, output->rank)};

    FRL_TRY(deformed_windows_resolve(call, &job.windows));
    pool_for(call->pool, output->dims[0] * job.output_size, sample_window, &job);
    return FRL_OK;
}

static const struct op op_deformed_windows = {
    .name = "DeformConvWindows",
    .min_inputs = 3,
    .max_inputs = 5,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .same_type = ~INPUT_BIT(0),
    .shape_inputs = INPUT_BIT(DEFORM_WEIGHTS) | INPUT_BIT(DEFORM_BIAS),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct deform_conv_params),
    .parse = deform_conv_parse,
    .shape = windows_shape,
    .run = windows_run,
};

static frl_status flat_weights_shape(const struct op_call *call)
{
    struct shape *shape = &call->outputs[0].shape;

    FRL_TRY(op_shape_like_input(call));
    for (int axis = 2; axis < shape->rank; axis++) {
        shape->dims[1] *= shape->dims[axis];
        shape->dims[axis] = 1;
    }
    return FRL_OK;
}

static frl_status flat_weights_run(const struct op_call *call)
{
    const struct view *weights = &call->inputs[0];
    const struct layout channels_last = layout_channels_last(&weights->shape);
    const struct walk walk = walk_of_copy(&weights->shape, &channels_last, NULL);

    walk_copy(&walk, frl_dtype_size(weights->dtype), call->outputs[0].data, weights->data,
              call->pool);
    return FRL_OK;
}

/* Weights of one tap, whose channels are in the windows' order. */
static const struct op op_flat_weights = {
    .name = "FlatWeights",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .shape = flat_weights_shape,
    .run = flat_weights_run,
};

static frl_status deform_conv_expand(const struct node *node, struct expansion *e)
{
    expansion_add_private(e, &op_deformed_windows, "windows = DeformConvWindows $0 $1 $2 $3 $4 *");
    expansion_add_private(e, &op_flat_weights, "weights = FlatWeights $1");
    expansion_add(e, "@0 = Conv windows weights $3 group=$group");
    return FRL_OK;
}

const struct op op_deform_conv = {
    .name = "DeformConv",
    .since = 19,
    .min_inputs = 3,
    .max_inputs = 5,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .expand = deform_conv_expand,
};
