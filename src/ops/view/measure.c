/* Shape and Size, which read no elements and so are always computed while planning. */
#include <string.h>

#include "ops/arguments.h"

struct axis_range {
    int64_t start, end;
};

static frl_status shape_parse(const struct node *node, struct region *region, void *params)
{
    struct axis_range *range = params;

    range->end = MAX_RANK;
    FRL_TRY(attribute_int(node, "start", &range->start));
    return attribute_int(node, "end", &range->end);
}

static int64_t clamp_axis(int64_t axis, int rank)
{
    return clamp64(axis < 0 ? axis + rank : axis, 0, rank);
}

static frl_status shape_shape(const struct op_call *call)
{
    const struct axis_range *range = call->params;
    int rank = call->inputs[0].shape.rank;
    int64_t count = max64(clamp_axis(range->end, rank) - clamp_axis(range->start, rank), 0);

    call->outputs[0] = (struct view){FRL_INT64, {1, {count}}, NULL};
    return FRL_OK;
}

static frl_status shape_run(const struct op_call *call)
{
    const struct axis_range *range = call->params;
    const struct shape *input = &call->inputs[0].shape;

    memcpy(call->outputs[0].data, input->dims + clamp_axis(range->start, input->rank),
           view_bytes(&call->outputs[0]));
    return FRL_OK;
}

const struct op op_shape = {
    .name = "Shape",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .shape_inputs = INPUT_BIT(0),
    .params_size = sizeof(struct axis_range),
    .parse = shape_parse,
    .shape = shape_shape,
    .run = shape_run,
};

static frl_status size_shape(const struct op_call *call)
{
    call->outputs[0] = (struct view){.dtype = FRL_INT64};
    return FRL_OK;
}

static frl_status size_run(const struct op_call *call)
{
    *(int64_t *)call->outputs[0].data = shape_count(&call->inputs[0].shape);
    return FRL_OK;
}

const struct op op_size = {
    .name = "Size",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .shape_inputs = INPUT_BIT(0),
    .shape = size_shape,
    .run = size_run,
};
