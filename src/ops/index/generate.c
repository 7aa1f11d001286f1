/* Tensors made from a few numbers: Range and ConstantOfShape. */
#include <math.h>

#include "ops/index/elements.h"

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
        double start = element_get(dtype, call->inputs[0].data, 0);
        double delta = element_get(dtype, call->inputs[2].data, 0);

        for (int64_t i = 0; i < count; i++)
            element_set(dtype, output, i, start + (double)i * delta);
        return FRL_OK;
    }
    /* Unsigned, as the step after the last element may overflow. */
    uint64_t value = (uint64_t)element_get_int(dtype, call->inputs[0].data, 0);
    uint64_t delta = (uint64_t)element_get_int(dtype, call->inputs[2].data, 0);

    for (int64_t i = 0; i < count; i++, value += delta) {
        if (dtype == FRL_INT64)
            ((int64_t *)output)[i] = (int64_t)value;
        else
            element_set_int(dtype, output, i, (int64_t)value);
    }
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
