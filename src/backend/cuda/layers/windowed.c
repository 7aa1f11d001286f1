/* Steps that slide a window over channels-last images. */
#include "backend/cuda/layers/windowed.h"

frl_status gpu_window_from(const struct window *window, struct gpu_window *out)
{
    *out = (struct gpu_window){.rank = window->rank, .taps = 1};
    for (int i = 0; i < GPU_SPATIAL; i++) {
        struct window_axis axis = window_axis_of(window, GPU_SPATIAL, i);
        int64_t padding = max64(axis.pad_before, 0) + max64(axis.pad_after, 0);

        FRL_CHECK(max64(axis.input, axis.output) + padding < INT32_MAX / 2, FRL_UNSUPPORTED,
                  "an axis of %" PRId64 " is too long for the GPU", axis.input);
        out->axes[i] = (struct gpu_window_axis){
            (int)axis.input,    (int)axis.output,     (int)axis.kernel,   (int)axis.stride,
            (int)axis.dilation, (int)axis.pad_before, (int)axis.pad_after};
        out->taps *= axis.kernel;
    }
    return FRL_OK;
}

frl_status use_conv_weights(struct step_request *request, enum weight_order order,
                            struct gpu_weights *out)
{
    const struct view *inputs = request->call->inputs;
    const struct shape *shape = &inputs[FUSED_WEIGHTS].shape;
    int rows_last[MAX_RANK];

    if (request->state) {
        *out = *(const struct gpu_weights *)request->state;
        return FRL_OK;
    }
    *out = (struct gpu_weights){
        .stored = working_dtype(request->precision, inputs[FUSED_INPUT].dtype),
        .channels = shape->dims[1],
        .activation = fused_activation(request->node),
    };
    for (int axis = 0; axis < shape->rank; axis++)
        rows_last[axis] = (axis + 1) % shape->rank;
    FRL_TRY(use_stored(request, FUSED_WEIGHTS, out->stored,
                       order == WEIGHT_TRANSPOSED ? layout_in_order(shape, rows_last)
                                                  : layout_channels_last(shape)));
    return use_stored(request, FUSED_BIAS, out->stored,
                      layout_row_major(&inputs[FUSED_BIAS].shape));
}

frl_status window_step_prepare(struct step_request *request, const struct window *window,
                               int64_t packable, struct window_step *step)
{
    /* With fewer outputs than this, one thread for each keeps more of the GPU busy. */
    const int64_t fewest_to_pack = 1 << 17;
    const struct shape *output = &request->call->outputs[0].shape;
    struct window_arguments *arguments = &step->arguments;
    frl_dtype stored = step->weights.stored;

    step->has_residual = op_has_input(request->call, FUSED_RESIDUAL);
    arguments->dtype = stored;
    arguments->activation = step->weights.activation;
    arguments->count = shape_count(output);
    arguments->channels = output->dims[1];
    arguments->packed = packable % GPU_PACK == 0 && arguments->count >= fewest_to_pack;
    FRL_TRY(gpu_window_from(window, &arguments->window));
    request->outputs[0] =
        (struct operand){.stored = stored, .layout = layout_channels_last(output)};
    FRL_TRY(use_stored(request, 0, stored, layout_channels_last(&request->call->inputs[0].shape)));
    return use_stored(request, FUSED_RESIDUAL, stored, request->outputs[0].layout);
}

frl_status window_step_launch(const struct step_call *call, const struct window_step *step,
                              const void *input)
{
    struct window_arguments arguments = step->arguments;

    arguments.input = input;
    arguments.weights = step->has_weights ? conv_weights_in(call, &step->weights) : NULL;
    arguments.bias = step->has_weights ? conv_bias_in(call, &step->weights) : NULL;
    arguments.residual = step->has_residual ? call->inputs[FUSED_RESIDUAL] : NULL;
    arguments.output = call->outputs[0];
    arguments.indices = step->kernel == KERNEL_indexed_pool ? call->outputs[1] : NULL;
    return step_launch(call, step->kernel, arguments.count / (arguments.packed ? GPU_PACK : 1),
                       &arguments);
}

static frl_status run_window(const struct step_call *call)
{
    return window_step_launch(call, call->args, call->inputs[0]);
}

frl_status window_step_accept(struct step_request *request, const char *name,
                              const struct window_step *step)
{
    return step_accept(request, name, run_window, step, sizeof *step);
}
