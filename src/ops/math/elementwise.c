/* Running element-wise loops over broadcast tensors. */
#include "ops/math/elementwise.h"

#include <string.h>

#include "tensor/walk.h"

enum {
    /* The buffers of all operands fit in L1. */
    BLOCK_ELEMENTS = 256,
    /* Less than this is not worth waking a thread for. */
    TASK_ELEMENTS = 32 << 10,
    LARGEST_ELEMENT = 16,
};

struct execution {
    const struct elementwise_job *job;
    struct walk walk; /* the output, then the inputs */
    int64_t total;
    atomic_bool *divided_by_zero;
};

struct block_storage {
    _Alignas(LARGEST_ELEMENT) char bytes[BLOCK_ELEMENTS * LARGEST_ELEMENT];
};

/* Remembers what it holds, as a broadcast input gives the same block again and again. */
struct input_buffer {
    struct block_storage buffer;
    int64_t offset, count;
};

static void *element_address(const struct view *view, int64_t index)
{
    return (char *)view->data + (size_t)index * frl_dtype_size(view->dtype);
}

static void repeat_first(char *bytes, size_t size, int64_t count)
{
    size_t total = size * (size_t)count;

    for (size_t filled = size; filled < total; filled *= 2)
        memcpy(bytes + filled, bytes, filled < total - filled ? filled : total - filled);
}

static const void *load_block(const struct execution *execution, int index, int64_t offset,
                              int64_t count, struct input_buffer *held)
{
    const struct view *input = execution->job->inputs[index];
    frl_dtype working = execution->job->working[index];
    /* Inputs are row-major, so the step is 0 or 1. */
    bool repeats = walk_step(&execution->walk, index + 1) == 0;

    if (!repeats && input->dtype == working && input != execution->job->output)
        return element_address(input, offset);
    if (held->offset != offset || held->count < count) {
        dtype_convert(working, held->buffer.bytes, input->dtype, element_address(input, offset),
                      repeats ? 1 : count);
        if (repeats)
            repeat_first(held->buffer.bytes, frl_dtype_size(working), count);
        held->offset = offset;
        held->count = count;
    }
    return held->buffer.bytes;
}

static void execute_task(const void *context, int64_t task, int worker)
{
    const struct execution *execution = context;
    const struct elementwise_job *job = execution->job;
    const int64_t length = walk_length(&execution->walk);
    const int64_t end = min64((task + 1) * TASK_ELEMENTS, execution->total);
    const bool converts = job->output->dtype != job->output_working;
    struct block block = {.alpha = job->alpha, .beta = job->beta};
    struct input_buffer held[ELEMENTWISE_MAX_INPUTS];
    struct block_storage results;

    for (int i = 0; i < job->input_count; i++)
        held[i].offset = held[i].count = 0;
    for (int64_t at = task * TASK_ELEMENTS; at < end; at += block.count) {
        void *destination = element_address(job->output, at);
        int64_t column = at % length;
        int64_t offsets[WALK_MAX_OPERANDS];

        walk_offsets(&execution->walk, at / length, offsets);
        block.count = min64(BLOCK_ELEMENTS, min64(length - column, end - at));
        block.output = converts ? results.bytes : destination;
        for (int i = 0; i < job->input_count; i++) {
            int64_t offset = offsets[i + 1] + column * walk_step(&execution->walk, i + 1);

            block.inputs[i] = load_block(execution, i, offset, block.count, &held[i]);
        }
        if (job->input_count == 1)
            block.inputs[1] = block.inputs[0];
        job->loop(&block);
        if (converts)
            dtype_convert(job->output->dtype, destination, job->output_working, results.bytes,
                          block.count);
    }
    if (block.divided_by_zero)
        atomic_store(execution->divided_by_zero, true);
}

frl_status elementwise_execute(const struct elementwise_job *job, struct pool *pool)
{
    const struct shape *shape = &job->output->shape;
    atomic_bool divided_by_zero = false;
    struct execution execution = {job, walk_start(shape), shape_count(shape), &divided_by_zero};

    walk_add(&execution.walk, shape, NULL);
    for (int i = 0; i < job->input_count; i++)
        walk_add(&execution.walk, &job->inputs[i]->shape, NULL);
    walk_simplify(&execution.walk);
    pool_for(pool, ceil_div(execution.total, TASK_ELEMENTS), execute_task, &execution);
    OP_CHECK(!atomic_load(&divided_by_zero), "an integer is divided by zero");
    return FRL_OK;
}

block_loop elementwise_pick_loop(const struct loops *loops, uint64_t present, frl_dtype *working)
{
    const uint64_t whole = DTYPES_INTEGER | DTYPE_BIT(FRL_BOOL);
    const struct {
        block_loop loop;
        frl_dtype working;
        uint64_t holds;
    } candidates[] = {
        {loops->text, FRL_STRING, DTYPE_BIT(FRL_STRING)},
        {loops->logical, FRL_BOOL, DTYPE_BIT(FRL_BOOL)},
        {loops->natural, FRL_UINT64, dtype_in(FRL_UINT64, present) ? whole : 0},
        {loops->integer, FRL_INT64, whole},
        {loops->single, FRL_FLOAT32, DTYPE_BIT(FRL_FLOAT32) | DTYPES_HALF},
    };

    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (candidates[i].loop && !(present & ~candidates[i].holds)) {
            *working = candidates[i].working;
            return candidates[i].loop;
        }
    }
    *working = FRL_FLOAT64;
    return loops->real;
}

frl_status elementwise_apply(const struct elementwise_params *params, const struct view *x,
                             const struct view *y, const struct view *output, struct pool *pool)
{
    frl_dtype working = FRL_UNDEFINED;
    block_loop loop = elementwise_pick_loop(
        params->loops, DTYPE_BIT(x->dtype) | (y ? DTYPE_BIT(y->dtype) : 0), &working);
    struct elementwise_job job = {
        .loop = loop,
        .alpha = params->alpha,
        .beta = params->beta,
        .output = output,
        .output_working = params->loops->predicate ? FRL_BOOL : working,
        .input_count = y ? 2 : 1,
        .inputs = {x, y},
        .working = {working, working},
    };

    return elementwise_execute(&job, pool);
}

frl_status elementwise_parse(const struct node *node, struct region *region, void *params)
{
    const struct elementwise_variant *variant = node->op->variant;
    struct elementwise_params *parsed = params;

    *parsed = (struct elementwise_params){variant->loops, variant->alpha.by_default,
                                          variant->beta.by_default};
    if (variant->alpha.attribute)
        FRL_TRY(attribute_float(node, variant->alpha.attribute, &parsed->alpha));
    if (variant->beta.attribute)
        FRL_TRY(attribute_float(node, variant->beta.attribute, &parsed->beta));
    return variant->choose ? variant->choose(node, parsed) : FRL_OK;
}

frl_status elementwise_broadcast(const struct op_call *call, struct shape *out)
{
    *out = call->inputs[0].shape;
    for (size_t i = 1; i < call->input_count; i++)
        FRL_TRY(shape_broadcast(out, &call->inputs[i].shape, out));
    return FRL_OK;
}

frl_status elementwise_shape(const struct op_call *call)
{
    const struct elementwise_params *params = call->params;

    call->outputs[0].dtype = params->loops->predicate ? FRL_BOOL : call->inputs[0].dtype;
    return elementwise_broadcast(call, &call->outputs[0].shape);
}

frl_status elementwise_run(const struct op_call *call)
{
    const struct view *output = &call->outputs[0];

    FRL_TRY(elementwise_apply(call->params, &call->inputs[0],
                              call->input_count > 1 ? &call->inputs[1] : NULL, output, call->pool));
    for (size_t i = 2; i < call->input_count; i++)
        FRL_TRY(elementwise_apply(call->params, output, &call->inputs[i], output, call->pool));
    return FRL_OK;
}
