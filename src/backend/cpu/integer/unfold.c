/* Copying windows into rows. */
#include "backend/cpu/integer/unfold.h"

#include <string.h>

/* A move may take more than a line of the window has. The next one then writes over that. */
enum {
    MOVE_WORDS = 2,
    MOVE_BYTES = MOVE_WORDS * WORD_BYTES
};

static bool are_at_most(const struct int_list *list, int64_t most)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] > most)
            return false;
    }
    return true;
}

bool unfolding_suits(const struct conv_params *conv, const struct shape *weights)
{
    /* They bound the scratch memory. */
    const int64_t largest_window = 2048, widest_padding = 1024;

    return conv->groups == 1 && weights->dims[1] < WORD_BYTES &&
           weights->dims[weights->rank - 1] > 1 &&
           shape_span(weights, 1, weights->rank) <= largest_window &&
           are_at_most(&conv->window.dilations, 1) &&
           are_at_most(&conv->window.pads, weights->rank == 3 ? widest_padding : MOVE_BYTES);
}

static const uint8_t *window_at(const struct gemm_job *job, int64_t row)
{
    const struct unfolding *unfolding = (const struct unfolding *)job->plan;
    const uint8_t *corner = (const uint8_t *)job->input;

    for (int axis = MOST_AXES - 1; axis >= 0; axis--) {
        const int64_t outputs = unfolding->rows.axes[axis].output, rest = floor_div(row, outputs);

        corner += (row - rest * outputs) * unfolding->steps[1 + axis];
        row = rest;
    }
    return corner + row * unfolding->steps[0];
}

static inline void repeat_move(struct unfolding_move move, const uint8_t *corner, int64_t step,
                               float *patch, int64_t words, int64_t count)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy((uint8_t *)(patch + i * words) + move.to, corner + move.from + i * step, MOVE_BYTES);
}

static void unfold_rows(const struct gemm_job *job, int64_t group, int64_t first, int count,
                        const float **table)
{
    const struct unfolding *unfolding = (const struct unfolding *)job->plan;
    const struct unfolding_move *moves = unfolding->moves, *end = moves + unfolding->move_count;
    const int64_t words = job->plan->depth + MOVE_WORDS,
                  width = unfolding->rows.axes[MOST_AXES - 1].output;
    float *patch = job->patches + (table - job->tables) * words;
    const int64_t step = unfolding->steps[MOST_AXES];
    const struct unfolding_move padding = {0, unfolding->window_bytes};

    for (int64_t row = 0, x = first - floor_div(first, width) * width; row < count; x = 0) {
        const int64_t run = min64(count - row, width - x);
        const uint8_t *corner = window_at(job, first + row);

        for (const struct unfolding_move *move = moves; move < end; move++)
            repeat_move(*move, corner, step, patch, words, run);
        repeat_move(padding, (const uint8_t *)job->zeros, 0, patch, words, run);
        for (int64_t i = 0; i < run; i++, patch += words)
            table[row++] = patch;
    }
}

/* In the weights' own order. `strides` are the padded image's, by channel and then by each axis. */
static frl_status list_moves(struct region *region, int64_t channels, const int64_t *strides,
                             struct unfolding *unfolding)
{
    const struct window_axis *axes = unfolding->rows.axes;
    const int64_t lines = channels * axes[0].kernel * axes[1].kernel, width = axes[2].kernel;
    struct unfolding_move *moves = NULL;

    unfolding->window_bytes = lines * width;
    unfolding->move_count = lines * ceil_div(width, MOVE_BYTES);
    FRL_TRY(REGION_NEW(region, moves, unfolding->move_count));
    unfolding->moves = moves;
    for (int64_t line = 0; line < lines; line++) {
        const int64_t plane = line / axes[1].kernel;
        const int64_t start = plane / axes[0].kernel * strides[0] +
                              plane % axes[0].kernel * strides[1] +
                              line % axes[1].kernel * strides[2];

        for (int64_t x = 0; x < width; x += MOVE_BYTES)
            *moves++ = (struct unfolding_move){start + x, line * width + x};
    }
    return FRL_OK;
}

frl_status unfolding_plan(const struct step_request *request, const struct shape *input,
                          const struct window *window, struct unfolding *unfolding,
                          size_t *scratch_bytes)
{
    struct window_rows *rows = &unfolding->rows;
    const int missing = 2 + MOST_AXES - input->rank;
    struct shape padded = *input;
    int64_t strides[1 + MOST_AXES] = {0};

    window_rows_size(rows, window);
    for (int axis = missing; axis < MOST_AXES; axis++)
        padded.dims[2 + axis - missing] += rows->axes[axis].pad_before + rows->axes[axis].pad_after;
    FRL_TRY(shape_check(&padded));
    unfolding->padded = layout_row_major(&padded);
    unfolding->padded_bytes = shape_count(&padded) + MOVE_BYTES;
    unfolding->steps[0] = unfolding->padded.strides[0];
    strides[0] = unfolding->padded.strides[1];
    for (int axis = missing; axis < MOST_AXES; axis++) {
        const struct window_axis *own = &rows->axes[axis];

        strides[1 + axis] = unfolding->padded.strides[2 + axis - missing];
        unfolding->steps[1 + axis] = own->output > 1 ? own->stride * strides[1 + axis] : 0;
        unfolding->padded.offset += own->pad_before * strides[1 + axis];
    }
    FRL_TRY(list_moves(request->region, input->dims[1], strides, unfolding));
    rows->plan.taps = 1;
    rows->plan.depth = ceil_div(unfolding->window_bytes, WORD_BYTES);
    rows->plan.find_rows = unfold_rows;
    rows->table_bytes = gemm_schedule(&rows->plan, request->threads);
    *scratch_bytes =
        rows->table_bytes +
        (size_t)round_up(rows->plan.table_pointers * (rows->plan.depth + MOVE_WORDS), LINE_FLOATS) *
            WORD_BYTES;
    return FRL_OK;
}
