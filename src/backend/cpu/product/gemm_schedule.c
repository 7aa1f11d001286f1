/* Cutting a product into blocks that fit the cache, and into the threads' tasks. */
#include "backend/cpu/product/crossed.h"
#include "backend/cpu/product/gemm.h"

enum {
    FEW_ROWS = 48,
    MANY_ROWS = 216,
    /* Bounds a block's table of row pointers, for windows with very many taps. */
    LONGEST_TABLE = 8 << 10,
    /* Each task fetches its rows anew, which fewer columns than this do not pay for. */
    FEWEST_TASK_COLUMNS = 256,
    /* From this many panels for each thread on, one more or less makes little difference. */
    AMPLE_PANELS = 6
};

static void cut_into_blocks(struct gemm_plan *plan)
{
    struct tile_size tile = tile_for(plan->kernels, plan->columns);
    const bool cached =
        !plan->codes &&
        plan->taps * plan->depth * plan->columns * (int64_t)sizeof(float) <= CACHED_PANEL_BYTES;
    const bool sliced = plan->crossed || (!cached && !plan->multiply_stack);
    const int64_t deepest = plan->crossed ? CROSSED_DEPTH : SLICE_DEPTH;
    const int64_t many_rows =
        sliced ? MANY_ROWS
               : clamp64(2 * MANY_ROWS * SLICE_DEPTH / plan->depth, FEW_ROWS, MANY_ROWS);

    if (plan->crossed)
        tile.rows = plan->crossed->tile_rows;
    plan->tile = tile;
    plan->slice_taps =
        sliced ? ceil_div(plan->taps, ceil_div(plan->taps, max64(deepest / plan->depth, 1)))
               : plan->taps;
    plan->slice_depth =
        sliced ? ceil_div(plan->depth, ceil_div(plan->depth, deepest)) : plan->depth;
    if (plan->slice_depth < plan->depth)
        plan->slice_depth = round_up(plan->slice_depth, LINE_FLOATS);
    plan->slices =
        ceil_div(plan->taps, plan->slice_taps) * ceil_div(plan->depth, plan->slice_depth);
    plan->tiles = ceil_div(plan->rows, tile.rows);
    plan->block_tiles =
        max64(min64(cached ? FEW_ROWS * (plan->crossed || plan->multiply_stack ? 2 : 1) : many_rows,
                    LONGEST_TABLE / plan->taps) /
                  tile.rows,
              1);
    plan->panels = ceil_div(plan->columns, tile.columns);
}

/* The time of the slowest thread, in multiply-adds for each step of the depth. More parts of the
 * rows mean that more threads fetch each weight; fewer, that more fetch each row. */
static double cost_of_parts(const struct gemm_plan *plan, int64_t parts, int64_t threads)
{
    /* A weight is fetched ahead, behind the arithmetic. A row lies in another core's cache, and a
     * window's taps share it. */
    const double per_weight = 8, per_input = 16 / (double)plan->taps;
    const double rows = (double)ceil_div(plan->rows, parts);
    const int64_t units = ceil_div(plan->groups * parts * plan->panels, threads);
    const bool straddles = units % plan->panels != 0 && plan->panels % units != 0;

    return (double)(units * plan->tile.columns) * (rows + per_weight) +
           (double)(ceil_div(units, plan->panels) + straddles) * rows * per_input;
}

static void cut_into_tasks(struct gemm_plan *plan, int64_t threads, int64_t tasks_per_thread)
{
    plan->row_parts = 1;
    for (int64_t parts = 2; parts <= min64(plan->tiles, threads); parts++) {
        if (cost_of_parts(plan, parts, threads) <= cost_of_parts(plan, plan->row_parts, threads))
            plan->row_parts = parts;
    }
    const int64_t share = ceil_div(plan->groups * plan->row_parts * plan->panels, threads);
    const int64_t blocks = plan->tiles / (plan->row_parts * plan->block_tiles);

    /* A thread's share is cut further, for others to help with, where that fetches little twice. */
    if (share % plan->panels == 0 && blocks > 1) {
        tasks_per_thread = min64(tasks_per_thread, blocks);
        plan->row_parts *= tasks_per_thread;
    } else {
        tasks_per_thread =
            clamp64(share * plan->tile.columns / FEWEST_TASK_COLUMNS, 1, tasks_per_thread);
    }
    plan->units = plan->groups * plan->row_parts * plan->panels;
    plan->tasks = min64(plan->units, threads * tasks_per_thread);
}

size_t gemm_schedule(struct gemm_plan *plan, int threads)
{
    cut_into_blocks(plan);
    const int64_t panels = plan->groups * plan->panels;
    const double work = 2 * (double)(plan->taps * plan->depth * plan->columns) *
                        (double)max64(plan->rows, plan->tile.rows) * (double)plan->groups;
    const int64_t tasks = cpu_task_count(threads, panels * plan->tiles * plan->slices, work);
    const int64_t sharers = min64(tasks, threads);

    plan->is_one_row = plan->rows * plan->groups * plan->taps == 1 && plan->slices > 1 &&
                       !plan->narrow_tile && !plan->crossed;
    cut_into_tasks(plan, sharers, tasks / sharers);
    if (plan->is_one_row) {
        /* It waits for the weights alone, so every thread should fetch as many. */
        plan->shares_panels = panels % sharers != 0 && panels < AMPLE_PANELS * sharers;
        plan->units = panels * plan->slices;
        plan->tasks = plan->shares_panels ? sharers : plan->tasks;
    }
    const int64_t block_rows = min64(plan->block_tiles, plan->tiles) * plan->tile.rows;

    plan->table_length = plan->table_entries =
        round_up(block_rows * plan->taps, MEMORY_ALIGNMENT / sizeof(float *));
    if (plan->crossed)
        plan->table_length += block_rows * (int64_t)(sizeof(struct crossed_row) / sizeof(float *));
    else if (plan->stored || plan->codes)
        plan->table_length += plan->slice_depth * MAX_TILE_COLUMNS * (int64_t)sizeof(float) /
                              (int64_t)sizeof(float *);
    plan->table_pointers = threads * plan->table_length;
    const int64_t sums = plan->is_one_row ? plan->units * plan->tile.columns : 0;

    return (size_t)plan->table_pointers * sizeof(float *) +
           (size_t)round_up(sums, LINE_FLOATS) * sizeof(float);
}
