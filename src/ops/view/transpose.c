/* Transpose and Expand: the same elements under other strides. */
#include "ops/arguments.h"
#include "ops/operators.h"

static frl_status transpose_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_ints(node, "perm", params);
}

const struct constant *constant_transposed(const struct constant *constant)
{
    const struct node *recipe = constant->recipe;

    if (!node_is(recipe, &op_transpose) || constant->view.shape.rank != 2)
        return NULL;
    const struct int_list *permutation = recipe->params;

    return !permutation->count || permutation->items[0] & 1 ? recipe->inputs[0]->constant : NULL;
}

static int source_axis(const struct op_call *call, int axis)
{
    const struct int_list *permutation = call->params;
    int rank = call->inputs[0].shape.rank;

    return permutation->count ? (int)(permutation->items[axis] + rank) % rank : rank - 1 - axis;
}

static frl_status transpose_shape(const struct op_call *call)
{
    const struct int_list *permutation = call->params;
    const struct shape *input = &call->inputs[0].shape;

    if (permutation->count) {
        struct small_ints axes;
        uint32_t named = 0;

        OP_CHECK(permutation->count == (size_t)input->rank,
                 "perm has %zu axes, but the input is %s", permutation->count,
                 shape_format(input).text);
        FRL_TRY(argument_ints_or(*permutation, NULL, "perm", &axes));
        FRL_TRY(argument_axes(&axes, input->rank, &named));
    }
    FRL_TRY(op_shape_like_input(call));
    for (int axis = 0; axis < input->rank; axis++)
        call->outputs[0].shape.dims[axis] = input->dims[source_axis(call, axis)];
    return FRL_OK;
}

static void transpose_restride(const struct op_call *call, size_t index, const struct layout *input,
                               struct layout *output)
{
    *output = *input;
    for (int axis = 0; axis < call->inputs[0].shape.rank; axis++)
        output->strides[axis] = input->strides[source_axis(call, axis)];
}

const struct op op_transpose = {
    .name = "Transpose",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct int_list),
    .parse = transpose_parse,
    .shape = transpose_shape,
    .restride = transpose_restride,
};

static frl_status expand_shape(const struct op_call *call)
{
    struct small_ints dims;
    struct shape wanted;

    FRL_TRY(argument_ints(&call->inputs[1], "the shape", &dims));
    FRL_TRY(shape_from_dims(dims.items, (size_t)dims.count, &wanted));
    call->outputs[0].dtype = call->inputs[0].dtype;
    return shape_broadcast(&call->inputs[0].shape, &wanted, &call->outputs[0].shape);
}

static void expand_restride(const struct op_call *call, size_t index, const struct layout *input,
                            struct layout *output)
{
    *output = layout_broadcast(&call->inputs[0].shape, input, &call->outputs[0].shape);
}

const struct op op_expand = {
    .name = "Expand",
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .value_inputs = INPUT_BIT(1),
    .shape = expand_shape,
    .restride = expand_restride,
};
