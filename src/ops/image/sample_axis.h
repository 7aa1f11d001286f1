/* Which pixels a point between them reads. */
#ifndef FRL_OPS_IMAGE_SAMPLE_AXIS_H
#define FRL_OPS_IMAGE_SAMPLE_AXIS_H

#include "ops/any_device.h"

enum {
    SAMPLE_MAX_TAPS = 4
};

/* The pixels that a point reads along one axis. */
struct sample_axis {
    int64_t size;
    int count;
    int64_t indices[SAMPLE_MAX_TAPS];
    double weights[SAMPLE_MAX_TAPS];
};

/* Adds the pixel at the whole number `index` if that is inside the axis: the rest is zero. */
ANY_DEVICE void sample_add(struct sample_axis *axis, double index, double weight)
{
    if (index >= 0 && index < (double)axis->size) {
        axis->indices[axis->count] = (int64_t)index;
        axis->weights[axis->count++] = weight;
    }
}

/* The two pixels around `position`, which may be anything. */
ANY_DEVICE struct sample_axis sample_linear(int64_t size, double position)
{
    struct sample_axis axis = {size};
    double low = floor(position);

    sample_add(&axis, low, 1 - (position - low));
    sample_add(&axis, low + 1, position - low);
    return axis;
}

#endif
