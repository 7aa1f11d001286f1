/* Resizing an image that is channels-last, and stays so. Any other goes to the portable kernel. */
#include "ops/image/resize.h"

#include <string.h>

#include "backend/cpu/movement/plans.h"

struct axis_taps {
    int64_t count, output; /* for each output position, `count` offsets and weights */
    int64_t *offsets;
    double *weights;
};

struct resize_args {
    struct axis_taps down, across;
    int64_t channels, image_stride, row_stride;
    int64_t rows, tasks;
};

static void blend_pixel(const struct resize_args *args, const float *restrict image, int64_t y,
                        int64_t x, float *restrict pixel)
{
    const struct axis_taps *down = &args->down, *across = &args->across;
    const int64_t channels = args->channels;

    if (down->count == 1 && across->count == 1) {
        memcpy(pixel, image + down->offsets[y] + across->offsets[x],
               (size_t)channels * sizeof *pixel);
        return;
    }
    memset(pixel, 0, (size_t)channels * sizeof *pixel);
    for (int64_t i = y * down->count; i < (y + 1) * down->count; i++) {
        for (int64_t j = x * across->count; j < (x + 1) * across->count; j++) {
            const float *source = image + down->offsets[i] + across->offsets[j];
            float weight = (float)(down->weights[i] * across->weights[j]);

            for (int64_t channel = 0; weight != 0 && channel < channels; channel++)
                pixel[channel] += weight * source[channel];
        }
    }
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct resize_args *args = call->args;
    const float *input = (const float *)call->inputs[0] + image * args->image_stride;
    float *pixel = (float *)call->outputs[0] +
                   (image * args->down.output + rows.first) * args->across.output * args->channels;

    for (int64_t y = rows.first; y < rows.end; y++) {
        for (int64_t x = 0; x < args->across.output; x++, pixel += args->channels)
            blend_pixel(args, input, y, x, pixel);
    }
}

/* A position's taps are in order, and move on with it. */
static struct row_range band_needs(const void *context, struct row_range rows)
{
    const struct resize_args *args = context;
    const struct axis_taps *down = &args->down;

    return (struct row_range){
        floor_div(down->offsets[rows.first * down->count], args->row_stride),
        floor_div(down->offsets[rows.end * down->count - 1], args->row_stride) + 1};
}

static void resize_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct resize_args *args = call->args;
    int64_t end = share_start(args->rows, args->tasks, task + 1);

    for (int64_t row = share_start(args->rows, args->tasks, task); row < end; row++) {
        int64_t y = row % args->down.output;

        run_band(call, row / args->down.output, (struct row_range){y, y + 1}, worker);
    }
}

static frl_status run_resize(const struct step_call *call)
{
    pool_for(call->pool, ((const struct resize_args *)call->args)->tasks, resize_task, call);
    return FRL_OK;
}

static frl_status list_taps(struct step_request *request, const struct resize_axis *axis,
                            int64_t stride, struct axis_taps *out)
{
    const struct resize_params *params = request->call->params;
    bool unchanged = resize_is_identity(axis);

    *out = (struct axis_taps){unchanged ? 1 : resize_tap_count(params, axis), axis->output};
    FRL_TRY(REGION_NEW(request->region, out->offsets, out->count * out->output));
    FRL_TRY(REGION_NEW(request->region, out->weights, out->count * out->output));
    if (!unchanged)
        resize_taps(params, axis, out->offsets, out->weights);
    for (int64_t i = 0; i < out->count * out->output; i++) {
        out->offsets[i] = (unchanged ? i : out->offsets[i]) * stride;
        out->weights[i] = unchanged ? 1 : out->weights[i];
    }
    return FRL_OK;
}

frl_status cpu_plan_resize(struct step_request *request)
{
    const double work_per_tap = 4;
    const struct resize_params *params = request->call->params;
    const struct shape *output = &request->call->outputs[0].shape;
    struct resize_axis axes[MAX_RANK];

    /* Antialiasing has so many taps that one axis at a time is the quicker way. */
    if (!is_float32_call(request) || output->rank != 4 || !cpu_is_channels_last(request, 0) ||
        params->transform == RESIZE_CROP || params->antialias)
        return FRL_OK;
    FRL_TRY(resize_resolve(request->call, axes));
    if (!resize_is_identity(&axes[0]) || !resize_is_identity(&axes[1]))
        return FRL_OK;
    FRL_TRY(step_use_as(request, 0, layout_channels_last(&request->call->inputs[0].shape)));
    const int64_t *strides = request->inputs[0].layout.strides;
    struct resize_args args = {.channels = output->dims[1],
                               .image_stride = strides[0],
                               .row_stride = max64(strides[2], 1),
                               .rows = output->dims[0] * output->dims[2]};

    FRL_TRY(list_taps(request, &axes[2], strides[2], &args.down));
    FRL_TRY(list_taps(request, &axes[3], strides[3], &args.across));
    args.tasks = cpu_task_count(
        request->threads, args.rows,
        work_per_tap * (double)(shape_count(output) * args.down.count * args.across.count));
    request->outputs[0].layout = layout_channels_last(output);
    request->bands = (struct step_bands){run_band, band_needs, INPUT_BIT(0)};
    return step_accept(request, "resize", run_resize, &args, sizeof args);
}
