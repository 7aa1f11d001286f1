/* A product of one row, which is bound by reading the weights. A core reads several streams faster
 * than one, and threads can share slices more evenly than panels. So each slice of each panel is
 * summed apart; the sums are then added in a tile's order, which gives a tile's bits. */
#include "backend/cpu/product/gemm_block.h"

struct row_job {
    const struct gemm_job *job;
    const float *input;
    float *sums; /* as [panel][slice][column] */
};

static int64_t columns_of(const struct gemm_plan *plan, int64_t panel)
{
    return min64(plan->tile.columns, plan->columns - panel * plan->tile.columns);
}

static struct row_slice slice_of(const struct row_job *row, int64_t unit)
{
    const struct gemm_plan *plan = row->job->plan;
    const int64_t panel = floor_div(unit, plan->slices), column = panel * plan->tile.columns;
    const int64_t offset = (unit - panel * plan->slices) * plan->slice_depth;

    return (struct row_slice){
        .input = row->input + offset,
        .weights = packed_at(row->job, 0, panel, offset),
        .bias = row->job->bias && offset == 0 ? row->job->bias + column : NULL,
        .sums = row->sums + unit * plan->tile.columns,
        .depth = min64(plan->slice_depth, plan->depth - offset),
        .stored = plan->stored,
    };
}

/* Units of one width, as runs that advance side by side. */
static void sum_units(const struct row_job *row, int64_t first, int64_t end)
{
    const struct gemm_plan *plan = row->job->plan;
    const int64_t run = ceil_div(end - first, MOST_ROW_SLICES);

    for (int64_t start = first; start < first + run; start++) {
        struct row_slice slices[MOST_ROW_SLICES];
        int count = 0;

        for (int64_t unit = start; unit < end; unit += run)
            slices[count++] = slice_of(row, unit);
        plan->kernels->sum_row_slices(slices, count,
                                      (int)columns_of(plan, floor_div(first, plan->slices)));
    }
}

static void finish_panel(const void *context, int64_t panel, int worker)
{
    const struct row_job *row = context;
    const struct gemm_job *job = row->job;
    const struct gemm_plan *plan = job->plan;
    const struct split_activation *activation = &plan->activation;
    const int64_t column = panel * plan->tile.columns, count = columns_of(plan, panel);
    float *sums = row->sums + panel * plan->slices * plan->tile.columns;

    for (int64_t slice = 1; slice < plan->slices + (job->residual != NULL); slice++) {
        const float *addend =
            slice < plan->slices ? sums + slice * plan->tile.columns : job->residual + column;

        plan->kernels->binary(SCALAR_ADD, (struct stream_of_floats){sums},
                              (struct stream_of_floats){addend}, sums, count);
    }
    plan->kernels->unary(
        activation->rest.code != SCALAR_IDENTITY
            ? activation->rest
            : (struct scalar_function){SCALAR_CLIP, activation->low, activation->high},
        sums, job->output + column, count);
}

static void row_task(const void *context, int64_t task, int worker)
{
    const struct row_job *row = context;
    const struct gemm_plan *plan = row->job->plan;
    const int64_t grain = plan->shares_panels ? 1 : plan->slices;
    const int64_t first = grain * share_start(plan->units / grain, plan->tasks, task),
                  end = grain * share_start(plan->units / grain, plan->tasks, task + 1);
    const int64_t narrow = clamp64(plan->columns / plan->tile.columns * plan->slices, first, end);

    sum_units(row, first, narrow);
    sum_units(row, narrow, end);
    for (int64_t panel = first / grain; !plan->shares_panels && panel < end / grain; panel++)
        finish_panel(row, panel, worker);
}

void gemm_run_one_row(const struct gemm_job *job, struct pool *pool)
{
    const struct gemm_plan *plan = job->plan;

    plan->find_rows(job, 0, 0, 1, job->tables);
    const struct row_job row = {job, job->tables[0], (float *)(job->tables + plan->table_pointers)};

    pool_for(pool, plan->tasks, row_task, &row);
    if (plan->shares_panels)
        pool_for(pool, plan->panels, finish_panel, &row);
}
