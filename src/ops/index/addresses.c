/* Turning indices into offsets. */
#include "ops/index/addresses.h"

#include "ops/index/elements.h"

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

/* The part of each offset that a slice's own position gives. */
static void read_positions(const struct walk *walk, int64_t first, int64_t count, int64_t *offsets)
{
    const int64_t length = walk_length(walk), step = walk_step(walk, 1);

    for (int64_t row = first / length, column = first % length; count > 0; row++, column = 0) {
        const int64_t run = min64(length - column, count);
        int64_t starts[WALK_MAX_OPERANDS];

        walk_offsets(walk, row, starts);
        for (int64_t i = 0; i < run; i++)
            offsets[i] = starts[1] + (column + i) * step;
        offsets += run;
        count -= run;
    }
}

frl_status addresses_read(const struct addresses *addresses, const struct view *indices,
                          int64_t first, int64_t count, int64_t *restrict offsets)
{
    const int64_t depth = addresses->depth;

    read_positions(&addresses->walk, first, count, offsets);
    for (int level = 0; level < depth; level++) {
        const int64_t size = addresses->data.dims[addresses->axis + level];
        const int64_t stride = addresses->layout.strides[addresses->axis + level];

        for (int64_t i = 0; i < count; i++) {
            int64_t index = index_read(indices, (first + i) * depth + level);

            if ((uint64_t)index >= (uint64_t)size) {
                FRL_TRY(index_check(index, size));
                index += size;
            }
            offsets[i] += index * stride;
        }
    }
    return FRL_OK;
}
