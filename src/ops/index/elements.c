/* Checking indices, filling memory, and running one operator inside another. */
#include "ops/index/elements.h"

#include "ops/index/axis.h"
#include "tensor/walk.h"

enum {
    /* A fill repeats this much of its own start, which stays in L1. */
    PATTERN_BYTES = 8 << 10
};

frl_status axis_params_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_int(node, "axis", &((struct axis_params *)params)->axis);
}

frl_status index_check_all(const struct view *indices, int64_t size)
{
    int64_t count = shape_count(&indices->shape);

    for (int64_t i = 0; i < count; i++)
        FRL_TRY(index_check(index_read(indices, i), size));
    return FRL_OK;
}

frl_status index_check_list(const struct view *list, int64_t count, const char *what)
{
    OP_CHECK(dtype_in(list->dtype, DTYPES_INDEX) && list->shape.rank == 1 &&
                 list->shape.dims[0] == count,
             "%s must be a list of %" PRId64 " integer(s), not %s", what, count,
             view_format(list).text);
    return FRL_OK;
}

frl_status index_insert_axis(struct shape *shape, int64_t axis, int64_t dim)
{
    int place = 0;

    FRL_TRY(shape_append(shape, dim));
    FRL_TRY(shape_axis(axis, shape->rank, &place));
    for (int i = shape->rank - 1; i > place; i--)
        shape->dims[i] = shape->dims[i - 1];
    shape->dims[place] = dim;
    return FRL_OK;
}

void index_repeat(void *bytes, int64_t period, int64_t total)
{
    for (int64_t done = period; done < total;) {
        int64_t length = min64(period, total - done);

        index_move((char *)bytes + done, bytes, length);
        done += length;
        if (period < PATTERN_BYTES)
            period = done;
    }
}

void index_fill(void *destination, int64_t count, const void *element, int64_t size)
{
    if (count == 0)
        return;
    if (!element) {
        memset(destination, 0, (size_t)(count * size));
        return;
    }
    index_move(destination, element, size);
    index_repeat(destination, size, count * size);
}

void index_start_update(const struct op_call *call)
{
    const struct view *output = &call->outputs[0];

    if (output->data == call->inputs[0].data)
        return;
    const struct walk walk = walk_of_copy(&output->shape, NULL, NULL);

    walk_copy(&walk, frl_dtype_size(output->dtype), output->data, call->inputs[0].data, call->pool);
}

frl_status index_evaluate(const struct op *op, struct op_call call, struct tensor **out)
{
    struct view output = {0};

    call.outputs = &output;
    call.output_count = 1;
    FRL_TRY(op_infer(op, &call));
    FRL_TRY(tensor_create_passing(output.dtype, &output.shape, out));
    output.data = (*out)->view.data;
    FRL_TRY(op_run(op, &call));
    return tensor_own_strings(*out);
}
