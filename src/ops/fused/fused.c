/* The shape rules of the fused operators. */
#include "ops/fused/fused.h"

#include "ops/arguments.h"
#include "ops/core/matmul.h"
#include "ops/fused/pointwise.h"
#include "ops/nn/conv_transpose.h"

/* No message: the planner goes on with the body, whose own rules have the last word. */
#define HOLDS_IF(condition)         \
    do {                            \
        if (!(condition))           \
            return FRL_UNSUPPORTED; \
    } while (0)

/* A body may hold constants of shape [1], which would raise the rank of a scalar. */
static frl_status check_epilogue(const struct op_call *call)
{
    const struct shape *output = &call->outputs[0].shape;

    HOLDS_IF(output->rank > 0);
    HOLDS_IF(!op_has_input(call, FUSED_RESIDUAL) ||
             shape_equal(&call->inputs[FUSED_RESIDUAL].shape, output));
    return FRL_OK;
}

static frl_status fused_conv_shape(const struct op_call *call)
{
    FRL_TRY(conv_shape(call));
    return check_epilogue(call);
}

static frl_status fused_conv_transpose_shape(const struct op_call *call)
{
    FRL_TRY(conv_transpose_shape(call));
    return check_epilogue(call);
}

static frl_status fused_dense_shape(const struct op_call *call)
{
    FRL_TRY(matmul_shape(call));
    HOLDS_IF(call->inputs[FUSED_BIAS].shape.rank <= call->outputs[0].shape.rank);
    return check_epilogue(call);
}

static bool is_last_axis(int64_t axis, int rank)
{
    return axis == -1 || axis == rank - 1;
}

static frl_status fused_attention_shape(const struct op_call *call)
{
    const struct fused_attention_params *attention = call->params;
    const struct shape *query = &call->inputs[ATTENTION_QUERY].shape;
    const struct shape *keys = &call->inputs[ATTENTION_KEY].shape;
    const struct shape *values = &call->inputs[ATTENTION_VALUE].shape;
    const struct shape *factor = &call->inputs[ATTENTION_KEY_FACTOR].shape;
    int rank = query->rank;
    struct matmul_geometry scores;
    struct matmul_geometry result;

    HOLDS_IF((rank == 3 || rank == 4) && keys->rank == rank && values->rank == rank);
    HOLDS_IF(factor->rank <= rank && shape_count(factor) == 1);
    HOLDS_IF(is_last_axis(attention->softmax_axis, rank));
    FRL_TRY(matmul_resolve(query, keys, &scores));
    FRL_TRY(matmul_resolve(&scores.output, values, &result));
    HOLDS_IF(shape_equal(&scores.batch, &result.batch) && scores.n > 0 && scores.k > 0);
    HOLDS_IF(shape_broadcasts_to(&call->inputs[ATTENTION_MASK].shape, &scores.output));
    call->outputs[0] = (struct view){call->inputs[0].dtype, result.output, NULL};
    return FRL_OK;
}

static double fused_attention_flops(const struct op_call *call)
{
    const struct shape *output = &call->outputs[0].shape;
    const struct shape *keys = &call->inputs[ATTENTION_KEY].shape;
    int last = output->rank - 1;

    return 2 * (double)shape_span(output, 0, last) * (double)keys->dims[last] *
           (double)(keys->dims[last - 1] + output->dims[last]);
}

static frl_status fused_pointwise_shape(const struct op_call *call)
{
    const struct pointwise_program *program = call->params;
    struct view registers[POINTWISE_REGISTERS];

    HOLDS_IF(pointwise_infer(program, call->inputs, registers));
    call->outputs[0] = registers[POINTWISE_MAX_INPUTS + program->count - 1];
    HOLDS_IF(call->outputs[0].shape.rank > 0);
    return FRL_OK;
}

#define FUSED_OP(op_name, inputs, params_type, rule, count_flops)                            \
    {                                                                                        \
        .name = (op_name), .domain = FUSED_DOMAIN, .min_inputs = 1, .max_inputs = (inputs),  \
        .min_outputs = 1, .max_outputs = 1, .dtypes = DTYPES_FLOAT, .same_type = UINT32_MAX, \
        .params_size = sizeof(params_type), .shape = (rule), .flops = (count_flops),         \
    }

const struct op op_fused_conv = FUSED_OP("FusedConv", FUSED_INPUT_COUNT,
                                         struct fused_product_params, fused_conv_shape, conv_flops);
const struct op op_fused_conv_transpose =
    FUSED_OP("FusedConvTranspose", FUSED_INPUT_COUNT, struct fused_transposed_params,
             fused_conv_transpose_shape, conv_transpose_flops);
const struct op op_fused_dense = FUSED_OP(
    "FusedDense", FUSED_INPUT_COUNT, struct fused_product_params, fused_dense_shape, matmul_flops);
const struct op op_fused_attention =
    FUSED_OP("FusedAttention", ATTENTION_KEY_FACTOR + 1, struct fused_attention_params,
             fused_attention_shape, fused_attention_flops);
const struct op op_fused_pointwise = {
    .name = "FusedPointwise",
    .domain = FUSED_DOMAIN,
    .min_inputs = 1,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct pointwise_program),
    .shape = fused_pointwise_shape,
};
