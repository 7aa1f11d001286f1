/* RoiAlign's mean, on channels-last images. A bin's samples are a product of rows and columns, so
 * each pixel is read once, with the sum of its weights. */
#include "backend/cpu/movement/plans.h"
#include "backend/cpu/movement/sampling.h"
#include "ops/image/roi.h"

struct roi_args {
    const struct sampling_kernels *kernels;
    const void *params;
    struct view inputs[ROI_INPUT_COUNT];
    struct layout image;
    int64_t bins[2];
    int64_t most_pixels[2]; /* that a bin reads along each axis */
    size_t worker_bytes;
};

struct roi_job {
    const struct step_call *step;
    struct op_call call;
};

static size_t sides_bytes(const struct roi_args *args)
{
    return (size_t)round_up(args->most_pixels[0] + args->most_pixels[1], TAP_GRAIN) *
           sizeof(struct roi_pixel);
}

/* One task is a row of a region's bins. */
static void align_row(const void *context, int64_t task, int worker)
{
    const struct roi_job *job = context;
    const struct roi_args *args = job->step->args;
    const int64_t *strides = args->image.strides, channels = args->inputs[ROI_IMAGES].shape.dims[1];
    void *own = (char *)job->step->scratch + (size_t)worker * args->worker_bytes;
    struct roi_pixel *rows = own, *columns = rows + args->most_pixels[0];
    struct taps taps =
        taps_in((char *)own + sides_bytes(args), 0, args->most_pixels[0] * args->most_pixels[1], 1);
    const struct roi roi = roi_read(&job->call, task / args->bins[0]);
    const int64_t height = roi_list_pixels(&job->call, &roi, 0, task % args->bins[0], rows);
    const float *image = (const float *)job->step->inputs[ROI_IMAGES] + roi.image * strides[0];
    float *output = (float *)job->step->outputs[0] + task * args->bins[1] * channels;

    for (int64_t bin = 0; bin < args->bins[1]; bin++, output += channels) {
        const int64_t width = roi_list_pixels(&job->call, &roi, 1, bin, columns);

        taps.count = 0;
        for (int64_t y = 0; y < height; y++) {
            for (int64_t x = 0; x < width; x++) {
                taps.offsets[taps.count] =
                    (int32_t)(rows[y].index * strides[2] + columns[x].index * strides[3]);
                taps.weights[taps.count++] = (float)(rows[y].weight * columns[x].weight) + 0.0F;
            }
        }
        args->kernels->blend_pixels(&taps, 1, FRL_FLOAT32, image, channels, output, 0);
    }
}

static frl_status run_roi_align(const struct step_call *step)
{
    const struct roi_args *args = step->args;
    struct view inputs[ROI_INPUT_COUNT];
    const struct roi_job job = {
        step, {.params = args->params, .inputs = inputs, .input_count = ROI_INPUT_COUNT}};

    for (int i = 0; i < ROI_INPUT_COUNT; i++)
        inputs[i] = (struct view){args->inputs[i].dtype, args->inputs[i].shape, step->inputs[i]};
    FRL_TRY(roi_check_all(&job.call));
    pool_for(step->pool, inputs[ROI_REGIONS].shape.dims[0] * args->bins[0], align_row, &job);
    return FRL_OK;
}

frl_status cpu_plan_roi_align(struct step_request *request)
{
    /* The portable kernel makes an output in the time that so many inputs take to transpose. */
    const int64_t inputs_per_output = 64;
    const struct op_call *call = request->call;
    const struct roi_params *params = call->params;
    const struct shape *images = &call->inputs[ROI_IMAGES].shape, *output = &call->outputs[0].shape;
    struct roi_args args = {sampling_kernels_of(request->backend), params};

    if (!is_float32_call(request) || params->takes_maximum)
        return FRL_OK;
    FRL_TRY(request->use_input(request, ROI_IMAGES, NULL));
    if (images->dims[1] > 1 && request->inputs[ROI_IMAGES].layout.strides[1] != 1) {
        if (shape_count(output) * inputs_per_output < shape_count(images))
            return FRL_OK;
        FRL_TRY(step_use_as(request, ROI_IMAGES, layout_channels_last(images)));
    }
    if (!taps_can_reach(request, ROI_IMAGES, 2) || shape_span(images, 2, 4) > INT32_MAX)
        return FRL_OK;
    FRL_TRY(step_use_row_major(request, ROI_REGIONS));
    FRL_TRY(step_use_row_major(request, ROI_IMAGE_INDICES));
    for (int i = 0; i < ROI_INPUT_COUNT; i++)
        args.inputs[i] = call->inputs[i];
    for (int axis = 0; axis < 2; axis++) {
        args.bins[axis] = params->bins[axis];
        args.most_pixels[axis] = roi_most_pixels(call, axis);
    }
    args.image = request->inputs[ROI_IMAGES].layout;
    args.worker_bytes =
        sides_bytes(&args) + taps_bytes(args.most_pixels[0] * args.most_pixels[1], 1);
    request->scratch_bytes = (size_t)request->threads * args.worker_bytes;
    request->outputs[0].layout = layout_channels_last(output);
    return step_accept(request, "roi_align", run_roi_align, &args, sizeof args);
}
