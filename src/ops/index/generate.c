/* Tensors made from a few numbers: Range, ConstantOfShape, EyeLike and OneHot. */
#include <math.h>

#include "ops/index/axis.h"
#include "ops/index/elements.h"
#include "ops/real.h"

static frl_status count_integers(const struct op_call *call, int64_t *out)
{
    int64_t start = 0, limit = 0, delta = 0;

    FRL_TRY(argument_int(&call->inputs[0], "start", &start));
    FRL_TRY(argument_int(&call->inputs[1], "limit", &limit));
    FRL_TRY(argument_int(&call->inputs[2], "delta", &delta));
    OP_CHECK(delta != 0, "delta is 0");
    if (delta > 0 ? limit <= start : limit >= start)
        return FRL_OK;
    /* Unsigned, as the distance between two int64 values may not be one. */
    uint64_t distance = (uint64_t)max64(start, limit) - (uint64_t)min64(start, limit);
    uint64_t count = (distance - 1) / (delta > 0 ? (uint64_t)delta : -(uint64_t)delta) + 1;

    OP_CHECK(count <= MAX_ELEMENTS, "a range of %" PRIu64 " elements is too long", count);
    *out = (int64_t)count;
    return FRL_OK;
}

static frl_status count_reals(const struct op_call *call, int64_t *out)
{
    double start = 0, limit = 0, delta = 0;

    FRL_TRY(argument_real(&call->inputs[0], "start", &start));
    FRL_TRY(argument_real(&call->inputs[1], "limit", &limit));
    FRL_TRY(argument_real(&call->inputs[2], "delta", &delta));
    OP_CHECK(delta != 0, "delta is 0");
    double count = ceil((limit - start) / delta);

    OP_CHECK(count <= (double)MAX_ELEMENTS, "the range from %g to %g by %g is too long", start,
             limit, delta);
    *out = count > 0 ? (int64_t)count : 0;
    return FRL_OK;
}

static frl_status range_shape(const struct op_call *call)
{
    frl_dtype dtype = call->inputs[0].dtype;
    int64_t count = 0;

    FRL_TRY(dtype_in(dtype, DTYPES_FLOAT) ? count_reals(call, &count)
                                          : count_integers(call, &count));
    call->outputs[0] = (struct view){dtype, {1, {count}}, NULL};
    return FRL_OK;
}

static frl_status range_run(const struct op_call *call)
{
    frl_dtype dtype = call->outputs[0].dtype;
    int64_t count = call->outputs[0].shape.dims[0];
    void *output = call->outputs[0].data;

    if (dtype_in(dtype, DTYPES_FLOAT)) {
        const struct view result = call->outputs[0];
        double start = element_get(dtype, call->inputs[0].data, 0);
        double delta = element_get(dtype, call->inputs[2].data, 0);

        for (int64_t i = 0; i < count; i++)
            real_set(&result, i, start + (double)i * delta);
        return FRL_OK;
    }
    /* Unsigned, as the step after the last element may overflow. */
    uint64_t value = (uint64_t)element_get_int(dtype, call->inputs[0].data, 0);
    uint64_t delta = (uint64_t)element_get_int(dtype, call->inputs[2].data, 0);

    for (int64_t i = 0; dtype == FRL_INT64 && i < count; i++, value += delta)
        ((uint64_t *)output)[i] = value;
    for (int64_t i = 0; dtype == FRL_INT32 && i < count; i++, value += delta)
        ((uint32_t *)output)[i] = (uint32_t)value;
    for (int64_t i = 0; !dtype_in(dtype, DTYPES_INDEX) && i < count; i++, value += delta)
        element_set_int(dtype, output, i, (int64_t)value);
    return FRL_OK;
}

const struct op op_range = {
    .name = "Range",
    .since = 11,
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT | DTYPES_SIGNED,
    .same_type = INPUT_BIT(1) | INPUT_BIT(2),
    .value_inputs = INPUT_BIT(0) | INPUT_BIT(1) | INPUT_BIT(2),
    .shape = range_shape,
    .run = range_run,
};

/* The params are the value's view. Its data is NULL for the default, 0. */
static frl_status constant_of_shape_parse(const struct node *node, struct region *region,
                                          void *params)
{
    struct view *value = params;

    value->dtype = FRL_FLOAT32;
    FRL_TRY(attribute_tensor(node, "value", value));
    FRL_CHECK(shape_count(&value->shape) == 1, FRL_BAD_MODEL, "value must be one element, not %s",
              view_format(value).text);
    return FRL_OK;
}

static frl_status constant_of_shape_shape(const struct op_call *call)
{
    const struct view *value = call->params;
    struct small_ints dims;

    FRL_TRY(argument_ints(&call->inputs[0], "the shape", &dims));
    call->outputs[0].dtype = value->dtype;
    return shape_from_dims(dims.items, (size_t)dims.count, &call->outputs[0].shape);
}

static frl_status constant_of_shape_run(const struct op_call *call)
{
    const struct view *value = call->params;
    const struct view *output = &call->outputs[0];

    index_fill(output->data, shape_count(&output->shape), value->data, index_element_size(output));
    return FRL_OK;
}

const struct op op_constant_of_shape = {
    .name = "ConstantOfShape",
    .since = 9,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .value_inputs = INPUT_BIT(0),
    .params_size = sizeof(struct view),
    .parse = constant_of_shape_parse,
    .shape = constant_of_shape_shape,
    .run = constant_of_shape_run,
};

struct eye_params {
    frl_dtype dtype; /* FRL_UNDEFINED for the input's */
    int64_t diagonal;
};

static frl_status eye_parse(const struct node *node, struct region *region, void *params)
{
    struct eye_params *eye = params;

    FRL_TRY(attribute_dtype(node, "dtype", &eye->dtype));
    return attribute_int(node, "k", &eye->diagonal);
}

static frl_status eye_shape(const struct op_call *call)
{
    const struct eye_params *eye = call->params;
    const struct view *input = &call->inputs[0];

    OP_CHECK(input->shape.rank == 2, "the input must be a matrix, not %s", view_format(input).text);
    call->outputs[0] = (struct view){eye->dtype ? eye->dtype : input->dtype, input->shape, NULL};
    return argument_check_dtype(&call->outputs[0], DTYPES_NUMBER | DTYPE_BIT(FRL_BOOL),
                                "an output");
}

static frl_status eye_run(const struct op_call *call)
{
    const struct eye_params *eye = call->params;
    const struct view *output = &call->outputs[0];
    int64_t rows = output->shape.dims[0];
    int64_t columns = output->shape.dims[1];
    int64_t diagonal = clamp64(eye->diagonal, -rows, columns);

    memset(output->data, 0, view_bytes(output));
    for (int64_t row = max64(-diagonal, 0); row < min64(rows, columns - diagonal); row++)
        element_set_int(output->dtype, output->data, row * columns + row + diagonal, 1);
    return FRL_OK;
}

const struct op op_eye_like = {
    .name = "EyeLike",
    .since = 9,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .shape_inputs = INPUT_BIT(0),
    .params_size = sizeof(struct eye_params),
    .parse = eye_parse,
    .shape = eye_shape,
    .run = eye_run,
};

static frl_status one_hot_parse(const struct node *node, struct region *region, void *params)
{
    ((struct axis_params *)params)->axis = -1;
    return axis_params_parse(node, region, params);
}

static frl_status one_hot_shape(const struct op_call *call)
{
    const struct axis_params *params = call->params;
    const struct view *values = &call->inputs[2];
    int64_t depth = 0;

    OP_CHECK(shape_count(&values->shape) == 2, "values must be an off and an on value, not %s",
             view_format(values).text);
    FRL_TRY(argument_int(&call->inputs[1], "depth", &depth));
    OP_CHECK(depth >= 0, "depth is %" PRId64, depth);
    call->outputs[0] = (struct view){values->dtype, call->inputs[0].shape, NULL};
    return index_insert_axis(&call->outputs[0].shape, params->axis, depth);
}

static frl_status one_hot_run(const struct op_call *call)
{
    const struct axis_params *params = call->params;
    const struct view *indices = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    const char *values = call->inputs[2].data;
    int axis = (int)index_wrap(params->axis, output->shape.rank);
    int64_t size = index_element_size(output);
    int64_t depth = output->shape.dims[axis];
    int64_t inner = shape_span(&output->shape, axis + 1, output->shape.rank);
    int64_t count = shape_count(&indices->shape);
    bool wraps = call->opset >= 11 && indices->dtype != FRL_UINT64;

    index_fill(output->data, count * depth, values, size);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = element_get_int(indices->dtype, indices->data, i);

        if (index < (wraps ? -depth : 0) || index >= depth)
            continue;
        int64_t offset = (i / inner * depth + index_wrap(index, depth)) * inner + i % inner;

        index_move((char *)output->data + offset * size, values + size, size);
    }
    return FRL_OK;
}

const struct op op_one_hot = {
    .name = "OneHot",
    .since = 9,
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER,
    .value_inputs = INPUT_BIT(1),
    .params_size = sizeof(struct axis_params),
    .parse = one_hot_parse,
    .shape = one_hot_shape,
    .run = one_hot_run,
};
