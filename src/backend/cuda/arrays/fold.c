/* Sharing a fold among threads, blocks and launches. */
#include "backend/cuda/arrays/fold.h"

#include <stdlib.h>

#include "ops/reduce/reduce.h"

enum {
    /* Blocks for each multiprocessor that keep the memory busy. */
    BLOCKS_TO_FILL = 8,
    /* What a thread loads at once, and the least that is worth a block of its own. */
    PACKS_PER_LANE = 4,
    PACKS_PER_PART = 16,
    /* Threads side by side that still read whole sectors. */
    NARROWEST_TILE = 8,
    /* float32 holds every position up to this. */
    EXACT_IN_FLOAT32 = 1 << 24
};

#define CODE_BIT(code) (1U << (code))
#define SUMS (CODE_BIT(FOLD_SUM) | CODE_BIT(FOLD_MAGNITUDES) | CODE_BIT(FOLD_SQUARES))
#define COMPARISONS (CODE_BIT(FOLD_EXTREME) | CODE_BIT(FOLD_EXPONENTIALS) | CODE_BIT(FOLD_RANGE))

/* The widest first. */
static const struct fold_kernel {
    enum gpu_kernel kernel;
    frl_dtype working;
    int width;
    unsigned codes;
} kernels[] = {
    {KERNEL_fold_f32x4, FRL_FLOAT32, 4, COMPARISONS},
    {KERNEL_fold_f32x1, FRL_FLOAT32, 1, COMPARISONS},
    {KERNEL_fold_f64x4, FRL_FLOAT64, 4, SUMS},
    {KERNEL_fold_f64x1, FRL_FLOAT64, 1, SUMS | CODE_BIT(FOLD_PRODUCT) | COMPARISONS},
    {KERNEL_fold_i64x1, FRL_INT64, 1, SUMS | CODE_BIT(FOLD_PRODUCT) | CODE_BIT(FOLD_EXTREME)},
    {KERNEL_moments_x4, FRL_FLOAT64, 4, CODE_BIT(FOLD_MOMENTS)},
    {KERNEL_moments_x2, FRL_FLOAT64, 2, CODE_BIT(FOLD_MOMENTS)},
    {KERNEL_moments_x1, FRL_FLOAT64, 1, CODE_BIT(FOLD_MOMENTS)},
};

struct fold_plan {
    const struct folding *folding;
    struct walk kept, reduced;
    bool side_by_side;
    frl_dtype working;
    struct array operands[FOLD_OPERANDS];
};

/* Over the axes that are not in `mask`. */
static struct walk walk_without(const struct folding *folding, uint32_t mask)
{
    const struct shape *whole = &folding->arrays[FOLD_INPUT].shape;
    const struct shape shape = reduce_shape_of(whole, mask, true);
    struct array spread[FOLD_ARRAYS];

    for (int i = 0; i < FOLD_ARRAYS; i++) {
        const struct array *array = &folding->arrays[i];

        spread[i] = (struct array){array->stored, shape,
                                   layout_broadcast(&array->shape, &array->layout, whole)};
    }
    return walk_of_arrays(&shape, spread, FOLD_ARRAYS);
}

/* Sums are in float64, which keeps their digits, and is faster than memory on any GPU. */
static frl_dtype working_type(const struct folding *folding, int64_t length)
{
    const frl_dtype stored = folding->arrays[FOLD_INPUT].stored;
    const enum fold_ending ending = folding->rule.ending;

    if (dtype_in(stored, GPU_FLOATS) && CODE_BIT(folding->rule.code) & COMPARISONS &&
        (length <= EXACT_IN_FLOAT32 || folding->rule.code != FOLD_EXTREME))
        return FRL_FLOAT32;
    if (dtype_in(stored, DTYPES_FLOAT) || ending == END_ROOT || ending == END_LOG ||
        ending == END_LOG_SUM_EXP)
        return FRL_FLOAT64;
    return FRL_INT64;
}

static unsigned whole_in_both(const struct fold_plan *plan, int width)
{
    const struct walk *packed = plan->side_by_side ? &plan->kept : &plan->reduced;
    const struct walk *other = plan->side_by_side ? &plan->reduced : &plan->kept;
    unsigned whole = walk_length(packed) % width ? 0 : whole_packs(packed, plan->operands, width);

    for (int i = 0; i < FOLD_ARRAYS; i++) {
        for (int axis = 0; axis < other->shape.rank; axis++) {
            if (!dtype_in(plan->operands[i].stored, GPU_FLOATS) ||
                (other->shape.dims[axis] > 1 && other->strides[i][axis] % width))
                whole &= ~(1U << i);
        }
    }
    return whole;
}

static bool has_packs(const struct fold_plan *plan, int width)
{
    const struct walk *packed = plan->side_by_side ? &plan->kept : &plan->reduced;
    const int last = plan->folding->rule.ending >= END_FIRST_SWEEP ? FOLD_BIAS : FOLD_INPUT;
    const unsigned whole = whole_in_both(plan, width);

    for (int i = FOLD_INPUT; i <= last; i++) {
        if (!(whole >> i & 1) && (i < FOLD_SCALE || walk_step(packed, i) != 0))
            return false;
    }
    return true;
}

static const struct fold_kernel *kernel_of(const struct fold_plan *plan, bool reads_elements)
{
    const struct fold_kernel *kernel = kernels;

    while (kernel->working != plan->working ||
           !(kernel->codes & CODE_BIT(plan->folding->rule.code)) ||
           (kernel->width > 1 && !(reads_elements && has_packs(plan, kernel->width))))
        kernel++;
    return kernel;
}

static struct gpu_divisor columns_of(const struct gpu_nest *nest)
{
    const int64_t columns = nest->rank == 2 ? nest->dims[1] : 1;
    const int shift = 31 + __builtin_ctzll((uint64_t)power_of_two_above(columns));

    if (nest->rank > 2 || nest->count > INT32_MAX)
        return (struct gpu_divisor){0};
    return (struct gpu_divisor){(uint32_t)columns, (uint32_t)((INT64_C(1) << shift) / columns + 1),
                                shift};
}

static struct fold_arguments arguments_of(const struct fold_plan *plan, int width)
{
    const struct walk *packed = plan->side_by_side ? &plan->kept : &plan->reduced;
    struct fold_arguments arguments = {
        .kept = nest_of(&plan->kept, plan->side_by_side ? width : 1),
        .reduced = nest_of(&plan->reduced, plan->side_by_side ? 1 : width),
        .packing.whole = whole_in_both(plan, width),
        .rule = plan->folding->rule,
        .side_by_side = plan->side_by_side,
        .length = shape_count(&plan->reduced.shape),
        .parts = 1,
    };

    for (int i = 0; i < FOLD_ARRAYS; i++)
        arguments.packing.steps[i] = walk_step(packed, i);
    arguments.columns = columns_of(&arguments.reduced);
    arguments.part_length = arguments.reduced.count;
    return arguments;
}

static void set_lanes(struct fold_arguments *arguments, int64_t lanes)
{
    arguments->lanes = (int)lanes;
    arguments->tiles = ceil_div(arguments->kept.count, GPU_BLOCK / lanes);
}

static void share_out(struct fold_arguments *arguments, int64_t wanted_blocks)
{
    const int64_t entries = arguments->kept.count, packs = arguments->reduced.count;
    const bool is_many = entries >= wanted_blocks * (GPU_BLOCK / GPU_WARP);
    int64_t most_lanes = GPU_BLOCK;

    if (arguments->side_by_side) {
        const int64_t across = entries >= wanted_blocks * GPU_WARP ? GPU_WARP : NARROWEST_TILE;

        most_lanes = GPU_BLOCK / min64(power_of_two_above(entries), across);
    } else if (is_many && packs <= (int64_t)GPU_WARP * PACKS_PER_PART) {
        most_lanes = GPU_WARP; /* which needs no barrier */
    }
    set_lanes(arguments, min64(power_of_two_above(packs / PACKS_PER_LANE), most_lanes));
    const int64_t parts = min64(wanted_blocks / arguments->tiles,
                                packs / ((int64_t)arguments->lanes * PACKS_PER_PART));

    arguments->part_length = round_up(ceil_div(packs, max64(parts, 1)), arguments->lanes);
    arguments->parts = ceil_div(packs, arguments->part_length);
}

/* A launch that ends in states leaves them for the next. */
static frl_status add_pass(struct step_request *request, struct fold_plan *plan,
                           const struct fold_kernel *kernel, struct fold_arguments arguments,
                           enum fold_ending ending)
{
    const struct shape states = {3, {shape_count(&plan->kept.shape), arguments.parts, 2}};

    arguments.rule.ending = ending;
    plan->operands[FOLD_STATES_IN] = plan->operands[FOLD_STATES_OUT];
    if (ending == END_STATE)
        plan->operands[FOLD_STATES_OUT] = array_of_scratch(request, plan->working, states);
    return add_launch(request,
                      (struct launch){kernel->kernel, arguments.tiles * arguments.parts * GPU_BLOCK,
                                      &arguments, sizeof arguments, plan->operands, FOLD_OPERANDS});
}

/* Merges the states of each line's parts. */
static frl_status add_merge(struct step_request *request, struct fold_plan *plan, int64_t parts,
                            enum fold_ending ending)
{
    struct fold_arguments arguments = arguments_of(plan, 1);

    arguments.side_by_side = false;
    arguments.states_in = parts;
    set_lanes(&arguments, min64(power_of_two_above(parts), GPU_BLOCK));
    return add_pass(request, plan, kernel_of(plan, false), arguments, ending);
}

frl_status add_fold(struct step_request *request, const struct folding *folding)
{
    const enum fold_ending ending = folding->rule.ending;
    struct fold_plan plan = {folding, walk_without(folding, folding->axes),
                             walk_without(folding, ~folding->axes)};

    for (int i = 0; i < FOLD_ARRAYS; i++)
        plan.operands[i] = folding->arrays[i];
    plan.working = working_type(folding, shape_count(&plan.reduced.shape));
    plan.side_by_side = walk_length(&plan.kept) > 1 &&
                        (walk_length(&plan.reduced) == 1 ||
                         llabs(walk_step(&plan.kept, 0)) < llabs(walk_step(&plan.reduced, 0)));
    const struct fold_kernel *kernel = kernel_of(&plan, true);
    struct fold_arguments arguments = arguments_of(&plan, kernel->width);

    share_out(&arguments, (int64_t)gpu_of(request->backend)->card->processors * BLOCKS_TO_FILL);
    if (arguments.parts == 1)
        return add_pass(request, &plan, kernel, arguments, ending);
    FRL_TRY(add_pass(request, &plan, kernel, arguments, END_STATE));
    if (ending < END_FIRST_SWEEP)
        return add_merge(request, &plan, arguments.parts, ending);
    /* Each block of the sweep can merge a few states for itself. */
    arguments.states_in = arguments.parts;
    if (arguments.parts > 2 * (int64_t)arguments.lanes) {
        FRL_TRY(add_merge(request, &plan, arguments.parts, END_STATE));
        arguments.states_in = 1;
    }
    return add_pass(request, &plan, kernel, arguments, ending);
}

static struct array scratch_for_runs(struct step_request *request,
                                     const struct sort_arguments *arguments, int64_t span)
{
    const struct shape entries = {4,
                                  {arguments->lines.count, ceil_div(arguments->length, span),
                                   min64(arguments->k, span), sizeof(struct sort_entry)}};

    return span < arguments->length ? array_of_scratch(request, FRL_UINT8, entries)
                                    : (struct array){0};
}

frl_status add_sort(struct step_request *request, struct array input, int axis, bool smallest,
                    struct array values, struct array positions)
{
    struct array operands[SORT_OPERANDS] = {input, values, positions};
    struct sort_arguments arguments = {
        .steps = {input.layout.strides[axis], values.layout.strides[axis]},
        .length = input.shape.dims[axis],
        .k = values.shape.dims[axis],
        .span = min64(power_of_two_above(input.shape.dims[axis]), SORT_BLOCK_ENTRIES),
        .size = (int)frl_dtype_size(input.stored),
        .is_real = dtype_in(input.stored, DTYPES_FLOAT),
        .smallest = smallest,
    };
    struct launch launch = {KERNEL_sort_runs, 0,        &arguments,
                            sizeof arguments, operands, SORT_OPERANDS};

    operands[SORT_INPUT].shape.dims[axis] = operands[SORT_VALUES].shape.dims[axis] = 1;
    const struct walk lines = walk_of_arrays(&operands[SORT_INPUT].shape, operands, 2);

    arguments.lines = nest_of(&lines, 1);
    launch.threads =
        GPU_BLOCK * ceil_div(arguments.lines.count * round_up(arguments.length, arguments.span),
                             SORT_BLOCK_ENTRIES);
    operands[SORT_RUNS_OUT] = scratch_for_runs(request, &arguments, arguments.span);
    FRL_TRY(add_launch(request, launch));
    for (; arguments.span < arguments.length; arguments.span *= SORT_FAN_IN) {
        operands[SORT_RUNS_IN] = operands[SORT_RUNS_OUT];
        operands[SORT_RUNS_OUT] =
            scratch_for_runs(request, &arguments, arguments.span * SORT_FAN_IN);
        launch.kernel = KERNEL_merge_runs;
        launch.threads = shape_span(&operands[SORT_RUNS_IN].shape, 0, 3);
        FRL_TRY(add_launch(request, launch));
    }
    return FRL_OK;
}
