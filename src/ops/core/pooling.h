/* MaxPool, AveragePool, LpPool and their global forms. */
#ifndef FRL_OPS_CORE_POOLING_H
#define FRL_OPS_CORE_POOLING_H

#include "ops/core/window.h"

struct pooling_params {
    struct window_params window;
    bool global;
    bool average;
    bool count_padding;
    bool column_major_indices;
    int64_t order; /* of an Lp pool; 0 for the others */
};

static inline frl_status pooling_window(const struct pooling_params *params,
                                        const struct shape *input, struct window *out)
{
    return params->global ? window_global(input, out)
                          : window_resolve(&params->window, input, NULL, out);
}

/* This axis's factor of what an average at `position` divides by. */
static inline int64_t pooling_divisor(const struct window_axis *axis, int64_t position,
                                      bool count_padding)
{
    struct window_axis counted = *axis;

    if (count_padding) {
        counted.input += axis->pad_before + axis->pad_after;
        counted.pad_before = 0;
    }
    struct tap_range taps = window_taps(&counted, position);
    return taps.end - taps.first;
}

/* An index within one channel of the input, as `storage_order` has it. */
static inline int64_t pooling_column_major(const struct window *window, int64_t row_major)
{
    int64_t result = 0;

    for (int i = window->rank - 1; i >= 0; i--) {
        result = result * window->axes[i].input + row_major % window->axes[i].input;
        row_major /= window->axes[i].input;
    }
    return result;
}

/* Whether it is a global pool in two dimensions that is worth doing row by row. */
static inline bool window_covers_large_image(const struct window *window)
{
    const int64_t fewest_pixels = 256;
    bool covers = window->rank == 2;

    for (int i = 0; covers && i < window->rank; i++) {
        const struct window_axis *axis = &window->axes[i];

        covers = axis->kernel == axis->input && axis->output == 1 && axis->dilation == 1 &&
                 axis->pad_before == 0;
    }
    return covers && window->axes[0].input * window->axes[1].input >= fewest_pixels;
}

#endif
