/* The element-wise operators, each as a formula. */
#include "ops/math/elementwise.h"
#include "backend/cuda/arrays/arrays.h"
#include "backend/cuda/arrays/formula.h"
#include "ops/nn/batch_norm.h"

_Static_assert((int)GPU_INSTRUCTIONS == POINTWISE_MAX_INSTRUCTIONS, "a fused program fits");

/* Starts a formula for output 0, and asks for the first `count` inputs as they lie. The output
 * gets the layout of the first that is as large, so channels-last stays so. Its working type is
 * FRL_UNDEFINED if the types are not for the GPU. */
static frl_status begin(struct step_request *request, size_t count, struct formula *out)
{
    const struct op_call *call = request->call;
    const struct shape *output = &call->outputs[0].shape;
    uint64_t dtypes = 0;

    *out = (struct formula){0};
    for (size_t i = 0; i < count; i++)
        dtypes |= op_has_input(call, i) ? DTYPE_BIT(call->inputs[i].dtype) : 0;
    if ((dtypes | DTYPE_BIT(call->outputs[0].dtype)) & ~GPU_REALS)
        return FRL_OK;
    for (size_t i = count; i-- > 0;) {
        FRL_TRY(request->use_input(request, i, NULL));
        if (op_has_input(call, i) && shape_equal(&call->inputs[i].shape, output))
            request->outputs[0].layout = layout_like(output, &request->inputs[i].layout);
    }
    /* CastLike's second input lends only its type. */
    if (count == call->input_count)
        follow_inputs(request);
    out->working = working_for(dtypes);
    out->arrays[0] = array_of_output(request, 0);
    return FRL_OK;
}

static frl_status take_inputs(struct step_request *request, size_t first, size_t end,
                              struct formula *formula)
{
    for (size_t i = first; i < end; i++) {
        struct array input;

        FRL_TRY(array_of_input(request, i, &input));
        formula_take(formula, input);
    }
    return FRL_OK;
}

/* With the first `count` inputs in the registers, apart from those that are left out. */
static frl_status finish(struct step_request *request, const char *name, size_t count,
                         struct formula *formula)
{
    if (formula->working == FRL_UNDEFINED)
        return FRL_OK;
    FRL_TRY(take_inputs(request, 0, count, formula));
    FRL_TRY(add_formula(request, formula));
    return accept_launches(request, name);
}

/* A result gets a register only if more than the next instruction reads it. */
static int source_of(struct formula *formula, int fused_register, int *registers)
{
    int producer = fused_register - POINTWISE_MAX_INPUTS;

    if (producer < 0)
        return fused_register + 1;
    if (producer == formula->count - 1)
        return FROM_PREVIOUS;
    if (!formula->instructions[producer].kept_in)
        formula->instructions[producer].kept_in = ++*registers;
    return formula->instructions[producer].kept_in;
}

frl_status gpu_plan_pointwise(struct step_request *request)
{
    const struct pointwise_program *program = request->node->params;
    int registers = program->input_count;
    struct formula formula;

    /* The body has float64's own constants. */
    if (!is_float_call(request))
        return FRL_OK;
    FRL_TRY(begin(request, request->call->input_count, &formula));
    for (int i = 0; i < program->count; i++) {
        const struct pointwise_instruction *fused = &program->instructions[i];
        struct element_instruction instruction = {(int)fused->function.code,
                                                  .alpha = fused->function.alpha,
                                                  .beta = fused->function.beta};

        instruction.left = source_of(&formula, fused->left, &registers);
        if (fused->function.code >= SCALAR_FIRST_BINARY)
            instruction.right = source_of(&formula, fused->right, &registers);
        formula_append(&formula, instruction);
    }
    if (registers > FORMULA_REGISTERS)
        return FRL_OK;
    return finish(request, "pointwise", request->call->input_count, &formula);
}

enum {
    /* Integers go through float64, as on the CPU. */
    REAL = 1 << 0,
    /* The function is of input 0, and input 1 multiplies its result. */
    GATED = 1 << 1,
    /* The function is of the two inputs, and its result is negated. */
    NEGATED = 1 << 2,
    AVERAGED = 1 << 3,
};

/* A truth value is read as 0 or 1. */
static const struct function {
    const char *op;
    int code;
    unsigned flags;
} functions[] = {
    /* clang-format off */
    {"Abs", SCALAR_ABS}, {"Acos", ELEMENT_ACOS}, {"Acosh", ELEMENT_ACOSH}, {"Add", SCALAR_ADD},
    {"And", SCALAR_MIN}, {"Asin", ELEMENT_ASIN}, {"Asinh", ELEMENT_ASINH}, {"Atan", ELEMENT_ATAN},
    {"Atanh", ELEMENT_ATANH}, {"BitShift", ELEMENT_SHIFT_LEFT}, {"BitwiseAnd", ELEMENT_BITWISE_AND},
    {"BitwiseNot", ELEMENT_BITWISE_NOT}, {"BitwiseOr", ELEMENT_BITWISE_OR},
    {"BitwiseXor", ELEMENT_BITWISE_XOR}, {"Ceil", ELEMENT_CEIL}, {"Celu", ELEMENT_CELU},
    {"Cos", ELEMENT_COS}, {"Cosh", ELEMENT_COSH}, {"Div", SCALAR_DIV}, {"Elu", ELEMENT_ELU},
    {"Equal", ELEMENT_EQUAL}, {"Erf", SCALAR_ERF, REAL}, {"Exp", SCALAR_EXP},
    {"Expm1", ELEMENT_EXPM1}, {"Floor", ELEMENT_FLOOR}, {"GeGLU", SCALAR_GELU, GATED},
    {"Gelu", SCALAR_GELU}, {"Greater", ELEMENT_GREATER},
    {"GreaterOrEqual", ELEMENT_GREATER_OR_EQUAL}, {"HardSigmoid", SCALAR_HARD_SIGMOID},
    {"HardSwish", ELEMENT_HARD_SWISH}, {"IsInf", ELEMENT_IS_INF}, {"IsNaN", ELEMENT_IS_NAN},
    {"LeakyRelu", SCALAR_LEAKY_RELU}, {"Less", ELEMENT_LESS},
    {"LessOrEqual", ELEMENT_LESS_OR_EQUAL}, {"Log", ELEMENT_LOG}, {"Log1p", ELEMENT_LOG1P},
    {"Max", SCALAR_MAX}, {"Mean", SCALAR_ADD, AVERAGED}, {"Min", SCALAR_MIN},
    {"Mish", ELEMENT_MISH}, {"Mod", ELEMENT_MOD}, {"Mul", SCALAR_MUL}, {"Neg", SCALAR_NEG},
    {"Not", ELEMENT_NOT}, {"Or", SCALAR_MAX}, {"PRelu", SCALAR_PRELU}, {"Pow", ELEMENT_POW},
    {"Reciprocal", SCALAR_RECIPROCAL}, {"Relu", SCALAR_RELU}, {"Round", ELEMENT_ROUND},
    {"Selu", ELEMENT_SELU}, {"Shrink", ELEMENT_SHRINK, REAL}, {"Sigmoid", SCALAR_SIGMOID},
    {"Sign", ELEMENT_SIGN, REAL}, {"Sin", ELEMENT_SIN}, {"Sinh", ELEMENT_SINH},
    {"Softplus", ELEMENT_SOFTPLUS}, {"Softsign", ELEMENT_SOFTSIGN}, {"Sqrt", SCALAR_SQRT},
    {"Sub", SCALAR_SUB}, {"Sum", SCALAR_ADD}, {"SwiGLU", SCALAR_SWISH, GATED},
    {"Swish", SCALAR_SWISH}, {"Tan", ELEMENT_TAN}, {"Tanh", SCALAR_TANH},
    {"ThresholdedRelu", ELEMENT_THRESHOLDED_RELU}, {"Xor", ELEMENT_EQUAL, NEGATED},
    /* clang-format on */
};

static int code_of(const struct function *function, const struct elementwise_params *params)
{
    if (!params->other_form)
        return function->code;
    if (function->code == SCALAR_GELU)
        return SCALAR_GELU_TANH;
    return function->code == ELEMENT_MOD ? ELEMENT_FMOD : ELEMENT_SHIFT_RIGHT;
}

static frl_status plan_function(struct step_request *request)
{
    const struct function *function = request->state;
    const struct elementwise_params *params = request->call->params;
    const size_t count = request->call->input_count;
    const bool is_binary = count == 2 && !(function->flags & GATED);
    struct formula formula;

    FRL_TRY(begin(request, count, &formula));
    if (formula.working == FRL_INT64 && function->flags & REAL)
        formula.working = FRL_FLOAT64;
    formula_append(&formula,
                   (struct element_instruction){code_of(function, params), 1, is_binary ? 2 : 0,
                                                .alpha = params->alpha, .beta = params->beta});
    if (function->flags & GATED)
        formula_append(&formula, (struct element_instruction){SCALAR_MUL, FROM_PREVIOUS, 2});
    if (function->flags & NEGATED)
        formula_append(&formula, (struct element_instruction){ELEMENT_NOT});
    return finish(request, "elementwise", count, &formula);
}

/* Inputs that one launch has no room for go on from a partial result, in the working type. */
static frl_status plan_variadic(struct step_request *request)
{
    const struct function *function = request->state;
    const size_t count = request->call->input_count;
    struct array partial = {0};
    struct formula empty;

    FRL_TRY(begin(request, count, &empty));
    if (empty.working == FRL_UNDEFINED)
        return FRL_OK;
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct formula formula = empty;

        formula_take(&formula, partial);
        end =
            (size_t)min64((int64_t)first + GPU_OPERANDS - 1 - formula.input_count, (int64_t)count);
        FRL_TRY(take_inputs(request, first, end, &formula));
        formula_append(&formula, (struct element_instruction){SCALAR_IDENTITY, 1});
        for (int i = 2; i <= formula.input_count; i++)
            formula_append(&formula,
                           (struct element_instruction){function->code, FROM_PREVIOUS, i});
        if (end < count && first == 0) {
            partial = array_of_scratch(request, empty.working, empty.arrays[0].shape);
            partial.layout = empty.arrays[0].layout;
        }
        if (end < count)
            formula.arrays[0] = partial;
        else if (function->flags & AVERAGED)
            formula_append(&formula,
                           (struct element_instruction){SCALAR_DIV, FROM_PREVIOUS, FROM_ALPHA,
                                                        .alpha = (double)count});
        FRL_TRY(add_formula(request, &formula));
    }
    return accept_launches(request, "elementwise");
}

frl_status gpu_lower_function(struct lowering *lowering, const struct node *node,
                              struct kernel *out)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (node_is(node, functions[i].op))
            *out = (struct kernel){node->op->max_inputs == VARIADIC ? plan_variadic : plan_function,
                                   &functions[i]};
    }
    return FRL_OK;
}

frl_status gpu_plan_clip(struct step_request *request)
{
    static const int codes[] = {SCALAR_MAX, SCALAR_MIN};
    const struct op_call *call = request->call;
    const struct elementwise_params *bounds = call->params;
    struct formula formula;
    int registers = 1;

    FRL_TRY(begin(request, call->input_count, &formula));
    formula_append(&formula, (struct element_instruction){SCALAR_IDENTITY, 1});
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        struct element_instruction instruction = {codes[i], FROM_PREVIOUS, FROM_ALPHA};

        if (request->node->op->max_inputs == 1)
            instruction.alpha = i == 0 ? bounds->alpha : bounds->beta;
        else if (op_has_input(call, i + 1))
            instruction.right = ++registers;
        else
            continue;
        formula_append(&formula, instruction);
    }
    return finish(request, "elementwise", call->input_count, &formula);
}

frl_status gpu_plan_where(struct step_request *request)
{
    struct formula formula;

    FRL_TRY(begin(request, 3, &formula));
    formula_append(&formula, (struct element_instruction){ELEMENT_WHERE, 2, 3, .condition = 1});
    return finish(request, "elementwise", 3, &formula);
}

/* The working type is one that rounds only once. An integer that float32 rounds is infinite in
 * float16 anyway. */
frl_status gpu_plan_cast(struct step_request *request)
{
    const frl_dtype from = request->call->inputs[0].dtype;
    const frl_dtype to = request->call->outputs[0].dtype;
    struct formula formula;

    FRL_TRY(begin(request, 1, &formula));
    if (formula.working == FRL_INT64)
        formula.working = working_for(DTYPE_BIT(from) | DTYPE_BIT(to));
    if (formula.working && from != FRL_FLOAT64 && (to == FRL_FLOAT32 || to == FRL_FLOAT16))
        formula.working = FRL_FLOAT32;
    formula_append(&formula, (struct element_instruction){SCALAR_IDENTITY, 1});
    return finish(request, "cast", 1, &formula);
}

/* Each channel's factor first, so that the large launch takes no roots. */
frl_status gpu_plan_batch_norm(struct step_request *request)
{
    const struct batch_norm_params *norm = request->call->params;
    const struct view *input = &request->call->inputs[0];
    struct array in[5];

    if (norm->training)
        return FRL_OK;
    for (size_t i = 0; i < COUNT_OF(in); i++) {
        FRL_TRY(array_of_input(request, i, &in[i]));
        in[i] = array_extended(in[i], input->shape.rank - 1);
    }
    const struct array factors =
        array_of_scratch(request, working_for(DTYPE_BIT(input->dtype)), in[1].shape);
    const struct formula factor = {
        factors.stored,
        {factors, in[1], in[4]},
        .input_count = 2,
        .count = 3,
        {{SCALAR_ADD, 2, FROM_ALPHA, .alpha = norm->epsilon},
         {SCALAR_SQRT},
         {SCALAR_DIV, 1, FROM_PREVIOUS}},
    };
    const struct formula result = {
        factors.stored,
        {array_of_output_like(request, &in[0]), in[0], in[3], factors, in[2]},
        .input_count = 4,
        .count = 3,
        {{SCALAR_SUB, 1, 2}, {SCALAR_MUL, FROM_PREVIOUS, 3}, {SCALAR_ADD, FROM_PREVIOUS, 4}},
    };

    FRL_TRY(add_formula(request, &factor));
    FRL_TRY(add_formula(request, &result));
    return accept_launches(request, "batch_norm");
}
