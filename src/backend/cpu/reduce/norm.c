/* Layer, RMS, group, instance and mean-variance norms, in the layout that the input has.
 *
 * In memory order it is [slabs][length][sets][tail], and the statistics of a set span `length` and
 * `tail`. So a row is all tail; channels-last has its pixels as the length, and a group's channels
 * as the tail. One pass measures pieces, and another rescales; both go slab by slab if the threads
 * can be kept busy that way, and then the second finds its input in cache.
 */
#include "backend/cpu/reduce/norm.h"

#include <math.h>

#include "backend/cpu/reduce/plans.h"
#include "ops/fused/norm.h"
#include "ops/nn/norms.h"

enum {
    /* A shorter tail is measured as columns, unless it is all that a set has. */
    SHORTEST_TAIL_ROW = 64
};

/* Of the walk that rescales. */
enum {
    ELEMENTS,
    STATISTICS,
    SCALES,
    BIASES
};

struct norm_args {
    const struct norm_kernels *kernels;
    const struct cpu_kernels *pointwise;
    struct fused_norm_params norm;
    bool epsilon_follows_root;
    bool has_input[FUSED_INPUT_COUNT];
    int64_t slabs, length, sets, tail;
    struct line_grid grid;
    /* The moments are [slabs][blocks][sets][parts]. A set's statistics are stored `copies` times.
     */
    int64_t blocks, parts, copies;
    struct walk walk; /* of rank 2 or more */
    int64_t tasks;
    bool by_slabs;
};

struct norm_job {
    const struct norm_args *args;
    const struct step_call *call;
    const float *input; /* the output, if that first gets the sum with a residual */
    float *output;
    struct moments *moments;
    float *means, *factors;
    int64_t slab_elements;
};

static void add_residual(const struct norm_job *job, int64_t first, int64_t end)
{
    const float *input = job->call->inputs[FUSED_INPUT];
    const float *residual = job->call->inputs[FUSED_RESIDUAL];

    job->args->pointwise->binary(SCALAR_ADD, (struct stream_of_floats){input + first},
                                 (struct stream_of_floats){residual + first}, job->output + first,
                                 end - first);
}

static void measure_block(const void *context, const struct line_block *block)
{
    const struct norm_job *job = context;

    job->args->kernels->measure(block->lines, job->input + block->offset,
                                job->args->norm.uncentered, job->moments + block->index);
}

/* Turns the moments of a range of all slabs' sets into their means and factors. */
static void settle(const struct norm_job *job, int64_t first, int64_t end)
{
    const struct norm_args *args = job->args;
    const double share = 1 / (double)(args->length * args->tail);
    const float inside = args->epsilon_follows_root ? 0 : args->norm.epsilon;
    const float outside = args->epsilon_follows_root ? args->norm.epsilon : 0;
    const int64_t block_stride = args->sets * args->parts;
    int64_t slab = floor_div(first, args->sets), set = first - slab * args->sets;

    for (int64_t index = first; index < end; index++) {
        const struct moments *moments =
            job->moments + slab * args->blocks * block_stride + set * args->parts;
        struct moments total = {0};

        for (int64_t block = 0; block < args->blocks; block++) {
            for (int64_t part = 0; part < args->parts; part++) {
                total.sum += moments[block * block_stride + part].sum;
                total.squares += moments[block * block_stride + part].squares;
            }
        }
        const double mean = total.sum * share, variance = total.squares * share - mean * mean;
        const float factor = 1 / (sqrtf((float)(variance < 0 ? 0 : variance) + inside) + outside);

        for (int64_t i = index * args->copies; i < (index + 1) * args->copies; i++) {
            job->means[i] = (float)mean;
            job->factors[i] = factor;
        }
        if (++set == args->sets) {
            set = 0;
            slab++;
        }
    }
}

static struct spread spread_of(const struct walk *walk, int operand, const float *data,
                               const int64_t *offsets, int64_t column)
{
    return (struct spread){data + offsets[operand] + column * walk_step(walk, operand),
                           walk->strides[operand][walk->shape.rank - 2],
                           walk_step(walk, operand) == 0};
}

/* Takes as much from element `first` on as is a rectangle and fits the cache. Returns its end. */
static int64_t rescale_some(const struct norm_job *job, int64_t first, int64_t end)
{
    static const float unit_scale = 1, no_bias = -0.0F;
    const struct norm_args *args = job->args;
    const struct walk *walk = &args->walk;
    const int64_t length = walk_length(walk), height = walk->shape.dims[walk->shape.rank - 2];
    const int64_t row = floor_div(first, length), column = first - row * length;
    const int64_t most = min64(end - first, CACHED_ELEMENTS);
    const int64_t columns = min64(length - column, most);
    const int64_t rows =
        columns < length ? 1 : min64(floor_div(most, length), height - row % height);
    void *const *inputs = job->call->inputs;
    int64_t offsets[WALK_MAX_OPERANDS];

    walk_offsets(walk, row, offsets);
    args->kernels->rescale(&(struct rescaling){
        .input = job->input + first,
        .output = job->output + first,
        .rows = rows,
        .columns = columns,
        .mean = spread_of(walk, STATISTICS, job->means, offsets, column),
        .factors = spread_of(walk, STATISTICS, job->factors, offsets, column).data,
        .scale = spread_of(walk, SCALES,
                           args->has_input[FUSED_WEIGHTS] ? inputs[FUSED_WEIGHTS] : &unit_scale,
                           offsets, column),
        .bias = spread_of(walk, BIASES, args->has_input[FUSED_BIAS] ? inputs[FUSED_BIAS] : &no_bias,
                          offsets, column)});
    if (args->norm.activation.code != SCALAR_IDENTITY)
        args->pointwise->unary(args->norm.activation, job->output + first, job->output + first,
                               rows * columns);
    return first + rows * columns;
}

static void rescale_range(const struct norm_job *job, int64_t first, int64_t end)
{
    while (first < end)
        first = rescale_some(job, first, end);
}

static void slabs_task(const void *context, int64_t task, int worker)
{
    const struct norm_job *job = context;
    const struct norm_args *args = job->args;
    const int64_t size = job->slab_elements, batch = max64(floor_div(CACHED_ELEMENTS, size), 1);
    const int64_t outer = floor_div(args->grid.outer, args->slabs);
    const int64_t last = share_start(args->slabs, args->tasks, task + 1);

    for (int64_t first = share_start(args->slabs, args->tasks, task); first < last;
         first += batch) {
        const int64_t end = min64(first + batch, last);

        if (args->has_input[FUSED_RESIDUAL])
            add_residual(job, first * size, end * size);
        line_grid_visit(&args->grid, first * outer, end * outer, measure_block, job);
        settle(job, first * args->sets, end * args->sets);
        rescale_range(job, first * size, end * size);
    }
}

struct phase {
    const struct norm_job *job;
    void (*run)(const struct norm_job *job, int64_t first, int64_t end);
    int64_t count, tasks;
};

static void phase_task(const void *context, int64_t task, int worker)
{
    const struct phase *phase = context;

    phase->run(phase->job, share_start(phase->count, phase->tasks, task),
               share_start(phase->count, phase->tasks, task + 1));
}

static void run_phase(struct phase phase)
{
    phase.tasks = min64(phase.count, phase.job->args->tasks);
    pool_for(phase.job->call->pool, phase.tasks, phase_task, &phase);
}

static int64_t moment_count(const struct norm_args *args)
{
    return args->slabs * args->blocks * args->sets * args->parts;
}

static int64_t statistic_count(const struct norm_args *args)
{
    return args->slabs * args->sets * args->copies;
}

static frl_status run_norm(const struct step_call *call)
{
    const struct norm_args *args = call->args;
    const bool has_residual = args->has_input[FUSED_RESIDUAL];
    float *means = (float *)((struct moments *)call->scratch + moment_count(args));
    const struct norm_job job = {.args = args,
                                 .call = call,
                                 .input =
                                     has_residual ? call->outputs[0] : call->inputs[FUSED_INPUT],
                                 .output = call->outputs[0],
                                 .moments = call->scratch,
                                 .means = means,
                                 .factors = means + statistic_count(args),
                                 .slab_elements = args->length * args->sets * args->tail};

    if (args->by_slabs) {
        pool_for(call->pool, args->tasks, slabs_task, &job);
        return FRL_OK;
    }
    if (has_residual)
        run_phase((struct phase){&job, add_residual, args->slabs * job.slab_elements});
    line_grid_run(&args->grid, call->pool, measure_block, &job);
    run_phase((struct phase){&job, settle, args->slabs * args->sets});
    run_phase((struct phase){&job, rescale_range, args->slabs * job.slab_elements});
    return FRL_OK;
}

/* The input, with its channels split into groups if it has those. */
struct norm_view {
    struct shape shape;
    struct layout layout;
    uint32_t axes;
};

/* Dense, with the spanned axes innermost. */
static struct layout layout_in_rows(const struct shape *shape, uint32_t axes)
{
    int order[MAX_RANK], level = 0;

    for (uint32_t spanned = 0; spanned < 2; spanned++) {
        for (int axis = 0; axis < shape->rank; axis++) {
            if ((axes >> axis & 1) == spanned)
                order[level++] = axis;
        }
    }
    return layout_in_order(shape, order);
}

static bool find_runs(const struct shape *input, const struct layout *layout,
                      struct norm_view *view, struct norm_args *args)
{
    layout_reshape(input, layout, &view->shape, &view->layout);
    const struct axis_runs runs = axis_runs_of(&view->shape, &view->layout, view->axes);
    const bool is_rows = runs.count == 3 && runs.sizes[2] == 1;

    args->slabs = runs.sizes[0];
    args->length = is_rows ? 1 : runs.sizes[1];
    args->sets = runs.sizes[2];
    args->tail = runs.sizes[is_rows ? 1 : 3];
    return runs.count <= 5 && runs.sizes[4] == 1;
}

static void schedule(struct step_request *request, struct norm_args *args)
{
    const double work_per_element = 20;
    /* With fewer for each thread, one slab more or less would keep the others waiting. */
    const int64_t slabs_per_thread = 4;
    const int64_t elements = shape_count(&request->call->inputs[0].shape);
    const bool in_rows = args->tail >= SHORTEST_TAIL_ROW || args->length * args->sets == 1;

    args->grid =
        in_rows ? line_grid_of(elements / args->tail, args->tail, 1, LINES_IN_PIECES)
                : line_grid_of(args->slabs, args->length, args->sets * args->tail, LINES_IN_PIECES);
    args->blocks = in_rows ? args->length : args->grid.pieces;
    args->parts = in_rows ? args->grid.pieces : args->tail;
    args->copies = in_rows ? 1 : args->tail;
    args->tasks = cpu_task_count(request->threads, elements, work_per_element * (double)elements);
    args->by_slabs = args->tasks == 1 || args->slabs % request->threads == 0 ||
                     args->slabs >= slabs_per_thread * request->threads;
    if (args->by_slabs)
        args->tasks = min64(args->tasks, args->slabs);
    line_grid_share(&args->grid, request->threads, work_per_element / 2);
    request->scratch_bytes = (size_t)moment_count(args) * sizeof(struct moments) +
                             (size_t)statistic_count(args) * 2 * sizeof(float);
}

/* A weight's axes are asked for in the input's order, so that along a row it repeats or streams. */
static frl_status add_weight(struct step_request *request, size_t index,
                             const struct norm_view *view, struct norm_args *args)
{
    const struct op_call *call = request->call;
    const struct shape *own = &call->inputs[index].shape;
    struct shape shape = {0};
    struct layout layout = {0};

    if (args->has_input[index]) {
        shape = fused_norm_weight_shape(call, index);
        layout = layout_like(&shape, &view->layout);
        struct layout wanted;

        layout_reshape(&shape, &layout, own, &wanted);
        FRL_TRY(step_use_as(request, index, wanted));
    }
    walk_add(&args->walk, &shape, &layout);
    return FRL_OK;
}

static frl_status plan_walk(struct step_request *request, const struct norm_view *view,
                            struct norm_args *args)
{
    struct walk *walk = &args->walk;
    struct shape statistics = view->shape;

    for (int axis = 0; axis < statistics.rank; axis++) {
        if (view->axes >> axis & 1 && view->layout.strides[axis] >= args->copies)
            statistics.dims[axis] = 1;
    }
    const struct layout layout = layout_like(&statistics, &view->layout);

    *walk = walk_start(&view->shape);
    walk_add(walk, &view->shape, &view->layout);
    walk_add(walk, &statistics, &layout);
    FRL_TRY(add_weight(request, FUSED_WEIGHTS, view, args));
    FRL_TRY(add_weight(request, FUSED_BIAS, view, args));
    walk_simplify(walk);
    if (walk->shape.rank == 1) {
        walk->shape = (struct shape){2, {1, walk->shape.dims[0]}};
        for (int operand = 0; operand < walk->operand_count; operand++)
            walk->strides[operand][1] = walk->shape.dims[1] > 1 ? walk->strides[operand][0] : 0;
    }
    return FRL_OK;
}

static frl_status plan_norm(struct step_request *request, struct norm_view view,
                            struct norm_args *args, const char *name)
{
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    struct layout layout = layout_like(input, &request->inputs[FUSED_INPUT].layout);

    if (!is_float32_call(request))
        return FRL_OK;
    if (!find_runs(input, &layout, &view, args)) {
        layout = args->norm.groups ? layout_row_major(input) : layout_in_rows(input, view.axes);
        find_runs(input, &layout, &view, args);
    }
    for (size_t i = 0; i < FUSED_INPUT_COUNT; i++)
        args->has_input[i] = op_has_input(request->call, i);
    FRL_TRY(step_use_as(request, FUSED_INPUT, layout));
    if (args->has_input[FUSED_RESIDUAL])
        FRL_TRY(step_use_as(request, FUSED_RESIDUAL, layout));
    request->outputs[0].layout = layout;
    args->kernels = norm_kernels_of(request->backend);
    args->pointwise = kernels_of(request->backend);
    schedule(request, args);
    FRL_TRY(plan_walk(request, &view, args));
    return step_accept(request, name, run_norm, args, sizeof *args);
}

frl_status cpu_plan_fused_norm(struct step_request *request)
{
    struct norm_args args = {.norm = *(const struct fused_norm_params *)request->node->params};
    const struct norm_view view = {.shape = fused_norm_shape(request->call),
                                   .axes = fused_norm_axes(request->call)};

    return plan_norm(request, view, &args, args.norm.groups ? "group_norm" : "layer_norm");
}

frl_status cpu_plan_mean_variance(struct step_request *request)
{
    const struct mean_variance_params *params = request->node->params;
    struct norm_args args = {.norm.epsilon = params->epsilon, .epsilon_follows_root = true};
    struct norm_view view = {.shape = request->call->inputs[0].shape};

    FRL_TRY(argument_axes(&params->axes, view.shape.rank, &view.axes));
    view.axes = view.axes ? view.axes : axes_from(0, view.shape.rank);
    return plan_norm(request, view, &args, "layer_norm");
}
