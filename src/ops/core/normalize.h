/* Softmax, LogSoftmax and LayerNormalization. */
#ifndef FRL_OPS_CORE_NORMALIZE_H
#define FRL_OPS_CORE_NORMALIZE_H

#include "ops/op.h"

struct softmax_params {
    int64_t axis;
    bool logarithm;
    /* Before opset 13 the axes from `axis` on count as one. */
    bool flattens;
};

/* The input as [outer, length, inner], normalized along `length`. */
struct softmax_geometry {
    int64_t outer, length, inner;
};

/* For an axis that the shape rule has accepted. */
static inline struct softmax_geometry softmax_resolve(const struct softmax_params *params,
                                                      const struct shape *input)
{
    int axis = (int)(params->axis < 0 ? params->axis + input->rank : params->axis);
    int end = params->flattens ? input->rank : axis + 1;

    return (struct softmax_geometry){shape_span(input, 0, axis), shape_span(input, axis, end),
                                     shape_span(input, end, input->rank)};
}

struct layer_norm_params {
    int64_t axis; /* the first of those that are normalized */
    float epsilon;
};

#endif
