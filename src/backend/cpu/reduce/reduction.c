/* The Reduce operators and the global pools, as a tree of passes. Each folds the pieces of one run
 * of axes, and leaves their totals to the next. So a long sum rounds little, and one with few
 * results still has pieces for every thread. */
#include <math.h>

#include "backend/cpu/reduce/bytes.h"
#include "backend/cpu/reduce/plans.h"
#include "backend/cpu/reduce/softmax.h"
#include "backend/cpu/reduce/totals.h"
#include "ops/reduce/reduce.h"

enum {
    /* A pass ends one of at most 4 runs, or leaves a 64th of at most 2^40 elements. */
    MOST_PASSES = 12
};

struct pass {
    struct line_grid grid;
    total_kernel kernel;
    enum total_code code;
    size_t scratch_offset; /* of its totals, unless it is the last */
};

struct reduction_args {
    enum reduce_kind kind;
    frl_dtype dtype, working;
    int64_t terms; /* of each result */
    int pass_count;
    const struct pass *passes;
    const struct softmax_kernels *exponential; /* for REDUCE_LOG_SUM_EXP, in place of the others */
};

struct pass_job {
    const struct reduction_args *args;
    const struct pass *pass;
    const char *input;
    char *output;
    int64_t input_size, output_size; /* of an element */
};

static void fold_lines(const struct pass_job *job, const struct line_block *block, void *totals)
{
    const void *input = job->input + block->offset * job->input_size;

    if (job->args->exponential && job->args->working == FRL_FLOAT64)
        job->args->exponential->log_sum_exp_of_doubles(block->lines, input, totals);
    else if (job->args->exponential)
        job->args->exponential->log_sum_exp(block->lines, input, totals);
    else
        job->pass->kernel(job->pass->code, block->lines, input, totals);
}

static void fold_block(const void *context, const struct line_block *block)
{
    const struct pass_job *job = context;

    fold_lines(job, block, job->output + block->index * job->output_size);
}

union totals {
    float singles[MOST_LINES];
    double doubles[MOST_LINES];
    int64_t integers[MOST_LINES];
};

static void finish(const struct reduction_args *args, union totals *totals, int64_t count)
{
    const int64_t terms = args->terms;

    if (args->kind == REDUCE_L2 || args->kind == REDUCE_LOG_SUM) {
        for (int64_t i = 0; i < count; i++)
            totals->doubles[i] =
                args->kind == REDUCE_L2 ? sqrt(totals->doubles[i]) : log(totals->doubles[i]);
    } else if (args->kind == REDUCE_MEAN && args->working == FRL_FLOAT32) {
        for (int64_t i = 0; i < count; i++)
            totals->singles[i] /= (float)terms;
    } else if (args->kind == REDUCE_MEAN && args->working == FRL_FLOAT64) {
        for (int64_t i = 0; i < count; i++)
            totals->doubles[i] /= (double)terms;
    } else if (args->kind == REDUCE_MEAN) {
        for (int64_t i = 0; i < count; i++)
            totals->integers[i] /= terms;
    }
}

static void finish_block(const void *context, const struct line_block *block)
{
    const struct pass_job *job = context;
    union totals totals;

    fold_lines(job, block, &totals);
    finish(job->args, &totals, block->lines.count);
    dtype_convert(job->args->dtype, job->output + block->index * job->output_size,
                  job->args->working, &totals, block->lines.count);
}

static frl_status run_reduction(const struct step_call *call)
{
    const struct reduction_args *args = call->args;
    struct pass_job job = {.args = args,
                           .output = call->inputs[0],
                           .output_size = (int64_t)frl_dtype_size(args->dtype)};

    for (int i = 0; i < args->pass_count; i++) {
        const bool is_last = i == args->pass_count - 1;

        job.pass = &args->passes[i];
        job.input = job.output;
        job.input_size = job.output_size;
        job.output = is_last ? call->outputs[0] : (char *)call->scratch + job.pass->scratch_offset;
        job.output_size = (int64_t)frl_dtype_size(is_last ? args->dtype : args->working);
        line_grid_run(&job.pass->grid, call->pool, is_last ? finish_block : fold_block, &job);
    }
    return FRL_OK;
}

/* FRL_UNDEFINED if there is no kernel. */
static frl_dtype working_type(enum reduce_kind kind, frl_dtype dtype)
{
    /* Where float32 would overflow or vanish on the way to a result that it can hold. */
    const bool is_wide = kind == REDUCE_L2 || kind == REDUCE_LOG_SUM || kind == REDUCE_PROD;

    if (dtype == FRL_FLOAT32)
        return is_wide ? FRL_FLOAT64 : FRL_FLOAT32;
    if (kind == REDUCE_LOG_SUM_EXP && dtype != FRL_FLOAT64)
        return FRL_UNDEFINED;
    if (frl_dtype_size(dtype) == 1 && dtype_in(dtype, DTYPES_INTEGER | DTYPE_BIT(FRL_BOOL)) &&
        (kind == REDUCE_MAX || kind == REDUCE_MIN))
        return dtype == FRL_INT8 ? FRL_INT8 : FRL_UINT8;
    if (dtype_in(dtype, DTYPES_INDEX) && kind != REDUCE_L2 && kind != REDUCE_LOG_SUM)
        return FRL_INT64;
    return dtype == FRL_FLOAT64 ? dtype : FRL_UNDEFINED;
}

static total_kernel kernel_for(const struct backend *backend, frl_dtype dtype, frl_dtype working)
{
    const struct total_kernels *kernels = total_kernels_of(backend);

    if (dtype == FRL_FLOAT32)
        return working == dtype ? kernels->float32 : kernels->wide_float32;
    if (frl_dtype_size(working) == 1)
        return working == FRL_INT8 ? byte_kernels_of(backend)->int8
                                   : byte_kernels_of(backend)->uint8;
    if (dtype == FRL_INT32)
        return kernels->wide_int32;
    return dtype == FRL_INT64 ? kernels->int64 : kernels->float64;
}

static enum total_code code_for(enum reduce_kind kind, bool is_first_pass)
{
    if (kind == REDUCE_MAX || kind == REDUCE_MIN)
        return kind == REDUCE_MAX ? TOTAL_MAXIMUM : TOTAL_MINIMUM;
    if (kind == REDUCE_PROD)
        return TOTAL_PRODUCT;
    if (is_first_pass && (kind == REDUCE_L2 || kind == REDUCE_SUM_SQUARE))
        return TOTAL_SQUARES;
    return is_first_pass && kind == REDUCE_L1 ? TOTAL_MAGNITUDES : TOTAL_SUM;
}

/* Folds the longest run that is left, since that leaves the least. */
static struct line_grid next_grid(struct axis_runs *runs)
{
    int64_t outer = 1, inner = 1;
    int longest = 1;

    for (int run = 3; run < runs->count; run += 2)
        longest = runs->sizes[run] > runs->sizes[longest] ? run : longest;
    for (int run = 0; run < runs->count; run++)
        *(run < longest ? &outer : &inner) *= run == longest ? 1 : runs->sizes[run];
    const struct line_grid grid = line_grid_of(outer, runs->sizes[longest], inner, LINES_IN_PIECES);

    runs->sizes[longest] = grid.pieces;
    return grid;
}

static frl_status plan_passes(struct step_request *request, enum reduce_kind kind, uint32_t axes)
{
    const double work = kind == REDUCE_LOG_SUM_EXP ? 30 : 4;
    const struct view *input = request->call->inputs;
    const int64_t results = shape_count(&request->call->outputs[0].shape);
    struct reduction_args args = {
        kind, input->dtype, working_type(kind, input->dtype), shape_count(&input->shape) / results,
        .exponential = kind == REDUCE_LOG_SUM_EXP ? softmax_kernels_of(request->backend) : NULL};
    struct pass passes[MOST_PASSES], *kept = NULL;

    if (args.working == FRL_UNDEFINED)
        return FRL_OK;
    FRL_TRY(cpu_use_dense(request));
    request->outputs[0].layout = cpu_reduced_layout(request, axes);
    struct axis_runs runs = axis_runs_of(&input->shape, &request->inputs[0].layout, axes);

    for (int64_t left = 0; left != results; args.pass_count++) {
        const bool is_first = args.pass_count == 0;
        struct pass *pass = &passes[args.pass_count];

        *pass = (struct pass){
            next_grid(&runs),
            kernel_for(request->backend, is_first ? args.dtype : args.working, args.working),
            code_for(kind, is_first), request->scratch_bytes};
        line_grid_share(&pass->grid, request->threads, work);
        left = pass->grid.outer * pass->grid.pieces * pass->grid.inner;
        if (left != results)
            request->scratch_bytes += (size_t)left * frl_dtype_size(args.working);
    }
    FRL_TRY(REGION_NEW(request->region, kept, args.pass_count));
    args.passes = __builtin_memcpy(kept, passes, (size_t)args.pass_count * sizeof *kept);
    return step_accept(request, "reduce", run_reduction, &args, sizeof args);
}

frl_status cpu_plan_reduction(struct step_request *request)
{
    const struct reduce_params *params = request->node->params;
    const struct view *inputs = request->call->inputs;
    uint32_t axes = 0;

    FRL_TRY(reduce_axes(params, &inputs[0], &inputs[1], &axes));
    return plan_passes(request, params->kind, axes);
}

frl_status cpu_plan_global_average(struct step_request *request)
{
    return plan_passes(request, REDUCE_MEAN, axes_from(2, request->call->inputs[0].shape.rank));
}

frl_status cpu_plan_global_maximum(struct step_request *request)
{
    return plan_passes(request, REDUCE_MAX, axes_from(2, request->call->inputs[0].shape.rank));
}
