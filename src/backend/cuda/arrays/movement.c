/* Gather on the GPU. */
#include "backend/cuda/arrays/arrays.h"

static frl_status describe_bad_index(const int64_t *figures)
{
    return FRL_FAIL(FRL_INVALID_ARGUMENT,
                    "Gather: index %" PRId64 " is out of range for a dimension of %" PRId64,
                    figures[0], figures[1]);
}

static frl_status run_gather(const struct step_call *call)
{
    struct gather_arguments arguments = *(const struct gather_arguments *)call->args;

    FRL_TRY(step_prepare_fault(call, describe_bad_index, &arguments.report));
    arguments.data = arguments.data ? arguments.data : call->inputs[0];
    arguments.indices = call->inputs[1];
    arguments.output = call->outputs[0];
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
    int64_t size = min64(row_bytes & -row_bytes, GPU_WIDEST_ACCESS);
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
