/* Spelling nodes as instructions, and finding the types and shapes of those. */
#include "ops/fused/pointwise.h"

#include "ops/math/cast.h"
#include "ops/nn/batch_norm.h"

/* clang-format off */
static const struct {
    const char *type;
    int code;
} codes[] = {
    {"Add", SCALAR_ADD},                {"Mul", SCALAR_MUL},
    {"Relu", SCALAR_RELU},              {"Sub", SCALAR_SUB},
    {"Div", SCALAR_DIV},                {"Sum", SCALAR_ADD},
    {"Mean", SCALAR_ADD},               {"Min", SCALAR_MIN},
    {"Max", SCALAR_MAX},                {"PRelu", SCALAR_PRELU},
    {"Clip", SCALAR_CLIP},              {"LeakyRelu", SCALAR_LEAKY_RELU},
    {"Sigmoid", SCALAR_SIGMOID},        {"HardSigmoid", SCALAR_HARD_SIGMOID},
    {"Swish", SCALAR_SWISH},            {"HardSwish", SCALAR_HARD_SWISH},
    {"SwiGLU", SCALAR_SWISH},           {"Gelu", SCALAR_GELU},
    {"GeGLU", SCALAR_GELU},             {"Tanh", SCALAR_TANH},
    {"Erf", SCALAR_ERF},                {"Exp", SCALAR_EXP},
    {"Sqrt", SCALAR_SQRT},              {"Reciprocal", SCALAR_RECIPROCAL},
    {"Abs", SCALAR_ABS},                {"Neg", SCALAR_NEG},
    {"Pow", POINTWISE_POW},             {"Equal", POINTWISE_EQUAL},
    {"Less", POINTWISE_LESS},           {"LessOrEqual", POINTWISE_LESS_OR_EQUAL},
    {"Greater", POINTWISE_GREATER},     {"GreaterOrEqual", POINTWISE_GREATER_OR_EQUAL},
    {"And", POINTWISE_AND},             {"Or", POINTWISE_OR},
    {"Xor", POINTWISE_XOR},             {"Not", POINTWISE_NOT},
    {"IsNaN", POINTWISE_IS_NAN},        {"BitwiseAnd", POINTWISE_BITWISE_AND},
    {"IsInf", POINTWISE_IS_INF},        {"BitwiseOr", POINTWISE_BITWISE_OR},
    {"Floor", POINTWISE_FLOOR},         {"BitwiseXor", POINTWISE_BITWISE_XOR},
    {"Ceil", POINTWISE_CEIL},           {"BitwiseNot", POINTWISE_BITWISE_NOT},
    {"Round", POINTWISE_ROUND},         {"Sign", POINTWISE_SIGN},
    {"Log", POINTWISE_LOG},             {"Log1p", POINTWISE_LOG1P},
    {"Expm1", POINTWISE_EXPM1},         {"Sin", POINTWISE_SIN},
    {"Cos", POINTWISE_COS},             {"Tan", POINTWISE_TAN},
    {"Asin", POINTWISE_ASIN},           {"Acos", POINTWISE_ACOS},
    {"Atan", POINTWISE_ATAN},           {"Sinh", POINTWISE_SINH},
    {"Cosh", POINTWISE_COSH},           {"Asinh", POINTWISE_ASINH},
    {"Acosh", POINTWISE_ACOSH},         {"Atanh", POINTWISE_ATANH},
    {"Elu", POINTWISE_ELU},             {"Celu", POINTWISE_CELU},
    {"Selu", POINTWISE_SELU},           {"Softplus", POINTWISE_SOFTPLUS},
    {"Softsign", POINTWISE_SOFTSIGN},   {"Mish", POINTWISE_MISH},
    {"Shrink", POINTWISE_SHRINK},       {"ThresholdedRelu", POINTWISE_THRESHOLDED_RELU},
    {"BitShift", POINTWISE_SHIFT_LEFT},
};
/* clang-format on */

enum {
    BATCH_NORM_LENGTH = 12
};

static bool has_loops(const struct node *node)
{
    return node->op->parse == elementwise_parse;
}

static bool is_cast(const struct node *node)
{
    return node_is(node, "Cast") || node_is(node, "CastLike");
}

bool pointwise_describe(const struct node *node, struct pointwise_instruction *out)
{
    const struct elementwise_params *params = node->params;
    const char *approximation = "none", *direction = "LEFT";
    size_t row = 0;

    if (!has_loops(node))
        return false;
    while (row < COUNT_OF(codes) && !node_is(node, codes[row].type))
        row++;
    *out = (struct pointwise_instruction){
        .code = row < COUNT_OF(codes) ? codes[row].code : POINTWISE_OTHER,
        .alpha = params->alpha,
        .beta = params->beta,
        .dtypes = node->op->dtypes,
        .loops = params->loops,
    };
    if (out->code == SCALAR_PRELU)
        out->fit = FIT_WITHIN;
    if (out->code == SCALAR_HARD_SWISH) {
        out->alpha = 1.0F / 6;
        out->beta = 0.5F;
    }
    if (out->code == SCALAR_GELU &&
        attribute_string(node, "approximate", &approximation) == FRL_OK && *approximation == 't')
        out->code = SCALAR_GELU_TANH;
    if (out->code == POINTWISE_SHIFT_LEFT &&
        attribute_string(node, "direction", &direction) == FRL_OK && *direction == 'R')
        out->code = POINTWISE_SHIFT_RIGHT;
    return true;
}

int pointwise_length(const struct node *node)
{
    if (node_is(node, "FusedPointwise"))
        return ((const struct pointwise_program *)node->params)->count;
    if (node_is(node, "BatchNormalization")) {
        const struct batch_norm_params *norm = node->params;

        return norm->training || norm->per_element ? 0 : BATCH_NORM_LENGTH;
    }
    if (node_is(node, "Where") || is_cast(node))
        return 1;
    if ((!has_loops(node) && !node_is(node, "Clip")) || node->input_count > POINTWISE_MAX_INPUTS)
        return 0;
    for (size_t i = 0; has_loops(node) && i < node->input_count; i++) {
        if (!node->inputs[i])
            return 0;
    }
    return (int)node->input_count + 1;
}

static int append(struct pointwise_program *program, struct pointwise_instruction instruction,
                  int x, int y)
{
    instruction.operands[0] = instruction.operands[2] = (uint8_t)x;
    instruction.operands[1] = (uint8_t)y;
    program->instructions[program->count] = instruction;
    return POINTWISE_MAX_INPUTS + program->count++;
}

static int append_code(struct pointwise_program *program, int code, int x, int y)
{
    return append(program, (struct pointwise_instruction){code, .dtypes = DTYPES_FLOAT}, x, y);
}

static int append_number(struct pointwise_program *program, float number, int like)
{
    return append(program, (struct pointwise_instruction){POINTWISE_NUMBER, number}, like, like);
}

static int append_program(struct pointwise_program *program, const struct pointwise_program *inner,
                          const int *registers)
{
    const int before = program->count;

    for (int i = 0; i < inner->count; i++) {
        struct pointwise_instruction *copy = &program->instructions[program->count++];

        *copy = inner->instructions[i];
        for (int k = 0; k < ELEMENTWISE_MAX_INPUTS; k++) {
            const int operand = copy->operands[k];

            copy->operands[k] =
                (uint8_t)(operand < POINTWISE_MAX_INPUTS ? registers[operand] : operand + before);
        }
    }
    return POINTWISE_MAX_INPUTS + program->count - 1;
}

/* As x * factor + shift, of which the two are as small as the statistics. */
static int append_batch_norm(struct pointwise_program *program, float epsilon, const int *registers)
{
    const int x = registers[0];
    const int scale = append_code(program, POINTWISE_BY_CHANNEL, registers[1], x);
    const int bias = append_code(program, POINTWISE_BY_CHANNEL, registers[2], x);
    const int mean = append_code(program, POINTWISE_BY_CHANNEL, registers[3], x);
    const int variance = append_code(program, POINTWISE_BY_CHANNEL, registers[4], x);
    const int padded =
        append_code(program, SCALAR_ADD, variance, append_number(program, epsilon, x));
    const int factor =
        append_code(program, SCALAR_DIV, scale, append_code(program, SCALAR_SQRT, padded, padded));
    const int shift =
        append_code(program, SCALAR_SUB, bias, append_code(program, SCALAR_MUL, mean, factor));

    return append_code(program, SCALAR_ADD, append_code(program, SCALAR_MUL, x, factor), shift);
}

static int append_clip(struct pointwise_program *program, const struct node *node,
                       const int *registers)
{
    struct pointwise_instruction bound = {.fit = FIT_ONE_NUMBER, .dtypes = node->op->dtypes};
    int result = registers[0];

    for (size_t i = 1; i < node->input_count; i++) {
        bound.code = i == 1 ? SCALAR_MAX : SCALAR_MIN;
        if (node->inputs[i])
            result = append(program, bound, result, registers[i]);
    }
    return result != registers[0] ? result : append_code(program, SCALAR_IDENTITY, result, result);
}

/* More than two inputs are combined from left to right. */
static int append_function(struct pointwise_program *program, const struct node *node,
                           struct pointwise_instruction function, const int *registers)
{
    const struct pointwise_instruction gating = {SCALAR_MUL, .fit = FIT_SAME};
    int result = registers[0];

    if (node->op->max_inputs == VARIADIC && node->input_count == 1)
        function = (struct pointwise_instruction){SCALAR_IDENTITY, .dtypes = function.dtypes};
    if (node->input_count == 1)
        return append(program, function, result, result);
    if (function.code < SCALAR_FIRST_BINARY) {
        function.loops = NULL; /* which are of the gate and the product together */
        return append(program, gating, append(program, function, result, result), registers[1]);
    }
    for (size_t i = 1; i < node->input_count; i++)
        result = append(program, function, result, registers[i]);
    if (!node_is(node, "Mean"))
        return result;
    return append_code(program, SCALAR_DIV, result,
                       append_number(program, (float)node->input_count, result));
}

int pointwise_append(struct pointwise_program *program, const struct node *node,
                     const int *registers)
{
    struct pointwise_instruction instruction = {0};

    if (pointwise_describe(node, &instruction))
        return append_function(program, node, instruction, registers);
    if (node_is(node, "FusedPointwise"))
        return append_program(program, node->params, registers);
    if (node_is(node, "BatchNormalization"))
        return append_batch_norm(program, ((const struct batch_norm_params *)node->params)->epsilon,
                                 registers);
    if (node_is(node, "Clip"))
        return append_clip(program, node, registers);
    instruction.code = is_cast(node) ? POINTWISE_CAST : POINTWISE_WHERE;
    instruction.dtypes = node->op->dtypes;
    if (instruction.code == POINTWISE_CAST) {
        instruction.to = ((const struct cast_params *)node->params)->to;
        return append(program, instruction, registers[0], registers[node->input_count - 1]);
    }
    const int result = append(program, instruction, registers[0], registers[1]);

    program->instructions[program->count - 1].operands[2] = (uint8_t)registers[2];
    return result;
}

static bool infer_shape(enum pointwise_fit fit, const struct shape *y, struct shape *x)
{
    switch (fit) {
    case FIT_WITHIN:
        return shape_broadcasts_to(y, x);
    case FIT_SAME:
        return shape_equal(y, x);
    case FIT_ONE_NUMBER:
        return shape_count(y) == 1;
    default:
        return shape_broadcast(x, y, x) == FRL_OK && shape_check(x) == FRL_OK;
    }
}

static bool infer_instruction(const struct pointwise_instruction *instruction,
                              const struct view *registers, struct view *out)
{
    const struct view *x = &registers[instruction->operands[0]];
    const struct view *y = &registers[instruction->operands[1]];
    const struct view *z = &registers[instruction->operands[2]];

    *out = (struct view){x->dtype, x->shape};
    if (instruction->dtypes && !dtype_in(x->dtype, instruction->dtypes))
        return false;
    switch (instruction->code) {
    case POINTWISE_NUMBER:
        out->shape.rank = 0;
        return true;
    case POINTWISE_BY_CHANNEL:
        *out = (struct view){y->dtype, {y->shape.rank - 1, {[0 ... MAX_RANK - 1] = 1}}};
        if (x->shape.rank != 1 || y->shape.rank < 2)
            return false;
        out->shape.dims[0] = y->shape.dims[1];
        return instruction->operands[0] < POINTWISE_MAX_INPUTS &&
               shape_equal(&x->shape, &(struct shape){1, {y->shape.dims[1]}});
    case POINTWISE_CAST:
        out->dtype = instruction->to ? instruction->to : y->dtype;
        return true;
    case POINTWISE_WHERE:
        out->dtype = y->dtype;
        return y->dtype == z->dtype && infer_shape(FIT_ANY, &y->shape, &out->shape) &&
               infer_shape(FIT_ANY, &z->shape, &out->shape);
    case POINTWISE_POW:
        return dtype_in(y->dtype, DTYPES_NUMBER) && infer_shape(FIT_ANY, &y->shape, &out->shape);
    default:
        if (instruction->loops && instruction->loops->predicate)
            out->dtype = FRL_BOOL;
        return x == y ||
               (x->dtype == y->dtype && infer_shape(instruction->fit, &y->shape, &out->shape));
    }
}

bool pointwise_infer(const struct pointwise_program *program, const struct view *inputs,
                     struct view *registers)
{
    for (int i = 0; i < program->input_count; i++)
        registers[i] = inputs[i];
    for (int i = 0; i < program->count; i++) {
        if (!infer_instruction(&program->instructions[i], registers,
                               &registers[POINTWISE_MAX_INPUTS + i]))
            return false;
    }
    return true;
}
