/* Finding a tensor's lines, and sharing them among threads. */
#include "backend/cpu/reduce/lines.h"

#include "ops/reduce/reduce.h"

enum {
    /* A block of columns stays in L2, if it can do so and be this wide. Widths are whole vectors.
     */
    STRIP_ELEMENTS = 32 << 10,
    STRIP_GRAIN = 64,
    /* The rows in a piece of columns: more where they are narrow, to be worth a call. */
    SHORTEST_PIECE = 64,
    LONGEST_PIECE = 256,
    /* A row is summed in many lanes, so its pieces can be longer. */
    ROW_PIECE = 2048
};

struct axis_runs axis_runs_of(const struct shape *shape, const struct layout *layout,
                              uint32_t chosen)
{
    struct axis_runs runs = {0};
    int64_t span = shape_count(shape);
    int run = 0;

    for (size_t i = 0; i < COUNT_OF(runs.sizes); i++)
        runs.sizes[i] = 1;
    for (int tried = 0; tried < shape->rank * shape->rank; tried++) {
        const int axis = tried % shape->rank;

        if (shape->dims[axis] == 1 || layout->strides[axis] * shape->dims[axis] != span)
            continue;
        run += run % 2 != (int)(chosen >> axis & 1);
        runs.sizes[run] *= shape->dims[axis];
        span = layout->strides[axis];
    }
    if (run == 0) {
        runs.sizes[2] = runs.sizes[0];
        runs.sizes[0] = 1;
    }
    runs.count = run < 2 ? 3 : (run + 1) | 1;
    return runs;
}

frl_status cpu_use_dense(struct step_request *request)
{
    return step_use_as(request, 0,
                       layout_like(&request->call->inputs[0].shape, &request->inputs[0].layout));
}

struct line_grid line_grid_of(int64_t outer, int64_t length, int64_t inner, enum line_cut cut)
{
    struct line_grid grid = {.outer = outer,
                             .length = length,
                             .inner = inner,
                             .piece = length,
                             .pieces = 1,
                             .strips = 1,
                             .tasks = 1};

    if (cut == LINES_IN_PIECES && length > (inner == 1 ? ROW_PIECE : LONGEST_PIECE)) {
        grid.piece = inner == 1 ? ROW_PIECE
                                : clamp64(CACHED_ELEMENTS / inner, SHORTEST_PIECE, LONGEST_PIECE);
        grid.pieces = ceil_div(length, grid.piece);
    }
    if (inner == 1) {
        grid.width = grid.pieces > 1 ? 1 : clamp64(CACHED_ELEMENTS / length, 1, MOST_LINES);
        return grid;
    }
    const int64_t widest = clamp64(STRIP_ELEMENTS / grid.piece, STRIP_GRAIN, MOST_LINES);

    grid.width = round_up(ceil_div(inner, ceil_div(inner, widest)), STRIP_GRAIN);
    grid.strips = ceil_div(inner, grid.width);
    return grid;
}

static int64_t unit_count(const struct line_grid *grid)
{
    return grid->outer * grid->pieces * grid->strips;
}

void line_grid_share(struct line_grid *grid, int threads, double work)
{
    grid->tasks = cpu_task_count(threads, unit_count(grid),
                                 work * (double)(grid->outer * grid->length * grid->inner));
}

frl_status cpu_use_lines(struct step_request *request, uint32_t chosen, double work,
                         struct line_grid *out)
{
    const struct shape *shape = &request->call->inputs[0].shape;
    struct layout layout = layout_like(shape, &request->inputs[0].layout);

    if (axis_runs_of(shape, &layout, chosen).count > 3)
        layout = layout_row_major(shape);
    const struct axis_runs runs = axis_runs_of(shape, &layout, chosen);

    *out = line_grid_of(runs.sizes[0], runs.sizes[1], runs.sizes[2], WHOLE_LINES);
    /* A row's own cost is the greater part of a short one's. */
    const double per_row = out->inner == 1 ? 1000 : 0;

    request->hidden_work = per_row * (double)out->outer;
    line_grid_share(out, request->threads, work + per_row / (double)max64(out->length, 1));
    FRL_TRY(step_use_as(request, 0, layout));
    request->outputs[0].layout = layout;
    return FRL_OK;
}

struct layout cpu_reduced_layout(const struct step_request *request, uint32_t chosen)
{
    const struct shape kept = reduce_shape_of(&request->call->inputs[0].shape, chosen, true);
    struct layout layout = layout_like(&kept, &request->inputs[0].layout);

    if (request->call->outputs[0].shape.rank == kept.rank)
        return layout;
    for (int axis = 0, place = 0; axis < kept.rank; axis++) {
        if (!(chosen >> axis & 1))
            layout.strides[place++] = layout.strides[axis];
    }
    return layout;
}

struct grid_job {
    const struct line_grid *grid;
    block_visitor visit;
    const void *context;
};

/* A unit is one strip of one piece, or one whole row. A block takes several of those. */
static void visit_units(const struct grid_job *job, int64_t unit, int64_t end, int worker)
{
    const struct line_grid *grid = job->grid;

    while (unit < end) {
        const int64_t part = floor_div(unit, grid->strips), outer = floor_div(part, grid->pieces);
        const int64_t column = (unit - part * grid->strips) * grid->width;
        const int64_t position = (part - outer * grid->pieces) * grid->piece;
        const struct line_block block = {
            {min64(grid->width, grid->inner == 1 ? end - unit : grid->inner - column),
             min64(grid->piece, grid->length - position), grid->inner},
            (outer * grid->length + position) * grid->inner + column,
            part * grid->inner + column,
            worker};

        job->visit(job->context, &block);
        unit += grid->inner == 1 ? block.lines.count : 1;
    }
}

void line_grid_visit(const struct line_grid *grid, int64_t first, int64_t end, block_visitor visit,
                     const void *context)
{
    const int64_t units = grid->pieces * grid->strips;

    visit_units(&(struct grid_job){grid, visit, context}, first * units, end * units, 0);
}

static void grid_task(const void *context, int64_t task, int worker)
{
    const struct grid_job *job = context;
    const int64_t units = unit_count(job->grid), tasks = job->grid->tasks;

    visit_units(job, share_start(units, tasks, task), share_start(units, tasks, task + 1), worker);
}

void line_grid_run(const struct line_grid *grid, struct pool *pool, block_visitor visit,
                   const void *context)
{
    pool_for(pool, grid->tasks, grid_task, &(struct grid_job){grid, visit, context});
}

frl_status cpu_run_lines(const struct step_call *call)
{
    const struct line_step *step = call->args;

    line_grid_run(&step->grid, call->pool, step->visit, call);
    return FRL_OK;
}
