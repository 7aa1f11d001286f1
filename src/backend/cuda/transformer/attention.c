/* Attention on the GPU, in half precision. In float32, and for other head sizes, its body runs. */
#include "ops/fused/attention.h"
#include "backend/cuda/transformer/transformer.h"

struct attention_step {
    struct attention_arguments arguments;
    enum gpu_kernel kernel;
    int64_t blocks;
};

static frl_status run_attention(const struct step_call *call)
{
    const struct attention_step *step = call->args;
    struct attention_arguments arguments = step->arguments;

    arguments.query = call->inputs[ATTENTION_QUERY];
    arguments.keys = call->inputs[ATTENTION_KEYS];
    arguments.values = call->inputs[ATTENTION_VALUES];
    arguments.mask = call->inputs[ATTENTION_MASK];
    arguments.output = call->outputs[0];
    return step_launch(call, step->kernel, step->blocks * GPU_BLOCK, &arguments);
}

/* Takes the input as it lies if each token's features are one aligned run, as in a joined product's
 * output. `out` gets its strides by image, head and token. */
static frl_status use_tokens(struct step_request *request, size_t index, frl_dtype stored,
                             int64_t *out)
{
    const struct shape *shape = &request->call->inputs[index].shape;
    const struct operand *operand = &request->inputs[index];
    int token_axis = index == ATTENTION_KEYS ? 3 : 2;
    int64_t strides[4];

    FRL_TRY(request->use_input(request, index, NULL));
    attention_strides(shape, &operand->layout, strides);
    if (operand->stored != stored || strides[5 - token_axis] != 1 ||
        (strides[0] | strides[1] | strides[token_axis] | operand->layout.offset) % GPU_PACK != 0) {
        int order[4] = {0, 1, 2, 3};

        order[shape->rank - 2] = shape->rank - 4 + token_axis;
        order[shape->rank - 1] = shape->rank + 1 - token_axis;
        FRL_TRY(use_stored(request, index, stored, layout_in_order(shape, order)));
        attention_strides(shape, &operand->layout, strides);
    }
    out[0] = strides[0];
    out[1] = strides[1];
    out[2] = strides[token_axis];
    return FRL_OK;
}

frl_status gpu_plan_attention(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct fused_attention_params *params = call->params;
    const struct shape *mask = &call->inputs[ATTENTION_MASK].shape;
    frl_dtype stored = working_dtype(request->precision, call->inputs[0].dtype);
    struct layout layout = attention_output_layout(&call->outputs[0].shape);
    struct attention_geometry geometry = attention_geometry(call, &layout);
    int size_class = geometry.depth == 32    ? 0
                     : geometry.depth == 64  ? 1
                     : geometry.depth == 128 ? 2
                                             : -1;

    if (!dtype_in(stored, DTYPES_HALF) || size_class < 0 ||
        geometry.value_depth != geometry.depth ||
        (geometry.heads | geometry.queries | geometry.keys) > INT32_MAX / 2)
        return FRL_OK;
    struct attention_step step = {
        .arguments = {.heads = (int)geometry.heads,
                      .queries = (int)geometry.queries,
                      .key_count = (int)geometry.keys,
                      .query_blocks = (int)ceil_div(geometry.queries, ATTENTION_BLOCK_QUERIES),
                      .scale = params->scale,
                      .zero_nan = params->zero_nan},
        .kernel = KERNEL_attention_32_f16 + 2U * (unsigned)size_class + (stored == FRL_BFLOAT16),
    };
    struct attention_arguments *arguments = &step.arguments;

    step.blocks = geometry.images * geometry.heads * arguments->query_blocks;
    request->outputs[0] = (struct operand){.stored = stored, .layout = layout};
    for (int axis = 0; axis < 3; axis++)
        arguments->output_strides[axis] = geometry.output_strides[axis];
    FRL_TRY(use_tokens(request, ATTENTION_QUERY, stored, arguments->query_strides));
    FRL_TRY(use_tokens(request, ATTENTION_KEYS, stored, arguments->key_strides));
    FRL_TRY(use_tokens(request, ATTENTION_VALUES, stored, arguments->value_strides));
    FRL_TRY(request->use_input(request, ATTENTION_MASK, NULL));
    if (request->inputs[ATTENTION_MASK].stored != FRL_FLOAT32)
        FRL_TRY(use_stored(request, ATTENTION_MASK, FRL_FLOAT32, layout_row_major(mask)));
    attention_strides(mask, &request->inputs[ATTENTION_MASK].layout, arguments->mask_strides);
    return step_accept(request, "attention", run_attention, &step, sizeof step);
}
