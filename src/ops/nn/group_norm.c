/* GroupNormalization, and InstanceNormalization, which has a group for each channel. */
#include <math.h>

#include "ops/nn/norms.h"
#include "ops/operators.h"
#include "ops/real.h"

static frl_status group_norm_parse(const struct node *node, struct region *region, void *params)
{
    struct group_norm_params *norm = params;

    if (node_is(node, &op_group_normalization)) {
        FRL_TRY(attribute_require(node, "num_groups"));
        FRL_TRY(attribute_int(node, "num_groups", &norm->groups));
        FRL_CHECK(norm->groups > 0, FRL_BAD_MODEL, "num_groups is %" PRId64, norm->groups);
        norm->shares_scale = node->opset < 21;
    }
    norm->epsilon = 1e-5F;
    return attribute_float(node, "epsilon", &norm->epsilon);
}

static frl_status group_norm_shape(const struct op_call *call)
{
    const struct group_norm_params *norm = call->params;
    const struct shape *input = &call->inputs[0].shape;

    OP_CHECK(input->rank >= 2, "the input must be [batch,channels,...], not %s",
             shape_format(input).text);
    OP_CHECK(!norm->groups || input->dims[1] % norm->groups == 0,
             "%" PRId64 " channels do not divide into %" PRId64 " groups", input->dims[1],
             norm->groups);
    struct shape wanted = {1, {norm->shares_scale ? norm->groups : input->dims[1]}};

    for (size_t i = 1; i < 3; i++) {
        OP_CHECK(shape_equal(&call->inputs[i].shape, &wanted), "the %s must be %s, not %s",
                 i == 1 ? "scale" : "bias", shape_format(&wanted).text,
                 shape_format(&call->inputs[i].shape).text);
    }
    return op_shape_like_input(call);
}

static int64_t group_count(const struct op_call *call)
{
    const struct group_norm_params *norm = call->params;

    return norm->groups ? norm->groups : call->inputs[0].shape.dims[1];
}

/* One task is one group of one image. */
static void normalize_group(const void *context, int64_t task, int worker)
{
    const struct op_call *call = context;
    const struct group_norm_params *norm = call->params;
    const struct view *input = &call->inputs[0];
    int64_t groups = group_count(call);
    int64_t length = shape_span(&input->shape, 1, input->shape.rank) / groups;
    int64_t scales = call->inputs[1].shape.dims[0] / groups;
    int64_t run = length / scales;
    int64_t first = task * length;
    double mean = 0;
    double squares = 0;

    for (int64_t i = first; i < first + length; i++)
        mean += real_get(input, i);
    mean /= (double)length;
    for (int64_t i = first; i < first + length; i++) {
        double distance = real_get(input, i) - mean;

        squares += distance * distance;
    }
    double deviation = sqrt(squares / (double)length + norm->epsilon);

    for (int64_t part = 0; part < scales; part++, first += run) {
        double scale = real_get(&call->inputs[1], task % groups * scales + part) / deviation;
        double bias = real_get(&call->inputs[2], task % groups * scales + part);

        for (int64_t i = first; i < first + run; i++)
            real_set(call->outputs, i, (real_get(input, i) - mean) * scale + bias);
    }
}

static frl_status group_norm_run(const struct op_call *call)
{
    pool_for(call->pool, call->inputs[0].shape.dims[0] * group_count(call), normalize_group, call);
    return FRL_OK;
}

#define GROUP_NORM_OP(op_name, opset)                                                            \
    {                                                                                            \
        .name = (op_name), .since = (opset), .min_inputs = 3, .max_inputs = 3, .min_outputs = 1, \
        .max_outputs = 1, .dtypes = DTYPES_FLOAT, .same_type = INPUT_BIT(1) | INPUT_BIT(2),      \
        .flags = OP_WIDENS_HALF, .params_size = sizeof(struct group_norm_params),                \
        .parse = group_norm_parse, .shape = group_norm_shape, .run = group_norm_run,             \
    }

const struct op op_instance_normalization = GROUP_NORM_OP("InstanceNormalization", 0);
const struct op op_group_normalization = GROUP_NORM_OP("GroupNormalization", 18);
