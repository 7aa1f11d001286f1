/* Concat. */
#include "ops/index/axis.h"
#include "ops/index/elements.h"
#include "tensor/walk.h"

enum {
    /* Up to this, setting up a tiled copy costs more than the copy. */
    SMALL_BYTES = 4 << 10
};

static frl_status concat_parse(const struct node *node, struct region *region, void *params)
{
    FRL_TRY(attribute_require(node, "axis"));
    return axis_params_parse(node, region, params);
}

static frl_status concat_shape(const struct op_call *call)
{
    const struct axis_params *params = call->params;
    const struct view *first = &call->inputs[0];
    struct shape joined = first->shape;
    int axis = 0;

    FRL_TRY(shape_axis(params->axis, joined.rank, &axis));
    for (size_t i = 1; i < call->input_count; i++) {
        const struct view *input = &call->inputs[i];
        struct shape others = input->shape;

        others.dims[axis] = joined.dims[axis];
        OP_CHECK(shape_equal(&others, &joined), "%s and %s cannot be joined along axis %d",
                 shape_format(&first->shape).text, shape_format(&input->shape).text, axis);
        joined.dims[axis] += input->shape.dims[axis];
        OP_CHECK(joined.dims[axis] <= MAX_ELEMENTS, "the result is too large");
    }
    call->outputs[0] = (struct view){first->dtype, joined, NULL};
    return FRL_OK;
}

/* A few rows at a time, whose cache lines then last until every input has added its part. */
static void interleave(const struct op_call *call, int axis, int64_t rows, int64_t row_bytes)
{
    const int64_t band = 16, size = index_element_size(call->outputs);

    for (int64_t first = 0; first < rows; first += band) {
        char *next = call->outputs[0].data;

        for (size_t i = 0; i < call->input_count; i++) {
            const struct view *input = &call->inputs[i];
            const char *data = input->data;
            const int64_t bytes = shape_span(&input->shape, axis, input->shape.rank) * size;

            for (int64_t row = first; bytes > 0 && row < min64(first + band, rows); row++)
                index_move(next + row * row_bytes, data + row * bytes, bytes);
            next += bytes;
        }
    }
}

static frl_status concat_run(const struct op_call *call)
{
    const struct axis_params *params = call->params;
    const struct view *output = &call->outputs[0];
    int rank = output->shape.rank;
    int axis = (int)index_wrap(params->axis, rank);
    int64_t size = index_element_size(output);
    int64_t rows = shape_span(&output->shape, 0, axis);
    struct layout joined = {.strides = {shape_span(&output->shape, axis, rank), 1}};
    char *next = output->data;

    if (joined.strides[0] == (int64_t)call->input_count) {
        interleave(call, axis, rows, joined.strides[0] * size);
        return FRL_OK;
    }
    for (size_t i = 0; i < call->input_count; i++) {
        const struct view *input = &call->inputs[i];
        int64_t width = shape_span(&input->shape, axis, rank);

        if (width == 0)
            continue;
        if (rows == 1 && width * size <= SMALL_BYTES) {
            index_move(next, input->data, width * size);
        } else {
            struct walk walk = walk_of_copy(&(struct shape){2, {rows, width}}, &joined, NULL);

            walk_copy(&walk, (size_t)size, next, input->data, call->pool);
        }
        next += width * size;
    }
    return FRL_OK;
}

const struct op op_concat = {
    .name = "Concat",
    .min_inputs = 1,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = 1,
    .same_type = ~INPUT_BIT(0),
    .params_size = sizeof(struct axis_params),
    .parse = concat_parse,
    .shape = concat_shape,
    .run = concat_run,
};
