/* GridSample, and the windows of DeformConv: taps are placed for a batch of points, and then serve
 * every channel. */
#include "backend/cpu/movement/plans.h"
#include "backend/cpu/movement/sampling.h"
#include "ops/nn/deform_conv.h"

enum {
    BATCH_POINTS = 256,
    /* From so many channels on, it pays to bring them together first. */
    MANY_CHANNELS = 8
};

struct sampling_args {
    const struct sampling_kernels *kernels;
    struct sampler sampler;
    void (*sample)(const struct step_call *call, int64_t image, int64_t first, int64_t count,
                   const struct taps *taps);
    int64_t tap_count;
    int64_t channels, image_stride, channel_stride; /* of the input */
    int64_t points, batches;                        /* of one image */
    int64_t images, tasks;
    struct deformed_windows deformed;
};

static void sampling_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct sampling_args *args = call->args;
    const struct taps taps = taps_in(call->scratch, worker, args->tap_count, BATCH_POINTS);
    const int64_t count = args->images * args->batches,
                  end = share_start(count, args->tasks, task + 1);

    for (int64_t batch = share_start(count, args->tasks, task); batch < end; batch++) {
        const int64_t image = floor_div(batch, args->batches);
        const int64_t first = (batch - image * args->batches) * BATCH_POINTS;

        args->sample(call, image, first, min64(BATCH_POINTS, args->points - first), &taps);
    }
}

static frl_status run_sampling(const struct step_call *call)
{
    pool_for(call->pool, ((const struct sampling_args *)call->args)->tasks, sampling_task, call);
    return FRL_OK;
}

/* Input 0 must be as the step is to read it. */
static frl_status accept_sampling(struct step_request *request, const char *name,
                                  struct sampling_args *args)
{
    const double work_per_tap = 8, placing_as_channels = 8;
    const struct shape *input = &request->call->inputs[0].shape,
                       *output = &request->call->outputs[0].shape;
    const int64_t *strides = request->inputs[0].layout.strides;

    if (!taps_can_reach(request, 0, 2))
        return FRL_OK;
    args->kernels = sampling_kernels_of(request->backend);
    args->sampler.rank = input->rank - 2;
    args->tap_count = 1;
    for (int i = 0; i < args->sampler.rank; i++) {
        const int axis = input->rank - 1 - i;

        args->sampler.axes[i].size = (int32_t)input->dims[axis];
        args->sampler.axes[i].stride = input->dims[axis] > 1 ? (int32_t)strides[axis] : 0;
        args->tap_count *= taps_per_axis(&args->sampler);
    }
    args->images = input->dims[0];
    args->channels = input->dims[1];
    args->image_stride = strides[0];
    args->channel_stride = strides[1];
    args->points = shape_span(output, 2, output->rank);
    args->batches = ceil_div(args->points, BATCH_POINTS);
    args->tasks = cpu_task_count(request->threads, args->images * args->batches,
                                 work_per_tap * (double)(args->images * args->points) *
                                     (double)args->tap_count *
                                     ((double)output->dims[1] + placing_as_channels));
    request->scratch_bytes = (size_t)request->threads * taps_bytes(args->tap_count, BATCH_POINTS);
    return step_accept(request, name, run_sampling, args, sizeof *args);
}

static bool can_sample(const struct step_request *request)
{
    const struct shape *input = &request->call->inputs[0].shape;
    bool can = is_float32_call(request) && input->rank - 2 <= MOST_SAMPLED_AXES;

    for (int axis = 2; axis < input->rank; axis++)
        can &= input->dims[axis] < LONGEST_SAMPLED_AXIS;
    return can;
}

static bool has_pixels(int64_t channels, int64_t channel_stride)
{
    return channels > 1 && channel_stride == 1;
}

static void sample_grid(const struct step_call *call, int64_t image, int64_t first, int64_t count,
                        const struct taps *taps)
{
    const struct sampling_args *args = call->args;
    const float *input = (const float *)call->inputs[0] + image * args->image_stride;
    const float *grid =
        (const float *)call->inputs[1] + (image * args->points + first) * args->sampler.rank;
    float *output = (float *)call->outputs[0] + image * args->channels * args->points;

    args->kernels->place_points(&args->sampler, grid, NULL, count, taps);
    if (has_pixels(args->channels, args->channel_stride)) {
        args->kernels->blend_pixels(taps, count, FRL_FLOAT32, input, args->channels,
                                    output + first * args->channels, args->channels);
        return;
    }
    for (int64_t channel = 0; channel < args->channels; channel++)
        args->kernels->blend_points(taps, count, input + channel * args->channel_stride,
                                    output + channel * args->points + first);
}

frl_status cpu_plan_grid_sample(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *input = &call->inputs[0].shape, *output = &call->outputs[0].shape;
    struct sampling_args args = {.sampler = {*(const struct grid_sample_params *)call->params},
                                 .sample = sample_grid};

    if (!can_sample(request) || call->inputs[1].dtype != FRL_FLOAT32)
        return FRL_OK;
    FRL_TRY(request->use_input(request, 0, NULL));
    FRL_TRY(step_use_row_major(request, 1));
    if (input->dims[1] >= MANY_CHANNELS && request->inputs[0].layout.strides[1] != 1 &&
        args.sampler.params.mode != GRID_NEAREST && 2 * shape_count(output) >= shape_count(input))
        FRL_TRY(step_use_as(request, 0, layout_channels_last(input)));
    if (has_pixels(input->dims[1], request->inputs[0].layout.strides[1]))
        request->outputs[0].layout = layout_channels_last(output);
    for (int i = 0; i < input->rank - 2; i++) {
        const double size = (double)input->dims[input->rank - 1 - i];

        args.sampler.axes[i].scale = (args.sampler.params.align_corners ? size - 1 : size) / 2;
        args.sampler.axes[i].shift = (size - 1) / 2;
    }
    return accept_sampling(request, "grid_sample", &args);
}

/* `entry` counts the taps of every image and offset group. */
static void list_positions(const struct step_call *call, int64_t entry, int64_t first,
                           int64_t count, float *positions)
{
    const struct sampling_args *args = call->args;
    const struct window *window = &args->deformed.window;
    const int rank = window->rank;

    for (int64_t i = rank - 1, tap = entry, inner = 1; i >= 0; i--) {
        const struct window_axis *axis = &window->axes[i];
        const float *moves =
            (const float *)call->inputs[DEFORM_OFFSETS] + (entry * rank + i) * args->points + first;
        const int64_t start = tap % axis->kernel * axis->dilation - axis->pad_before;
        int64_t at = first / inner % axis->output, left = inner - first % inner;

        for (int64_t point = 0; point < count; point++) {
            positions[(point + 1) * rank - 1 - i] =
                (float)(start + at * axis->stride) + moves[point];
            if (--left > 0)
                continue;
            left = inner;
            at = at + 1 < axis->output ? at + 1 : 0;
        }
        tap /= axis->kernel;
        inner *= axis->output;
    }
}

static void sample_windows(const struct step_call *call, int64_t image, int64_t first,
                           int64_t count, const struct taps *taps)
{
    const struct sampling_args *args = call->args;
    const struct deformed_windows *deformed = &args->deformed;
    const float *input = (const float *)call->inputs[DEFORM_INPUT] + image * args->image_stride;
    const float *mask = call->inputs[DEFORM_MASK];
    const int64_t pitch = args->channels * deformed->kernel_size;
    const int64_t entries = pitch / deformed->offset_depth;
    float *output = (float *)call->outputs[0] + (image * args->points + first) * pitch;
    float positions[BATCH_POINTS * MOST_SAMPLED_AXES];

    for (int64_t i = 0; i < entries; i++) {
        const int64_t entry = image * entries + i, tap = i % deformed->kernel_size;
        const int64_t end = (i / deformed->kernel_size + 1) * deformed->offset_depth;

        list_positions(call, entry, first, count, positions);
        args->kernels->place_points(&args->sampler, positions,
                                    mask ? mask + entry * args->points + first : NULL, count, taps);
        for (int64_t channel = end - deformed->offset_depth, run = 0; channel < end;
             channel += run) {
            run = min64(end - channel, deformed->group_depth - channel % deformed->group_depth);
            args->kernels->blend_pixels(taps, count, FRL_FLOAT32, input + channel, run,
                                        output + deformed_channel(deformed, channel, tap), pitch);
        }
    }
}

frl_status cpu_plan_deformed_windows(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct sampling_args args = {.sampler = {{GRID_LINEAR, GRID_ZEROS}}, .sample = sample_windows};

    if (!can_sample(request))
        return FRL_OK;
    FRL_TRY(deformed_windows_resolve(call, &args.deformed));
    FRL_TRY(step_use_as(request, DEFORM_INPUT, layout_channels_last(&call->inputs[0].shape)));
    FRL_TRY(step_use_row_major(request, DEFORM_OFFSETS));
    FRL_TRY(step_use_row_major(request, DEFORM_MASK));
    request->outputs[0].layout = layout_channels_last(&call->outputs[0].shape);
    for (int i = 0; i < args.deformed.window.rank; i++)
        args.sampler.axes[i].scale = 1;
    return accept_sampling(request, "deformed_windows", &args);
}
