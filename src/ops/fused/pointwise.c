/* Spelling nodes as instructions, and finding the types and shapes of those. */
#include "ops/fused/pointwise.h"

#include "ops/math/cast.h"
#include "ops/nn/batch_norm.h"
#include "ops/operators.h"

static const struct {
    const struct op *op;
    int code;
} codes[] = {
    {.op = &op_add, .code = SCALAR_ADD},
    {.op = &op_mul, .code = SCALAR_MUL},
    {.op = &op_relu, .code = SCALAR_RELU},
    {.op = &op_sub, .code = SCALAR_SUB},
    {.op = &op_div, .code = SCALAR_DIV},
    {.op = &op_sum, .code = SCALAR_ADD},
    {.op = &op_mean, .code = SCALAR_ADD},
    {.op = &op_min, .code = SCALAR_MIN},
    {.op = &op_max, .code = SCALAR_MAX},
    {.op = &op_prelu, .code = SCALAR_PRELU},
    {.op = &op_clip, .code = SCALAR_CLIP},
    {.op = &op_leaky_relu, .code = SCALAR_LEAKY_RELU},
    {.op = &op_sigmoid, .code = SCALAR_SIGMOID},
    {.op = &op_hard_sigmoid, .code = SCALAR_HARD_SIGMOID},
    {.op = &op_swish, .code = SCALAR_SWISH},
    {.op = &op_hard_swish, .code = SCALAR_HARD_SWISH},
    {.op = &op_swiglu, .code = SCALAR_SWISH},
    {.op = &op_gelu, .code = SCALAR_GELU},
    {.op = &op_geglu, .code = SCALAR_GELU},
    {.op = &op_tanh, .code = SCALAR_TANH},
    {.op = &op_erf, .code = SCALAR_ERF},
    {.op = &op_exp, .code = SCALAR_EXP},
    {.op = &op_sqrt, .code = SCALAR_SQRT},
    {.op = &op_reciprocal, .code = SCALAR_RECIPROCAL},
    {.op = &op_abs, .code = SCALAR_ABS},
    {.op = &op_neg, .code = SCALAR_NEG},
    {.op = &op_pow, .code = POINTWISE_POW},
    {.op = &op_equal, .code = POINTWISE_EQUAL},
    {.op = &op_less, .code = POINTWISE_LESS},
    {.op = &op_less_or_equal, .code = POINTWISE_LESS_OR_EQUAL},
    {.op = &op_greater, .code = POINTWISE_GREATER},
    {.op = &op_greater_or_equal, .code = POINTWISE_GREATER_OR_EQUAL},
    {.op = &op_and, .code = POINTWISE_AND},
    {.op = &op_or, .code = POINTWISE_OR},
    {.op = &op_xor, .code = POINTWISE_XOR},
    {.op = &op_not, .code = POINTWISE_NOT},
    {.op = &op_is_nan, .code = POINTWISE_IS_NAN},
    {.op = &op_bitwise_and, .code = POINTWISE_BITWISE_AND},
    {.op = &op_is_inf, .code = POINTWISE_IS_INF},
    {.op = &op_bitwise_or, .code = POINTWISE_BITWISE_OR},
    {.op = &op_floor, .code = POINTWISE_FLOOR},
    {.op = &op_bitwise_xor, .code = POINTWISE_BITWISE_XOR},
    {.op = &op_ceil, .code = POINTWISE_CEIL},
    {.op = &op_bitwise_not, .code = POINTWISE_BITWISE_NOT},
    {.op = &op_round, .code = POINTWISE_ROUND},
    {.op = &op_sign, .code = POINTWISE_SIGN},
    {.op = &op_log, .code = POINTWISE_LOG},
    {.op = &op_log1p, .code = POINTWISE_LOG1P},
    {.op = &op_expm1, .code = POINTWISE_EXPM1},
    {.op = &op_sin, .code = POINTWISE_SIN},
    {.op = &op_cos, .code = POINTWISE_COS},
    {.op = &op_tan, .code = POINTWISE_TAN},
    {.op = &op_asin, .code = POINTWISE_ASIN},
    {.op = &op_acos, .code = POINTWISE_ACOS},
    {.op = &op_atan, .code = POINTWISE_ATAN},
    {.op = &op_sinh, .code = POINTWISE_SINH},
    {.op = &op_cosh, .code = POINTWISE_COSH},
    {.op = &op_asinh, .code = POINTWISE_ASINH},
    {.op = &op_acosh, .code = POINTWISE_ACOSH},
    {.op = &op_atanh, .code = POINTWISE_ATANH},
    {.op = &op_elu, .code = POINTWISE_ELU},
    {.op = &op_celu, .code = POINTWISE_CELU},
    {.op = &op_selu, .code = POINTWISE_SELU},
    {.op = &op_softplus, .code = POINTWISE_SOFTPLUS},
    {.op = &op_softsign, .code = POINTWISE_SOFTSIGN},
    {.op = &op_mish, .code = POINTWISE_MISH},
    {.op = &op_shrink, .code = POINTWISE_SHRINK},
    {.op = &op_thresholded_relu, .code = POINTWISE_THRESHOLDED_RELU},
    {.op = &op_bit_shift, .code = POINTWISE_SHIFT_LEFT},
};

enum {
    BATCH_NORM_LENGTH = 12
};

static bool has_loops(const struct node *node)
{
    return node->op->parse == elementwise_parse;
}

static bool is_cast(const struct node *node)
{
    return node_is(node, &op_cast) || node_is(node, &op_cast_like);
}

bool pointwise_describe(const struct node *node, struct pointwise_instruction *out)
{
    const struct elementwise_params *params = node->params;
    const char *approximation = "none", *direction = "LEFT";
    size_t row = 0;

    if (!has_loops(node))
        return false;
    while (row < COUNT_OF(codes) && !node_is(node, codes[row].op))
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
    if (node_is(node, &op_fused_pointwise))
        return ((const struct pointwise_program *)node->params)->count;
    if (node_is(node, &op_batch_normalization)) {
        const struct batch_norm_params *norm = node->params;

        return norm->training || norm->per_element ? 0 : BATCH_NORM_LENGTH;
    }
    if (node_is(node, &op_where) || is_cast(node))
        return 1;
    if ((!has_loops(node) && !node_is(node, &op_clip)) || node->input_count > POINTWISE_MAX_INPUTS)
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
    if (!node_is(node, &op_mean))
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
    if (node_is(node, &op_fused_pointwise))
        return append_program(program, node->params, registers);
    if (node_is(node, &op_batch_normalization))
        return append_batch_norm(program, ((const struct batch_norm_params *)node->params)->epsilon,
                                 registers);
    if (node_is(node, &op_clip))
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
