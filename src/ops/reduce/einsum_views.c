/* Permutations, diagonals, broadcasts and merged axes, by label. */
#include "ops/reduce/einsum_views.h"

#include "ops/reduce/equation.h"

static frl_status view_shape(const struct op_call *call)
{
    struct label_sizes sizes;

    FRL_TRY(equation_resolve(call, &sizes));
    call->outputs[0] = (struct view){call->inputs[0].dtype, {.rank = sizes.output.count}, NULL};
    for (int axis = 0; axis < sizes.output.count; axis++)
        call->outputs[0].shape.dims[axis] = sizes.of[sizes.output.items[axis]];
    return FRL_OK;
}

static void view_restride(const struct op_call *call, size_t index, const struct layout *input,
                          struct layout *output)
{
    const struct equation *equation = call->params;
    const struct shape *shape = &call->inputs[0].shape;
    const struct labels from = term_labels(&equation->inputs[0], shape->rank),
                        to = term_labels(&equation->output, call->outputs[0].shape.rank);
    int64_t strides[LABEL_COUNT] = {0};

    /* The strides of a repeated label add up to its diagonal's. */
    for (int axis = 0; axis < from.count; axis++)
        strides[from.items[axis]] += shape->dims[axis] == 1 ? 0 : input->strides[axis];
    *output = (struct layout){.offset = input->offset};
    for (int axis = 0; axis < to.count; axis++)
        output->strides[axis] = strides[to.items[axis]];
}

const struct op op_einsum_view = {
    .name = "EinsumView",
    .min_inputs = 1,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER,
    .same_type = INPUT_BIT(1),
    .shape_inputs = INPUT_BIT(1),
    .params_size = sizeof(struct equation),
    .parse = equation_parse,
    .shape = view_shape,
    .restride = view_restride,
};

struct regroup_params {
    int64_t count, after, like_after;
};

static frl_status regroup_parse(const struct node *node, struct region *region, void *params)
{
    struct regroup_params *regroup = params;

    FRL_TRY(attribute_int(node, "count", &regroup->count));
    FRL_TRY(attribute_int(node, "after", &regroup->after));
    return attribute_int(node, "like_after", &regroup->like_after);
}

static frl_status append_axes(struct shape *shape, const struct shape *from, int first, int end)
{
    for (int axis = first; axis < end; axis++)
        FRL_TRY(shape_append(shape, from->dims[axis]));
    return FRL_OK;
}

/* The views before it have checked the ranks. */
static frl_status regroup_shape(const struct op_call *call)
{
    const struct regroup_params *regroup = call->params;
    const struct shape *input = &call->inputs[0].shape, *like = &call->inputs[1].shape;
    const int count = (int)regroup->count, end = input->rank - (int)regroup->after;
    struct shape *output = &call->outputs[0].shape;

    call->outputs[0] = (struct view){.dtype = call->inputs[0].dtype};
    if (op_has_input(call, 1)) {
        const int like_end = like->rank - (int)regroup->like_after;

        FRL_TRY(append_axes(output, input, 0, end - 1));
        FRL_TRY(append_axes(output, like, like_end - count, like_end));
    } else {
        const int first = count < 0 ? 0 : end - count;

        FRL_TRY(append_axes(output, input, 0, first));
        FRL_TRY(shape_append(output, shape_span(input, first, end)));
    }
    return append_axes(output, input, end, input->rank);
}

const struct op op_einsum_regroup = {
    .name = "EinsumRegroup",
    .min_inputs = 1,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .shape_inputs = INPUT_BIT(1),
    .flags = OP_RESHAPES,
    .params_size = sizeof(struct regroup_params),
    .parse = regroup_parse,
    .shape = regroup_shape,
};
