/* Attention on the GPU, in half precision. In float32, and for other head sizes, its body runs. */
#include "ops/fused/attention.h"
#include "backend/cuda/lowerings.h"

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
    arguments.keys = call->inputs[ATTENTION_KEY];
    arguments.values = call->inputs[ATTENTION_VALUE];
    arguments.mask = call->inputs[ATTENTION_MASK];
    arguments.output = call->outputs[0];
    return step_launch(call, step->kernel, step->blocks * GPU_BLOCK, &arguments);
}

static void list_strides(struct head_strides strides, int64_t *out)
{
    out[0] = strides.image;
    out[1] = strides.head;
    out[2] = strides.token;
}

/* Takes the input as it lies if each token's features are one aligned run, as in a joined product's
 * output. `out` gets its strides by image, head and token. */
static frl_status use_tokens(struct step_request *request, const struct attention_problem *problem,
                             size_t index, frl_dtype stored, int64_t *out)
{
    const struct shape *shape = &request->call->inputs[index].shape;
    const struct operand *operand = &request->inputs[index];
    int token_axis = index == ATTENTION_KEY ? 3 : 2;

    FRL_TRY(request->use_input(request, index, NULL));
    struct head_strides strides =
        attention_input_strides(problem, request->call, index, &operand->layout);
    if (operand->stored != stored || strides.feature != 1 ||
        (strides.image | strides.head | strides.token | operand->layout.offset) % GPU_PACK != 0) {
        int order[4] = {0, 1, 2, 3};

        order[shape->rank - 2] = shape->rank - 4 + token_axis;
        order[shape->rank - 1] = shape->rank + 1 - token_axis;
        FRL_TRY(use_stored(request, index, stored, layout_in_order(shape, order)));
        strides = attention_input_strides(problem, request->call, index, &operand->layout);
    }
    list_strides(strides, out);
    return FRL_OK;
}

frl_status gpu_plan_attention(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *mask = &call->inputs[ATTENTION_MASK].shape;
    frl_dtype stored = working_dtype(request->precision, call->inputs[0].dtype);
    struct attention_problem problem;

    if (!attention_problem_of(request->node, call, &problem))
        return FRL_OK;
    int size_class = problem.depth == 32    ? 0
                     : problem.depth == 64  ? 1
                     : problem.depth == 128 ? 2
                                            : -1;

    if (!dtype_in(stored, DTYPES_HALF) || size_class < 0 || problem.value_depth != problem.depth ||
        (problem.heads | problem.queries | problem.keys) > INT32_MAX / 2)
        return FRL_OK;
    struct attention_step step = {
        .arguments = {.heads = (int)problem.heads,
                      .queries = (int)problem.queries,
                      .key_count = (int)problem.keys,
                      .query_blocks = (int)ceil_div(problem.queries, ATTENTION_BLOCK_QUERIES),
                      .scale = problem.scale,
                      .zero_nan = problem.zero_nan},
        .kernel = KERNEL_attention_32_f16 + 2U * (unsigned)size_class + (stored == FRL_BFLOAT16),
    };
    struct attention_arguments *arguments = &step.arguments;

    step.blocks = problem.images * problem.heads * arguments->query_blocks;
    request->outputs[0] = (struct operand){.stored = stored, .layout = problem.output_layout};
    list_strides(problem.output, arguments->output_strides);
    FRL_TRY(use_tokens(request, &problem, ATTENTION_QUERY, stored, arguments->query_strides));
    FRL_TRY(use_tokens(request, &problem, ATTENTION_KEY, stored, arguments->key_strides));
    FRL_TRY(use_tokens(request, &problem, ATTENTION_VALUE, stored, arguments->value_strides));
    FRL_TRY(request->use_input(request, ATTENTION_MASK, NULL));
    if (request->inputs[ATTENTION_MASK].stored != FRL_FLOAT32)
        FRL_TRY(use_stored(request, ATTENTION_MASK, FRL_FLOAT32, layout_row_major(mask)));
    const struct head_strides mask_strides = attention_input_strides(
        &problem, call, ATTENTION_MASK, &request->inputs[ATTENTION_MASK].layout);

    list_strides(mask_strides, arguments->mask_strides);
    arguments->mask_strides[3] = mask_strides.feature;
    return step_accept(request, "attention", run_attention, &step, sizeof step);
}
