/* The one pass from a frame's planes to a tensor: resizing, colours and normalizing together. */
#ifndef FRL_VIDEO_PIXELS_RESAMPLE_H
#define FRL_VIDEO_PIXELS_RESAMPLE_H

#include "extension/extension.h"

enum {
    RESAMPLE_LANES = 8
};

/* Output i is the sum of weights[i * count + t] * input[first[i] + t]. All are within the input. */
struct taps {
    int count;
    const int *first;
    const float *weights;
};

/* Rows of 8-bit or 16-bit samples, which may be of several components in turn. */
struct plane {
    const uint8_t *data;
    ptrdiff_t stride;
    int samples; /* in a row */
    bool is_wide;
    struct taps rows;
    float *band; /* scratch: RESAMPLE_LANES floats for each of `samples`, rounded up to as many */
};

struct component {
    const struct plane *plane;
    int offset, step; /* in samples */
    struct taps columns;
};

/* All is in the axes of the stored picture: turning it is left to the strides. */
struct resampling {
    struct plane planes[3];
    struct component components[3];
    int plane_count, component_count;
    int width, height, channel_count;
    /* Channel c is clamp(matrix[c] . (components, 1), 0, 1) * scale[c] + bias[c]. */
    float matrix[3][4], scale[3], bias[3];
    void *out;
    bool out_is_bytes;
    ptrdiff_t x_stride, y_stride, channel_stride; /* in elements */
};

void resample(const struct resampling *job);

#endif
