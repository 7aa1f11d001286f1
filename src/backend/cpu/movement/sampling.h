/* Weighted sums of pixels, of which every kind of resampling is made. */
#ifndef FRL_BACKEND_CPU_MOVEMENT_SAMPLING_H
#define FRL_BACKEND_CPU_MOVEMENT_SAMPLING_H

#include "backend/cpu/lowerings.h"
#include "ops/image/grid_sample.h"

enum {
    /* The lanes of the widest vector. */
    TAP_GRAIN = 16,
    MOST_SAMPLED_AXES = 3,
    /* Positions on longer axes do not fit a float. */
    LONGEST_SAMPLED_AXIS = 1 << 20
};

/* The weight of a tap that is off the image. It adds nothing, where 0 would pass on a NaN. Adding
 * 0 to any other weight keeps it from being this one. */
#define ABSENT_TAP (-0.0F)

/* Tap t of point i is entry t * stride + i. */
struct taps {
    int64_t count, stride;
    int32_t *offsets; /* in elements */
    float *weights;
};

struct sampled_axis {
    int32_t size, stride;
    double scale, shift; /* coordinate c is at pixel c * scale + shift */
};

/* How points fall on an image. A point's coordinates follow each other, in the order of `axes`. */
struct sampler {
    struct grid_sample_params params;
    int rank;
    struct sampled_axis axes[MOST_SAMPLED_AXES];
};

static inline int taps_per_axis(const struct sampler *sampler)
{
    return sampler->params.mode == GRID_NEAREST ? 1 : sampler->params.mode == GRID_LINEAR ? 2 : 4;
}

struct sampling_kernels {
    /* Each point gives `channels` neighbouring values, `pitch` after those of the one before. The
     * source is float32, uint8 or int8. */
    void (*blend_pixels)(const struct taps *taps, int64_t points, frl_dtype dtype,
                         const void *source, int64_t channels, float *output, int64_t pitch);
    /* Each point gives one value. It reads the taps of whole vectors of points. */
    void (*blend_points)(const struct taps *taps, int64_t points, const float *source,
                         float *output);
    /* To uint8 or int8: nearest even, and saturated. */
    void (*round_to_bytes)(const float *input, frl_dtype dtype, uint8_t *output, int64_t count);
    /* Fills in the taps of whole vectors of points. `gains`, if not NULL, scale each. */
    void (*place_points)(const struct sampler *sampler, const float *coordinates,
                         const float *gains, int64_t points, const struct taps *out);
};

ISA_TABLES(sampling_kernels)

/* Whether taps can reach every element of an input along the axes from `first` on. */
static inline bool taps_can_reach(const struct step_request *request, size_t index, int first)
{
    const struct shape *shape = &request->call->inputs[index].shape;
    int64_t span = 0;

    for (int axis = first; axis < shape->rank; axis++)
        span +=
            (shape->dims[axis] - 1) * __builtin_llabs(request->inputs[index].layout.strides[axis]);
    return span < INT32_MAX;
}

/* A worker's taps, in scratch memory that has taps_bytes for each. */
static inline size_t taps_bytes(int64_t count, int64_t stride)
{
    return (size_t)round_up(count * stride, TAP_GRAIN) * (sizeof(int32_t) + sizeof(float));
}

static inline struct taps taps_in(void *scratch, int worker, int64_t count, int64_t stride)
{
    const size_t bytes = taps_bytes(count, stride);
    void *own = (char *)scratch + (size_t)worker * bytes;

    return (struct taps){count, stride, own, (void *)((char *)own + bytes / 2)};
}

#endif
