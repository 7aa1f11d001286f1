/* Running a product: its tasks, blocks and tiles. */
#include "backend/cpu/product/gemm.h"

#include <math.h>

/* Outputs that get their activation together, while they are still in cache. */
enum {
    ACTIVATION_FLOATS = 24 << 10
};

void gemm_pack(const struct cpu_kernels *kernels, const struct matrix *source, float *packed)
{
    const int width = tile_for(kernels, source->columns).columns;

    for (int64_t first = 0; first < source->columns; first += width) {
        struct matrix panel = *source;

        panel.data += first * source->column_stride;
        panel.columns = min64(width, source->columns - first);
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

static void find_plain_rows(const struct gemm_job *job, int64_t group, int64_t first, int count,
                            const float **table)
{
    for (int row = 0; row < count; row++)
        table[row] = job->input + (first + row) * job->plan->depth;
}

struct gemm_plan gemm_plain(const struct cpu_kernels *kernels, int64_t rows, int64_t depth,
                            int64_t columns)
{
    return (struct gemm_plan){kernels,        1, rows, columns, 1, depth, {-INFINITY, INFINITY},
                              find_plain_rows};
}

/* A tile can fetch at most a vector for each step of the depth. */
static int64_t prefetch_step(const struct cpu_kernels *kernels, struct tile_size tile,
                             int64_t tiles)
{
    return min64(ceil_div(tile.columns, tiles), kernels->lanes) * (int64_t)sizeof(float);
}

/* Rows are spread evenly over the tiles, so that none is left with a thin remainder. */
struct block {
    int64_t group;
    int64_t first_row, rows;
    int64_t first_panel, end_panel;
    int64_t next_panel; /* where the thread is likely to go on */
    int tiles;
    int short_rows; /* the first `tall_tiles` have one more */
    int tall_tiles;
    const float **table;
};

/* The part of the depth that is being summed. */
struct slice {
    int64_t first_tap, taps;
    int64_t offset, depth;
    bool is_last;
};

static const float *packed_at(const struct gemm_job *job, int64_t group, int64_t panel,
                              int64_t depth)
{
    const struct gemm_plan *plan = job->plan;
    int64_t whole_depth = plan->taps * plan->depth;
    int64_t first_column = panel * plan->tile.columns;

    return job->packed + group * packed_floats(plan->kernels, whole_depth, plan->columns) +
           first_column * whole_depth +
           packed_floats(plan->kernels, depth,
                         min64(plan->tile.columns, plan->columns - first_column));
}

static void multiply_panel(const struct gemm_job *job, const struct block *block,
                           const struct slice *slice, int64_t panel)
{
    const struct gemm_plan *plan = job->plan;
    int64_t done = slice->first_tap * plan->depth + slice->offset;
    int64_t depth = slice->taps * slice->depth;
    int64_t first_column = panel * plan->tile.columns;
    int64_t column = block->group * plan->columns + first_column;
    const float *const *table = block->table;
    struct gemm_tile tile = {
        .panel = packed_at(job, block->group, panel, done),
        .output_stride = plan->groups * plan->columns,
        .taps = slice->taps,
        .offset = slice->offset,
        .depth = slice->depth,
        .column_count = (int)min64(plan->tile.columns, plan->columns - first_column),
        .resumes = done > 0,
        .epilogue = {job->bias ? job->bias + column : NULL, NULL,
                     slice->is_last ? plan->activation.low : -INFINITY,
                     slice->is_last ? plan->activation.high : INFINITY},
    };
    const tile_kernel multiply = plan->narrow_tile ? plan->narrow_tile : plan->kernels->gemm_tile;
    int64_t at = block->first_row * tile.output_stride + column;

    /* Each tile fetches its share of the weights that come next. */
    if (panel + 1 < block->end_panel)
        tile.prefetch = (const char *)packed_at(job, block->group, panel + 1, done);
    else if (slice->is_last)
        tile.prefetch = (const char *)packed_at(job, block->group, block->next_panel, 0);
    else
        tile.prefetch =
            (const char *)packed_at(job, block->group, block->first_panel, done + depth);
    tile.prefetch_step = prefetch_step(plan->kernels, plan->tile, block->tiles);
    if (plan->multiply_stack) {
        tile.rows = table;
        plan->multiply_stack(job, &(struct tile_stack){tile, block->tiles, block->short_rows,
                                                       block->tall_tiles, block->group,
                                                       first_column, at});
        return;
    }
    for (int index = 0; index < block->tiles; index++) {
        tile.row_count = block->short_rows + (index < block->tall_tiles);
        tile.rows = table + slice->first_tap * tile.row_count;
        tile.output = job->output ? job->output + at : NULL;
        tile.epilogue.residual = job->residual && slice->is_last ? job->residual + at : NULL;
        multiply(&tile);
        table += tile.row_count * plan->taps;
        tile.prefetch =
            (const char *)((uintptr_t)tile.prefetch + (uintptr_t)(tile.prefetch_step * depth));
        at += tile.row_count * tile.output_stride;
    }
}

static void activate(const struct gemm_job *job, const struct block *block, int64_t first_column,
                     int64_t end_column)
{
    const struct gemm_plan *plan = job->plan;

    if (plan->groups == 1 && end_column - first_column == plan->columns) {
        float *data = job->output + block->first_row * plan->columns;

        plan->kernels->unary(plan->activation.rest, data, data, block->rows * plan->columns);
        return;
    }
    for (int64_t row = block->first_row; row < block->first_row + block->rows; row++) {
        float *data =
            job->output + (row * plan->groups + block->group) * plan->columns + first_column;

        plan->kernels->unary(plan->activation.rest, data, data, end_column - first_column);
    }
}

static void multiply_slice(const struct gemm_job *job, const struct block *block,
                           const struct slice *slice)
{
    const struct gemm_plan *plan = job->plan;
    int64_t activated = block->first_panel * plan->tile.columns;

    for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
        int64_t done = min64((panel + 1) * plan->tile.columns, plan->columns);

        multiply_panel(job, block, slice, panel);
        if (slice->is_last && plan->activation.rest.code != SCALAR_IDENTITY &&
            ((done - activated) * block->rows >= ACTIVATION_FLOATS ||
             panel + 1 == block->end_panel)) {
            activate(job, block, activated, done);
            activated = done;
        }
    }
}

static void multiply_block(const struct gemm_job *job, const struct block *block)
{
    const struct gemm_plan *plan = job->plan;

    for (int64_t index = 0, row = 0; index < block->tiles; index++) {
        int count = block->short_rows + (index < block->tall_tiles);

        plan->find_rows(job, block->group, block->first_row + row, count,
                        block->table + row * plan->taps);
        row += count;
    }
    for (int64_t tap = 0; tap < plan->taps; tap += plan->slice_taps) {
        for (int64_t offset = 0; offset < plan->depth; offset += plan->slice_depth) {
            struct slice slice = {tap, min64(plan->slice_taps, plan->taps - tap), offset,
                                  min64(plan->slice_depth, plan->depth - offset)};

            slice.is_last = tap + slice.taps == plan->taps && offset + slice.depth == plan->depth;
            multiply_slice(job, block, &slice);
        }
    }
}

/* `range` has the group, the rows and the panels. */
static void multiply_range(const struct gemm_job *job, struct block range, int worker)
{
    const struct gemm_plan *plan = job->plan;
    const int64_t tiles = ceil_div(range.rows, plan->tile.rows);
    const int64_t blocks = ceil_div(tiles, plan->block_tiles),
                  fewest_tiles = floor_div(tiles, blocks);
    struct block block = range;

    block.table = job->tables + worker * plan->table_length;
    block.short_rows = (int)floor_div(range.rows, tiles);
    for (int64_t index = 0, tall = range.rows - block.short_rows * tiles; index < blocks; index++) {
        block.tiles = (int)(fewest_tiles + (index < tiles - fewest_tiles * blocks));
        block.tall_tiles = (int)min64(tall, block.tiles);
        block.rows = block.tiles * block.short_rows + block.tall_tiles;
        block.next_panel = index + 1 < blocks ? range.first_panel
                                              : (range.end_panel < plan->panels) * range.end_panel;
        multiply_block(job, &block);
        block.first_row += block.rows;
        tall -= block.tall_tiles;
    }
}

static void gemm_task(const void *context, int64_t task, int worker)
{
    const struct gemm_job *job = context;
    const struct gemm_plan *plan = job->plan;
    const int64_t end = share_start(plan->units, plan->tasks, task + 1);

    for (int64_t unit = share_start(plan->units, plan->tasks, task), count; unit < end;
         unit += count) {
        const int64_t rest = floor_div(unit, plan->panels), panel = unit - rest * plan->panels;
        const int64_t group = floor_div(rest, plan->row_parts),
                      part = rest - group * plan->row_parts;
        const int64_t first_row = share_start(plan->rows, plan->row_parts, part),
                      end_row = share_start(plan->rows, plan->row_parts, part + 1);

        count = min64(plan->panels - panel, end - unit);
        multiply_range(job,
                       (struct block){group, first_row, end_row - first_row, panel, panel + count},
                       worker);
    }
}

void gemm_run_rows(const struct gemm_job *job, int64_t first, int64_t end, int worker)
{
    for (int64_t group = 0; group < job->plan->groups; group++)
        multiply_range(job, (struct block){group, first, end - first, 0, job->plan->panels},
                       worker);
}

void gemm_run(const struct gemm_job *job, struct pool *pool)
{
    const struct gemm_plan *plan = job->plan;

    if (plan->is_one_row)
        gemm_run_one_row(job, pool);
    else
        pool_for(pool, plan->tasks, gemm_task, job);
}

static void multiply_in_slices(const struct cpu_kernels *kernels, struct gemm_tile *tile,
                               const float *panel, int64_t depth)
{
    const int64_t width = (tile->column_count + kernels->lanes - 1) & -kernels->lanes;

    for (tile->offset = 0; tile->offset < depth; tile->offset += tile->depth) {
        tile->panel = panel + tile->offset * width;
        tile->depth = min64(SLICE_DEPTH, depth - tile->offset);
        tile->resumes = tile->offset > 0;
        kernels->gemm_tile(tile);
        tile->prefetch = (const char *)((uintptr_t)tile->prefetch +
                                        (uintptr_t)(tile->prefetch_step * tile->depth));
    }
}

void gemm_small(const struct cpu_kernels *kernels, const struct small_product *product)
{
    const struct tile_size size = tile_for(kernels, product->columns);
    const int64_t tiles = ceil_div(product->rows, size.rows);
    const int64_t short_rows = floor_div(product->rows, tiles),
                  tall_tiles = product->rows - short_rows * tiles;
    const float *rows[MAX_TILE_ROWS];
    struct gemm_tile tile = {
        .rows = rows,
        .output_stride = product->output_stride,
        .taps = 1,
        .is_warm = true,
        .epilogue = {.low = -INFINITY, .high = INFINITY},
        .prefetch = (const char *)(product->next ? product->next : product->packed),
        .prefetch_step = product->next ? prefetch_step(kernels, size, tiles) : 0,
    };

    for (int64_t column = 0; column < product->columns; column += size.columns) {
        tile.column_count = (int)min64(size.columns, product->columns - column);
        for (int64_t index = 0, row = 0; index < tiles; index++, row += tile.row_count) {
            tile.row_count = (int)short_rows + (index < tall_tiles);
            for (int i = 0; i < tile.row_count; i++)
                rows[i] = product->input + (row + i) * product->input_stride;
            tile.output = product->output + row * product->output_stride + column;
            multiply_in_slices(kernels, &tile, product->packed + column * product->depth,
                               product->depth);
        }
    }
}
