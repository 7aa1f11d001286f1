/* RoiAlign and MaxRoiPool: each region of interest is cut into bins, and each bin gives a pixel. */
#ifndef FRL_OPS_IMAGE_ROI_H
#define FRL_OPS_IMAGE_ROI_H

#include "ops/op.h"

enum {
    ROI_IMAGES,
    ROI_REGIONS,
    ROI_IMAGE_INDICES,
    ROI_INPUT_COUNT
};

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

/* The functions below are for regions that have passed this. */
frl_status roi_check_all(const struct op_call *call);

struct roi roi_read(const struct op_call *call, int64_t index);

/* A row or a column of the image, and its share in the mean of a bin's side. */
struct roi_pixel {
    int64_t index;
    double weight;
};

/* Lists those of one bin along one axis, and returns their count: roi_most_pixels at most. */
int64_t roi_list_pixels(const struct op_call *call, const struct roi *roi, int axis, int64_t bin,
                        struct roi_pixel *out);
int64_t roi_most_pixels(const struct op_call *call, int axis);

#endif
