/* The GPU operators that work along lines: softmax and reductions. */
#include "backend/cuda/arrays/arrays.h"
#include "ops/core/normalize.h"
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
    arguments.dtype = request->inputs[0].stored;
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
