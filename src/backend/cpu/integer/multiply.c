/* A few tiles leave their sums in L1, and then one pass finishes them all. */
#include "backend/cpu/integer/multiply.h"

enum {
    HELD_SUMS = 2048
};

struct integer_matrix integer_matrix_of(const struct integer_weights *weights, uint32_t *zeros)
{
    uint32_t any = 0;

    for (int64_t c = 0; c < weights->groups * weights->columns; c++) {
        zeros[c] -= (uint32_t)weights->centers[c];
        any |= zeros[c];
    }
    return (struct integer_matrix){weights, any ? zeros : NULL};
}

frl_status integer_matrix_pack(struct lowering *lowering, const struct constant *weights,
                               struct weight_form form, uint32_t *zeros, struct integer_matrix *out)
{
    const struct shape *shape = &weights->view.shape;
    const int64_t columns = form.details[FORM_BY_COLUMNS]
                                ? shape_count(shape) / shape->dims[shape->rank - 2]
                                : shape->dims[0];
    const void *packed = NULL;
    int64_t total = 0;

    for (int64_t c = 0; c < columns; c++)
        total += (int32_t)zeros[c];
    form.pack = integer_weights_pack;
    form.details[FORM_CENTER] = total / columns;
    FRL_TRY(lowering->pack(lowering, weights, &form, &packed));
    *out = integer_matrix_of(packed, zeros);
    return FRL_OK;
}

void integer_add_zero_terms(const struct integer_matrix *matrix, uint32_t zero, int64_t first,
                            int64_t count, uint32_t *restrict offsets)
{
    const struct integer_weights *weights = matrix->weights;
    const uint32_t factor = weights->kernels->input_shift - zero;
    const uint32_t zero_sum = (uint32_t)(weights->words * WORD_BYTES) * zero;

    for (int64_t c = 0; c < count; c++)
        offsets[c] += factor * weights->column_sums[first + c];
    for (int64_t c = 0; matrix->zeros && c < count; c++)
        offsets[c] += zero_sum * matrix->zeros[first + c];
}

static void subtract_zeros(const struct integer_kernels *kernels, const struct gemm_tile *tile,
                           const uint32_t *zeros)
{
    const int columns = tile->column_count;

    for (int row = 0; row < tile->row_count; row++) {
        const uint32_t inputs = kernels->sum_inputs(tile, row);
        uint32_t *restrict sums = (uint32_t *)tile->output + row * tile->output_stride;

        for (int c = 0; c < columns; c++)
            sums[c] -= zeros[c] * inputs;
    }
}

struct integer_panel integer_panel_at(const struct integer_matrix *matrix, int64_t group,
                                      int64_t column)
{
    const struct integer_weights *w = matrix->weights;
    const int64_t padded = (w->columns + w->lanes - 1) & -w->lanes;
    struct integer_panel panel = {
        w->kernels, w->panels + (group * padded + column) * w->words,
        .zeros = matrix->zeros ? matrix->zeros + group * w->columns + column : NULL};

    if (w->kernels->needs_runs) {
        const int64_t index = (group ? group * ceil_div(padded, w->panel_columns) : 0) +
                              floor_div(column, w->panel_columns);
        const int64_t first = w->spills.starts[index];

        panel.runs = (struct panel_runs){.length = w->run,
                                         .counts = w->counts + index * w->taps,
                                         .order = w->order + index * w->words,
                                         .spill_count = w->spills.starts[index + 1] - first,
                                         .places = w->spills.places + first,
                                         .spills = (const float *)w->spills.weights +
                                                   first * w->panel_columns,
                                         .spill_stride = w->panel_columns};
    }
    return panel;
}

void integer_sum_tile(const struct integer_panel *panel, const struct gemm_tile *tile)
{
    panel->kernels->multiply(tile, &panel->runs);
    if (panel->zeros)
        subtract_zeros(panel->kernels, tile, panel->zeros);
}

/* The output and the residual are often not in cache, and there is a tile's time to fetch them. */
static void prefetch_ends(const struct integer_epilogue *e, const struct gemm_tile *tile,
                          int64_t at)
{
    const int64_t size = e->output_kind == ELEMENTS_BYTES ? 1 : WORD_BYTES;
    const int64_t bytes = tile->column_count * size;
    const char *residual = e->residual_kind == e->output_kind ? e->residual : NULL;

    for (int row = 0; row < tile->row_count; row++) {
        const int64_t start = (at + row * e->output_stride) * size;

        for (int64_t i = start; i < start + bytes; i += MEMORY_ALIGNMENT) {
            __builtin_prefetch((const char *)e->output + i, 0, 2);
            if (residual)
                __builtin_prefetch(residual + i, 0, 2);
        }
    }
}

void integer_multiply_stack(const struct gemm_job *job, const struct tile_stack *stack)
{
    const struct integer_job *own = (const struct integer_job *)job;
    const struct integer_epilogue *e = &own->epilogue;
    const int64_t width = job->plan->tile.columns;
    const int64_t most_tiles = floor_div(HELD_SUMS, width * job->plan->tile.rows);
    /* Of bytes, several panels share a line. */
    const bool starts_line =
        e->output_kind != ELEMENTS_BYTES || stack->column % MEMORY_ALIGNMENT < width;
    const struct integer_panel panel = integer_panel_at(&own->matrix, stack->group, stack->column);
    _Alignas(MEMORY_ALIGNMENT) uint32_t sums[HELD_SUMS];
    struct gemm_tile tile = stack->first;
    struct sum_block block = {.sums = sums,
                              .stride = width,
                              .columns = tile.column_count,
                              .column = stack->group * job->plan->columns + stack->column,
                              .at = stack->at};

    tile.output_stride = width;
    for (int index = 0, count; index < stack->count; index += count) {
        /* With one tap, the rows of many tiles are one list. */
        count = tile.taps > 1 ? 1 : (int)min64(stack->count - index, most_tiles);
        tile.row_count = count * stack->short_rows + (int)clamp64(stack->tall - index, 0, count);
        tile.output = (float *)sums + block.rows * width;
        if (starts_line)
            prefetch_ends(e, &tile, block.at + block.rows * e->output_stride);
        integer_sum_tile(&panel, &tile);
        tile.rows += tile.row_count * tile.taps;
        tile.prefetch =
            (const char *)((uintptr_t)tile.prefetch +
                           (uintptr_t)(count * tile.prefetch_step * tile.taps * tile.depth));
        block.rows += tile.row_count;
        if (index + count == stack->count || tile.taps == 1 ||
            (block.rows + tile.row_count) * width > HELD_SUMS) {
            own->kernels->finish(e, &block);
            block.at += block.rows * e->output_stride;
            block.rows = 0;
        }
    }
}
