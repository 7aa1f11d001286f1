/* Depthwise and transposed convolutions, and pools, on the GPU, in one and two dimensions. */
#include "backend/cuda/lowerings.h"
#include "ops/core/pooling.h"
#include "ops/nn/conv_transpose.h"

struct window_step {
    struct window_arguments arguments;
    struct window_arguments of_rows; /* if it has a count, this pass goes first, to the scratch */
    enum gpu_kernel kernel;
    bool has_residual;
};

static frl_status launch_window(const struct step_call *call, enum gpu_kernel kernel,
                                struct window_arguments arguments, const void *input, void *output)
{
    arguments.input = input;
    arguments.output = output;
    return step_launch(call, kernel, arguments.count / (arguments.packed ? GPU_PACK : 1),
                       &arguments);
}

static frl_status run_window(const struct step_call *call)
{
    const struct window_step *step = call->args;
    struct window_arguments arguments = step->arguments;

    arguments.residual = step->has_residual ? call->inputs[FUSED_RESIDUAL] : NULL;
    FRL_TRY(launch_window(call, step->kernel, step->of_rows, call->inputs[0], call->scratch));
    return launch_window(call, step->kernel, arguments,
                         step->of_rows.count ? call->scratch : call->inputs[0], call->outputs[0]);
}

/* One thread's sum over all of a large image would lose digits, so the rows are pooled first. */
static void pool_rows_first(struct step_request *request, struct window_step *step)
{
    const int rows = step->arguments.down.input;

    step->of_rows = step->arguments;
    step->of_rows.count *= rows;
    step->of_rows.down = (struct gpu_window_axis){
        .input = rows, .output = rows, .kernel = 1, .stride = 1, .dilation = 1};
    step->arguments.across =
        (struct gpu_window_axis){.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
    request->scratch_bytes =
        (size_t)step->of_rows.count * frl_dtype_size(request->outputs[0].stored);
}

frl_status narrow_axis(const struct window_axis *axis, struct gpu_window_axis *out)
{
    FRL_CHECK(max64(axis->input, axis->output) + axis->pad_before + axis->pad_after < INT32_MAX / 2,
              FRL_UNSUPPORTED, "an axis of %" PRId64 " is too long for the GPU", axis->input);
    *out = (struct gpu_window_axis){.input = (int)axis->input,
                                    .output = (int)axis->output,
                                    .kernel = (int)axis->kernel,
                                    .stride = (int)axis->stride,
                                    .dilation = (int)axis->dilation,
                                    .pad_before = (int)axis->pad_before,
                                    .pad_after = (int)axis->pad_after};
    return FRL_OK;
}

static frl_status accept_window(struct step_request *request, const char *name,
                                const struct window *window, frl_dtype stored,
                                struct window_arguments arguments)
{
    /* With fewer outputs than this, one thread for each keeps more of the GPU busy. */
    const int64_t fewest_to_pack = 1 << 17;
    const struct shape *output = &request->call->outputs[0].shape;
    struct window_step step = {arguments,
                               {0},
                               kernel_for(KERNEL_window_f32, stored),
                               op_has_input(request->call, FUSED_RESIDUAL)};
    struct window_axis down = window_axis_of(window, 2, 0);

    step.arguments.count = shape_count(output);
    step.arguments.channels = output->dims[1];
    step.arguments.packed =
        output->dims[1] % GPU_PACK == 0 && step.arguments.count >= fewest_to_pack;
    FRL_TRY(narrow_axis(&down, &step.arguments.down));
    FRL_TRY(narrow_axis(&window->axes[window->rank - 1], &step.arguments.across));
    request->outputs[0] =
        (struct operand){.stored = stored, .layout = layout_channels_last(output)};
    FRL_TRY(use_stored(request, 0, stored, layout_channels_last(&request->call->inputs[0].shape)));
    FRL_TRY(use_stored(request, FUSED_RESIDUAL, stored, request->outputs[0].layout));
    if (arguments.kind == GPU_AVERAGE && window_covers_large_image(window))
        pool_rows_first(request, &step);
    return step_accept(request, name, run_window, &step, sizeof step);
}

frl_status gpu_plan_pooling(struct step_request *request)
{
    const struct pooling_params *params = request->node->params;
    struct window window;

    FRL_TRY(pooling_window(params, &request->call->inputs[0].shape, &window));
    if (!is_float_call(request) || window.rank > 2 || request->call->output_count > 1)
        return FRL_OK;
    return accept_window(
        request, "pool", &window, request->inputs[0].stored,
        (struct window_arguments){.kind = params->average ? GPU_AVERAGE : GPU_MAXIMUM,
                                  .count_padding = params->count_padding});
}

frl_status gpu_plan_depthwise(struct step_request *request)
{
    const struct gpu_weights *state = request->state;
    const struct view *inputs = request->call->inputs;
    struct window window;

    FRL_TRY(conv_window(request->node->params, &inputs[FUSED_INPUT].shape,
                        &inputs[FUSED_WEIGHTS].shape, &window));
    return accept_window(request, "depthwise", &window, state->stored,
                         (struct window_arguments){.kind = GPU_DEPTHWISE,
                                                   .weights = state->weights,
                                                   .bias = state->bias,
                                                   .activation = state->activation});
}

static frl_status plan_transposed(struct step_request *request)
{
    const struct gpu_weights *state = request->state;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    struct window window;

    FRL_TRY(conv_transpose_window(request->node->params, input,
                                  request->call->inputs[FUSED_WEIGHTS].shape.dims + 2, &window));
    /* That is the window of the convolution which this one undoes. */
    for (int axis = 0; axis < window.rank; axis++) {
        window.axes[axis].output = window.axes[axis].input;
        window.axes[axis].input = input->dims[axis + 2];
    }
    return accept_window(request, "conv_transpose", &window, state->stored,
                         (struct window_arguments){.kind = GPU_TRANSPOSED,
                                                   .weights = state->weights,
                                                   .bias = state->bias,
                                                   .input_channels = input->dims[1]});
}

frl_status gpu_lower_conv_transpose(struct lowering *lowering, const struct node *node,
                                    struct kernel *out)
{
    int rank = has_gpu_weights(node) ? node->inputs[FUSED_WEIGHTS]->constant->view.shape.rank : 0;

    if (rank < 3 || rank > 4 ||
        ((const struct conv_transpose_params *)node->params)->conv.groups != 1)
        return FRL_OK;
    return claim_weighted(lowering, node, WEIGHT_CHANNELS_LAST, 0, plan_transposed, out);
}
