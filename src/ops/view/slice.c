/* Slice and Split: parts of their input, under its own strides. */
#include "ops/arguments.h"

/* Attributes before opset 10, and inputs from then on. */
struct slice_params {
    struct int_list starts, ends, axes;
};

struct selection {
    struct shape shape;
    int64_t first[MAX_RANK];
    int64_t step[MAX_RANK];
};

static frl_status slice_parse(const struct node *node, struct region *region, void *params)
{
    struct slice_params *slice = params;

    FRL_TRY(attribute_ints(node, "starts", &slice->starts));
    FRL_TRY(attribute_ints(node, "ends", &slice->ends));
    return attribute_ints(node, "axes", &slice->axes);
}

static void select_range(struct selection *selection, int axis, int64_t start, int64_t end,
                         int64_t step)
{
    int64_t size = selection->shape.dims[axis];
    int64_t backwards = step < 0;

    /* A longer step selects the same, and could overflow a stride. */
    step = clamp64(step, -size - 1, size + 1);
    start = clamp64(start < 0 ? start + size : start, 0, size - backwards);
    end = clamp64(end < 0 ? end + size : end, -backwards, size - backwards);
    int64_t distance = max64(backwards ? start - end : end - start, 0);

    selection->shape.dims[axis] = ceil_div(distance, backwards ? -step : step);
    selection->first[axis] = distance ? start : 0;
    selection->step[axis] = step;
}

static frl_status slice_select(const struct op_call *call, struct selection *selection)
{
    const struct slice_params *slice = call->params;
    struct small_ints starts, ends, axes, steps;
    uint32_t named = 0;

    *selection =
        (struct selection){.shape = call->inputs[0].shape, .step = {[0 ... MAX_RANK - 1] = 1}};
    FRL_TRY(argument_ints_or(slice->starts, &call->inputs[1], "starts", &starts));
    FRL_TRY(argument_ints_or(slice->ends, &call->inputs[2], "ends", &ends));
    FRL_TRY(argument_ints_or(slice->axes, &call->inputs[3], "axes", &axes));
    FRL_TRY(argument_ints(&call->inputs[4], "steps", &steps));
    OP_CHECK(ends.count == starts.count && (!axes.count || axes.count == starts.count) &&
                 (!steps.count || steps.count == starts.count),
             "starts, ends, axes and steps differ in length");
    FRL_TRY(argument_axes(&axes, selection->shape.rank, &named));
    for (int i = 0; i < starts.count; i++) {
        int axis = 0;

        FRL_TRY(shape_axis(axes.count ? axes.items[i] : i, selection->shape.rank, &axis));
        OP_CHECK(!steps.count || steps.items[i] != 0, "a step is 0");
        select_range(selection, axis, starts.items[i], ends.items[i],
                     steps.count ? steps.items[i] : 1);
    }
    return FRL_OK;
}

static frl_status slice_shape(const struct op_call *call)
{
    struct selection selection;

    FRL_TRY(slice_select(call, &selection));
    call->outputs[0] = (struct view){call->inputs[0].dtype, selection.shape, NULL};
    return FRL_OK;
}

static void slice_restride(const struct op_call *call, size_t index, const struct layout *input,
                           struct layout *output)
{
    struct selection selection;

    (void)slice_select(call, &selection); /* The shape rule has accepted the same arguments. */
    *output = *input;
    for (int axis = 0; axis < selection.shape.rank; axis++) {
        output->offset += selection.first[axis] * input->strides[axis];
        if (selection.shape.dims[axis] > 1)
            output->strides[axis] *= selection.step[axis];
    }
}

const struct op op_slice = {
    .name = "Slice",
    .min_inputs = 1,
    .max_inputs = 5,
    .min_outputs = 1,
    .max_outputs = 1,
    .value_inputs = ~INPUT_BIT(0),
    .params_size = sizeof(struct slice_params),
    .parse = slice_parse,
    .shape = slice_shape,
    .restride = slice_restride,
};

struct split_params {
    int64_t axis;
    struct int_list sizes; /* before opset 13 */
};

static frl_status split_parse(const struct node *node, struct region *region, void *params)
{
    struct split_params *split = params;

    FRL_TRY(attribute_int(node, "axis", &split->axis));
    return attribute_ints(node, "split", &split->sizes);
}

static frl_status split_shape(const struct op_call *call)
{
    const struct split_params *split = call->params;
    const struct view *input = &call->inputs[0];
    int64_t parts = (int64_t)call->output_count;
    struct view sizes = call->inputs[1];
    int axis = 0;

    FRL_TRY(shape_axis(split->axis, input->shape.rank, &axis));
    if (split->sizes.count)
        sizes = (struct view){
            FRL_INT64, {1, {(int64_t)split->sizes.count}}, (void *)split->sizes.items};
    bool even = sizes.dtype == FRL_UNDEFINED || shape_count(&sizes.shape) == 0;
    int64_t total = input->shape.dims[axis];
    int64_t left = total;

    OP_CHECK(even || (dtype_in(sizes.dtype, DTYPES_INDEX) && shape_count(&sizes.shape) == parts),
             "split is %s, but there are %" PRId64 " outputs", view_format(&sizes).text, parts);
    OP_CHECK(!even || call->opset >= 18 || total % parts == 0,
             "%" PRId64 " does not split into %" PRId64 " equal parts", total, parts);
    for (int64_t i = 0; i < parts; i++) {
        int64_t size = even ? min64(ceil_div(total, parts), left)
                            : element_get_int(sizes.dtype, sizes.data, i);

        OP_CHECK(size >= 0 && size <= left && (i + 1 < parts || size == left),
                 "the parts do not add up to %" PRId64, total);
        call->outputs[i] = (struct view){input->dtype, input->shape, NULL};
        call->outputs[i].shape.dims[axis] = size;
        left -= size;
    }
    return FRL_OK;
}

static void split_restride(const struct op_call *call, size_t index, const struct layout *input,
                           struct layout *output)
{
    const struct split_params *split = call->params;
    int64_t axis = split->axis < 0 ? split->axis + call->inputs[0].shape.rank : split->axis;

    if (index == 0)
        *output = *input;
    else
        output->offset += call->outputs[index - 1].shape.dims[axis] * input->strides[axis];
}

const struct op op_split = {
    .name = "Split",
    .min_inputs = 1,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = VARIADIC,
    .value_inputs = INPUT_BIT(1),
    .params_size = sizeof(struct split_params),
    .parse = split_parse,
    .shape = split_shape,
    .restride = split_restride,
};
