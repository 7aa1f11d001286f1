/* FusedAttention's operands as back ends see them: all of rank 4, with strides. */
#ifndef FRL_OPS_FUSED_ATTENTION_H
#define FRL_OPS_FUSED_ATTENTION_H

#include "ops/fused/fused.h"

struct attention_geometry {
    int64_t images, heads, queries, keys, depth, value_depth;
    /* By input. 0 along an axis that is broadcast. */
    int64_t strides[ATTENTION_INPUT_COUNT][4];
    int64_t output_strides[4];
};

static inline void attention_strides(const struct shape *shape, const struct layout *layout,
                                     int64_t *out)
{
    struct layout spread = layout_broadcast(shape, layout, &(struct shape){.rank = 4});

    for (int axis = 0; axis < 4; axis++)
        out[axis] = spread.strides[axis];
}

/* Queries outside heads, so that the transposition which joins the heads again is a view. */
static inline struct layout attention_output_layout(const struct shape *output)
{
    return output->rank == 4 ? layout_in_order(output, (const int[]){0, 2, 1, 3})
                             : layout_row_major(output);
}

/* All but the inputs' strides. */
static inline struct attention_geometry attention_geometry(const struct op_call *call,
                                                           const struct layout *output_layout)
{
    const struct shape *output = &call->outputs[0].shape;
    const int64_t *keys = call->inputs[ATTENTION_KEYS].shape.dims;
    int last = output->rank - 1;
    struct attention_geometry geometry = {
        .images = shape_span(output, 0, last - 2),
        .heads = output->dims[last - 2],
        .queries = output->dims[last - 1],
        .keys = keys[last],
        .depth = keys[last - 1],
        .value_depth = output->dims[last],
    };

    attention_strides(output, output_layout, geometry.output_strides);
    return geometry;
}

#endif
