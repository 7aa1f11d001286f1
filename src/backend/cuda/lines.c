/* The GPU operators that work along lines: softmax, reductions and layer normalization. */
#include "backend/cuda/lowerings.h"
#include "ops/core/normalize.h"
#include "ops/fused/norm.h"
#include "ops/reduce/reduce.h"

static frl_status run_lines(const struct step_call *call)
{
    struct line_arguments arguments = *(const struct line_arguments *)call->args;

    arguments.input = call->inputs[0];
    arguments.output = call->outputs[0];
    return step_launch(call, arguments.code >= LINE_SOFTMAX ? KERNEL_softmax : KERNEL_reduce,
                       arguments.lines * GPU_WARP, &arguments);
}

static frl_status accept_lines(struct step_request *request, const char *name, struct layout layout,
                               struct line_arguments arguments)
{
    /* A sum may outgrow half precision, so it keeps the model's own type. */
    arguments.dtype =
        arguments.code == LINE_SUM ? request->call->inputs[0].dtype : request->inputs[0].stored;
    arguments.lines = shape_count(&request->call->inputs[0].shape) / arguments.length;
    request->outputs[0].stored = arguments.dtype;
    FRL_TRY(use_stored(request, 0, arguments.dtype, layout));
    return step_accept(request, name, run_lines, &arguments, sizeof arguments);
}

frl_status gpu_plan_softmax(struct step_request *request)
{
    const struct softmax_params *params = request->node->params;
    const struct shape *input = &request->call->inputs[0].shape;
    struct softmax_geometry geometry = softmax_resolve(params, input);
    struct line_arguments arguments = {.code = params->logarithm ? LINE_LOG_SOFTMAX : LINE_SOFTMAX,
                                       .length = geometry.length,
                                       .inner = geometry.inner};

    return is_float_call(request)
               ? accept_lines(request, "softmax", layout_row_major(input), arguments)
               : FRL_OK;
}

/* The input is laid out with the reduced axes together, where the last of them is. */
frl_status gpu_plan_reduce(struct step_request *request)
{
    static const enum line_code codes[] = {[REDUCE_SUM] = LINE_SUM,
                                           [REDUCE_MEAN] = LINE_MEAN,
                                           [REDUCE_MAX] = LINE_LARGEST,
                                           [REDUCE_MIN] = LINE_SMALLEST};
    const struct op_call *call = request->call;
    const struct reduce_params *params = call->params;
    const struct shape *input = &call->inputs[0].shape;
    struct line_arguments arguments = {.code = codes[params->kind], .length = 1, .inner = 1};
    int order[MAX_RANK] = {0};
    int placed = 0;
    uint32_t mask = 0;

    FRL_TRY(reduce_axes(params, &call->inputs[0], call->input_count > 1 ? &call->inputs[1] : NULL,
                        &mask));
    if (!is_float_call(request))
        return FRL_OK;
    for (int axis = 0; axis < input->rank; axis++) {
        if (mask >> axis && !(mask >> axis & 1))
            order[placed++] = axis;
    }
    for (int axis = 0; axis < input->rank; axis++) {
        if (mask >> axis && !(mask >> axis & 1))
            continue;
        order[placed++] = axis;
        *(mask >> axis ? &arguments.length : &arguments.inner) *= input->dims[axis];
    }
    return accept_lines(request, "reduce", layout_in_order(input, order), arguments);
}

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
    const struct fused_norm_params *params = request->node->params;
    const struct view *inputs = request->call->inputs;
    const struct shape *shape = &inputs[FUSED_INPUT].shape;
    int64_t length = shape->dims[shape->rank - 1];

    if (!is_float_call(request) || params->uncentered || !fused_norm_is_plain(request->call))
        return FRL_OK;
    follow_inputs(request);
    frl_dtype stored = request->outputs[0].stored;
    struct layer_norm_step step = {
        {.rows = shape_count(shape) / length,
         .length = length,
         .epsilon = params->epsilon,
         .packed = length % GPU_PACK == 0},
        kernel_for(KERNEL_layer_norm_f32, stored),
    };
    for (size_t i = 0; i < FUSED_INPUT_COUNT; i++)
        FRL_TRY(use_stored(request, i, i == FUSED_WEIGHTS || i == FUSED_BIAS ? FRL_FLOAT32 : stored,
                           layout_row_major(&inputs[i].shape)));
    return step_accept(request, "layer_norm", run_layer_norm, &step, sizeof step);
}
