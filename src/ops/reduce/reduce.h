/* The params of the Reduce operators, and the axes that they mean. */
#ifndef FRL_OPS_REDUCE_REDUCE_H
#define FRL_OPS_REDUCE_REDUCE_H

#include "ops/op.h"

enum reduce_kind {
    REDUCE_SUM,
    REDUCE_MEAN,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_PROD,
    REDUCE_L1,
    REDUCE_L2,
    REDUCE_SUM_SQUARE,
    REDUCE_LOG_SUM,
    REDUCE_LOG_SUM_EXP,
};

struct reduce_params {
    enum reduce_kind kind;
    struct int_list axes; /* in the opsets that have the attribute */
    bool keep_dims;
    bool noop_with_empty_axes;
};

/* Sets a bit for each axis of `input` that is reduced. `axes_input` is input 1, which may be left
 * out or NULL. */
frl_status reduce_axes(const struct reduce_params *params, const struct view *input,
                       const struct view *axes_input, uint32_t *mask);

/* `input` with the axes in `mask` set to 1, or without them. */
struct shape reduce_shape_of(const struct shape *input, uint32_t mask, bool keep_dims);

#endif
