/* Adding up the shares of one phase of a transposed convolution. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/conv/overlap.h"

enum {
    MOST_VECTORS = 4
};

/* `lanes` is below LANES only for a single vector. */
VECTOR_INLINE void add_filters(const struct overlap *o, int64_t filter, int vectors, int64_t lanes)
{
    const int64_t tap_step = o->dilation * o->columns + o->column_step;
    vec bias[MOST_VECTORS];

    UNROLLED
    for (int v = 0; v < vectors; v++)
        bias[v] = o->epilogue.bias ? vec_load_up_to(o->epilogue.bias + filter + v * LANES, lanes)
                                   : vec_set(0);
    for (int64_t j = 0, out = filter; j < o->count; j++, out += o->output_stride) {
        int64_t source = o->origin + j, at = source * o->columns + o->column + filter;
        vec sums[MOST_VECTORS];

        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[v] = bias[v];
        for (int64_t i = 0; i < o->taps; i++, source += o->dilation, at += tap_step) {
            if ((uint64_t)source >= (uint64_t)o->width)
                continue;
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[v] += vec_load_up_to(o->shares + at + v * LANES, lanes);
        }
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            if (o->epilogue.residual)
                sums[v] += vec_load_up_to(o->epilogue.residual + out + v * LANES, lanes);
            vec_store_up_to(o->output + out + v * LANES, lanes,
                            vec_clamp(sums[v], o->epilogue.low, o->epilogue.high));
        }
    }
}

static void add(const struct overlap *overlap)
{
    /* A copy, which the stores cannot alias. */
    const struct overlap o = *overlap;
    int64_t filter = 0;

    for (; filter + MOST_VECTORS * LANES <= o.filters; filter += MOST_VECTORS * LANES)
        add_filters(&o, filter, MOST_VECTORS, LANES);
    for (; filter < o.filters; filter += LANES)
        add_filters(&o, filter, 1, o.filters - filter);
}

const struct overlap_kernels ISA_NAME(overlap_kernels) = {add};
