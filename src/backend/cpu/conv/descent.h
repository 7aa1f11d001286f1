/* One walk down a tile of a small-group convolution, for some of its channels. depthwise.h explains
 * the ring buffer of input lines, bursts of taps and rotations, and phases.h the phases. A layer is
 * one position along the depth axis of a volume. */
#ifndef FRL_BACKEND_CPU_CONV_DESCENT_H
#define FRL_BACKEND_CPU_CONV_DESCENT_H

#include "backend/cpu/conv/depthwise.h"
#include "backend/cpu/conv/phases.h"
#include "backend/cpu/product/gemm.h"

/* A pixel of the ring has this many vectors: a cache line or so. */
enum {
    RING_VECTORS = 2
};

/* A fourth axis has the taps across instead, where they are far apart: it is then summed over as
 * the layers are, and the axis across has a single tap. */
enum {
    SPACED = VOLUME_AXES,
    DESCENT_AXES
};

/* Outputs that lie a period apart in a phase read pixels that lie a dilation apart. Among those, a
 * window has no dilation, and moves on by `advance`. Strides are in floats. */
struct dense_axis {
    int64_t period, advance;
    int64_t input_stride, output_stride, tap_stride;
};

/* What all descents of a layer share. */
struct descent_plan {
    const struct depthwise_kernels *kernels;
    const struct cpu_kernels *common;
    int64_t groups, depth, filters; /* the last two of a group */
    int64_t rotations; /* groups that go by rotations count as so many single channels */
    struct dense_axis axes[DESCENT_AXES];
    int64_t vector_weights;
    struct split_activation activation;
    /* A slot of the ring has `depth` planes for each layer and spaced tap. */
    int64_t plane_floats, slot_floats, slot_mask;
    /* In a thread's scratch memory, after the ring. */
    int64_t sums_at, bursts_at, thread_floats;
};

/* A run of outputs along one dense axis. Output j reads those of the inputs j * advance .. + taps -
 * 1 that are `inside`. */
struct stretch {
    int64_t count, taps;
    struct row_range inside;
};

struct descent {
    const float *input, *weights, *bias, *residual; /* whole; the last two may be NULL */
    float *output, *scratch;
    int64_t input_at, weights_at, output_at; /* of the first of each along every axis */
    struct stretch stretches[DESCENT_AXES];  /* of one layer */
    struct row_range filters; /* from a whole vector on; at least one, if the layer has as many */
};

/* Whether each output reads only its own channel, and they fill a vector. The last vector is then
 * a whole one, that overlaps the one before. */
static inline bool descent_is_plain(const struct descent_plan *plan)
{
    return plan->depth == 1 && plan->filters == 1 && plan->groups >= plan->common->lanes;
}

/* Sizes the scratch memory for descents of at most these taps, pixels across and filters. */
void descent_reserve(struct descent_plan *plan, const int64_t *taps, int64_t pixels,
                     int64_t filters);

void descend(const struct descent_plan *plan, const struct descent *descent);

#endif
