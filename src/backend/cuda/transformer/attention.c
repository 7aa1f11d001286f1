/* Attention on the GPU, as one kernel. For heads that are wider than that takes, its body runs. */
#include "ops/fused/attention.h"
#include "backend/cuda/transformer/transformer.h"

enum {
    MOST_SPLITS = 32,
    /* Positions and their sums must fit an int. */
    LONGEST_AXIS = INT32_MAX / 4
};

struct attention_step {
    struct attention_arguments arguments;
    enum gpu_kernel kernel;
    struct grid grid;
    bool has_counts;
    struct present_copy *copies;
    struct copy_arguments *copy_arguments;
    int copy_count;
};

static frl_status describe_bad_count(const int64_t *figures)
{
    FRL_TRY(attention_refuse_count(figures[0], figures[1]), "Attention");
    return FRL_OK;
}

static frl_status run_attention(const struct step_call *call)
{
    const struct attention_step *step = call->args;
    struct attention_arguments arguments = step->arguments;
    void *const *sources = step->copy_count > 0 ? call->outputs : call->inputs;

    for (int i = 0; i < step->copy_count; i++) {
        const struct present_copy *copy = &step->copies[i];
        struct copy_arguments copying = step->copy_arguments[i];

        copying.walk.data[0] = (char *)call->outputs[copy->output] + copy->offset * copying.size;
        copying.walk.data[1] = call->inputs[copy->input];
        FRL_TRY(gpu_copy(call->queue->gpu, call->queue->stream, copying));
    }
    arguments.query.data = call->inputs[ATTENTION_QUERY];
    arguments.keys.data = sources[ATTENTION_KEY];
    arguments.values.data = sources[ATTENTION_VALUE];
    arguments.mask.data = call->inputs[ATTENTION_MASK];
    arguments.output.data = call->outputs[0];
    arguments.parts = call->scratch;
    if (step->has_counts) {
        arguments.counts = call->inputs[ATTENTION_KEY_COUNTS];
        FRL_TRY(step_prepare_fault(call, describe_bad_count, &arguments.report));
    }
    if (arguments.splits > 1)
        FRL_TRY(step_get_counters(call, &arguments.finished));
    return step_launch_grid(call, step->kernel, step->grid, &arguments);
}

static struct gpu_heads heads_of(struct head_strides strides, const struct operand *operand,
                                 int64_t features, int64_t run)
{
    const int64_t all = strides.image | strides.head | strides.token | operand->layout.offset;

    return (struct gpu_heads){
        NULL,
        strides.image,
        strides.head,
        strides.token,
        strides.feature,
        operand->stored,
        .packed = strides.feature == 1 && (all | features) % run == 0,
    };
}

/* As it lies, if it has the right type: a joined product's output is read in place. */
static frl_status use_heads(struct step_request *request, const struct attention_problem *problem,
                            size_t index, frl_dtype stored, struct gpu_heads *out)
{
    const struct shape *shape = &request->call->inputs[index].shape;
    const struct operand *operand = &request->inputs[index];
    const int64_t features = index == ATTENTION_MASK    ? 0
                             : index == ATTENTION_VALUE ? problem->value_depth
                                                        : problem->depth;

    FRL_TRY(request->use_input(request, index, NULL));
    if (operand->stored != stored)
        FRL_TRY(use_stored(request, index, stored, layout_like(shape, &operand->layout)));
    *out = heads_of(
        attention_input_strides(problem, request->call, index, &operand->layout), operand, features,
        index == ATTENTION_MASK ? 2 : OPERAND_ALIGNMENT / (int64_t)frl_dtype_size(stored));
    return FRL_OK;
}

static frl_status use_presents(struct step_request *request,
                               const struct attention_problem *problem, frl_dtype stored,
                               struct attention_step *step)
{
    const struct op_call *call = request->call;
    const int64_t size = (int64_t)frl_dtype_size(stored);

    FRL_TRY(REGION_NEW(request->region, step->copies, PRESENT_COPIES));
    FRL_TRY(REGION_NEW(request->region, step->copy_arguments, PRESENT_COPIES));
    for (int i = 0; i < PRESENT_COPIES; i++) {
        const size_t input = attention_copied_input(i);

        if (!op_has_input(call, input))
            continue;
        FRL_TRY(request->use_input(request, input, NULL));
        struct present_copy *copy = &step->copies[step->copy_count];
        struct copy_arguments *copying = &step->copy_arguments[step->copy_count++];

        *copy = attention_present_copy(problem, call, i, &request->inputs[input].layout);
        *copying = (struct copy_arguments){gpu_walk_from(&copy->walk), (int)size};
        copying->walk.dtypes[0] = request->outputs[copy->output].stored = stored;
        copying->walk.dtypes[1] = request->inputs[input].stored;
    }
    step->arguments.keys = heads_of(attention_present_strides(call, ATTENTION_PRESENT_KEY),
                                    &request->outputs[ATTENTION_PRESENT_KEY], problem->depth,
                                    OPERAND_ALIGNMENT / size);
    step->arguments.values = heads_of(attention_present_strides(call, ATTENTION_PRESENT_VALUE),
                                      &request->outputs[ATTENTION_PRESENT_VALUE],
                                      problem->value_depth, OPERAND_ALIGNMENT / size);
    return FRL_OK;
}

static frl_status use_operands(struct step_request *request,
                               const struct attention_problem *problem, frl_dtype stored,
                               struct attention_step *step)
{
    struct attention_arguments *arguments = &step->arguments;
    const frl_dtype mask = request->call->inputs[ATTENTION_MASK].dtype;

    FRL_TRY(use_heads(request, problem, ATTENTION_QUERY, stored, &arguments->query));
    if (problem->has_presents) {
        FRL_TRY(use_presents(request, problem, stored, step));
    } else {
        FRL_TRY(use_heads(request, problem, ATTENTION_KEY, stored, &arguments->keys));
        FRL_TRY(use_heads(request, problem, ATTENTION_VALUE, stored, &arguments->values));
    }
    if (op_has_input(request->call, ATTENTION_MASK))
        FRL_TRY(use_heads(request, problem, ATTENTION_MASK, mask == FRL_BOOL ? mask : FRL_FLOAT32,
                          &arguments->mask));
    arguments->mask.packed &= mask != FRL_BOOL;
    if (problem->has_counts)
        FRL_TRY(step_use_row_major(request, ATTENTION_KEY_COUNTS));
    request->outputs[0] = (struct operand){.stored = stored, .layout = problem->output_layout};
    arguments->output = heads_of(problem->output, &request->outputs[0], problem->value_depth,
                                 OPERAND_ALIGNMENT / (int64_t)frl_dtype_size(stored));
    return FRL_OK;
}

/* The keys are split only as far as it takes to give every multiprocessor a block. */
static void choose_grid(struct step_request *request, const struct attention_problem *problem,
                        frl_dtype stored, struct attention_step *step)
{
    struct attention_arguments *arguments = &step->arguments;
    const int64_t size = (int64_t)frl_dtype_size(stored), rows = problem->queries * problem->group;
    const int64_t sets = problem->images * arguments->key_heads * arguments->row_blocks;
    const int64_t processors = min64(gpu_of(request->backend)->card->processors, QUEUE_COUNTERS);
    int64_t depth = ATTENTION_LEAST_DEPTH;

    step->kernel = kernel_for(KERNEL_attention_32_f32, stored);
    for (; depth < max64(problem->depth, problem->value_depth); depth *= 2)
        step->kernel += KERNEL_attention_64_f32 - KERNEL_attention_32_f32;
    const int64_t tile = ATTENTION_TILE_KEYS(depth, size), tiles = ceil_div(problem->visible, tile);
    /* Adding a full block's parts takes as long as a few tiles. */
    const int64_t least_tiles = rows > ATTENTION_BLOCK_ROWS / 4 ? 4 : 1;

    arguments->splits = (int)clamp64(min64(processors / sets, tiles / least_tiles), 1, MOST_SPLITS);
    step->grid = (struct grid){
        sets * arguments->splits,
        (size_t)((ATTENTION_BLOCK_ROWS + 2 * tile) * (depth * size + ATTENTION_ROW_PADDING_BYTES))};
    if (arguments->splits > 1)
        request->scratch_bytes = (size_t)(step->grid.blocks * min64(rows, ATTENTION_BLOCK_ROWS) *
                                          (depth + ATTENTION_ROW_FIGURES)) *
                                 sizeof(float);
}

frl_status gpu_plan_attention(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct attention_problem problem;

    if (!is_float_call(request) || !attention_problem_of(request->node, call, &problem) ||
        max64(problem.depth, problem.value_depth) > ATTENTION_MOST_DEPTH ||
        max64(problem.heads * problem.queries, problem.keys) > LONGEST_AXIS ||
        (op_has_input(call, ATTENTION_MASK) &&
         !dtype_in(call->inputs[ATTENTION_MASK].dtype, GPU_FLOATS | DTYPE_BIT(FRL_BOOL))))
        return FRL_OK;
    /* A decoder's few queries follow its cache, which would cost more to convert than to read. */
    const frl_dtype stored = problem.queries < problem.keys / 4
                                 ? request->inputs[ATTENTION_KEY].stored
                                 : working_dtype(request->precision, call->inputs[0].dtype);
    struct attention_step step = {
        .arguments = {.key_heads = (int)(problem.heads / problem.group),
                      .group = (int)problem.group,
                      .queries = (int)problem.queries,
                      .key_count = (int)problem.keys,
                      .depth = (int)problem.depth,
                      .value_depth = (int)problem.value_depth,
                      .past = (int)problem.past,
                      .before = (int)min64(problem.before, 2 * LONGEST_AXIS),
                      .after = (int)min64(problem.after, 2 * LONGEST_AXIS),
                      .visible = (int)problem.visible,
                      .row_blocks =
                          (int)ceil_div(problem.queries * problem.group, ATTENTION_BLOCK_ROWS),
                      .scale = problem.scale,
                      .softcap = problem.softcap,
                      .is_standard = problem.is_standard,
                      .zero_nan = problem.zero_nan,
                      .keeps_float32 = request->precision == FRL_PRECISION_FP32},
        .has_counts = problem.has_counts,
    };

    FRL_TRY(use_operands(request, &problem, stored, &step));
    choose_grid(request, &problem, stored, &step);
    return step_accept(request, "attention", run_attention, &step, sizeof step);
}
