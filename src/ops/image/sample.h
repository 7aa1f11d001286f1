/* Reading an image of any rank between its pixels. */
#ifndef FRL_OPS_IMAGE_SAMPLE_H
#define FRL_OPS_IMAGE_SAMPLE_H

#include "tensor/shape.h"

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

/* Adds the pixel at the whole number `index` if that is inside the axis: the rest counts as zero.
 */
void sample_add(struct sample_axis *axis, double index, double weight);

/* The two pixels around `position`, which may be anything. */
struct sample_axis sample_linear(int64_t size, double position);

/* The weighted sum over one plane of `image`, whose last `rank` axes are `axes`. */
double sample_read(const struct view *image, int64_t plane, const struct sample_axis *axes,
                   int rank);

#endif
