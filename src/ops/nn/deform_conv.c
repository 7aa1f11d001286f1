/* DeformConv, of any rank: a convolution whose taps each move by a given, fractional offset. */
#include "ops/core/conv.h"
#include "ops/image/sample.h"
#include "ops/real.h"

enum {
    INPUT,
    WEIGHTS,
    OFFSETS,
    BIAS,
    MASK
};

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
    const struct shape *weights = &call->inputs[WEIGHTS].shape;
    struct shape wanted = call->outputs[0].shape;

    OP_CHECK(!__builtin_mul_overflow(shape_span(weights, 2, weights->rank) * per_tap,
                                     deform->offset_groups, &wanted.dims[1]),
             "offset_group is too large");
    OP_CHECK(!op_has_input(call, index) || shape_equal(&call->inputs[index].shape, &wanted),
             "%s must be %s, not %s", what, shape_format(&wanted).text,
             shape_format(&call->inputs[index].shape).text);
    return FRL_OK;
}

static frl_status deform_conv_shape(const struct op_call *call)
{
    const struct deform_conv_params *deform = call->params;
    const struct shape *input = &call->inputs[INPUT].shape;
    const struct view inputs[] = {call->inputs[INPUT], call->inputs[WEIGHTS], call->inputs[BIAS]};
    struct op_call plain = *call;

    plain.inputs = inputs;
    plain.input_count = COUNT_OF(inputs);
    FRL_TRY(conv_shape(&plain));
    OP_CHECK(input->dims[1] % deform->offset_groups == 0,
             "%" PRId64 " channels do not divide into %" PRId64 " offset groups", input->dims[1],
             deform->offset_groups);
    FRL_TRY(check_field(call, OFFSETS, input->rank - 2, "the offsets"));
    return check_field(call, MASK, 1, "the mask");
}

struct deform_conv_job {
    const struct op_call *call;
    struct window window;
    int64_t kernel_size, output_size;
    double *columns; /* [channels, kernel_size] for each worker */
};

/* `entry` counts the taps of every image and offset group. */
static void place_tap(const struct deform_conv_job *job, int64_t entry, int64_t position,
                      struct sample_axis *axes)
{
    int rank = job->window.rank;
    int64_t tap = entry;
    int64_t rest = position;

    for (int i = rank - 1; i >= 0; i--) {
        const struct window_axis *axis = &job->window.axes[i];
        int64_t regular = rest % axis->output * axis->stride - axis->pad_before +
                          tap % axis->kernel * axis->dilation;
        double offset =
            real_get(&job->call->inputs[OFFSETS], (entry * rank + i) * job->output_size + position);

        axes[i] = sample_linear(axis->input, (double)regular + offset);
        rest /= axis->output;
        tap /= axis->kernel;
    }
}

static void gather_column(const struct deform_conv_job *job, int64_t image, int64_t position,
                          double *column)
{
    const struct deform_conv_params *deform = job->call->params;
    const struct view *inputs = job->call->inputs;
    int64_t channels = inputs[INPUT].shape.dims[1];
    int64_t depth = channels / deform->offset_groups;
    int64_t entries = deform->offset_groups * job->kernel_size;

    for (int64_t i = 0; i < entries; i++) {
        int64_t entry = image * entries + i;
        int64_t first = i / job->kernel_size * depth;
        double gain = op_has_input(job->call, MASK)
                          ? real_get(&inputs[MASK], entry * job->output_size + position)
                          : 1;
        struct sample_axis axes[MAX_SPATIAL];

        place_tap(job, entry, position, axes);
        for (int64_t channel = first; channel < first + depth; channel++)
            column[channel * job->kernel_size + i % job->kernel_size] =
                gain *
                sample_read(&inputs[INPUT], image * channels + channel, axes, job->window.rank);
    }
}

/* One task is every filter at one position of one image. */
static void convolve_position(const void *context, int64_t task, int worker)
{
    const struct deform_conv_job *job = context;
    const struct deform_conv_params *deform = job->call->params;
    const struct view *weights = &job->call->inputs[WEIGHTS];
    int64_t filters = weights->shape.dims[0];
    int64_t length = weights->shape.dims[1] * job->kernel_size;
    int64_t image = task / job->output_size;
    int64_t position = task % job->output_size;
    double *column = job->columns + worker * length * deform->conv.groups;

    gather_column(job, image, position, column);
    for (int64_t filter = 0; filter < filters; filter++) {
        const double *group = column + filter / (filters / deform->conv.groups) * length;
        double sum = op_has_input(job->call, BIAS) ? real_get(&job->call->inputs[BIAS], filter) : 0;

        for (int64_t i = 0; i < length; i++)
            sum += group[i] * real_get(weights, filter * length + i);
        real_set(job->call->outputs, (image * filters + filter) * job->output_size + position, sum);
    }
}

static frl_status deform_conv_run(const struct op_call *call)
{
    const struct shape *input = &call->inputs[INPUT].shape;
    const struct shape *weights = &call->inputs[WEIGHTS].shape;
    FRL_BUFFER(double) *columns = NULL;
    struct deform_conv_job job = {
        .call = call,
        .kernel_size = shape_span(weights, 2, input->rank),
        .output_size = shape_span(&call->outputs[0].shape, 2, input->rank),
    };

    FRL_TRY(conv_window(call->params, input, weights, &job.window));
    FRL_TRY(MEMORY_NEW(columns, input->dims[1] * job.kernel_size * pool_threads(call->pool)));
    job.columns = columns;
    pool_for(call->pool, input->dims[0] * job.output_size, convolve_position, &job);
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
    .same_type = ~INPUT_BIT(0),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct deform_conv_params),
    .parse = deform_conv_parse,
    .shape = deform_conv_shape,
    .run = deform_conv_run,
    .flops = conv_flops,
};
