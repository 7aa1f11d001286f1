/* The Reduce operators. */
#include "ops/reduce/reduce.h"

#include <math.h>

#include "ops/arguments.h"
#include "ops/reduce/fold.h"
#include "tensor/walk.h"

enum {
    /* Less input than this is not worth waking a thread for. */
    TASK_ELEMENTS = 16 << 10
};

static frl_status reduce_parse(const struct node *node, struct region *region, void *params)
{
    struct reduce_params *reduce = params;

    reduce->kind = *(const enum reduce_kind *)node->op->variant;
    reduce->keep_dims = true;
    FRL_TRY(attribute_bool(node, "keepdims", &reduce->keep_dims));
    FRL_TRY(attribute_bool(node, "noop_with_empty_axes", &reduce->noop_with_empty_axes));
    return attribute_ints(node, "axes", &reduce->axes);
}

frl_status reduce_axes(const struct reduce_params *params, const struct view *input,
                       const struct view *axes_input, uint32_t *mask)
{
    static const struct view left_out = {.dtype = FRL_UNDEFINED};
    struct small_ints axes;

    FRL_TRY(argument_ints_or(params->axes, axes_input ? axes_input : &left_out, "axes", &axes));
    FRL_TRY(argument_axes(&axes, input->shape.rank, mask));
    if (axes.count == 0 && !params->noop_with_empty_axes)
        *mask = (1U << input->shape.rank) - 1;
    return FRL_OK;
}

struct shape reduce_shape_of(const struct shape *input, uint32_t mask, bool keep_dims)
{
    struct shape shape = {0};

    for (int axis = 0; axis < input->rank; axis++) {
        if (!(mask >> axis & 1))
            shape.dims[shape.rank++] = input->dims[axis];
        else if (keep_dims)
            shape.dims[shape.rank++] = 1;
    }
    return shape;
}

static frl_status reduce_shape(const struct op_call *call)
{
    const struct reduce_params *reduce = call->params;
    const struct view *input = &call->inputs[0];
    uint32_t mask = 0;

    FRL_TRY(reduce_axes(reduce, input, &call->inputs[1], &mask));
    call->outputs[0].dtype = input->dtype;
    call->outputs[0].shape = reduce_shape_of(&input->shape, mask, reduce->keep_dims);
    return FRL_OK;
}

/* The input is always read in its own order. If its last axis is kept, a tile is a run of outputs
 * that are folded side by side. Otherwise a tile is one output. */
struct reduce_job {
    enum reduce_kind kind;
    struct fold fold;
    struct walk kept, reduced; /* both over the input */
    bool side_by_side;
    int64_t terms; /* for each output */
    int64_t tile_width, tiles_across, tile_count, tiles_per_task;
    const void *input;
    void *output;
};

static struct walk walk_without(const struct shape *input, uint32_t mask)
{
    struct shape shape = reduce_shape_of(input, mask, true);
    struct layout layout = layout_row_major(input);
    struct walk walk = walk_start(&shape);

    walk_add(&walk, &shape, &layout);
    walk_simplify(&walk);
    return walk;
}

static void accumulate(const struct reduce_job *job, int64_t first, union accumulator *totals,
                       int64_t width)
{
    const struct fold *fold = &job->fold;
    const int64_t length = walk_length(&job->reduced);
    const int64_t step = walk_step(&job->reduced, 0);
    union accumulator values[FOLD_BLOCK];

    for (int64_t row = 0, rows = walk_rows(&job->reduced); row < rows; row++) {
        int64_t offset = 0;

        walk_offsets(&job->reduced, row, &offset);
        for (int64_t i = 0; i < length; i += job->side_by_side ? 1 : FOLD_BLOCK) {
            int64_t count = job->side_by_side ? width : min64(FOLD_BLOCK, length - i);

            fold_load(fold, values, job->input, first + offset + i * step, count);
            if (job->side_by_side)
                fold->loops.along(totals, totals, values, count);
            else
                fold->loops.across(totals, values, count);
        }
    }
}

static void finish(const struct reduce_job *job, union accumulator *total)
{
    if (job->kind == REDUCE_L2)
        total->real = sqrt(total->real);
    else if (job->kind == REDUCE_LOG_SUM)
        total->real = log(total->real);
    else if (job->kind == REDUCE_MEAN && job->fold.working == FRL_FLOAT64)
        total->real /= (double)job->terms;
    else if (job->kind == REDUCE_MEAN && job->fold.working == FRL_INT64)
        total->integer /= max64(job->terms, 1);
    else if (job->kind == REDUCE_MEAN)
        total->natural /= (uint64_t)max64(job->terms, 1);
}

static void reduce_tiles(const void *context, int64_t task, int worker)
{
    const struct reduce_job *job = context;
    const int64_t length = walk_length(&job->kept);
    const int64_t end = min64((task + 1) * job->tiles_per_task, job->tile_count);
    union accumulator totals[FOLD_BLOCK];

    for (int64_t tile = task * job->tiles_per_task; tile < end; tile++) {
        int64_t row = tile / job->tiles_across;
        int64_t column = tile % job->tiles_across * job->tile_width;
        int64_t width = min64(job->tile_width, length - column);
        int64_t offset = 0;

        walk_offsets(&job->kept, row, &offset);
        for (int64_t i = 0; i < width; i++)
            totals[i] = job->fold.identity;
        accumulate(job, offset + column * walk_step(&job->kept, 0), totals, width);
        for (int64_t i = 0; i < width; i++)
            finish(job, &totals[i]);
        fold_store(&job->fold, totals, job->output, row * length + column, width);
    }
}

static frl_status reduce_run(const struct op_call *call)
{
    const struct reduce_params *reduce = call->params;
    const struct view *input = &call->inputs[0];
    uint32_t mask = 0;

    FRL_TRY(reduce_axes(reduce, input, &call->inputs[1], &mask));
    struct reduce_job job = {
        .kind = reduce->kind,
        .fold = fold_for(reduce->kind, input->dtype),
        .kept = walk_without(&input->shape, mask),
        .reduced = walk_without(&input->shape, ~mask),
        .input = input->data,
        .output = call->outputs[0].data,
    };

    job.terms = shape_count(&job.reduced.shape);
    job.side_by_side = walk_length(&job.kept) > 1 && walk_step(&job.kept, 0) == 1;
    job.tile_width = job.side_by_side ? min64(FOLD_BLOCK, walk_length(&job.kept)) : 1;
    job.tiles_across = ceil_div(walk_length(&job.kept), job.tile_width);
    job.tile_count = walk_rows(&job.kept) * job.tiles_across;
    job.tiles_per_task = ceil_div(TASK_ELEMENTS, job.tile_width * max64(job.terms, 1));
    pool_for(call->pool, ceil_div(job.tile_count, job.tiles_per_task), reduce_tiles, &job);
    return FRL_OK;
}

#define REDUCE_OP(op_name, kind, types)                                                            \
    {                                                                                              \
        .name = (op_name), .min_inputs = 1, .max_inputs = 2, .min_outputs = 1, .max_outputs = 1,   \
        .dtypes = (types), .value_inputs = INPUT_BIT(1),                                           \
        .params_size = sizeof(struct reduce_params), .parse = reduce_parse, .shape = reduce_shape, \
        .run = reduce_run, .variant = &(const enum reduce_kind){kind},                             \
    }

#define DTYPES_ORDERED (DTYPES_NUMBER | DTYPE_BIT(FRL_BOOL))

const struct op op_reduce_sum = REDUCE_OP("ReduceSum", REDUCE_SUM, DTYPES_NUMBER);
const struct op op_reduce_mean = REDUCE_OP("ReduceMean", REDUCE_MEAN, DTYPES_NUMBER);
const struct op op_reduce_max = REDUCE_OP("ReduceMax", REDUCE_MAX, DTYPES_ORDERED);
const struct op op_reduce_min = REDUCE_OP("ReduceMin", REDUCE_MIN, DTYPES_ORDERED);
const struct op op_reduce_prod = REDUCE_OP("ReduceProd", REDUCE_PROD, DTYPES_NUMBER);
const struct op op_reduce_l1 = REDUCE_OP("ReduceL1", REDUCE_L1, DTYPES_NUMBER);
const struct op op_reduce_l2 = REDUCE_OP("ReduceL2", REDUCE_L2, DTYPES_NUMBER);
const struct op op_reduce_sum_square =
    REDUCE_OP("ReduceSumSquare", REDUCE_SUM_SQUARE, DTYPES_NUMBER);
const struct op op_reduce_log_sum = REDUCE_OP("ReduceLogSum", REDUCE_LOG_SUM, DTYPES_NUMBER);
const struct op op_reduce_log_sum_exp =
    REDUCE_OP("ReduceLogSumExp", REDUCE_LOG_SUM_EXP, DTYPES_NUMBER);
