/* Turning indices into offsets. */
#include "ops/index/addresses.h"

static frl_status resolve_elements(const struct shape *indices, int64_t axis, struct addresses *out)
{
    bool fits = indices->rank == out->data.rank;

    FRL_TRY(shape_axis(axis, out->data.rank, &out->axis));
    for (int i = 0; fits && i < indices->rank; i++)
        fits = i == out->axis || indices->dims[i] <= out->data.dims[i];
    OP_CHECK(fits, "the indices %s do not fit the data %s", shape_format(indices).text,
             shape_format(&out->data).text);
    out->selected = *indices;
    out->depth = 1;
    out->slice = 1;
    return FRL_OK;
}

static frl_status resolve_tuples(const struct shape *indices, int64_t batch_dims,
                                 struct addresses *out)
{
    const struct shape *data = &out->data;
    bool fits = batch_dims >= 0 && batch_dims < min64(indices->rank, data->rank) &&
                indices->dims[indices->rank - 1] <= data->rank - batch_dims;

    for (int i = 0; fits && i < batch_dims; i++)
        fits = indices->dims[i] == data->dims[i];
    OP_CHECK(fits, "the indices %s do not fit the data %s with %" PRId64 " batch dimension(s)",
             shape_format(indices).text, shape_format(data).text, batch_dims);
    out->axis = (int)batch_dims;
    out->depth = (int)indices->dims[indices->rank - 1];
    out->slice = shape_span(data, out->axis + out->depth, data->rank);
    out->selected = *indices;
    out->selected.rank--;
    for (int i = out->axis + out->depth; i < data->rank; i++)
        FRL_TRY(shape_append(&out->selected, data->dims[i]));
    return FRL_OK;
}

frl_status addresses_resolve(const struct op_call *call, const struct layout *layout,
                             struct addresses *out)
{
    const struct address_params *params = call->params;
    struct shape positions = call->inputs[1].shape;

    *out = (struct addresses){.data = call->inputs[0].shape};
    FRL_TRY(argument_check_dtype(&call->inputs[1], DTYPES_INDEX, "indices"));
    FRL_TRY(params->tuples ? resolve_tuples(&positions, params->batch_dims, out)
                           : resolve_elements(&positions, params->along.axis, out));
    out->layout = layout ? *layout : layout_row_major(&out->data);
    struct layout own = out->layout;

    for (int axis = out->axis; axis < (params->tuples ? MAX_RANK : out->axis + 1); axis++)
        own.strides[axis] = 0;
    positions.rank -= params->tuples;
    out->count = shape_count(&positions);
    if (out->count > 0)
        out->walk = walk_of_copy(&positions, NULL, &own);
    return FRL_OK;
}

frl_status addresses_check(const struct addresses *addresses, const struct view *indices)
{
    const int64_t *sizes = addresses->data.dims + addresses->axis;

    for (int64_t slice = 0, i = 0; slice < addresses->count; slice++) {
        for (int level = 0; level < addresses->depth; level++)
            FRL_TRY(index_check(index_read(indices, i++), sizes[level]));
    }
    return FRL_OK;
}

struct address_run addresses_run(const struct addresses *addresses, int64_t first, int64_t end)
{
    const struct walk *walk = &addresses->walk;
    const int64_t length = walk_length(walk), step = walk_step(walk, 1);
    const int64_t row = floor_div(first, length);
    int64_t starts[WALK_MAX_OPERANDS];

    walk_offsets(walk, row, starts);
    return (struct address_run){min64(end, (row + 1) * length),
                                starts[1] + (first - row * length) * step, step};
}
