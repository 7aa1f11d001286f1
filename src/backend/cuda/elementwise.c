/* Element-wise operators on the GPU. */
#include "backend/cuda/lowerings.h"
#include "ops/fused/pointwise.h"

_Static_assert((int)GPU_RANK == MAX_RANK && (int)GPU_OPERANDS == WALK_MAX_OPERANDS &&
                   (int)GPU_INSTRUCTIONS == SCALAR_PROGRAM_INSTRUCTIONS,
               "the kernels' limits are the core's");

struct gpu_walk gpu_walk_from(const struct walk *walk)
{
    struct gpu_walk result = {.count = shape_count(&walk->shape),
                              .rank = walk->shape.rank,
                              .operand_count = walk->operand_count};

    for (int axis = 0; axis < walk->shape.rank; axis++) {
        result.dims[axis] = walk->shape.dims[axis];
        for (int operand = 0; operand < walk->operand_count; operand++)
            result.strides[operand][axis] = walk->strides[operand][axis];
    }
    return result;
}

static frl_status plan_walk(struct step_request *request, struct gpu_walk *out)
{
    struct walk walk;

    FRL_TRY(step_use_elementwise(request, &walk));
    follow_inputs(request);
    *out = gpu_walk_from(&walk);
    out->dtypes[0] = request->outputs[0].stored;
    for (size_t i = 0; i < request->call->input_count; i++)
        out->dtypes[i + 1] = request->inputs[i].stored;
    return FRL_OK;
}

static void bind_walk(const struct step_call *call, struct gpu_walk *walk)
{
    walk->data[0] = call->outputs[0];
    for (int operand = 1; operand < walk->operand_count; operand++)
        walk->data[operand] = call->inputs[operand - 1];
}

static frl_status run_pointwise(const struct step_call *call)
{
    struct pointwise_arguments arguments = *(const struct pointwise_arguments *)call->args;

    bind_walk(call, &arguments.walk);
    return step_launch(call, KERNEL_pointwise, arguments.walk.count, &arguments);
}

/* Whether an instruction's result is smaller than the output, and would be computed many times. */
static bool repeats_work(const struct op_call *call)
{
    const struct pointwise_program *program = call->params;
    uint32_t spanned[POINTWISE_REGISTERS] = {0};
    uint32_t all = 0;

    for (size_t i = 0; i < call->input_count; i++) {
        const struct shape *input = &call->inputs[i].shape;

        for (int axis = 0; axis < input->rank; axis++)
            spanned[i] |= (uint32_t)(input->dims[axis] > 1) << (input->rank - axis);
        all |= spanned[i];
    }
    for (int i = 0; i < program->count; i++) {
        const uint8_t *operands = program->instructions[i].operands;

        spanned[POINTWISE_MAX_INPUTS + i] = spanned[operands[0]] | spanned[operands[1]];
        if (spanned[POINTWISE_MAX_INPUTS + i] != all)
            return shape_count(&call->outputs[0].shape) > SMALL_CONSTANT;
    }
    return false;
}

/* The kernel has room for fewer inputs than a program. */
static int gpu_register(int index)
{
    return index < POINTWISE_MAX_INPUTS ? index
                                        : index - POINTWISE_MAX_INPUTS + SCALAR_PROGRAM_INPUTS;
}

frl_status gpu_plan_pointwise(struct step_request *request)
{
    const struct pointwise_program *program = request->node->params;
    struct pointwise_arguments arguments = {.count = program->count};

    if (!is_float_call(request) || program->count > SCALAR_PROGRAM_INSTRUCTIONS ||
        program->input_count > SCALAR_PROGRAM_INPUTS || repeats_work(request->call))
        return FRL_OK;
    for (int i = 0; i < program->count; i++) {
        const struct pointwise_instruction *instruction = &program->instructions[i];

        if (instruction->code >= SCALAR_CODE_COUNT)
            return FRL_OK;
        arguments.instructions[i] = (struct gpu_instruction){
            {(enum scalar_code)instruction->code, instruction->alpha, instruction->beta},
            gpu_register(instruction->operands[0]),
            gpu_register(instruction->operands[1])};
    }
    FRL_TRY(plan_walk(request, &arguments.walk));
    return step_accept(request, "pointwise", run_pointwise, &arguments, sizeof arguments);
}

frl_status run_epilogue(const struct step_call *call, frl_dtype stored,
                        struct epilogue_arguments arguments)
{
    if (!arguments.bias && !arguments.residual && arguments.activation.code == SCALAR_IDENTITY)
        return FRL_OK;
    arguments.data = call->outputs[0];
    arguments.packed = arguments.columns % GPU_PACK == 0;
    return step_launch(call, kernel_for(KERNEL_epilogue_f32, stored),
                       arguments.count / (arguments.packed ? GPU_PACK : 1), &arguments);
}

static const struct exact_operator {
    const char *op;
    enum exact_code code;
} exact_operators[] = {
    {"Add", EXACT_ADD},      {"And", EXACT_AND},         {"Cast", EXACT_CAST},
    {"Equal", EXACT_EQUAL},  {"Greater", EXACT_GREATER}, {"GreaterOrEqual", EXACT_GREATER_OR_EQUAL},
    {"IsNaN", EXACT_IS_NAN}, {"Less", EXACT_LESS},       {"LessOrEqual", EXACT_LESS_OR_EQUAL},
    {"Mul", EXACT_MUL},      {"Not", EXACT_NOT},         {"Or", EXACT_OR},
    {"Pow", EXACT_POW},      {"Sub", EXACT_SUB},         {"Where", EXACT_WHERE},
    {"Xor", EXACT_XOR},
};

static frl_status run_exact(const struct step_call *call)
{
    struct exact_arguments arguments = *(const struct exact_arguments *)call->args;

    bind_walk(call, &arguments.walk);
    return step_launch(call, KERNEL_exact, arguments.walk.count, &arguments);
}

static frl_status plan_exact(struct step_request *request)
{
    const uint64_t known = GPU_FLOATS | DTYPES_INDEX | DTYPE_BIT(FRL_BOOL) | DTYPE_BIT(FRL_UINT8) |
                           DTYPE_BIT(FRL_INT8);
    const struct op_call *call = request->call;
    struct exact_arguments arguments = {.code =
                                            ((const struct exact_operator *)request->state)->code};
    uint64_t dtypes = 0;

    for (size_t i = 0; i < call->input_count; i++)
        dtypes |= DTYPE_BIT(call->inputs[i].dtype);
    arguments.real = (dtypes & GPU_FLOATS) != 0;
    if ((dtypes | DTYPE_BIT(call->outputs[0].dtype)) & ~known ||
        (arguments.code == EXACT_POW && dtypes & ~GPU_FLOATS))
        return FRL_OK;
    FRL_TRY(plan_walk(request, &arguments.walk));
    return step_accept(request, "elementwise", run_exact, &arguments, sizeof arguments);
}

frl_status gpu_lower_exact(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    for (size_t i = 0; i < COUNT_OF(exact_operators); i++) {
        if (op_has_name(node->op, exact_operators[i].op, false))
            *out = (struct kernel){.plan = plan_exact, .state = &exact_operators[i]};
    }
    return FRL_OK;
}
