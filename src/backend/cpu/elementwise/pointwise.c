/* Element-wise programs, interpreted a strip at a time so that their registers stay in L1. */
#include <string.h>

#include "backend/cpu/elementwise/plans.h"

enum {
    STRIP = 384,
    REGISTER_COUNT = POINTWISE_MAX_INPUTS + POINTWISE_MAX_INSTRUCTIONS
};

struct pointwise_args {
    const struct cpu_kernels *kernels;
    const struct pointwise_program *program;
    struct walk walk; /* the output, and then the inputs */
    int64_t count, tasks;
    int64_t height, row_length; /* of the output as an image, for bands */
};

/* Part of one row of the walk, or several short rows. */
struct strip {
    int64_t rows, length;
    int64_t offsets[WALK_MAX_OPERANDS]; /* of its first element */
};

struct registers {
    _Alignas(MEMORY_ALIGNMENT) float storage[REGISTER_COUNT][STRIP];
    struct stream_of_floats streams[REGISTER_COUNT];
    /* An input that is the same for every row, such as a scale by channel, is laid out only once.
     */
    struct {
        const float *source;
        int64_t rows;
    } repeated[POINTWISE_MAX_INPUTS];
};

static struct stream_of_floats load_input(const struct step_call *call, const struct strip *strip,
                                          int index, struct registers *registers)
{
    const struct walk *walk = &((const struct pointwise_args *)call->args)->walk;
    const float *input = (const float *)call->inputs[index] + strip->offsets[index + 1];
    const int64_t step = walk_step(walk, index + 1), length = strip->length;
    const int64_t stride =
        strip->rows > 1 ? walk->strides[index + 1][walk->shape.rank - 2] : step * length;
    float *storage = registers->storage[index];

    if ((step == 0 || step == 1) && stride == step * length)
        return (struct stream_of_floats){input, step == 0};
    if (stride == 0 && registers->repeated[index].source == input &&
        registers->repeated[index].rows >= strip->rows)
        return (struct stream_of_floats){storage};
    registers->repeated[index].source = stride == 0 ? input : NULL;
    registers->repeated[index].rows = strip->rows;
    for (int64_t row = 0; row < strip->rows; row++) {
        if (step == 1)
            memcpy(storage + row * length, input + row * stride, (size_t)length * sizeof *input);
        for (int64_t j = 0; step != 1 && j < length; j++)
            storage[row * length + j] = input[row * stride + j * step];
    }
    return (struct stream_of_floats){storage};
}

static void run_strip(const struct step_call *call, const struct strip *strip,
                      struct registers *registers)
{
    const struct pointwise_args *args = call->args;
    const struct pointwise_program *program = args->program;
    const int64_t count = strip->rows * strip->length;

    for (int i = 0; i < program->input_count; i++)
        registers->streams[i] = load_input(call, strip, i, registers);
    for (int i = 0; i < program->count; i++) {
        const struct pointwise_instruction *instruction = &program->instructions[i];
        struct stream_of_floats left = registers->streams[instruction->left];
        float *result = i + 1 < program->count ? registers->storage[POINTWISE_MAX_INPUTS + i]
                                               : (float *)call->outputs[0] + strip->offsets[0];

        if (instruction->function.code >= SCALAR_FIRST_BINARY) {
            args->kernels->binary(instruction->function.code, left,
                                  registers->streams[instruction->right], result, count);
        } else {
            args->kernels->unary(instruction->function, left.data, result,
                                 left.repeats ? 1 : count);
            for (int64_t j = 1; left.repeats && j < count; j++)
                result[j] = result[0];
        }
        registers->streams[POINTWISE_MAX_INPUTS + i] = (struct stream_of_floats){result, false};
    }
}

/* Elements first .. end - 1 of the output, in the order in which they lie. */
static void run_elements(const struct step_call *call, int64_t first, int64_t end)
{
    const struct walk *walk = &((const struct pointwise_args *)call->args)->walk;
    const int outer = (int)max64(walk->shape.rank - 2, 0);
    const int64_t length = walk_length(walk),
                  most_rows = length < STRIP ? floor_div(STRIP, length) : 1;
    int64_t row = first ? floor_div(first, length) : 0, column = first - row * length;
    int64_t starts[WALK_MAX_OPERANDS];
    int64_t neighbours = 0; /* rows that follow at one stride, and so take no division to find */
    struct registers registers;
    struct strip strip;

    memset(registers.repeated, 0, sizeof registers.repeated);
    for (; first < end; first += strip.rows * strip.length) {
        if (neighbours == 0) {
            walk_offsets(walk, row, starts);
            neighbours = walk->shape.rank == 1
                             ? 1
                             : walk->shape.dims[outer] - (row ? row % walk->shape.dims[outer] : 0);
        }
        strip.length = min64(min64(length - column, end - first), STRIP);
        strip.rows = strip.length == length ? min64(most_rows, neighbours) : 1;
        if (strip.rows * strip.length > end - first)
            strip.rows = floor_div(end - first, length);
        for (int operand = 0; operand < walk->operand_count; operand++)
            strip.offsets[operand] = starts[operand] + column * walk_step(walk, operand);
        run_strip(call, &strip, &registers);
        column += strip.length;
        if (column < length)
            continue;
        column = 0;
        row += strip.rows;
        neighbours -= strip.rows;
        for (int operand = 0; operand < walk->operand_count; operand++)
            starts[operand] += strip.rows * walk->strides[operand][outer];
    }
}

static void pointwise_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct pointwise_args *args = call->args;
    const int64_t lines = ceil_div(args->count, LINE_FLOATS);

    run_elements(call, share_start(lines, args->tasks, task) * LINE_FLOATS,
                 min64(share_start(lines, args->tasks, task + 1) * LINE_FLOATS, args->count));
}

static frl_status run_pointwise(const struct step_call *call)
{
    pool_for(call->pool, ((const struct pointwise_args *)call->args)->tasks, pointwise_task, call);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct pointwise_args *args = call->args;

    run_elements(call, (image * args->height + rows.first) * args->row_length,
                 (image * args->height + rows.end) * args->row_length);
}

frl_status cpu_plan_pointwise(struct step_request *request)
{
    const double work_per_instruction = 10;
    const struct shape *output = &request->call->outputs[0].shape;
    struct pointwise_args args = {.kernels = kernels_of(request->backend),
                                  .program = request->node->params,
                                  .count = shape_count(output)};

    if (!is_float32_call(request))
        return FRL_OK;
    FRL_TRY(step_use_elementwise(request, &args.walk));
    args.tasks = cpu_task_count(request->threads, ceil_div(args.count, STRIP),
                                work_per_instruction * args.program->count * (double)args.count);
    if (output->rank == 4) {
        args.height = output->dims[2];
        args.row_length = output->dims[1] * output->dims[3];
        request->bands.run = run_band;
        for (size_t i = 0; i < request->call->input_count; i++)
            request->bands.by_rows |= (uint32_t)shape_equal(&request->call->inputs[i].shape, output)
                                      << i;
    }
    return step_accept(request, "pointwise", run_pointwise, &args, sizeof args);
}
