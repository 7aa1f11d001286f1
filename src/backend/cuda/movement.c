/* Copies, Concat and Gather on the GPU. */
#include "backend/cuda/lowerings.h"

enum {
    WIDEST_ACCESS = 16
};

/* Whether pairs of neighbouring elements can move as one. */
static bool can_widen(const struct copy_arguments *arguments)
{
    const struct gpu_walk *walk = &arguments->walk;
    int last = walk->rank - 1;
    bool can = walk->dtypes[0] == walk->dtypes[1] && arguments->size < WIDEST_ACCESS &&
               walk->dims[last] % 2 == 0;

    for (int operand = 0; operand < 2; operand++) {
        can &= walk->strides[operand][last] == 1 &&
               (uintptr_t)walk->data[operand] % (2 * (size_t)arguments->size) == 0;
        for (int axis = 0; axis < last; axis++)
            can &= walk->strides[operand][axis] % 2 == 0;
    }
    return can;
}

frl_status gpu_copy(const struct gpu *gpu, CUstream stream, struct copy_arguments arguments)
{
    struct gpu_walk *walk = &arguments.walk;

    for (; can_widen(&arguments); arguments.size *= 2) {
        walk->count /= 2;
        walk->dims[walk->rank - 1] /= 2;
        for (int axis = 0; axis < walk->rank - 1; axis++) {
            walk->strides[0][axis] /= 2;
            walk->strides[1][axis] /= 2;
        }
    }
    return gpu_launch(gpu, stream, KERNEL_copy, walk->count, &arguments);
}

/* One copy for each input, to its own place in the output. */
struct piece {
    struct copy_arguments copy;
    int64_t byte_offset;
};

struct pieces {
    const struct piece *items;
    size_t count;
};

static frl_status run_pieces(const struct step_call *call)
{
    const struct pieces *pieces = call->args;

    for (size_t i = 0; i < pieces->count; i++) {
        struct copy_arguments arguments = pieces->items[i].copy;

        arguments.walk.data[0] = (char *)call->outputs[0] + pieces->items[i].byte_offset;
        arguments.walk.data[1] = call->inputs[i];
        FRL_TRY(gpu_copy(call->queue->gpu, call->queue->stream, arguments));
    }
    return FRL_OK;
}

static frl_status accept_pieces(struct step_request *request, const char *name, int axis)
{
    const struct operand *output = &request->outputs[0];
    int64_t size = (int64_t)frl_dtype_size(output->stored);
    struct piece *items = NULL;
    int64_t position = 0;

    FRL_TRY(REGION_NEW(request->region, items, request->call->input_count));
    for (size_t i = 0; i < request->call->input_count; i++) {
        const struct shape *shape = &request->call->inputs[i].shape;
        struct walk walk = walk_of_copy(shape, &output->layout, &request->inputs[i].layout);

        items[i] = (struct piece){{gpu_walk_from(&walk), (int)size},
                                  position * output->layout.strides[axis] * size};
        items[i].copy.walk.dtypes[0] = output->stored;
        items[i].copy.walk.dtypes[1] = request->inputs[i].stored;
        position += shape->dims[axis];
    }
    return step_accept(request, name, run_pieces,
                       &(struct pieces){items, request->call->input_count}, sizeof(struct pieces));
}

frl_status gpu_plan_copy(struct step_request *request)
{
    return accept_pieces(request, "copy", 0);
}

frl_status gpu_plan_concat(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *output = &call->outputs[0].shape;
    struct layout channels_last = layout_channels_last(&call->inputs[0].shape);
    int axis = 0;

    FRL_TRY(shape_axis(*(const int64_t *)call->params, output->rank, &axis));
    for (size_t i = 0; i < call->input_count; i++)
        FRL_TRY(request->use_input(request, i, NULL));
    follow_inputs(request);
    if (!layout_is_row_major(&call->inputs[0].shape, &request->inputs[0].layout) &&
        layout_equal(&call->inputs[0].shape, &request->inputs[0].layout, &channels_last))
        request->outputs[0].layout = layout_channels_last(output);
    return accept_pieces(request, "concat", axis);
}

static frl_status run_gather(const struct step_call *call)
{
    struct gather_arguments arguments = *(const struct gather_arguments *)call->args;
    struct queue *queue = call->queue;

    if (!queue->fault) {
        DRIVER_TRY(cuMemHostAlloc, (void **)&queue->fault, sizeof *queue->fault,
                   CU_MEMHOSTALLOC_DEVICEMAP);
        queue->fault->raised = 0;
    }
    arguments.data = arguments.data ? arguments.data : call->inputs[0];
    arguments.indices = call->inputs[1];
    arguments.output = call->outputs[0];
    arguments.fault = queue->fault;
    return step_launch(call, KERNEL_gather, arguments.count, &arguments);
}

static frl_status plan_gather(struct step_request *request)
{
    const struct view *data = &request->call->inputs[0];
    const struct view *indices = &request->call->inputs[1];
    frl_dtype stored =
        request->state ? working_dtype(request->precision, data->dtype) : request->inputs[0].stored;
    int axis = 0;

    FRL_TRY(shape_axis(*(const int64_t *)request->call->params, data->shape.rank, &axis));
    if (!request->state)
        FRL_TRY(use_stored(request, 0, stored, layout_row_major(&data->shape)));
    FRL_TRY(step_use_row_major(request, 1));
    request->outputs[0].stored = stored;

    int64_t row_bytes =
        shape_span(&data->shape, axis + 1, data->shape.rank) * (int64_t)frl_dtype_size(stored);
    int64_t size = min64(row_bytes & -row_bytes, WIDEST_ACCESS);
    struct gather_arguments arguments = {
        .data = request->state,
        .index_dtype = indices->dtype,
        .size = (int)size,
        .index_count = shape_count(&indices->shape),
        .length = data->shape.dims[axis],
        .units = row_bytes / size,
    };
    arguments.count = shape_span(&data->shape, 0, axis) * arguments.index_count * arguments.units;
    return step_accept(request, "gather", run_gather, &arguments, sizeof arguments);
}

/* An embedding table is a weight, and is kept in the working precision. */
frl_status gpu_lower_gather(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct constant *table = node->inputs[0]->constant;

    out->plan = plan_gather;
    if (!table || table->view.shape.rank != 2 ||
        shape_count(&table->view.shape) <= SMALL_CONSTANT ||
        !dtype_in(table->view.dtype, GPU_FLOATS))
        return FRL_OK;
    out->packed_inputs = INPUT_BIT(0);
    return pack_weight(lowering, table, WEIGHT_AS_IS, 0, &out->state);
}
