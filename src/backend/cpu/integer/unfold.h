/* A convolution of fewer channels than fill a word, such as a network's first. Each window is
 * copied out of a padded image into one row, which wastes no part of a word and makes one tap of
 * many. */
#ifndef FRL_BACKEND_CPU_INTEGER_UNFOLD_H
#define FRL_BACKEND_CPU_INTEGER_UNFOLD_H

#include "backend/cpu/conv/window_rows.h"

/* A job's `input` is the padded image, and its `zeros` begin with two words of the zero point. */
struct unfolding {
    struct window_rows rows; /* first, for its find_rows */
    struct layout padded;    /* as [image, channel, spatial...]; its offset is the first pixel's */
    int64_t padded_bytes;
    int64_t steps[1 + MOST_AXES]; /* from an image, and from an output, to the next */
    const struct unfolding_move {
        int64_t from, to;
    } * moves;
    int64_t move_count, window_bytes;
};

bool unfolding_suits(const struct conv_params *conv, const struct shape *weights);

/* In the place of window_rows_schedule. */
frl_status unfolding_plan(const struct step_request *request, const struct shape *input,
                          const struct window *window, struct unfolding *unfolding,
                          size_t *scratch_bytes);

#endif
