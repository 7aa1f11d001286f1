/* Layer normalization on the GPU. */
#include "backend/cuda/transformer/transformer.h"

struct layer_norm_step {
    struct layer_norm_arguments arguments;
    enum gpu_kernel kernel;
};

static frl_status run_layer_norm(const struct step_call *call)
{
    const struct layer_norm_step *step = call->args;
    struct layer_norm_arguments arguments = step->arguments;

    arguments.input = call->inputs[FUSED_INPUT];
    arguments.residual = call->inputs[FUSED_RESIDUAL];
    arguments.scale = call->inputs[FUSED_WEIGHTS];
    arguments.bias = call->inputs[FUSED_BIAS];
    arguments.output = call->outputs[0];
    return step_launch(call, step->kernel, arguments.rows * GPU_WARP, &arguments);
}

frl_status gpu_plan_layer_norm(struct step_request *request)
{
    const struct fused_layer_norm_params *params = request->node->params;
    const struct view *inputs = request->call->inputs;
    const struct shape *shape = &inputs[FUSED_INPUT].shape;
    int64_t length = shape->dims[shape->rank - 1];

    if (!is_float_call(request))
        return FRL_OK;
    follow_inputs(request);
    frl_dtype stored = request->outputs[0].stored;
    struct layer_norm_step step = {
        {.rows = shape_count(shape) / length,
         .length = length,
         .epsilon = params->epsilon,
         .uncentered = params->uncentered,
         .packed = length % GPU_PACK == 0},
        kernel_for(KERNEL_layer_norm_f32, stored),
    };
    for (size_t i = 0; i < FUSED_INPUT_COUNT; i++)
        FRL_TRY(use_stored(request, i, i == FUSED_WEIGHTS || i == FUSED_BIAS ? FRL_FLOAT32 : stored,
                           layout_row_major(&inputs[i].shape)));
    return step_accept(request, "layer_norm", run_layer_norm, &step, sizeof step);
}
