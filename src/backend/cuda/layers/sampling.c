/* GridSample and RoiAlign on the GPU. Both read the images as they lie. */
#include "backend/cuda/kernels/layers/sampling.h"
#include "backend/cuda/layers/layers.h"

enum {
    IMAGES,
    PLACES,
    IMAGE_INDICES
};

static frl_status launch_sampling(const struct step_call *call, enum gpu_kernel kernel,
                                  struct sampling_arguments *arguments)
{
    arguments->images = call->inputs[IMAGES];
    arguments->places = call->inputs[PLACES];
    arguments->output = call->outputs[0];
    return step_launch(
        call, kernel,
        arguments->items * arguments->points * ceil_div(arguments->channels, GPU_PACK), arguments);
}

static frl_status run_grid_sample(const struct step_call *call)
{
    struct sampling_arguments arguments = *(const struct sampling_arguments *)call->args;

    return launch_sampling(call, KERNEL_grid_sample, &arguments);
}

static frl_status describe_bad_image(const int64_t *figures)
{
    return roi_refuse_image(figures[0], figures[1]);
}

static frl_status describe_bad_corners(const int64_t *figures)
{
    return roi_refuse_corners(figures[0]);
}

static frl_status run_roi_align(const struct step_call *call)
{
    struct sampling_arguments arguments = *(const struct sampling_arguments *)call->args;

    FRL_TRY(step_prepare_fault(call, describe_bad_image, &arguments.bad_image));
    FRL_TRY(step_prepare_fault(call, describe_bad_corners, &arguments.bad_corners));
    arguments.indices = call->inputs[IMAGE_INDICES];
    return launch_sampling(call, KERNEL_roi_align, &arguments);
}

static bool can_sample(const struct step_request *request)
{
    const struct view *inputs = request->call->inputs;

    return is_float_call(request) && dtype_in(inputs[PLACES].dtype, GPU_FLOATS) &&
           inputs[IMAGES].shape.rank <= 2 + GPU_SPATIAL;
}

static frl_status use_images(struct step_request *request, struct sampling_arguments *out)
{
    const struct shape *shape = &request->call->inputs[IMAGES].shape;
    const struct shape *output = &request->call->outputs[0].shape;
    const struct operand *images = &request->inputs[IMAGES];

    FRL_TRY(request->use_input(request, IMAGES, NULL));
    FRL_TRY(use_dense(request, PLACES));
    *out = (struct sampling_arguments){
        .dtype = images->stored,
        .place_dtype = request->inputs[PLACES].stored,
        .image_count = shape->dims[0],
        .channels = shape->dims[1],
        .image_stride = images->layout.strides[0],
        .channel_stride = images->layout.strides[1],
        .rank = shape->rank - 2,
        .items = output->dims[0],
        .points = shape_span(output, 2, output->rank),
        .channels_last = images->layout.strides[1] == 1,
    };
    for (int axis = 2; axis < shape->rank; axis++) {
        out->sizes[axis - 2] = shape->dims[axis];
        out->strides[axis - 2] = images->layout.strides[axis];
    }
    request->outputs[0].stored = images->stored;
    if (out->channels_last)
        request->outputs[0].layout = layout_channels_last(output);
    return FRL_OK;
}

frl_status gpu_plan_grid_sample(struct step_request *request)
{
    struct sampling_arguments arguments;

    if (!can_sample(request))
        return FRL_OK;
    FRL_TRY(use_images(request, &arguments));
    arguments.grid = *(const struct grid_sample_params *)request->call->params;
    return step_accept(request, "grid_sample", run_grid_sample, &arguments, sizeof arguments);
}

frl_status gpu_plan_roi_align(struct step_request *request)
{
    struct sampling_arguments arguments;

    if (!can_sample(request))
        return FRL_OK;
    FRL_TRY(use_images(request, &arguments));
    FRL_TRY(use_dense(request, IMAGE_INDICES));
    arguments.index_dtype = request->call->inputs[IMAGE_INDICES].dtype;
    arguments.roi = *(const struct roi_params *)request->call->params;
    return step_accept(request, "roi_align", run_roi_align, &arguments, sizeof arguments);
}
