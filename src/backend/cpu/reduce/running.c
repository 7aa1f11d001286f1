/* CumSum and CumProd along any axis. Floats are totalled in double, as by the portable kernel. */
#include "backend/cpu/reduce/lines.h"
#include "backend/cpu/reduce/plans.h"
#include "ops/arguments.h"
#include "ops/reduce/cumulative.h"

typedef void (*running_loops)(struct lines lines, const void *input, void *output,
                              const struct cumulative_params *params);

/* NOLINTBEGIN(bugprone-macro-parentheses): types and an operator */
#define RUNNING_LOOPS(name, element, total_type, identity, operator)                               \
    static void name(struct lines lines, const void *input, void *output,                          \
                     const struct cumulative_params *params)                                       \
    {                                                                                              \
        const int64_t step = params->reverse ? -lines.step : lines.step;                           \
        const int64_t start = params->reverse ? (lines.length - 1) * lines.step : 0;               \
        const int64_t skipped = params->exclusive, lag = skipped * step;                           \
        const element *restrict from = (const element *)input + start;                             \
        element *restrict to = (element *)output + start;                                          \
        total_type totals[MOST_LINES];                                                             \
                                                                                                   \
        for (int64_t line = 0; line < lines.count; line++) {                                       \
            totals[line] = identity;                                                               \
            to[line_start(lines, line)] = identity;                                                \
        }                                                                                          \
        for (int64_t line = 0; lines.step == 1 && line < lines.count; line++) {                    \
            total_type total = identity;                                                           \
                                                                                                   \
            for (int64_t i = skipped, at = line * lines.length; i < lines.length; i++, at += step) \
                to[at + lag] = (element)(total = total operator from[at]);                         \
        }                                                                                          \
        for (int64_t i = skipped, at = 0; lines.step > 1 && i < lines.length; i++, at += step) {   \
            for (int64_t line = 0; line < lines.count; line++)                                     \
                to[at + lag + line] =                                                              \
                    (element)(totals[line] = totals[line] operator from[at + line]);               \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Unsigned arithmetic wraps, and gives signed numbers the right bits too. */
RUNNING_LOOPS(sum_float32, float, double, 0, +)
RUNNING_LOOPS(sum_float64, double, double, 0, +)
RUNNING_LOOPS(sum_32_bits, uint32_t, uint32_t, 0, +)
RUNNING_LOOPS(sum_64_bits, uint64_t, uint64_t, 0, +)
RUNNING_LOOPS(product_float32, float, double, 1, *)

struct running_args {
    struct line_step step;
    running_loops loops;
    const struct cumulative_params *params;
    int64_t size; /* of an element */
};

static void running_block(const void *context, const struct line_block *block)
{
    const struct step_call *call = context;
    const struct running_args *args = call->args;
    const int64_t offset = block->offset * args->size;

    args->loops(block->lines, (const char *)call->inputs[0] + offset,
                (char *)call->outputs[0] + offset, args->params);
}

static running_loops loops_for(enum reduce_kind kind, frl_dtype dtype)
{
    static const running_loops sums[DTYPE_COUNT] = {
        [FRL_FLOAT32] = sum_float32, [FRL_FLOAT64] = sum_float64, [FRL_INT32] = sum_32_bits,
        [FRL_UINT32] = sum_32_bits,  [FRL_INT64] = sum_64_bits,   [FRL_UINT64] = sum_64_bits};

    return kind == REDUCE_SUM ? sums[dtype] : dtype == FRL_FLOAT32 ? product_float32 : NULL;
}

/* One pass keeps nothing in cache, and wide strips are what the prefetcher can follow. A line's
 * total does not depend on its strip. */
static void widen_strips(struct line_grid *grid, int threads, double work)
{
    if (grid->inner == 1)
        return;
    const int64_t strips = max64(ceil_div(grid->inner, MOST_LINES), ceil_div(threads, grid->outer));

    grid->width = max64(grid->width, ceil_div(grid->inner, strips));
    grid->strips = ceil_div(grid->inner, grid->width);
    line_grid_share(grid, threads, work);
}

frl_status cpu_plan_running_total(struct step_request *request)
{
    const double work_per_element = 40;
    const struct cumulative_params *params = request->node->params;
    const struct view *inputs = request->call->inputs;
    struct running_args args = {{.visit = running_block},
                                loops_for(params->kind, inputs[0].dtype),
                                params,
                                (int64_t)frl_dtype_size(inputs[0].dtype)};
    int64_t named = 0;
    int axis = 0;

    if (!args.loops || !inputs[1].data)
        return FRL_OK;
    FRL_TRY(argument_int(&inputs[1], "axis", &named));
    FRL_TRY(shape_axis(named, inputs[0].shape.rank, &axis));
    FRL_TRY(cpu_use_lines(request, 1U << axis, work_per_element, &args.step.grid));
    widen_strips(&args.step.grid, request->threads, work_per_element);
    return step_accept(request, "running_total", cpu_run_lines, &args, sizeof args);
}
