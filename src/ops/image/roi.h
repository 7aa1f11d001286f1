/* Regions of interest, and where RoiAlign's samples lie in them. */
#ifndef FRL_OPS_IMAGE_ROI_H
#define FRL_OPS_IMAGE_ROI_H

#include <ferrule/tensor.h>

#include "ops/image/sample_axis.h"

struct roi_params {
    int64_t bins[2]; /* rows, columns */
    int64_t samples; /* along each side of a bin; 0 for about one a pixel */
    float scale;
    int takes_maximum, half_pixel;
};

/* In pixels of the image, with y before x. */
struct roi {
    int64_t image;
    double start[2], end[2];
};

/* Whether its corners are finite, and within 2^40 pixels. */
ANY_DEVICE bool roi_is_near(const struct roi *roi)
{
    return fabs(roi->start[0]) + fabs(roi->start[1]) + fabs(roi->end[0]) + fabs(roi->end[1]) <
           (double)(INT64_C(1) << 40);
}

/* One side of a bin has `count` samples, at origin + i * step. Beyond first .. end - 1, they only
 * repeat the zero of one that is off the image. */
struct bin_side {
    double origin, step;
    int64_t count, first, end;
};

/* For a region that is near. The image has `size` pixels along the axis. */
ANY_DEVICE struct bin_side roi_place_side(const struct roi_params *params, const struct roi *roi,
                                          int axis, int64_t size, int64_t bin)
{
    double extent = roi->end[axis] - roi->start[axis];
    double length = (params->half_pixel ? extent : fmax(extent, 1.0)) / (double)params->bins[axis];
    struct bin_side side = {0};

    side.count = params->samples ? params->samples : (int64_t)fmaxf(ceilf((float)length), 0);
    side.step = length / fmax((double)side.count, 1.0);
    side.origin =
        roi->start[axis] - (params->half_pixel ? 0.5 : 0) + (double)bin * length + side.step / 2;
    side.end = side.count;
    if (!params->samples && side.count > 1) {
        int64_t first = (int64_t)((-1 - side.origin) / side.step) - 1;
        int64_t end = (int64_t)(((double)size - side.origin) / side.step) + 2;

        side.first = first > 0 ? first : 0;
        side.end = end < side.count ? end : side.count;
    }
    return side;
}

/* Within a pixel of the image, a sample takes the border's value. */
ANY_DEVICE struct sample_axis roi_place_sample(const struct bin_side *side, int64_t index,
                                               int64_t size)
{
    double position = side->origin + (double)index * side->step;

    if (position >= -1 && position <= (double)size)
        position = fmin(fmax(position, 0.0), (double)(size - 1));
    return sample_linear(size, position);
}

/* The errors for a region's image, and for a region that is not near. */
frl_status roi_refuse_image(int64_t image, int64_t images);
frl_status roi_refuse_corners(int64_t region);

#endif
