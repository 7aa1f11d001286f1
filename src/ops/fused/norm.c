/* The shape rule of the fused norms. */
#include "ops/fused/norm.h"

#include "ops/arguments.h"

static int64_t group_count(const struct op_call *call)
{
    const struct fused_norm_params *norm = call->params;

    return norm->groups == GROUP_PER_CHANNEL ? call->inputs[FUSED_INPUT].shape.dims[1]
                                             : norm->groups;
}

/* A single channel, as of a weight, stays one. */
static struct shape split_channels(const struct op_call *call, const struct shape *shape)
{
    struct shape split = *shape;

    if (!((const struct fused_norm_params *)call->params)->groups)
        return split;
    for (int axis = split.rank++; axis > 2; axis--)
        split.dims[axis] = shape->dims[axis - 1];
    split.dims[1] = min64(shape->dims[1], group_count(call));
    split.dims[2] = shape->dims[1] / split.dims[1];
    return split;
}

struct shape fused_norm_shape(const struct op_call *call)
{
    return split_channels(call, &call->inputs[FUSED_INPUT].shape);
}

/* 0 if one is out of range or named twice. */
static uint32_t resolve_axes(uint32_t named, bool onward, int rank)
{
    const uint32_t all = (1U << rank) - 1;
    const uint32_t from_start = named >> MAX_RANK, from_end = named >> (MAX_RANK - rank) & all;
    const uint32_t axes = from_start | from_end;

    if (axes > all || __builtin_popcount(axes) != __builtin_popcount(named))
        return 0;
    return onward ? all & -axes : axes;
}

uint32_t fused_norm_axes(const struct op_call *call)
{
    const struct fused_norm_params *norm = call->params;
    const int rank = call->inputs[FUSED_INPUT].shape.rank;

    return norm->groups ? resolve_axes(NAMED_AXIS_BIT(2), true, rank + 1)
                        : resolve_axes(norm->axes[0], norm->onward, rank);
}

struct shape fused_norm_weight_shape(const struct op_call *call, size_t index)
{
    const struct fused_norm_params *norm = call->params;
    const struct shape *own = &call->inputs[index].shape;
    struct shape shape = call->inputs[FUSED_INPUT].shape;
    const int first = norm->fit == WEIGHT_BROADCASTS ? shape.rank - own->rank : 1;

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis >= first && axis < first + own->rank ? own->dims[axis - first] : 1;
    return split_channels(call, &shape);
}

/* Whether a Reshape with this target gives `wanted`, from a tensor of its size and its batch. */
static bool reshapes_to(const struct view *target, const struct shape *wanted)
{
    const int64_t *dims = target->data;
    int inferred = 0;

    if (target->dtype != FRL_INT64 ||
        !shape_equal(&target->shape, &(struct shape){1, {wanted->rank}}))
        return false;
    for (int axis = 0; axis < wanted->rank; axis++) {
        if (dims[axis] != wanted->dims[axis] && (axis > 0 || dims[axis] != 0) &&
            (dims[axis] != -1 || inferred++ > 0))
            return false;
    }
    return true;
}

static bool groups_hold(const struct op_call *call)
{
    const struct fused_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[FUSED_INPUT].shape;

    if (input->rank < 2 || input->rank == MAX_RANK || input->dims[1] % group_count(call) != 0)
        return false;
    const int64_t groups = group_count(call);
    const struct shape grouped = {
        3, {input->dims[0], groups, shape_span(input, 1, input->rank) / groups}};

    if (op_has_input(call, NORM_GROUPED_SHAPE))
        return reshapes_to(&call->inputs[NORM_GROUPED_SHAPE], &grouped) &&
               reshapes_to(&call->inputs[NORM_RESTORED_SHAPE], input);
    return !norm->dropped_weights || norm->dropped_weights == input->dims[1];
}

static bool weight_fits(const struct op_call *call, size_t index)
{
    const struct fused_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[FUSED_INPUT].shape, *own = &call->inputs[index].shape;

    if (!op_has_input(call, index))
        return true;
    if (norm->fit == WEIGHT_BROADCASTS)
        return shape_broadcasts_to(own, input);
    return shape_equal(
        own, &(struct shape){1, {norm->fit == WEIGHT_PER_GROUP ? norm->groups : input->dims[1]}});
}

/* No message: the planner goes on with the body, whose own rules have the last word. */
static frl_status norm_shape(const struct op_call *call)
{
    const struct fused_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[FUSED_INPUT].shape;
    bool holds = shape_count(input) > 0;

    if (norm->groups)
        holds = holds && groups_hold(call);
    else
        holds = holds && fused_norm_axes(call) &&
                fused_norm_axes(call) == resolve_axes(norm->axes[1], norm->onward, input->rank);
    holds = holds && weight_fits(call, FUSED_WEIGHTS) && weight_fits(call, FUSED_BIAS) &&
            (!op_has_input(call, FUSED_RESIDUAL) ||
             shape_equal(&call->inputs[FUSED_RESIDUAL].shape, input));
    return holds ? op_shape_like_input(call) : FRL_UNSUPPORTED;
}

#define FUSED_NORM_OP(op_name, inputs)                                                      \
    {                                                                                       \
        .name = (op_name), .domain = FUSED_DOMAIN, .min_inputs = 1, .max_inputs = (inputs), \
        .min_outputs = 1, .max_outputs = 1, .dtypes = DTYPES_FLOAT,                         \
        .same_type = INPUT_BIT(FUSED_INPUT_COUNT) - 1,                                      \
        .value_inputs = INPUT_BIT(inputs) - INPUT_BIT(FUSED_INPUT_COUNT),                   \
        .params_size = sizeof(struct fused_norm_params), .shape = norm_shape,               \
    }

const struct op op_fused_layer_norm = FUSED_NORM_OP("FusedLayerNorm", FUSED_INPUT_COUNT);
const struct op op_fused_group_norm = FUSED_NORM_OP("FusedGroupNorm", NORM_INPUT_COUNT);
