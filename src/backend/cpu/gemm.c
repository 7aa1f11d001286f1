/* Cutting a product into tiles, blocks and tasks. */
#include "backend/cpu/gemm.h"

#include <math.h>

enum {
    /* Weights up to this size stay in L2, so a few rows at a time go through all of them, and the
     * output is written in order. Larger ones are streamed once for each block of many rows. */
    CACHED_WEIGHT_BYTES = 192 << 10,
    FEW_ROWS = 24,
    MANY_ROWS = 216,
    /* Bounds a block's table of row pointers, for windows with very many taps. */
    LONGEST_TABLE = 8 << 10,
    /* Columns that get their activation together, while they are still in cache. */
    ACTIVATION_COLUMNS = 128,
};

void gemm_pack(const struct cpu_kernels *kernels, const struct matrix *source, float *packed)
{
    for (int64_t first = 0; first < source->columns; first += kernels->tile_columns) {
        struct matrix panel = *source;

        panel.data += first * source->column_stride;
        panel.columns = min64(kernels->tile_columns, source->columns - first);
        kernels->pack_panel(&panel, packed + first * source->depth);
    }
}

struct split_activation activation_split(struct scalar_function activation)
{
    if (activation.code == SCALAR_RELU)
        return (struct split_activation){.low = 0, .high = INFINITY};
    if (activation.code == SCALAR_CLIP)
        return (struct split_activation){.low = activation.alpha, .high = activation.beta};
    return (struct split_activation){-INFINITY, INFINITY, activation};
}

size_t gemm_schedule(struct gemm_plan *plan, int threads)
{
    const struct cpu_kernels *kernels = plan->kernels;
    int64_t weight_count = plan->taps * plan->depth * plan->columns;
    bool cached = weight_count * (int64_t)sizeof(float) <= CACHED_WEIGHT_BYTES;
    int64_t block_tiles = max64(
        min64(cached ? FEW_ROWS : MANY_ROWS, LONGEST_TABLE / plan->taps) / kernels->tile_rows, 1);

    plan->tiles = ceil_div(plan->rows, kernels->tile_rows);
    plan->blocks = ceil_div(plan->tiles, block_tiles);
    plan->panels = ceil_div(plan->columns, kernels->tile_columns);
    double work = 2 * (double)weight_count * (double)max64(plan->rows, kernels->tile_rows) *
                  (double)plan->groups;
    int64_t tasks = ceil_div(
        cpu_task_count(threads, plan->groups * plan->blocks * plan->panels, work), plan->groups);

    /* Rows first: a thread then reads mostly what it wrote in the layer before. */
    plan->row_tasks = min64(plan->blocks, tasks);
    plan->panel_tasks = min64(plan->panels, ceil_div(tasks, plan->row_tasks));
    plan->table_length =
        round_up(block_tiles * kernels->tile_rows * plan->taps, MEMORY_ALIGNMENT / sizeof(float *));
    return (size_t)(threads * plan->table_length) * sizeof(float *);
}

/* Rows are spread evenly over the tiles, so that none is left with a thin remainder. */
struct block {
    int64_t group;
    int64_t first_row, rows;
    int tiles;
    int short_rows; /* the first `tall_tiles` have one more */
    int tall_tiles;
    const float **table;
};

static void multiply_panel(const struct gemm_job *job, const struct block *block, int64_t panel)
{
    const struct gemm_plan *plan = job->plan;
    const struct cpu_kernels *kernels = plan->kernels;
    int64_t depth = plan->taps * plan->depth;
    int64_t first_column = panel * kernels->tile_columns;
    int64_t column = block->group * plan->columns + first_column;
    struct gemm_tile tile = {
        .rows = block->table,
        .panel = job->packed + block->group * packed_floats(kernels, depth, plan->columns) +
                 first_column * depth,
        .output_stride = plan->groups * plan->columns,
        .taps = plan->taps,
        .depth = plan->depth,
        .column_count = (int)min64(kernels->tile_columns, plan->columns - first_column),
        .epilogue = {job->bias ? job->bias + column : NULL, NULL, plan->activation.low,
                     plan->activation.high},
    };
    int64_t at = block->first_row * tile.output_stride + column;

    /* The next panel follows this one, and each tile fetches its share of it. */
    tile.prefetch = (const char *)(tile.panel + packed_floats(kernels, depth, tile.column_count));
    tile.prefetch_step = ceil_div(kernels->tile_columns * (int64_t)sizeof(float),
                                  block->tiles > 1 ? block->tiles : 2);
    for (int index = 0; index < block->tiles; index++) {
        tile.row_count = block->short_rows + (index < block->tall_tiles);
        tile.output = job->output + at;
        tile.epilogue.residual = job->residual ? job->residual + at : NULL;
        kernels->gemm_tile(&tile);
        tile.rows += tile.row_count * plan->taps;
        tile.prefetch =
            (const char *)((uintptr_t)tile.prefetch + (uintptr_t)(tile.prefetch_step * depth));
        at += tile.row_count * tile.output_stride;
    }
}

static void activate(const struct gemm_job *job, const struct block *block, int64_t first_column,
                     int64_t end_column)
{
    const struct gemm_plan *plan = job->plan;

    for (int64_t row = block->first_row; row < block->first_row + block->rows; row++) {
        float *data =
            job->output + (row * plan->groups + block->group) * plan->columns + first_column;

        plan->kernels->unary(plan->activation.rest, data, data, end_column - first_column);
    }
}

static void multiply_block(const struct gemm_job *job, const struct block *block,
                           int64_t first_panel, int64_t end_panel)
{
    const struct gemm_plan *plan = job->plan;
    int64_t activated = first_panel * plan->kernels->tile_columns;

    for (int64_t index = 0, row = 0; index < block->tiles; index++) {
        int count = block->short_rows + (index < block->tall_tiles);

        plan->find_rows(job, block->group, block->first_row + row, count,
                        block->table + row * plan->taps);
        row += count;
    }
    for (int64_t panel = first_panel; panel < end_panel; panel++) {
        int64_t done = min64((panel + 1) * plan->kernels->tile_columns, plan->columns);

        multiply_panel(job, block, panel);
        if (plan->activation.rest.code != SCALAR_IDENTITY &&
            (done - activated >= ACTIVATION_COLUMNS || panel + 1 == end_panel)) {
            activate(job, block, activated, done);
            activated = done;
        }
    }
}

static void gemm_task(const void *context, int64_t task, int worker)
{
    const struct gemm_job *job = context;
    const struct gemm_plan *plan = job->plan;
    int64_t panel_task = task % plan->panel_tasks;
    int64_t row_task = task / plan->panel_tasks % plan->row_tasks;
    int64_t end_block = share_start(plan->blocks, plan->row_tasks, row_task + 1);

    for (int64_t index = share_start(plan->blocks, plan->row_tasks, row_task); index < end_block;
         index++) {
        int64_t first_tile = share_start(plan->tiles, plan->blocks, index);
        int64_t end_tile = share_start(plan->tiles, plan->blocks, index + 1);
        struct block block = {
            .group = task / plan->panel_tasks / plan->row_tasks,
            .first_row = share_start(plan->rows, plan->tiles, first_tile),
            .tiles = (int)(end_tile - first_tile),
            .table = job->tables + worker * plan->table_length,
        };

        block.rows = share_start(plan->rows, plan->tiles, end_tile) - block.first_row;
        block.short_rows = (int)(block.rows / block.tiles);
        block.tall_tiles = (int)(block.rows % block.tiles);
        multiply_block(job, &block, share_start(plan->panels, plan->panel_tasks, panel_task),
                       share_start(plan->panels, plan->panel_tasks, panel_task + 1));
    }
}

void gemm_run(const struct gemm_job *job, struct pool *pool)
{
    const struct gemm_plan *plan = job->plan;

    pool_for(pool, plan->groups * plan->row_tasks * plan->panel_tasks, gemm_task, job);
}

void gemm_small(const struct cpu_kernels *kernels, const struct small_product *product)
{
    const float *rows[MAX_TILE_ROWS];
    struct gemm_tile tile = {.rows = rows,
                             .output_stride = product->output_stride,
                             .taps = 1,
                             .depth = product->depth,
                             .epilogue = {.low = -INFINITY, .high = INFINITY},
                             .prefetch = (const char *)product->packed};

    for (int64_t row = 0, tiles = ceil_div(product->rows, kernels->tile_rows); tiles > 0; tiles--) {
        tile.row_count = (int)ceil_div(product->rows - row, tiles);
        for (int i = 0; i < tile.row_count; i++)
            rows[i] = product->input + (row + i) * product->input_stride;
        for (int64_t column = 0; column < product->columns; column += kernels->tile_columns) {
            tile.panel = product->packed + column * product->depth;
            tile.output = product->output + row * product->output_stride + column;
            tile.column_count = (int)min64(kernels->tile_columns, product->columns - column);
            kernels->gemm_tile(&tile);
        }
        row += tile.row_count;
    }
}
