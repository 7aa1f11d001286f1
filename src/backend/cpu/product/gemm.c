/* Running a product: its tasks, blocks and tiles. */
#include "backend/cpu/compact/floats.h"
#include "backend/cpu/movement/convert.h"
#include "backend/cpu/product/gemm_block.h"
#include "base/threads/halt.h"
#include "base/threads/load_pool.h"

/* Outputs that get their activation together, while they are still in cache. */
enum {
    ACTIVATION_FLOATS = 24 << 10
};

struct packing {
    const struct cpu_kernels *kernels;
    const struct matrix *source;
    int64_t width;
    float *packed;
};

static void pack_panel(const void *context, int64_t index, int worker)
{
    const struct packing *packing = context;
    const int64_t first = index * packing->width;
    struct matrix panel = *packing->source;

    panel.data += first * panel.column_stride;
    panel.columns = min64(packing->width, panel.columns - first);
    packing->kernels->pack_panel(&panel, packing->packed + first * panel.depth);
}

void gemm_pack(const struct cpu_kernels *kernels, const struct matrix *source, float *packed)
{
    const struct packing packing = {kernels, source, tile_for(kernels, source->columns).columns,
                                    packed};

    pool_for(load_pool((size_t)(source->depth * source->columns) * sizeof(float)),
             ceil_div(source->columns, packing.width), pack_panel, &packing);
}

struct split_activation activation_split(struct scalar_function activation)
{
    if (activation.code == SCALAR_RELU)
        return (struct split_activation){.low = 0, .high = INFINITY};
    if (activation.code == SCALAR_CLIP)
        return (struct split_activation){.low = activation.alpha, .high = activation.beta};
    return (struct split_activation){-INFINITY, INFINITY, activation};
}

void gemm_activate(const struct cpu_kernels *kernels, struct scalar_function function, float *data,
                   int64_t count, int64_t length, int64_t stride)
{
    const int64_t together = length == stride ? count : 1;

    for (int64_t row = 0; function.code != SCALAR_IDENTITY && row < count; row += together)
        kernels->unary(function, data + row * stride, data + row * stride, together * length);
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
    return (struct gemm_plan){.kernels = kernels,
                              .groups = 1,
                              .rows = rows,
                              .columns = columns,
                              .taps = 1,
                              .depth = depth,
                              .activation = {-INFINITY, INFINITY},
                              .find_rows = find_plain_rows};
}

/* A tile can fetch at most a vector for each step of the depth. */
static int64_t prefetch_step(const struct cpu_kernels *kernels, struct tile_size tile,
                             int64_t tiles)
{
    return min64(ceil_div(tile.columns, tiles), kernels->lanes) * (int64_t)sizeof(float);
}

static bool is_padding(const struct gemm_job *job, const struct gemm_tile *tile, int64_t tap)
{
    for (int row = 0; row < tile->row_count; row++) {
        if (tile->rows[tap * tile->row_count + row] != job->zeros)
            return false;
    }
    return true;
}

/* Leaves out the first and last taps, as long as they read nothing but padding. */
static void multiply_trimmed(const struct gemm_job *job, struct gemm_tile tile, bool is_last)
{
    const struct gemm_plan *plan = job->plan;

    while (tile.taps > 0 && is_padding(job, &tile, tile.taps - 1))
        tile.taps--;
    for (; tile.taps > 0 && is_padding(job, &tile, 0); tile.taps--) {
        tile.rows += tile.row_count;
        tile.panel += packed_floats(plan->kernels, tile.depth, tile.column_count);
    }
    if (tile.taps > 0 || !tile.resumes || is_last)
        (plan->narrow_tile ? plan->narrow_tile : plan->kernels->gemm_tile)(&tile);
}

static const float *floats_of(const struct gemm_job *job, const struct block *block,
                              const struct slice *slice, int64_t panel)
{
    const struct gemm_plan *plan = job->plan;
    const int64_t first = panel * plan->tile.columns;
    const int64_t width =
        packed_floats(plan->kernels, 1, min64(plan->tile.columns, plan->columns - first));

    if (plan->codes) {
        compact_kernels_of(plan->backend)
            ->expand(plan->codes, first, width, slice->done, slice->depth, block->spare);
        return block->spare;
    }
    const void *packed = packed_at(job, block->group, panel, slice->done);

    if (!plan->stored)
        return packed;
    convert_kernels_of(plan->backend)
        ->widen(plan->stored, packed, block->spare, width * slice->depth);
    return block->spare;
}

static void multiply_panel(const struct gemm_job *job, const struct block *block,
                           const struct slice *slice, int64_t panel)
{
    const struct gemm_plan *plan = job->plan;
    int64_t depth = slice->taps * slice->depth;
    int64_t first_column = panel * plan->tile.columns;
    int64_t column = block->group * plan->columns + first_column;
    const float *const *table = block->table;
    struct gemm_tile tile = {
        .panel = floats_of(job, block, slice, panel),
        .output_stride = gemm_output_stride(plan),
        .taps = slice->taps,
        .offset = slice->offset,
        .depth = slice->depth,
        .column_count = (int)min64(plan->tile.columns, plan->columns - first_column),
        .resumes = slice->done > 0,
        .epilogue = epilogue_at(job, slice, 0, column),
    };
    const tile_kernel multiply = plan->narrow_tile ? plan->narrow_tile : plan->kernels->gemm_tile;
    int64_t at = block->first_row * tile.output_stride + column;

    /* Each tile fetches its share of the weights that come next. */
    tile.prefetch = plan->codes ? block->spare : weights_after(job, block, slice, panel);
    if (!plan->codes)
        tile.prefetch_step =
            prefetch_step(plan->kernels, plan->tile, block->tiles) / (plan->stored ? 2 : 1);
    if (plan->multiply_stack) {
        tile.rows = table;
        plan->multiply_stack(job, &(struct tile_stack){.first = tile,
                                                       .count = block->tiles,
                                                       .short_rows = block->short_rows,
                                                       .tall = block->tall_tiles,
                                                       .group = block->group,
                                                       .column = first_column,
                                                       .at = at});
        return;
    }
    for (int index = 0; index < block->tiles; index++) {
        tile.row_count = block->short_rows + (index < block->tall_tiles);
        tile.rows = table + slice->first_tap * tile.row_count;
        tile.output = job->output ? job->output + at : NULL;
        tile.epilogue.residual = job->residual && slice->is_last ? job->residual + at : NULL;
        if (plan->skips_zeros)
            multiply_trimmed(job, tile, slice->is_last);
        else
            multiply(&tile);
        table += tile.row_count * plan->taps;
        tile.prefetch =
            (const char *)((uintptr_t)tile.prefetch + (uintptr_t)(tile.prefetch_step * depth));
        at += tile.row_count * tile.output_stride;
    }
}

static void multiply_slice(const struct gemm_job *job, const struct block *block,
                           const struct slice *slice)
{
    const struct gemm_plan *plan = job->plan;
    const int64_t stride = gemm_output_stride(plan);
    int64_t activated = block->first_panel * plan->tile.columns;

    if (plan->crossed)
        crossed_scale_rows(job, block, slice);
    for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
        int64_t done = min64((panel + 1) * plan->tile.columns, plan->columns);

        (plan->crossed ? crossed_multiply_panel : multiply_panel)(job, block, slice, panel);
        if (slice->is_last && plan->activation.rest.code != SCALAR_IDENTITY &&
            ((done - activated) * block->rows >= ACTIVATION_FLOATS ||
             panel + 1 == block->end_panel)) {
            gemm_activate(plan->kernels, plan->activation.rest,
                          job->output + block->first_row * stride + block->group * plan->columns +
                              activated,
                          block->rows, done - activated, stride);
            activated = done;
        }
    }
}

static void multiply_block(const struct gemm_job *job, const struct block *block)
{
    const struct gemm_plan *plan = job->plan;

    for (int64_t index = 0, row = 0; row < block->rows; index++) {
        int count =
            plan->crossed ? (int)block->rows : block->short_rows + (index < block->tall_tiles);

        plan->find_rows(job, block->group, block->first_row + row, count,
                        block->table + row * plan->taps);
        row += count;
    }
    for (int64_t tap = 0; tap < plan->taps; tap += plan->slice_taps) {
        for (int64_t offset = 0; offset < plan->depth && !halt_is_due();
             offset += plan->slice_depth) {
            struct slice slice = {.first_tap = tap,
                                  .taps = min64(plan->slice_taps, plan->taps - tap),
                                  .offset = offset,
                                  .depth = min64(plan->slice_depth, plan->depth - offset),
                                  .done = tap * plan->depth + offset};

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
    block.spare = block.table + plan->table_entries;
    block.short_rows = (int)floor_div(range.rows, tiles);
    for (int64_t index = 0, tall = range.rows - block.short_rows * tiles; index < blocks; index++) {
        block.tiles = (int)(fewest_tiles + (index < tiles - fewest_tiles * blocks));
        block.tall_tiles = (int)min64(tall, block.tiles);
        block.rows = block.tiles * block.short_rows + block.tall_tiles;
        if (plan->crossed) /* Its tiles have one height. */
            block.rows = min64((int64_t)block.tiles * plan->tile.rows,
                               range.first_row + range.rows - block.first_row);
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
                       (struct block){.group = group,
                                      .first_row = first_row,
                                      .rows = end_row - first_row,
                                      .first_panel = panel,
                                      .end_panel = panel + count},
                       worker);
    }
}

void gemm_run_rows(const struct gemm_job *job, int64_t first, int64_t end, int worker)
{
    for (int64_t group = 0; group < job->plan->groups; group++)
        multiply_range(job,
                       (struct block){.group = group,
                                      .first_row = first,
                                      .rows = end - first,
                                      .end_panel = job->plan->panels},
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
