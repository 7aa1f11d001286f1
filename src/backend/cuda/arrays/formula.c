/* Choosing the kernel for a formula. */
#include "backend/cuda/arrays/formula.h"

/* The widest first, and then the one with the fewest registers, which lets more threads run. */
static const struct formula_kernel {
    enum gpu_kernel kernel;
    frl_dtype working;
    int width, registers;
} kernels[] = {
    {KERNEL_formula_f32x8_2, FRL_FLOAT32, 8, 2}, {KERNEL_formula_f32x8_4, FRL_FLOAT32, 8, 4},
    {KERNEL_formula_f32x4_2, FRL_FLOAT32, 4, 2}, {KERNEL_formula_f32x4_4, FRL_FLOAT32, 4, 4},
    {KERNEL_formula_f32x4_8, FRL_FLOAT32, 4, 8}, {KERNEL_formula_f32x1_2, FRL_FLOAT32, 1, 2},
    {KERNEL_formula_f32x1_8, FRL_FLOAT32, 1, 8}, {KERNEL_formula_f64x1_8, FRL_FLOAT64, 1, 8},
    {KERNEL_formula_i64x1_4, FRL_INT64, 1, 4},   {KERNEL_formula_i64x1_8, FRL_INT64, 1, 8},
};

int formula_take(struct formula *formula, struct array input)
{
    if (input.stored == FRL_UNDEFINED && input.shape.rank == 0)
        return FROM_ALPHA;
    formula->arrays[++formula->input_count] = input;
    return formula->input_count;
}

static bool suits(const struct formula_kernel *kernel, const struct formula *formula,
                  const struct walk *walk)
{
    const frl_dtype result = formula->arrays[0].stored;
    int64_t registers = formula->input_count;

    for (int i = 0; i < formula->count; i++)
        registers = max64(registers, formula->instructions[i].kept_in);
    if (kernel->working != formula->working || kernel->registers < registers)
        return false;
    if (kernel->width == 1)
        return true;
    /* Only the last pack of all may be short. */
    return whole_packs(walk, formula->arrays, kernel->width) & 1 && result != FRL_INT32 &&
           (size_t)kernel->width * frl_dtype_size(result) <= GPU_WIDEST_ACCESS &&
           (walk->shape.rank == 1 || walk_length(walk) % kernel->width == 0);
}

static frl_status describe_zero_divisor(const int64_t *figures)
{
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "an integer is divided by zero");
}

frl_status add_formula(struct step_request *request, const struct formula *formula)
{
    const struct array *arrays = formula->arrays;
    const struct walk walk = walk_of_arrays(&arrays[0].shape, arrays, formula->input_count + 1);
    const struct formula_kernel *kernel = kernels;

    while (!suits(kernel, formula, &walk))
        kernel++;
    struct formula_arguments arguments = {
        .nest = nest_of(&walk, kernel->width),
        .packing.whole = whole_packs(&walk, arrays, kernel->width),
        .last_width = (int)((walk_length(&walk) - 1) % kernel->width) + 1,
        .input_count = formula->input_count,
        .count = formula->count,
    };

    for (int i = 0; i < walk.operand_count; i++)
        arguments.packing.steps[i] = walk_step(&walk, i);
    for (int i = 0; i < formula->count; i++)
        arguments.instructions[i] = formula->instructions[i];
    return add_launch(
        request, (struct launch){kernel->kernel, arguments.nest.count, &arguments, sizeof arguments,
                                 arrays, walk.operand_count,
                                 formula->working == FRL_INT64 ? describe_zero_divisor : NULL});
}
