/* What the plain driver (gemm.c) and the crossed one (gemm_crossed.c) share. */
#ifndef FRL_BACKEND_CPU_PRODUCT_GEMM_BLOCK_H
#define FRL_BACKEND_CPU_PRODUCT_GEMM_BLOCK_H

#include <math.h>

#include "backend/cpu/product/gemm.h"

/* Rows are spread evenly over the tiles, so that none is left with a thin remainder. */
struct block {
    int64_t group;
    int64_t first_row, rows;
    int64_t first_panel, end_panel;
    int64_t next_panel; /* where the thread is likely to go on */
    int tiles;
    int short_rows; /* the first `tall_tiles` have one more */
    int tall_tiles;
    const float **table; /* tile after tile; if the product is crossed, as of one tile */
    void *spare; /* for a crossed product's scaled rows, or for one slice of a panel as floats */
};

/* The part of the depth that is being summed. */
struct slice {
    int64_t first_tap, taps;
    int64_t offset, depth;
    int64_t done; /* of the whole depth, before it */
    bool is_last;
};

static inline const char *packed_at(const struct gemm_job *job, int64_t group, int64_t panel,
                                    int64_t depth)
{
    const struct gemm_plan *plan = job->plan;
    int64_t whole_depth = plan->taps * plan->depth;
    int64_t first_column = panel * plan->tile.columns;
    const int64_t index = group * packed_floats(plan->kernels, whole_depth, plan->columns) +
                          first_column * whole_depth +
                          packed_floats(plan->kernels, depth,
                                        min64(plan->tile.columns, plan->columns - first_column));

    return (const char *)job->packed + index * stored_size(plan->stored);
}

/* The weights that the thread is likely to want after this panel's slice. */
static inline const char *weights_after(const struct gemm_job *job, const struct block *block,
                                        const struct slice *slice, int64_t panel)
{
    if (panel + 1 < block->end_panel)
        return packed_at(job, block->group, panel + 1, slice->done);
    if (slice->is_last)
        return packed_at(job, block->group, block->next_panel, 0);
    return packed_at(job, block->group, block->first_panel,
                     slice->done + slice->taps * slice->depth);
}

/* From that row on, and from that column of all the groups'. */
static inline struct epilogue epilogue_at(const struct gemm_job *job, const struct slice *slice,
                                          int64_t row, int64_t column)
{
    const struct gemm_plan *plan = job->plan;
    struct epilogue epilogue = {job->bias ? job->bias + column : NULL, NULL, -INFINITY, INFINITY};

    if (!slice->is_last)
        return epilogue;
    if (job->residual)
        epilogue.residual = job->residual + row * gemm_output_stride(plan) + column;
    epilogue.low = plan->activation.low;
    epilogue.high = plan->activation.high;
    return epilogue;
}

void crossed_scale_rows(const struct gemm_job *job, const struct block *block,
                        const struct slice *slice);
void crossed_multiply_panel(const struct gemm_job *job, const struct block *block,
                            const struct slice *slice, int64_t panel);

#endif
