/* Operators that give their input another shape: Identity, Reshape, Flatten, Squeeze, Unsqueeze. */
#include "ops/arguments.h"

const struct op op_identity = {
    .name = "Identity",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_RESHAPES,
    .shape = op_shape_like_input,
};

static frl_status reshape_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_bool(node, "allowzero", params);
}

static frl_status reshape_shape(const struct op_call *call)
{
    const bool *zero_is_literal = call->params;
    const struct shape *input = &call->inputs[0].shape;
    struct shape wanted = {0};
    struct small_ints dims;
    int free_axis = -1;

    FRL_TRY(argument_ints(&call->inputs[1], "the shape", &dims));
    for (int axis = 0; axis < dims.count; axis++)
        FRL_TRY(shape_append(&wanted, dims.items[axis]));
    struct shape output = wanted;
    for (int axis = 0; axis < output.rank; axis++) {
        if (wanted.dims[axis] == 0 && !*zero_is_literal) {
            OP_CHECK(axis < input->rank, "the shape %s copies a dimension that %s lacks",
                     shape_format(&wanted).text, shape_format(input).text);
            output.dims[axis] = input->dims[axis];
        } else if (wanted.dims[axis] == -1 && free_axis < 0) {
            output.dims[axis] = 1;
            free_axis = axis;
        }
    }
    FRL_TRY(shape_check(&output));
    if (free_axis >= 0 && shape_count(&output) > 0)
        output.dims[free_axis] = shape_count(input) / shape_count(&output);
    OP_CHECK(shape_count(&output) == shape_count(input), "%s cannot be reshaped to %s",
             shape_format(input).text, shape_format(&wanted).text);
    call->outputs[0] = (struct view){call->inputs[0].dtype, output, NULL};
    return FRL_OK;
}

const struct op op_reshape = {
    .name = "Reshape",
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .value_inputs = INPUT_BIT(1),
    .flags = OP_RESHAPES,
    .params_size = sizeof(bool),
    .parse = reshape_parse,
    .shape = reshape_shape,
};

static frl_status flatten_parse(const struct node *node, struct region *region, void *params)
{
    *(int64_t *)params = 1;
    return attribute_int(node, "axis", params);
}

static frl_status flatten_shape(const struct op_call *call)
{
    const int64_t *given_axis = call->params;
    const struct shape *input = &call->inputs[0].shape;
    int axis = input->rank;

    if (*given_axis != input->rank)
        FRL_TRY(shape_axis(*given_axis, input->rank, &axis));
    call->outputs[0].dtype = call->inputs[0].dtype;
    call->outputs[0].shape =
        (struct shape){2, {shape_span(input, 0, axis), shape_span(input, axis, input->rank)}};
    return FRL_OK;
}

const struct op op_flatten = {
    .name = "Flatten",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_RESHAPES,
    .params_size = sizeof(int64_t),
    .parse = flatten_parse,
    .shape = flatten_shape,
};

/* The axes are an attribute before opset 13, and an input from then on. */
static frl_status axes_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_ints(node, "axes", params);
}

static frl_status squeeze_shape(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    struct view *output = &call->outputs[0];
    struct small_ints axes;
    uint32_t named = 0;

    FRL_TRY(
        argument_ints_or(*(const struct int_list *)call->params, &call->inputs[1], "axes", &axes));
    FRL_TRY(argument_axes(&axes, input->rank, &named));
    *output = (struct view){.dtype = call->inputs[0].dtype};
    for (int axis = 0; axis < input->rank; axis++) {
        bool goes = axes.count ? named >> axis & 1 : input->dims[axis] == 1;

        OP_CHECK(!goes || input->dims[axis] == 1, "axis %d of %s is not of size 1", axis,
                 shape_format(input).text);
        if (!goes)
            output->shape.dims[output->shape.rank++] = input->dims[axis];
    }
    return FRL_OK;
}

const struct op op_squeeze = {
    .name = "Squeeze",
    .min_inputs = 1,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .value_inputs = INPUT_BIT(1),
    .flags = OP_RESHAPES,
    .params_size = sizeof(struct int_list),
    .parse = axes_parse,
    .shape = squeeze_shape,
};

static frl_status unsqueeze_shape(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    struct view *output = &call->outputs[0];
    struct small_ints axes;
    uint32_t added = 0;

    FRL_TRY(
        argument_ints_or(*(const struct int_list *)call->params, &call->inputs[1], "axes", &axes));
    FRL_TRY(argument_axes(&axes, input->rank + axes.count, &added));
    *output = (struct view){.dtype = call->inputs[0].dtype};
    for (int axis = 0, taken = 0; axis < input->rank + axes.count; axis++)
        FRL_TRY(shape_append(&output->shape, added >> axis & 1 ? 1 : input->dims[taken++]));
    return FRL_OK;
}

const struct op op_unsqueeze = {
    .name = "Unsqueeze",
    .min_inputs = 1,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .value_inputs = INPUT_BIT(1),
    .flags = OP_RESHAPES,
    .params_size = sizeof(struct int_list),
    .parse = axes_parse,
    .shape = unsqueeze_shape,
};
