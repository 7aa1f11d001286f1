/* The portable batch normalization. */
#include "ops/nn/batch_norm.h"

#include <math.h>

#include "ops/arguments.h"
#include "ops/real.h"

enum {
    INPUT,
    SCALE,
    BIAS,
    MEAN,
    VARIANCE
};

static frl_status batch_norm_parse(const struct node *node, struct region *region, void *params)
{
    struct batch_norm_params *norm = params;
    bool spatial = true;

    *norm = (struct batch_norm_params){.epsilon = 1e-5F, .momentum = 0.9F};
    FRL_TRY(attribute_float(node, "epsilon", &norm->epsilon));
    FRL_TRY(attribute_float(node, "momentum", &norm->momentum));
    if (node->opset < 9)
        FRL_TRY(attribute_bool(node, "spatial", &spatial));
    norm->per_element = !spatial;
    if (node->opset < 14) {
        norm->training = node->output_count > 1;
        return FRL_OK;
    }
    FRL_TRY(attribute_bool(node, "training_mode", &norm->training));
    FRL_CHECK(node->output_count <= (norm->training ? 3U : 1U), FRL_BAD_MODEL,
              "it has %zu outputs, too many for training_mode=%d", node->output_count,
              norm->training);
    return FRL_OK;
}

/* The shape that inputs 1 to 4 must have. */
static struct shape channel_shape(const struct op_call *call)
{
    const struct batch_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[INPUT].shape;
    struct shape shape = {1, {1}};

    for (int axis = 1; axis < input->rank && (axis == 1 || norm->per_element); axis++) {
        shape.rank = axis;
        shape.dims[axis - 1] = input->dims[axis];
    }
    return shape;
}

static frl_status batch_norm_shape(const struct op_call *call)
{
    static const char *const names[] = {"", "the scale", "the bias", "the mean", "the variance"};
    struct shape channels = channel_shape(call);

    OP_CHECK(call->inputs[INPUT].shape.rank > 0, "the input must not be a scalar");
    for (int i = SCALE; i <= VARIANCE; i++) {
        FRL_TRY(argument_check_dtype(&call->inputs[i], DTYPES_FLOAT, names[i]));
        OP_CHECK(shape_equal(&call->inputs[i].shape, &channels), "%s must be %s, not %s", names[i],
                 shape_format(&channels).text, shape_format(&call->inputs[i].shape).text);
        call->outputs[i].dtype = call->inputs[MEAN].dtype;
        call->outputs[i].shape = channels;
    }
    return op_shape_like_input(call);
}

/* The input as [batch, channels, size]. */
struct batch_norm_job {
    const struct op_call *call;
    int64_t batch, channels, size;
};

static double batch_moment(const struct batch_norm_job *job, int64_t channel, double center,
                           bool squared)
{
    double sum = 0;

    for (int64_t item = 0; item < job->batch; item++) {
        int64_t first = (item * job->channels + channel) * job->size;

        for (int64_t i = first; i < first + job->size; i++) {
            double distance = real_get(&job->call->inputs[INPUT], i) - center;

            sum += squared ? distance * distance : distance;
        }
    }
    return sum / (double)(job->batch * job->size);
}

/* Replaces the running statistics with the batch's own, and reports their blend. */
static void train(const struct batch_norm_job *job, int64_t channel, double *mean, double *variance)
{
    const struct batch_norm_params *norm = job->call->params;
    double own_mean = batch_moment(job, channel, 0, false);
    double own_variance = batch_moment(job, channel, own_mean, true);
    double kept = norm->momentum;
    double reports[] = {*mean * kept + own_mean * (1 - kept),
                        *variance * kept + own_variance * (1 - kept), own_mean, own_variance};

    for (size_t i = 1; i < job->call->output_count; i++)
        real_set(&job->call->outputs[i], channel, reports[i - 1]);
    *mean = own_mean;
    *variance = own_variance;
}

static void normalize_channel(const void *context, int64_t channel, int worker)
{
    const struct batch_norm_job *job = context;
    const struct batch_norm_params *norm = job->call->params;
    const struct view *inputs = job->call->inputs;
    double mean = real_get(&inputs[MEAN], channel);
    double variance = real_get(&inputs[VARIANCE], channel);

    if (norm->training)
        train(job, channel, &mean, &variance);
    double scale = real_get(&inputs[SCALE], channel) / sqrt(variance + norm->epsilon);
    double bias = real_get(&inputs[BIAS], channel);

    for (int64_t item = 0; item < job->batch; item++) {
        int64_t first = (item * job->channels + channel) * job->size;

        for (int64_t i = first; i < first + job->size; i++)
            real_set(job->call->outputs, i, (real_get(&inputs[INPUT], i) - mean) * scale + bias);
    }
}

static frl_status batch_norm_run(const struct op_call *call)
{
    const struct shape *input = &call->inputs[INPUT].shape;
    const struct shape *channels = &call->inputs[MEAN].shape;
    struct batch_norm_job job = {call, input->dims[0], shape_count(channels),
                                 shape_span(input, 1 + channels->rank, input->rank)};

    pool_for(call->pool, job.channels, normalize_channel, &job);
    return FRL_OK;
}

const struct op op_batch_normalization = {
    .name = "BatchNormalization",
    .min_inputs = 5,
    .max_inputs = 5,
    .min_outputs = 1,
    .max_outputs = 5,
    .dtypes = DTYPES_FLOAT,
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct batch_norm_params),
    .parse = batch_norm_parse,
    .shape = batch_norm_shape,
    .run = batch_norm_run,
};
