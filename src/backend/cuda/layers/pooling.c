/* Pools on the GPU: by windows in up to three dimensions, or over whole images. */
#include "ops/core/pooling.h"

#include <math.h>

#include "backend/cuda/layers/windowed.h"

/* A large image takes two passes: over slices of it, and then over their results. */
struct global_step {
    struct global_pool_arguments passes[2];
    int pass_count;
    int64_t images;
};

static frl_status run_global(const struct step_call *call)
{
    const struct global_step *step = call->args;

    for (int i = 0; i < step->pass_count; i++) {
        struct global_pool_arguments pass = step->passes[i];
        struct grid grid = {step->images * pass.slices * ceil_div(pass.channels, pass.width)};

        pass.input = i == 0 ? call->inputs[0] : call->scratch;
        pass.output = i + 1 == step->pass_count ? call->outputs[0] : call->scratch;
        FRL_TRY(step_launch_grid(call, KERNEL_global_pool, grid, &pass));
    }
    return FRL_OK;
}

/* A warp's lanes go along whichever axis is contiguous. */
static int block_width(int64_t channels, int64_t channel_stride)
{
    int width = 1;

    while (channel_stride == 1 && width < min64(channels, GPU_WARP))
        width *= 2;
    return width;
}

static void split_into_passes(struct step_request *request, struct global_step *step)
{
    /* A thread sums at least this many values, so that the second pass earns its launch. */
    const int64_t shortest_sum = 64;
    struct global_pool_arguments *first = &step->passes[0], *second = &step->passes[1];
    int64_t lanes = GPU_BLOCK / first->width;
    int64_t share = ceil_div(first->pixels, lanes);

    first->slice_pixels = lanes * max64(shortest_sum, (int64_t)sqrt((double)share));
    first->slices = ceil_div(first->pixels, first->slice_pixels);
    step->pass_count = first->slices > 1 ? 2 : 1;
    if (step->pass_count == 1)
        return;
    *second = *first;
    first->divisor = 1;
    first->output_dtype = second->input_dtype = FRL_FLOAT32;
    second->pixels = second->slice_pixels = first->slices;
    second->slices = 1;
    second->image_stride = first->slices * first->channels;
    second->pixel_stride = first->channels;
    second->channel_stride = 1;
    second->width = block_width(first->channels, 1);
    scratch_part(request, step->images * second->image_stride, FRL_FLOAT32);
}

static frl_status plan_global(struct step_request *request, bool average)
{
    const struct shape *shape = &request->call->inputs[0].shape;
    const struct operand *input = &request->inputs[0];
    int64_t pixels = shape_span(shape, 2, shape->rank);
    int64_t pixel_stride = 0;

    FRL_TRY(request->use_input(request, 0, NULL));
    if (!layout_merges(shape, &input->layout, 2, shape->rank, &pixel_stride)) {
        FRL_TRY(use_dense(request, 0));
        pixel_stride = 1;
    }
    struct global_step step = {
        .passes = {{.input_dtype = input->stored,
                    .output_dtype = input->stored,
                    .pixels = pixels,
                    .channels = shape->dims[1],
                    .image_stride = input->layout.strides[0],
                    .pixel_stride = pixel_stride,
                    .channel_stride = input->layout.strides[1],
                    .width = block_width(shape->dims[1], input->layout.strides[1]),
                    .divisor = average ? (float)pixels : 1,
                    .takes_maximum = !average}},
        .images = shape->dims[0],
    };

    split_into_passes(request, &step);
    request->outputs[0].stored = input->stored;
    return step_accept(request, "global_pool", run_global, &step, sizeof step);
}

static bool covers_image(const struct window *window)
{
    bool covers = true;

    for (int i = 0; i < window->rank; i++) {
        const struct window_axis *axis = &window->axes[i];

        covers &= axis->output == 1 && axis->kernel == axis->input && axis->dilation == 1 &&
                  axis->pad_before == 0;
    }
    return covers;
}

frl_status gpu_plan_pooling(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct pooling_params *params = request->node->params;
    const frl_dtype dtype = call->inputs[0].dtype;
    const bool has_indices = call->output_count > 1;
    struct window window;

    FRL_TRY(pooling_window(params, &call->inputs[0].shape, &window));
    if (is_float_call(request) && !has_indices && covers_image(&window))
        return plan_global(request, params->average);
    if (window.rank > GPU_SPATIAL ||
        !(is_float_call(request) || (frl_dtype_size(dtype) == 1 && !has_indices)))
        return FRL_OK;
    struct window_step step = {
        .arguments = {.kind = params->average ? GPU_AVERAGE : GPU_MAXIMUM,
                      .count_padding = params->count_padding,
                      .column_major_indices = params->column_major_indices},
        .kernel = KERNEL_byte_pool,
        .weights.stored = request->inputs[0].stored,
    };

    if (has_indices) {
        step.kernel = KERNEL_indexed_pool;
        request->outputs[1].layout = layout_channels_last(&call->outputs[1].shape);
    } else if (is_float_call(request)) {
        step.kernel = kernel_for(KERNEL_window_f32, step.weights.stored);
    }
    FRL_TRY(window_step_prepare(request, &window, has_indices ? 1 : call->inputs[0].shape.dims[1],
                                &step));
    return window_step_accept(request, "pool", &step);
}
