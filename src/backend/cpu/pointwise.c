/* Element-wise programs, interpreted a strip at a time so that their registers stay in L1. */
#include "backend/cpu/lowerings.h"

enum {
    STRIP = 256,
    REGISTER_COUNT = POINTWISE_MAX_INPUTS + POINTWISE_MAX_INSTRUCTIONS
};

struct pointwise_args {
    const struct cpu_kernels *kernels;
    const struct pointwise_program *program;
    struct walk walk; /* the output, and then the inputs */
    int64_t strips_per_row, strips, tasks;
};

/* `offsets` are those of the strip's first element. */
static void run_strip(const struct step_call *call, const int64_t *offsets, int64_t count)
{
    const struct pointwise_args *args = call->args;
    const struct pointwise_program *program = args->program;
    _Alignas(MEMORY_ALIGNMENT) float storage[REGISTER_COUNT][STRIP];
    struct stream_of_floats registers[REGISTER_COUNT];

    for (int i = 0; i < program->input_count; i++) {
        const float *input = (const float *)call->inputs[i] + offsets[i + 1];
        int64_t step = walk_step(&args->walk, i + 1);
        bool in_place = step == 0 || step == 1;

        for (int64_t j = 0; !in_place && j < count; j++)
            storage[i][j] = input[j * step];
        registers[i] = (struct stream_of_floats){in_place ? input : storage[i], step == 0};
    }
    for (int i = 0; i < program->count; i++) {
        const struct pointwise_instruction *instruction = &program->instructions[i];
        struct stream_of_floats left = registers[instruction->left];
        float *result = i + 1 < program->count ? storage[POINTWISE_MAX_INPUTS + i]
                                               : (float *)call->outputs[0] + offsets[0];

        if (instruction->function.code >= SCALAR_FIRST_BINARY) {
            args->kernels->binary(instruction->function.code, left, registers[instruction->right],
                                  result, count);
        } else {
            args->kernels->unary(instruction->function, left.data, result,
                                 left.repeats ? 1 : count);
            for (int64_t j = 1; left.repeats && j < count; j++)
                result[j] = result[0];
        }
        registers[POINTWISE_MAX_INPUTS + i] = (struct stream_of_floats){result, false};
    }
}

static void pointwise_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct pointwise_args *args = call->args;
    int64_t strip = share_start(args->strips, args->tasks, task);
    int64_t end = share_start(args->strips, args->tasks, task + 1);
    int64_t row = strip ? strip / args->strips_per_row : 0;

    const struct walk *walk = &args->walk;
    const int outer = (int)max64(walk->shape.rank - 2, 0);
    int64_t starts[WALK_MAX_OPERANDS], offsets[WALK_MAX_OPERANDS];
    int64_t neighbours = 0; /* rows that follow at one stride, and so take no division to find */

    for (int64_t first = (strip - row * args->strips_per_row) * STRIP; strip < end;
         row++, first = 0) {
        for (int operand = 0; neighbours > 0 && operand < walk->operand_count; operand++)
            starts[operand] += walk->strides[operand][outer];
        if (neighbours-- == 0) {
            walk_offsets(walk, row, starts);
            neighbours = walk->shape.dims[outer] - 1 - (row ? row % walk->shape.dims[outer] : 0);
        }
        for (; first < walk_length(walk) && strip < end; first += STRIP, strip++) {
            for (int operand = 0; operand < walk->operand_count; operand++)
                offsets[operand] = starts[operand] + first * walk_step(walk, operand);
            run_strip(call, offsets, min64(STRIP, walk_length(walk) - first));
        }
    }
}

static frl_status run_pointwise(const struct step_call *call)
{
    pool_for(call->pool, ((const struct pointwise_args *)call->args)->tasks, pointwise_task, call);
    return FRL_OK;
}

frl_status cpu_plan_pointwise(struct step_request *request)
{
    const double work_per_instruction = 10;
    struct pointwise_args args = {.kernels = kernels_of(request->backend),
                                  .program = request->node->params};

    if (!is_float32_call(request))
        return FRL_OK;
    FRL_TRY(step_use_elementwise(request, &args.walk));
    args.strips_per_row = ceil_div(walk_length(&args.walk), STRIP);
    args.strips = walk_rows(&args.walk) * args.strips_per_row;
    args.tasks = cpu_task_count(request->threads, args.strips,
                                work_per_instruction * args.program->count *
                                    (double)shape_count(&args.walk.shape));
    return step_accept(request, "pointwise", run_pointwise, &args, sizeof args);
}
