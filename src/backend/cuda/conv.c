/* Convolutions on the GPU, in one and two dimensions: by cuDNN, or as a product if the window is
 * one pixel, or by our own kernel if they are depthwise. */
#include "backend/cuda/dnn_graph.h"
#include "backend/cuda/lowerings.h"

struct conv_step {
    struct dnn_plan *plan;
    struct plain_product_arguments plain; /* if there is no plan */
    const struct gpu_weights *state;
    bool fused; /* cuDNN adds the bias and the residual */
    bool has_residual;
    struct epilogue_arguments rest;
    /* If it has pixels: the input is first copied, with more channels, to the start of the scratch.
     */
    struct pad_channels_arguments padding;
    int64_t padded_bytes;
};

static frl_status run_conv(const struct step_call *call)
{
    const struct conv_step *step = call->args;
    void *residual = step->has_residual ? call->inputs[FUSED_RESIDUAL] : NULL;
    void *operands[DNN_OPERAND_COUNT] = {
        [DNN_INPUT] = step->padding.pixels ? call->scratch : call->inputs[FUSED_INPUT],
        [DNN_WEIGHTS] = (void *)step->state->weights,
        [DNN_OUTPUT] = call->outputs[0],
        [DNN_BIAS] = step->fused ? (void *)step->state->bias : NULL,
        [DNN_RESIDUAL] = step->fused ? residual : NULL,
    };
    struct pad_channels_arguments padding = step->padding;
    struct epilogue_arguments rest = step->rest;

    padding.input = call->inputs[FUSED_INPUT];
    padding.output = call->scratch;
    FRL_TRY(step_launch(call, KERNEL_pad_channels, padding.pixels * padding.padded_channels / 4,
                        &padding));
    if (step->plan)
        FRL_TRY(dnn_plan_run(step->plan, call->queue, operands,
                             call->scratch ? (char *)call->scratch + step->padded_bytes : NULL));
    else
        FRL_TRY(run_plain_product(call, operands[DNN_INPUT], step->plain));
    rest.residual = step->fused ? NULL : residual;
    return run_epilogue(call, step->state->stored, rest);
}

static frl_status use_conv_input(struct step_request *request, const struct dnn_problem *problem,
                                 struct conv_step *step)
{
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const int64_t *strides = request->inputs[FUSED_INPUT].layout.strides;
    const int64_t *dims = problem->input.dims;

    if (dims[1] == input->dims[1])
        return use_stored(request, FUSED_INPUT, problem->stored, layout_channels_last(input));
    FRL_TRY(request->use_input(request, FUSED_INPUT, NULL));
    step->padding = (struct pad_channels_arguments){
        .input_dtype = request->inputs[FUSED_INPUT].stored,
        .output_dtype = problem->stored,
        .pixels = dims[0] * dims[2] * dims[3],
        .height = dims[2],
        .width = dims[3],
        .strides = {strides[0], strides[1], strides[2], strides[input->rank - 1]},
        .channels = (int)input->dims[1],
        .padded_channels = (int)dims[1],
    };
    step->padded_bytes =
        round_up(shape_count(&problem->input) * (int64_t)frl_dtype_size(problem->stored), 256);
    return FRL_OK;
}

/* With as much of the epilogue as cuDNN has a ready kernel for. */
static frl_status choose_engine(struct step_request *request, struct dnn_problem problem,
                                struct conv_step *step)
{
    struct card *card = gpu_of(request->backend)->card;
    struct dnn_problem fused = problem;

    fused.has_bias = true;
    fused.has_residual = step->has_residual;
    fused.has_relu = step->state->activation.code == SCALAR_RELU;
    if (step->state->bias && (fused.has_relu || step->state->activation.code == SCALAR_IDENTITY))
        FRL_TRY(dnn_plan_create(card, &fused, &step->plan));
    step->fused = step->plan != NULL;
    if (step->fused)
        step->rest = (struct epilogue_arguments){0};
    else
        FRL_TRY(dnn_plan_create(card, &problem, &step->plan));
    return FRL_OK;
}

static frl_status accept_plain(struct step_request *request, const struct dnn_problem *problem,
                               struct conv_step *step)
{
    const int64_t filters = problem->weights.dims[0], channels = problem->weights.dims[1];

    step->plain = (struct plain_product_arguments){
        .weights = step->state->weights,
        .dtype = problem->stored,
        .count = shape_count(&problem->output),
        .filters = filters,
        .group_filters = filters / (problem->input.dims[1] / channels),
        .group_channels = channels,
        .pixel_stride = problem->input.dims[1],
    };
    FRL_TRY(narrow_axis(&problem->axes[0], &step->plain.down));
    FRL_TRY(narrow_axis(&problem->axes[1], &step->plain.across));
    request->scratch_bytes = (size_t)step->padded_bytes;
    return step_accept(request, "plain_product", run_conv, step, sizeof *step);
}

static bool is_one_pixel(const struct window_axis *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->input == axis->output;
}

static frl_status plan_conv(struct step_request *request)
{
    const struct conv_params *params = request->node->params;
    const struct gpu_weights *state = request->state;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *output = &request->call->outputs[0].shape;
    struct window window;

    FRL_TRY(conv_window(params, input, &request->call->inputs[FUSED_WEIGHTS].shape, &window));
    struct window_axis y = window_axis_of(&window, 2, 0);
    struct window_axis x = window_axis_of(&window, 2, 1);
    struct dnn_problem problem = {
        .stored = state->stored,
        .allows_tf32 = request->precision == FRL_PRECISION_TF32,
        .input = {4, {input->dims[0], state->channels * params->groups, y.input, x.input}},
        .weights = {4, {output->dims[1], state->channels, y.kernel, x.kernel}},
        .output = {4, {input->dims[0], output->dims[1], y.output, x.output}},
        .axes = {y, x},
    };
    struct conv_step step = {
        .state = state,
        .has_residual = op_has_input(request->call, FUSED_RESIDUAL),
        .rest = {.bias = state->bias,
                 .count = shape_count(output),
                 .columns = output->dims[1],
                 .activation = state->activation},
    };

    request->outputs[0] =
        (struct operand){.stored = state->stored, .layout = layout_channels_last(output)};
    FRL_TRY(use_conv_input(request, &problem, &step));
    if (params->groups == 1 && is_one_pixel(&y) && is_one_pixel(&x) && !step.padding.pixels)
        return gpu_plan_dense_rows(request, shape_count(output) / output->dims[1], input->dims[1],
                                   input->dims[1]);
    FRL_TRY(use_stored(request, FUSED_RESIDUAL, state->stored, request->outputs[0].layout));
    /* An empty image gives an output of padding alone. */
    if (shape_count(input) > 0)
        FRL_TRY(choose_engine(request, problem, &step));
    if (!step.plan)
        return accept_plain(request, &problem, &step);
    request->keep = &step.plan->object;
    request->scratch_bytes = (size_t)(step.padded_bytes + step.plan->workspace_bytes);
    return step_accept(request, step.fused ? "cudnn_fused" : "cudnn", run_conv, &step, sizeof step);
}

frl_status gpu_lower_conv(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct shape *shape =
        has_gpu_weights(node) ? &node->inputs[FUSED_WEIGHTS]->constant->view.shape : NULL;
    int64_t groups = ((const struct conv_params *)node->params)->groups;

    if (!shape || shape->rank < 3 || shape->rank > 4)
        return FRL_OK;
    int64_t channels = shape->dims[1];
    if (groups > 1 && groups == shape->dims[0] && channels == 1)
        return claim_weighted(lowering, node, WEIGHT_TRANSPOSED, 0, gpu_plan_depthwise, out);
    /* The tensor cores' kernels want whole vectors of channels, which an RGB image lacks. */
    if (groups == 1 && channels < GPU_PACK)
        channels = round_up(channels, 4);
    return claim_weighted(lowering, node, WEIGHT_CHANNELS_LAST, channels, plan_conv, out);
}
