/* The convolutions that do not go to cuDNN: depthwise ones, and those in three dimensions. */
#include "backend/cuda/blas.h"
#include "backend/cuda/layers/windowed.h"

frl_status gpu_plan_depthwise(struct step_request *request, const struct window *window)
{
    struct window_step step = {.arguments.kind = GPU_DEPTHWISE, .has_weights = true};

    FRL_TRY(use_conv_weights(request, WEIGHT_TRANSPOSED, &step.weights));
    step.kernel = kernel_for(KERNEL_window_f32, step.weights.stored);
    FRL_TRY(window_step_prepare(request, window, request->call->outputs[0].shape.dims[1], &step));
    return window_step_accept(request, "depthwise", &step);
}

/* The windows of `rows` positions at a time are written out, and multiplied by the weights. */
struct unfolded_step {
    struct window_step conv;
    struct blas_product product;
    int64_t positions, rows, unfolded_offset;
};

static frl_status run_unfolded(const struct step_call *call)
{
    const struct unfolded_step *step = call->args;
    const struct window_arguments *conv = &step->conv.arguments;
    const struct gpu_weights *weights = &step->conv.weights;
    const int64_t row_bytes = conv->channels * (int64_t)frl_dtype_size(weights->stored);
    struct unfold_arguments unfold = {
        .input = call->inputs[FUSED_INPUT],
        .output = scratch_at(call, step->unfolded_offset),
        .count = step->rows * conv->window.taps * conv->group_channels,
        .channels = conv->group_channels,
        .window = conv->window,
        .packed = conv->group_channels % GPU_PACK == 0,
    };

    for (int64_t first = 0; first < step->positions; first += step->rows) {
        /* The last part overlaps the one before, so that one product serves all. */
        unfold.first = min64(first, step->positions - step->rows);
        FRL_TRY(step_launch(call, kernel_for(KERNEL_unfold_f32, weights->stored),
                            unfold.count / (unfold.packed ? GPU_PACK : 1), &unfold));
        FRL_TRY(blas_multiply(
            call, &step->product,
            (struct blas_operands){.left = unfold.output,
                                   .right = conv_weights_in(call, weights),
                                   .output = (char *)call->outputs[0] + unfold.first * row_bytes}));
    }
    return run_epilogue(call, weights->stored,
                        (struct epilogue_arguments){.bias = conv_bias_in(call, weights),
                                                    .residual = step->conv.has_residual
                                                                    ? call->inputs[FUSED_RESIDUAL]
                                                                    : NULL,
                                                    .count = conv->count,
                                                    .columns = conv->channels,
                                                    .activation = weights->activation});
}

static frl_status accept_unfolded(struct step_request *request, const struct window_step *conv)
{
    /* Enough rows to fill the GPU, in a small share of its memory. */
    const int64_t most_elements = 16 << 20;
    const int64_t filters = conv->arguments.channels;
    const int64_t depth = conv->arguments.window.taps * conv->arguments.group_channels;
    struct unfolded_step step = {.conv = *conv, .positions = conv->arguments.count / filters};

    step.rows = ceil_div(step.positions, ceil_div(step.positions, max64(most_elements / depth, 1)));
    FRL_TRY(blas_choose(
        request,
        &(struct blas_problem){.stored = conv->weights.stored,
                               .rows = step.rows,
                               .columns = filters,
                               .depth = depth,
                               .left_stride = depth,
                               .alignment = alignment_after(filters | depth, conv->weights.stored),
                               .right_is_transposed = true,
                               .batch = 1,
                               .epilogue = CUBLASLT_EPILOGUE_DEFAULT},
        &step.product));
    step.unfolded_offset = scratch_part(request, step.rows * depth, conv->weights.stored);
    return step_accept(request, "conv_unfolded", run_unfolded, &step, sizeof step);
}

frl_status gpu_plan_own_conv(struct step_request *request, const struct window *window)
{
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    const int64_t groups = ((const struct conv_params *)request->node->params)->groups;
    struct window_step step = {.arguments = {.groups = groups,
                                             .group_channels = weights->dims[1],
                                             .group_filters = weights->dims[0] / groups},
                               .has_weights = true};

    FRL_TRY(use_conv_weights(request, WEIGHT_CHANNELS_LAST, &step.weights));
    step.kernel = kernel_for(KERNEL_direct_conv_f32, step.weights.stored);
    FRL_TRY(window_step_prepare(request, window, 1, &step));
    return groups == 1 ? accept_unfolded(request, &step)
                       : window_step_accept(request, "conv_direct", &step);
}
