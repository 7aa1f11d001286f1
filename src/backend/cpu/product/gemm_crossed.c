/* Driving a crossed product, and balancing its weights. */
#include <math.h>

#include "backend/cpu/product/crossed.h"
#include "backend/cpu/product/gemm_block.h"

/* One group's part of a plan's `balance`. */
struct balance {
    float *row_sizes, *column_sizes;
    float *is_plain; /* for each vector of columns */
};

static int64_t vectors_of(const struct gemm_plan *plan)
{
    return ceil_div(plan->columns, plan->kernels->lanes);
}

static int64_t balance_floats(const struct gemm_plan *plan)
{
    return plan->taps * plan->depth + vectors_of(plan) * (plan->kernels->lanes + 1);
}

static struct balance balance_of(const struct gemm_plan *plan, int64_t group)
{
    float *row_sizes = plan->balance + group * balance_floats(plan);
    float *column_sizes = row_sizes + plan->taps * plan->depth;

    return (struct balance){row_sizes, column_sizes,
                            column_sizes + vectors_of(plan) * plan->kernels->lanes};
}

/* From row `depth` of the weights on. */
static struct weight_column column_of(const struct gemm_job *job, int64_t group, int64_t column,
                                      int64_t depth)
{
    const struct gemm_plan *plan = job->plan;
    const int64_t panel = floor_div(column, plan->tile.columns), first = panel * plan->tile.columns;

    return (struct weight_column){
        packed_at(job, group, panel, depth) + (column - first) * stored_size(plan->stored),
        packed_floats(plan->kernels, 1, min64(plan->tile.columns, plan->columns - first)),
        plan->stored};
}

/* The rows' sizes come from a sample of the vectors that are not plain. Tells whether one of that
 * sample has turned out to be. */
static bool size_group(const struct gemm_job *job, int64_t group)
{
    const int64_t sampled_columns = 128;
    const struct gemm_plan *plan = job->plan;
    const struct balance balance = balance_of(plan, group);
    const int64_t depth = plan->taps * plan->depth, lanes = plan->kernels->lanes;
    const int64_t vectors = vectors_of(plan), spacing = ceil_div(vectors, sampled_columns / lanes);
    float samples = 0;
    bool was_misled = false;

    for (int64_t i = 0; i < depth; i++)
        balance.row_sizes[i] = 0;
    for (int64_t v = 0; v < vectors; v += spacing) {
        if (balance.is_plain[v] != 0)
            continue;
        plan->crossed->weigh_rows(column_of(job, group, v * lanes, 0), depth, balance.row_sizes);
        samples++;
    }
    for (int64_t i = 0; i < depth; i++) {
        const float mean_square = balance.row_sizes[i] / fmaxf(samples, 1);

        balance.row_sizes[i] = size_of(can_be_sized(mean_square) ? mean_square : 0x1p-80F);
    }
    for (int64_t v = 0; v < vectors; v++) {
        const bool is_fit =
            plan->crossed->size_columns(column_of(job, group, v * lanes, 0), depth,
                                        balance.row_sizes, balance.column_sizes + v * lanes);

        was_misled |= !is_fit && balance.is_plain[v] == 0 && v % spacing == 0;
        balance.is_plain[v] = (float)(balance.is_plain[v] != 0 || !is_fit || samples == 0);
    }
    return was_misled;
}

/* A sparse column makes its few rows look large, and their inputs would drown the others. */
static void balance_group(const struct gemm_job *job, int64_t group)
{
    for (int64_t v = 0; v < vectors_of(job->plan); v++)
        balance_of(job->plan, group).is_plain[v] = 0;
    while (size_group(job, group))
        continue;
}

bool gemm_crossing_pays(const struct backend *backend, const struct gemm_plan *plan)
{
    /* Measured, in a plain multiply-add's time: a crossed one; and the scaling of an input, of a
     * weight, and of a sum. */
    const double per_term = 0.84, per_input = 14, per_weight = 2.5, per_sum = 4, worthwhile = 0.95;
    const double rows = (double)plan->rows,
                 depth = (double)min64(plan->taps * plan->depth, CROSSED_DEPTH);
    const double tiled_rows = (double)round_up(plan->rows, crossed_kernels_of(backend)->tile_rows);

    return cpu_of(backend)->has_free_adders && !plan->narrow_tile && !plan->codes &&
           !plan->skips_zeros &&
           per_term * tiled_rows / rows + per_input / (double)plan->columns + per_weight / rows +
                   per_sum / depth <
               worthwhile;
}

frl_status gemm_cross(const struct backend *backend, const void *packed,
                      struct derived_weight *place, struct gemm_plan *plan)
{
    struct tensor *tensor = place->tensor;
    float plain = 0;

    plan->crossed = crossed_kernels_of(backend);
    plan->tile = tile_for(plan->kernels, plan->columns);
    if (!tensor) {
        FRL_TRY(tensor_create(FRL_FLOAT32, &(struct shape){2, {plan->groups, balance_floats(plan)}},
                              &tensor));
        plan->balance = tensor->view.data;
        for (int64_t group = 0; group < plan->groups; group++)
            balance_group(&(struct gemm_job){plan, .packed = packed}, group);
        derived_weight_fill(place, tensor);
    }
    plan->balance = place->tensor->view.data;
    for (int64_t i = 0; i < plan->groups * vectors_of(plan); i++)
        plain += balance_of(plan, i / vectors_of(plan)).is_plain[i % vectors_of(plan)];
    if (2 * plain > (float)(plan->groups * vectors_of(plan)))
        plan->crossed = NULL;
    return FRL_OK;
}

void crossed_scale_rows(const struct gemm_job *job, const struct block *block,
                        const struct slice *slice)
{
    const struct gemm_plan *plan = job->plan;

    plan->crossed->scale_rows(
        &(struct crossed_source){.table = block->table + slice->first_tap * block->rows,
                                 .count = block->rows,
                                 .taps = slice->taps,
                                 .offset = slice->offset,
                                 .depth = slice->depth,
                                 .sizes = balance_of(plan, block->group).row_sizes + slice->done},
        block->spare);
}

void crossed_multiply_panel(const struct gemm_job *job, const struct block *block,
                            const struct slice *slice, int64_t panel)
{
    const struct gemm_plan *plan = job->plan;
    const struct balance balance = balance_of(plan, block->group);
    const int64_t lanes = plan->kernels->lanes, first = panel * plan->tile.columns;
    const int64_t end = min64(first + plan->tile.columns, plan->columns);
    struct crossed_strip strip = {
        .rows = block->spare,
        .row_count = block->rows,
        .depth = slice->taps * slice->depth,
        .row_sizes = balance.row_sizes + slice->done,
        .resumes = slice->done > 0,
        .output_stride = gemm_output_stride(plan),
        .next = weights_after(job, block, slice, panel),
    };

    for (int64_t column = first; column < end; column += strip.column_count) {
        const float *is_plain = balance.is_plain + floor_div(column, lanes);
        const int vectors = column + lanes < end && is_plain[0] == is_plain[1] ? 2 : 1;
        const int64_t place = block->group * plan->columns + column;

        for (int v = 0; v < vectors; v++)
            strip.weights[v] = column_of(job, block->group, column + v * lanes, slice->done);
        strip.column_sizes = balance.column_sizes + column;
        strip.column_count = (int)min64(vectors * lanes, end - column);
        strip.is_plain = *is_plain != 0;
        strip.output = job->output + block->first_row * strip.output_stride + place;
        strip.epilogue = epilogue_at(job, slice, block->first_row, place);
        plan->crossed->multiply(&strip);
        strip.next =
            (const void *)((uintptr_t)strip.next +
                           (uintptr_t)(strip.depth * vectors * lanes * stored_size(plan->stored)));
    }
}
