/* A convolution as a product: a row for each output pixel, read from a channels-last input. */
#ifndef FRL_BACKEND_CPU_WINDOW_ROWS_H
#define FRL_BACKEND_CPU_WINDOW_ROWS_H

#include "backend/cpu/gemm.h"
#include "ops/core/conv.h"

enum {
    MOST_AXES = 3
};

struct window_rows {
    struct gemm_plan plan; /* first, for its find_rows */
    int64_t pixel_words, group_words;
    /* Depth, height and width; missing ones have size 1. */
    struct window_axis axes[MOST_AXES];
    bool is_pointwise, is_padded;
};

/* Sets the axes, and the plan's taps and find_rows. A window of rank 0 is a dense layer's. */
void window_rows_start(struct window_rows *rows, const struct window *window);

/* Whether taps are too short to keep the kernel busy, and window_rows_pad can lengthen them. */
static inline bool window_wants_padding(const struct conv_params *conv, const struct shape *weights,
                                        int64_t tap_words)
{
    const int64_t few_words = 16;
    const struct int_list *dilations = &conv->window.dilations;

    return conv->groups == 1 && tap_words < few_words && weights->dims[weights->rank - 1] > 1 &&
           (dilations->count == 0 || dilations->items[dilations->count - 1] == 1);
}

/* Reads a copy of the input that has its padding, so that a whole row of the window is one tap.
 * The axes' inputs grow to that copy's. Returns the pixel at which the input starts in it. */
int64_t window_rows_pad(struct window_rows *rows);

/* Of an input of this rank as the rows read it, with `channels` of them. */
static inline struct shape window_rows_input(const struct window_rows *rows, int rank,
                                             int64_t images, int64_t channels)
{
    struct shape shape = {rank, {images, channels}};

    for (int axis = 2; axis < rank; axis++)
        shape.dims[axis] = rows->axes[MOST_AXES - rank + axis].input;
    return shape;
}

#endif
