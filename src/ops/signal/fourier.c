/* DFT and STFT: both cut their input into lines, and transform each. */
#include <string.h>

#include "ops/arguments.h"
#include "ops/real.h"
#include "ops/signal/fft.h"

enum {
    /* Fewer samples than this are not worth waking a thread for. */
    TASK_SAMPLES = 4096
};

struct fourier_params {
    int64_t axis;
    bool inverse, onesided;
};

/* The input is [outer, samples, inner] and the output [outer, frames, bins, inner], each with a
 * last axis of 1 or 2 parts. */
struct lines {
    int64_t samples, inner, frames, bins;
    int64_t frame_step;
    int64_t parts;             /* of the input */
    int64_t length;            /* of the transform */
    const struct view *window; /* may be NULL */
    struct shape output;
};

struct fourier_job {
    const struct op_call *call;
    struct lines lines;
    struct fft fft;
    int64_t line_count, lines_per_task;
    struct phasor *work;
};

static int64_t parts_of(const struct view *view)
{
    return view->shape.dims[view->shape.rank - 1];
}

/* Conjugated for an inverse transform, which the forward one then serves. */
static void load_line(const struct fourier_job *job, int64_t line, struct phasor *values)
{
    const struct fourier_params *params = job->call->params;
    const struct lines *lines = &job->lines;
    const struct view *input = &job->call->inputs[0];
    bool mirrored = params->inverse && params->onesided;
    int64_t parts = lines->parts;
    int64_t frame = line / lines->inner;
    int64_t first =
        frame / lines->frames * lines->samples + frame % lines->frames * lines->frame_step;
    int64_t at = (first * lines->inner + line % lines->inner) * parts;
    int64_t count = min64(lines->samples, mirrored ? lines->length / 2 + 1 : lines->length);
    double sign = params->inverse ? -1 : 1;

    for (int64_t i = 0; i < count; i++, at += lines->inner * parts) {
        double weight = lines->window ? real_get(lines->window, i) : 1;

        values[i].real = weight * real_get(input, at);
        values[i].imaginary = parts == 2 ? sign * weight * real_get(input, at + 1) : 0;
    }
    memset(values + count, 0, (size_t)(lines->length - count) * sizeof *values);
    for (int64_t i = 1; mirrored && 2 * i < lines->length; i++)
        values[lines->length - i] = phasor_conjugate(values[i]);
}

static void store_line(const struct fourier_job *job, int64_t line, const struct phasor *values)
{
    const struct fourier_params *params = job->call->params;
    const struct lines *lines = &job->lines;
    const struct view *output = &job->call->outputs[0];
    int64_t parts = parts_of(output);
    int64_t at = (line / lines->inner * lines->bins * lines->inner + line % lines->inner) * parts;
    double scale = params->inverse ? 1 / (double)lines->length : 1;
    double sign = params->inverse ? -1 : 1;

    for (int64_t i = 0; i < lines->bins; i++, at += lines->inner * parts) {
        real_set(output, at, scale * values[i].real);
        /* Adding zero clears the sign of a zero, on which the phase of a real bin depends. */
        if (parts == 2)
            real_set(output, at + 1, sign * scale * values[i].imaginary + 0.0);
    }
}

static void transform_lines(const void *context, int64_t task, int worker)
{
    const struct fourier_job *job = context;
    struct phasor *work = job->work + 2 * job->fft.size * worker;
    int64_t end = min64((task + 1) * job->lines_per_task, job->line_count);

    for (int64_t line = task * job->lines_per_task; line < end; line++) {
        load_line(job, line, work);
        store_line(job, line, fft_forward(&job->fft, work));
    }
}

static frl_status transform_all(const struct op_call *call, const struct lines *lines)
{
    REGION_SCOPE(region);
    struct fourier_job job = {
        .call = call,
        .lines = *lines,
        .line_count = shape_span(&lines->output, 0, lines->output.rank - 1) / lines->bins,
        .lines_per_task = ceil_div(TASK_SAMPLES, lines->length),
    };
    int64_t tasks = ceil_div(job.line_count, job.lines_per_task);
    struct pool *pool = tasks > 1 ? call->pool : NULL;

    FRL_TRY(fft_prepare(&region, lines->length, &job.fft));
    FRL_TRY(REGION_NEW(&region, job.work, 2 * job.fft.size * pool_threads(pool)));
    pool_for(pool, tasks, transform_lines, &job);
    return FRL_OK;
}

static frl_status check_signal(const struct op_call *call)
{
    const struct fourier_params *params = call->params;
    const struct view *input = &call->inputs[0];

    OP_CHECK(input->shape.rank >= 2 && (parts_of(input) == 1 || parts_of(input) == 2),
             "the signal, %s, needs an axis of samples and a last axis of 1 (real) or 2 (complex)",
             shape_format(&input->shape).text);
    OP_CHECK(!params->onesided || parts_of(input) == (params->inverse ? 2 : 1),
             "a one-sided %s input",
             params->inverse ? "inverse needs a complex" : "transform needs a real");
    return FRL_OK;
}

/* Leaves `*out` alone if the input is left out. */
static frl_status read_length(const struct view *input, const char *what, int64_t *out)
{
    FRL_TRY(argument_int(input, what, out));
    OP_CHECK(input->dtype == FRL_UNDEFINED || (*out > 0 && *out <= MAX_ELEMENTS),
             "%s, %" PRId64 ", is out of range", what, *out);
    return FRL_OK;
}

static frl_status dft_parse(const struct node *node, struct region *region, void *params)
{
    struct fourier_params *dft = params;

    dft->axis = node->op->max_inputs == 3 ? -2 : 1;
    FRL_TRY(attribute_int(node, "axis", &dft->axis));
    FRL_TRY(attribute_bool(node, "inverse", &dft->inverse));
    return attribute_bool(node, "onesided", &dft->onesided);
}

static frl_status dft_resolve(const struct op_call *call, struct lines *out)
{
    const struct fourier_params *dft = call->params;
    const struct shape *input = &call->inputs[0].shape;
    bool to_real = dft->inverse && dft->onesided;
    int64_t given_axis = dft->axis;
    int axis = 0;

    FRL_TRY(check_signal(call));
    if (op_has_input(call, 2))
        FRL_TRY(argument_int(&call->inputs[2], "the axis", &given_axis));
    FRL_TRY(shape_axis(given_axis, input->rank, &axis));
    OP_CHECK(axis < input->rank - 1, "axis %" PRId64 " holds the real and imaginary parts",
             given_axis);
    *out = (struct lines){.samples = input->dims[axis],
                          .inner = shape_span(input, axis + 1, input->rank - 1),
                          .frames = 1,
                          .parts = parts_of(&call->inputs[0]),
                          .output = *input};
    out->length = to_real ? 2 * max64(out->samples - 1, 0) : out->samples;
    FRL_TRY(read_length(&call->inputs[1], "dft_length", &out->length));
    out->bins = dft->onesided && !to_real && out->length ? out->length / 2 + 1 : out->length;
    out->output.dims[axis] = out->bins;
    out->output.dims[input->rank - 1] = to_real ? 1 : 2;
    return FRL_OK;
}

static frl_status dft_shape(const struct op_call *call)
{
    struct lines lines;

    FRL_TRY(dft_resolve(call, &lines));
    call->outputs[0] = (struct view){call->inputs[0].dtype, lines.output, NULL};
    return FRL_OK;
}

static frl_status dft_run(const struct op_call *call)
{
    struct lines lines;

    FRL_TRY(dft_resolve(call, &lines));
    return transform_all(call, &lines);
}

#define DFT(opset, inputs, ...)                                                               \
    {                                                                                         \
        .name = "DFT", .since = (opset), .min_inputs = 1, .max_inputs = (inputs),             \
        .min_outputs = 1, .max_outputs = 1, .dtypes = DTYPES_FLOAT,                           \
        .value_inputs = INPUT_BIT(1) | INPUT_BIT(2), .flags = OP_WIDENS_HALF,                 \
        .params_size = sizeof(struct fourier_params), .parse = dft_parse, .shape = dft_shape, \
        .run = dft_run, __VA_ARGS__                                                           \
    }

const struct op op_dft = DFT(17, 2);
const struct op op_dft_20 = DFT(20, 3, .version_of = &op_dft);

static frl_status stft_parse(const struct node *node, struct region *region, void *params)
{
    struct fourier_params *stft = params;

    stft->onesided = true;
    return attribute_bool(node, "onesided", &stft->onesided);
}

static frl_status stft_resolve(const struct op_call *call, struct lines *out)
{
    const struct fourier_params *stft = call->params;
    const struct shape *signal = &call->inputs[0].shape;
    const struct view *window = op_has_input(call, 2) ? &call->inputs[2] : NULL;

    /* PyTorch exports a real signal without its last axis. */
    OP_CHECK(signal->rank == 2 || signal->rank == 3,
             "the signal must be [batch,samples,1 or 2], not %s", shape_format(signal).text);
    if (signal->rank == 3)
        FRL_TRY(check_signal(call));
    *out = (struct lines){.samples = signal->dims[1], .inner = 1, .window = window};
    out->length = window ? shape_count(&window->shape) : out->samples;
    FRL_TRY(read_length(&call->inputs[1], "frame_step", &out->frame_step));
    FRL_TRY(read_length(&call->inputs[3], "frame_length", &out->length));
    OP_CHECK(!window || (window->shape.rank == 1 && window->shape.dims[0] == out->length),
             "the window must be [%" PRId64 "], not %s", out->length,
             shape_format(&window->shape).text);
    OP_CHECK(out->length > 0 && out->length <= out->samples,
             "frames of %" PRId64 " samples cannot be cut from a signal of %" PRId64, out->length,
             out->samples);
    out->frames = (out->samples - out->length) / out->frame_step + 1;
    out->bins = stft->onesided ? out->length / 2 + 1 : out->length;
    out->parts = signal->rank == 3 ? signal->dims[2] : 1;
    out->output = (struct shape){4, {signal->dims[0], out->frames, out->bins, 2}};
    return FRL_OK;
}

static frl_status stft_shape(const struct op_call *call)
{
    struct lines lines;

    FRL_TRY(stft_resolve(call, &lines));
    call->outputs[0] = (struct view){call->inputs[0].dtype, lines.output, NULL};
    return FRL_OK;
}

static frl_status stft_run(const struct op_call *call)
{
    struct lines lines;

    FRL_TRY(stft_resolve(call, &lines));
    return transform_all(call, &lines);
}

const struct op op_stft = {
    .name = "STFT",
    .since = 17,
    .min_inputs = 2,
    .max_inputs = 4,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .same_type = INPUT_BIT(2),
    .value_inputs = INPUT_BIT(1) | INPUT_BIT(3),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct fourier_params),
    .parse = stft_parse,
    .shape = stft_shape,
    .run = stft_run,
};
