/* Activations, plain and gated. Each passes a NaN on, unless its definition says otherwise. */
#include <tgmath.h>

#include "ops/math/elementwise.h"

#define SIGMOID(x) (1 / (1 + exp(-(x))))
#define SOFTPLUS(x) (((x) > 0 ? (x) : 0) + log1p(exp(-fabs(x))))
#define UNIT_CLAMP(x) ((x) < 0 ? 0 : (x) > 1 ? 1 : (x))

/* These forms avoid 1 + erf and 1 + tanh, which cancel for negative x. */
static double gelu(double x)
{
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

static double gelu_tanh(double x)
{
    return x * SIGMOID(M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x));
}

FLOAT_FUNCTION(celu, x > 0 ? x : alpha * expm1(x / alpha));
FLOAT_FUNCTION(elu, x < 0 ? alpha * expm1(x) : x);
FLOAT_FUNCTION(gelu, gelu(x));
FLOAT_FUNCTION(gelu_tanh, gelu_tanh(x));
FLOAT_FUNCTION(hard_sigmoid, UNIT_CLAMP((alpha * x) + beta));
FLOAT_FUNCTION(hard_swish, (x * UNIT_CLAMP(x / 6 + 0.5F)));
FLOAT_FUNCTION(leaky_relu, x < 0 ? alpha * x : x);
FLOAT_FUNCTION(mish, (x * tanh(SOFTPLUS(x))));
FLOAT_FUNCTION(selu, (beta * (x > 0 ? x : alpha * expm1(x))));
FLOAT_FUNCTION(shrink, x<-alpha ? x + beta : x> alpha ? x - beta : 0);
FLOAT_FUNCTION(sigmoid, SIGMOID(x));
FLOAT_FUNCTION(softplus, SOFTPLUS(x));
FLOAT_FUNCTION(softsign, x / (1 + fabs(x)));
FLOAT_FUNCTION(swish, (x * SIGMOID(alpha * x)));
FLOAT_FUNCTION(thresholded_relu, x > alpha ? x : 0);

static frl_status choose_approximation(const struct node *node, const struct loops *approximate,
                                       struct elementwise_params *params)
{
    static const char *const choices[] = {"none", "tanh", NULL};
    int choice = 0;

    FRL_TRY(attribute_choice(node, "approximate", choices, &choice));
    if (choice)
        params->loops = approximate;
    return FRL_OK;
}

static frl_status gelu_choose(const struct node *node, struct elementwise_params *params)
{
    return choose_approximation(node, &gelu_tanh_loops, params);
}

#define ACTIVATION_OP(op_name, ...) ELEMENTWISE_OP(op_name, 1, DTYPES_FLOAT, __VA_ARGS__)

const struct op op_celu = ACTIVATION_OP("Celu", .loops = &celu_loops, .alpha = {"alpha", 1});
const struct op op_elu = ACTIVATION_OP("Elu", .loops = &elu_loops, .alpha = {"alpha", 1});
const struct op op_gelu = ACTIVATION_OP("Gelu", .loops = &gelu_loops, .choose = gelu_choose);
const struct op op_hard_sigmoid = ACTIVATION_OP("HardSigmoid", .loops = &hard_sigmoid_loops,
                                                .alpha = {"alpha", 0.2F}, .beta = {"beta", 0.5F});
const struct op op_hard_swish = ACTIVATION_OP("HardSwish", .loops = &hard_swish_loops);
const struct op op_leaky_relu =
    ACTIVATION_OP("LeakyRelu", .loops = &leaky_relu_loops, .alpha = {"alpha", 0.01F});
const struct op op_mish = ACTIVATION_OP("Mish", .loops = &mish_loops);
const struct op op_selu = ACTIVATION_OP(
    "Selu", .loops = &selu_loops, .alpha = {"alpha", 1.67326319F}, .beta = {"gamma", 1.05070102F});
const struct op op_sigmoid = ACTIVATION_OP("Sigmoid", .loops = &sigmoid_loops);
const struct op op_softplus = ACTIVATION_OP("Softplus", .loops = &softplus_loops);
const struct op op_softsign = ACTIVATION_OP("Softsign", .loops = &softsign_loops);
const struct op op_swish = ACTIVATION_OP("Swish", .loops = &swish_loops, .alpha = {"alpha", 1});
const struct op op_thresholded_relu =
    ACTIVATION_OP("ThresholdedRelu", .loops = &thresholded_relu_loops, .alpha = {"alpha", 1});
const struct op op_shrink = ELEMENTWISE_OP("Shrink", 1, DTYPES_NUMBER, .loops = &shrink_loops,
                                           .alpha = {"lambd", 0.5F}, .beta = {"bias", 0});

FLOAT_LOOPS(relu, x < 0 ? 0 : x)
BLOCK_LOOP(relu_integer, int64_t, int64_t, max64(x, 0))
static const struct loops relu_loops = {FLOAT_LOOP_FIELDS(relu), .integer = relu_integer};
const struct op op_relu =
    ELEMENTWISE_OP("Relu", 1, DTYPES_FLOAT | DTYPES_SIGNED, .loops = &relu_loops);

FLOAT_LOOPS(prelu, x < 0 ? x * y : x)
BLOCK_LOOP(prelu_integer, int64_t, uint64_t, (uint64_t)(x < 0 ? y : 1) * (uint64_t)x)
BLOCK_LOOP(prelu_natural, uint64_t, uint64_t, x)
static const struct loops prelu_loops = {FLOAT_LOOP_FIELDS(prelu), .integer = prelu_integer,
                                         .natural = prelu_natural};

static frl_status prelu_shape(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    const struct shape *slope = &call->inputs[1].shape;

    OP_CHECK(shape_broadcasts_to(slope, input), "the slope %s does not broadcast to the input %s",
             shape_format(slope).text, shape_format(input).text);
    return op_shape_like_input(call);
}

const struct op op_prelu = {
    ELEMENTWISE_FIELDS("PRelu", 2, 2, DTYPES_NUMBER, .loops = &prelu_loops),
    .same_type = INPUT_BIT(1),
    .shape = prelu_shape,
    .run = elementwise_run,
};

FLOAT_FUNCTION(geglu, gelu(x) * y);
FLOAT_FUNCTION(geglu_tanh, gelu_tanh(x) * y);
FLOAT_FUNCTION(swiglu, (x * SIGMOID(alpha * x) * y));

static frl_status geglu_choose(const struct node *node, struct elementwise_params *params)
{
    return choose_approximation(node, &geglu_tanh_loops, params);
}

static frl_status gated_shape(const struct op_call *call)
{
    const struct shape *gate = &call->inputs[0].shape;
    const struct shape *value = &call->inputs[1].shape;

    OP_CHECK(shape_equal(gate, value), "the gate %s and the value %s differ in shape",
             shape_format(gate).text, shape_format(value).text);
    return op_shape_like_input(call);
}

#define GATED_OP(op_name, ...)                                                      \
    {                                                                               \
        ELEMENTWISE_FIELDS(op_name, 2, 2, DTYPES_FLOAT, __VA_ARGS__),               \
            .same_type = INPUT_BIT(1), .shape = gated_shape, .run = elementwise_run \
    }

const struct op op_geglu = GATED_OP("GeGLU", .loops = &geglu_loops, .choose = geglu_choose);
const struct op op_swiglu = GATED_OP("SwiGLU", .loops = &swiglu_loops, .alpha = {"alpha", 1});
