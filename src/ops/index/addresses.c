/* Turning indices into offsets. */
#include "ops/index/addresses.h"

#include "ops/index/elements.h"

static frl_status resolve_elements(int64_t axis, struct addresses *out)
{
    const struct shape *indices = &out->indices->shape;
    bool fits = indices->rank == out->data->rank;

    FRL_TRY(shape_axis(axis, out->data->rank, &out->axis));
    for (int i = 0; fits && i < indices->rank; i++)
        fits = i == out->axis || indices->dims[i] <= out->data->dims[i];
    OP_CHECK(fits, "the indices %s do not fit the data %s", shape_format(indices).text,
             shape_format(out->data).text);
    out->selected = *indices;
    out->depth = 1;
    out->slice = 1;
    return FRL_OK;
}

static frl_status resolve_tuples(int64_t batch_dims, struct addresses *out)
{
    const struct shape *indices = &out->indices->shape;
    const struct shape *data = out->data;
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

frl_status addresses_resolve(const struct op_call *call, struct addresses *out)
{
    const struct address_params *params = call->params;
    struct shape positions = call->inputs[1].shape;

    *out = (struct addresses){.indices = &call->inputs[1], .data = &call->inputs[0].shape};
    FRL_TRY(argument_check_dtype(out->indices, DTYPES_INDEX, "indices"));
    FRL_TRY(params->tuples ? resolve_tuples(params->batch_dims, out)
                           : resolve_elements(params->along.axis, out));
    out->layout = layout_row_major(out->data);
    struct layout own = out->layout;

    for (int axis = out->axis; axis < (params->tuples ? MAX_RANK : out->axis + 1); axis++)
        own.strides[axis] = 0;
    positions.rank -= params->tuples;
    out->count = shape_count(&positions);
    if (out->count > 0)
        out->walk = walk_of_copy(&positions, NULL, &own);
    return FRL_OK;
}

frl_status addresses_read(const struct addresses *addresses, int64_t first, int64_t count,
                          int64_t *offsets)
{
    const struct view indices = *addresses->indices;
    const struct walk *walk = &addresses->walk;
    int64_t length = walk_length(walk);
    int64_t step = walk_step(walk, 1);

    for (int64_t i = 0; i < count;) {
        int64_t starts[WALK_MAX_OPERANDS] = {0};

        walk_offsets(walk, (first + i) / length, starts);
        for (int64_t column = (first + i) % length; column < length && i < count; column++)
            offsets[i++] = starts[1] + column * step;
    }
    for (int level = 0; level < addresses->depth; level++) {
        int64_t size = addresses->data->dims[addresses->axis + level];
        int64_t stride = addresses->layout.strides[addresses->axis + level];

        for (int64_t i = 0; i < count; i++) {
            int64_t index = index_read(&indices, (first + i) * addresses->depth + level);

            FRL_TRY(index_check(index, size));
            offsets[i] += index_wrap(index, size) * stride;
        }
    }
    return FRL_OK;
}
