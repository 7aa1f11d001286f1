/* A convolution as a product: a row for each output pixel, read from a channels-last input. */
#ifndef FRL_BACKEND_CPU_CONV_WINDOW_ROWS_H
#define FRL_BACKEND_CPU_CONV_WINDOW_ROWS_H

#include "backend/cpu/product/gemm.h"
#include "ops/core/conv.h"

enum {
    MOST_AXES = 3
};

/* A job's `zeros` must be as long as the plan's depth, and as a pixel of one group. */
struct window_rows {
    struct gemm_plan plan; /* first, for its find_rows */
    int64_t pixel_words, group_words;
    /* Depth, height and width; missing ones have size 1. */
    struct window_axis axes[MOST_AXES];
    bool is_pointwise, merges_taps;
    size_t table_bytes;
};

/* Whether a whole row of the window is to be one tap: `tap_words` alone would be too few to keep
 * the kernel busy. Where such a row crosses the image's edge, it is read from a patch. */
static inline bool window_merges_taps(const struct conv_params *conv, const struct shape *weights,
                                      int64_t tap_words)
{
    const int64_t few_words = 48;
    const struct int_list *dilations = &conv->window.dilations;

    return conv->groups == 1 && tap_words <= few_words && weights->dims[weights->rank - 1] > 1 &&
           (dilations->count == 0 || dilations->items[dilations->count - 1] == 1);
}

/* Sets the axes and the plan's taps and find_rows, and lengthens its depth if taps are merged. A
 * window of rank 0 is a dense layer's. */
void window_rows_size(struct window_rows *rows, const struct window *window);

/* Sizes it, unless that is done, and schedules it. Returns the scratch bytes, in whole lines. */
size_t window_rows_schedule(struct window_rows *rows, const struct window *window, int threads);

/* Gives a job its parts of that scratch memory. */
void window_rows_bind(struct gemm_job *job, void *scratch);

#endif
