/* The steps before a decoder's attention: positions, rotation, and writing the caches. Lengths are
 * read on the GPU, so one recorded graph serves every token. */
#include "ops/contrib/cache.h"
#include "backend/cuda/transformer/transformer.h"
#include "ops/arguments.h"
#include "ops/index/elements.h"
#include "ops/index/tensor_scatter.h"
#include "ops/nn/rotary.h"

static frl_status describe_bad_length(const int64_t *figures)
{
    FRL_TRY(cache_refuse_position(figures[0], figures[1], figures[2]), "GroupQueryAttention");
    return FRL_OK;
}

static frl_status describe_bad_past(const int64_t *figures)
{
    FRL_TRY(cache_refuse_past(figures[0], figures[2]), "GroupQueryAttention");
    return FRL_OK;
}

static frl_status describe_bad_start(const int64_t *figures)
{
    FRL_TRY(tensor_scatter_refuse(figures[0], figures[1], figures[2] + figures[1]),
            "TensorScatter");
    return FRL_OK;
}

static frl_status describe_bad_position(const int64_t *figures)
{
    FRL_TRY(rotary_refuse_position(figures[0], figures[1]), "RotaryEmbedding");
    return FRL_OK;
}

static frl_status run_token_positions(const struct step_call *call)
{
    struct token_positions_arguments arguments =
        *(const struct token_positions_arguments *)call->args;

    arguments.last = call->inputs[0];
    arguments.positions = call->outputs[0];
    arguments.counts = call->outputs[1];
    FRL_TRY(step_prepare_fault(call, describe_bad_length, &arguments.report));
    return step_launch(call, KERNEL_token_positions, arguments.images * arguments.tokens,
                       &arguments);
}

frl_status gpu_plan_token_positions(struct step_request *request)
{
    const int64_t *dims = request->call->outputs[0].shape.dims;
    struct token_positions_arguments arguments = {.images = dims[0], .tokens = dims[1]};

    FRL_TRY(argument_int(&request->call->inputs[1], "total_sequence_length", &arguments.total));
    FRL_TRY(step_use_row_major(request, 0));
    return step_accept(request, "positions", run_token_positions, &arguments, sizeof arguments);
}

/* Of [images, heads, tokens, depth], or [images, tokens, heads * depth]. */
static struct gpu_heads heads_at(const struct operand *operand, int rank, int64_t depth)
{
    const int64_t *strides = operand->layout.strides;

    if (rank == 3)
        return (struct gpu_heads){NULL,       strides[0], depth * strides[2],
                                  strides[1], strides[2], operand->stored};
    return (struct gpu_heads){NULL,       strides[0], strides[1],
                              strides[2], strides[3], operand->stored};
}

static frl_status run_rotate(const struct step_call *call)
{
    struct rotate_arguments arguments = *(const struct rotate_arguments *)call->args;

    arguments.input.data = call->inputs[ROTARY_INPUT];
    arguments.cosines = call->inputs[ROTARY_COSINES];
    arguments.sines = call->inputs[ROTARY_SINES];
    arguments.positions = call->inputs[ROTARY_POSITIONS];
    arguments.output.data = call->outputs[0];
    FRL_TRY(step_prepare_fault(call, describe_bad_position, &arguments.report));
    return step_launch(call, KERNEL_rotate,
                       arguments.images * arguments.tokens * arguments.heads * arguments.depth,
                       &arguments);
}

frl_status gpu_plan_rotary(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct view *cache = &call->inputs[ROTARY_COSINES];
    const int rank = call->inputs[ROTARY_INPUT].shape.rank;
    struct rotary_geometry geometry;
    const struct heads *heads = &geometry.heads;

    if (!is_float_call(request))
        return FRL_OK;
    FRL_TRY(rotary_resolve(call, &geometry));
    FRL_TRY(request->use_input(request, ROTARY_INPUT, NULL));
    for (size_t i = ROTARY_COSINES; i <= ROTARY_POSITIONS; i++)
        FRL_TRY(step_use_row_major(request, i));
    request->outputs[0].stored = request->inputs[ROTARY_INPUT].stored;
    const struct rotate_arguments arguments = {
        .input = heads_at(&request->inputs[ROTARY_INPUT], rank, heads->size),
        .output = heads_at(&request->outputs[0], rank, heads->size),
        .cache_dtype = cache->dtype,
        .position_dtype = call->inputs[ROTARY_POSITIONS].dtype,
        .images = heads->batch,
        .heads = heads->count,
        .tokens = heads->length,
        .depth = heads->size,
        .pairs = geometry.pairs,
        .cache_rows = cache->shape.dims[0],
        .image_stride = geometry.tokens.strides[0],
        .token_stride = geometry.tokens.strides[1],
        .interleaved = ((const struct rotary_params *)call->params)->interleaved,
    };

    return step_accept(request, "rotate", run_rotate, &arguments, sizeof arguments);
}

struct write_step {
    struct write_cache_arguments arguments;
    size_t added, past, starts; /* the inputs */
};

static frl_status run_write(const struct step_call *call)
{
    const struct write_step *step = call->args;
    struct write_cache_arguments arguments = step->arguments;

    arguments.added.data = call->inputs[step->added];
    arguments.past.data = call->inputs[step->past];
    arguments.starts = call->inputs[step->starts];
    arguments.cache.data = call->outputs[0];
    arguments.in_place = arguments.past.data == arguments.cache.data;
    FRL_TRY(step_prepare_fault(call, arguments.clears_rest ? describe_bad_past : describe_bad_start,
                               &arguments.report));
    return step_launch(call, KERNEL_write_cache,
                       arguments.images * arguments.heads * arguments.depth *
                           (arguments.in_place ? arguments.tokens : arguments.capacity),
                       &arguments);
}

/* A row-major operand as [images, heads, tokens, depth], with its tokens along `axis`. */
static frl_status use_as_heads(struct step_request *request, size_t index, int axis,
                               struct gpu_heads *out)
{
    const struct shape *shape = &request->call->inputs[index].shape;
    const int64_t depth = shape_span(shape, axis + 1, shape->rank),
                  head = shape->dims[axis] * depth;

    FRL_TRY(use_stored(request, index, request->inputs[index].stored, layout_row_major(shape)));
    *out = (struct gpu_heads){NULL, shape_span(shape, 1, shape->rank), head, depth,
                              1,    request->inputs[index].stored};
    return FRL_OK;
}

/* The cache is stored as the past is, so that it can be the same memory. */
static frl_status accept_write(struct step_request *request, int axis, struct write_step step)
{
    const struct op_call *call = request->call;
    const struct shape *cache = &call->outputs[0].shape;
    struct write_cache_arguments *arguments = &step.arguments;

    arguments->images = cache->dims[0];
    arguments->heads = shape_span(cache, 1, axis);
    arguments->tokens = call->inputs[step.added].shape.dims[axis];
    arguments->capacity = cache->dims[axis];
    arguments->depth = shape_span(cache, axis + 1, cache->rank);
    arguments->start_dtype = call->inputs[step.starts].dtype;
    FRL_TRY(step_use_row_major(request, step.starts));
    if (cache->rank == 4 && axis == 2) {
        FRL_TRY(request->use_input(request, step.added, NULL));
        arguments->added = heads_at(&request->inputs[step.added], cache->rank, arguments->depth);
    } else {
        FRL_TRY(use_as_heads(request, step.added, axis, &arguments->added));
    }
    if (op_has_input(call, step.past) && shape_count(&call->inputs[step.past].shape) > 0) {
        FRL_TRY(use_as_heads(request, step.past, axis, &arguments->past));
        request->outputs[0].stored = arguments->past.dtype;
        request->updates_in_place = true;
    }
    arguments->cache = (struct gpu_heads){NULL,
                                          shape_span(cache, 1, cache->rank),
                                          arguments->capacity * arguments->depth,
                                          arguments->depth,
                                          1,
                                          request->outputs[0].stored};
    return step_accept(request, "write_cache", run_write, &step, sizeof step);
}

frl_status gpu_plan_append_cache(struct step_request *request)
{
    const struct view *inputs = request->call->inputs;
    const int64_t tokens = inputs[0].shape.dims[2];
    const struct write_step step = {
        {.start_stride = tokens,
         .latest_start =
             min64(inputs[3].shape.dims[2], request->call->outputs[0].shape.dims[2] - tokens),
         .clears_rest = true},
        .added = 0,
        .starts = 1,
        .past = 3,
    };

    return is_float_call(request) ? accept_write(request, 2, step) : FRL_OK;
}

frl_status gpu_plan_tensor_scatter(struct step_request *request)
{
    const struct tensor_scatter_params *params = request->call->params;
    const struct view *inputs = request->call->inputs;
    const int axis = (int)index_wrap(params->along.axis, inputs[0].shape.rank);
    const struct write_step step = {
        {.start_stride = 1,
         .latest_start = inputs[0].shape.dims[axis] - inputs[1].shape.dims[axis],
         .circular = params->circular},
        .past = 0,
        .added = 1,
        .starts = 2,
    };

    return is_float_call(request) ? accept_write(request, axis, step) : FRL_OK;
}
