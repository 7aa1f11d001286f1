/* The gathers, from data as it lies. */
#include "ops/index/gather.h"

#include "backend/cpu/movement/layouts.h"
#include "backend/cpu/movement/plans.h"

struct gather_args {
    struct gather gather;
    struct view indices;
};

static frl_status run_gather(const struct step_call *call)
{
    const struct gather_args *args = call->args;
    struct view indices = args->indices;

    indices.data = call->inputs[1];
    return gather_rows(&args->gather, call->inputs[0], &indices, call->outputs[0], call->pool);
}

/* Whether the data, with its axes in this order, is tables of contiguous rows. */
static bool find_tables(const struct step_request *request, int axis, const int *order,
                        struct gather *out)
{
    const struct shape *data = &request->call->inputs[0].shape;
    const int64_t size = (int64_t)frl_dtype_size(request->inputs[0].stored);
    struct shape shape = {data->rank};
    struct layout layout = {0};
    int64_t table_stride = 0, step = 0;
    int place = 0;

    for (int level = 0; level < data->rank; level++) {
        shape.dims[level] = data->dims[order[level]];
        layout.strides[level] = request->inputs[0].layout.strides[order[level]];
        place = order[level] == axis ? level : place;
    }
    if (!layout_merges(&shape, &layout, 0, place, &table_stride) ||
        !layout_merges(&shape, &layout, place + 1, shape.rank, &step) || step != 1)
        return false;
    *out = (struct gather){.tables = shape_span(&shape, 0, place),
                           .table_stride = table_stride * size,
                           .rows = shape.dims[place],
                           .row_stride = layout.strides[place] * size,
                           .row_bytes = shape_span(&shape, place + 1, shape.rank) * size};
    return true;
}

/* The indices' axes take the place of the one that they index. */
static struct layout gathered_layout(const struct op_call *call, int axis, const int *order)
{
    const int added = call->inputs[1].shape.rank;
    int result[MAX_RANK] = {0};
    int count = 0;

    for (int level = 0; level < call->inputs[0].shape.rank; level++) {
        if (order[level] != axis)
            result[count++] = order[level] < axis ? order[level] : order[level] + added - 1;
        for (int i = 0; order[level] == axis && i < added; i++)
            result[count++] = axis + i;
    }
    return layout_in_order(&call->outputs[0].shape, result);
}

static frl_status use_dense(struct step_request *request, struct layout layout)
{
    return request->use_input(request, 0, &(struct operand){request->inputs[0].stored, layout});
}

frl_status cpu_plan_gather(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *data = &call->inputs[0].shape;
    struct gather_args args = {.indices = call->inputs[1]};
    int order[MAX_RANK];
    int axis = 0;

    FRL_TRY(shape_axis(((const struct axis_params *)call->params)->axis, data->rank, &axis));
    FRL_TRY(follow_input_storage(request));
    FRL_TRY(step_use_row_major(request, 1));
    input_axis_order(request, 0, order);
    if (!find_tables(request, axis, order, &args.gather)) {
        FRL_TRY(use_dense(request, layout_in_order(data, order)));
        find_tables(request, axis, order, &args.gather);
    }
    request->outputs[0].layout = gathered_layout(call, axis, order);
    return step_accept(request, "gather", run_gather, &args, sizeof args);
}

struct slices_args {
    struct addresses addresses;
    struct view data, indices;
};

static frl_status run_slices(const struct step_call *call)
{
    const struct slices_args *args = call->args;
    struct view data = args->data, indices = args->indices;

    data.data = call->inputs[0];
    indices.data = call->inputs[1];
    return gather_slices(&args->addresses, &data, &indices, call->outputs[0], call->pool);
}

frl_status cpu_plan_gather_slices(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *data = &call->inputs[0].shape;
    const struct layout *layout = &request->inputs[0].layout;
    struct slices_args args = {.indices = call->inputs[1]};
    int64_t step = 0;

    FRL_TRY(follow_input_storage(request));
    FRL_TRY(step_use_row_major(request, 1));
    FRL_TRY(addresses_resolve(call, layout, &args.addresses));
    const int first = args.addresses.axis + args.addresses.depth;

    if (args.addresses.slice > 1 &&
        (!layout_merges(data, layout, first, data->rank, &step) || step != 1)) {
        FRL_TRY(use_dense(request, layout_row_major(data)));
        FRL_TRY(addresses_resolve(call, layout, &args.addresses));
    }
    args.data = (struct view){request->inputs[0].stored, *data, NULL};
    return step_accept(request, "gather", run_slices, &args, sizeof args);
}
