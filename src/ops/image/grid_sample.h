/* GridSample's attributes, and the pixels that a grid's coordinate reads. */
#ifndef FRL_OPS_IMAGE_GRID_SAMPLE_H
#define FRL_OPS_IMAGE_GRID_SAMPLE_H

#include "ops/image/cubic.h"
#include "ops/image/sample_axis.h"

enum grid_mode {
    GRID_LINEAR,
    GRID_NEAREST,
    GRID_CUBIC
};

enum grid_padding {
    GRID_ZEROS,
    GRID_BORDER,
    GRID_REFLECTION
};

struct grid_sample_params {
    int mode, padding;
    bool align_corners;
};

/* Where the padding sends the pixel at the whole number `index`. */
ANY_DEVICE double grid_pad_index(const struct grid_sample_params *params, double size, double index)
{
    if (params->padding == GRID_REFLECTION && (index < 0 || index >= size)) {
        /* Aligned corners put the mirrors through the outermost pixels, not beside them. */
        double gap = params->align_corners ? 0 : 1;
        double period = 2 * (size - 1 + gap);

        index = fmod(index < 0 ? -index - gap : index, fmax(period, 1.0));
        return index < size ? index : period - gap - index;
    }
    return params->padding == GRID_BORDER ? fmin(fmax(index, 0.0), size - 1) : index;
}

ANY_DEVICE struct sample_axis grid_place_axis(const struct grid_sample_params *params, int64_t size,
                                              double coordinate)
{
    struct sample_axis axis = {size};
    double extent = (double)size;
    double position = params->align_corners ? (coordinate + 1) * (extent - 1) / 2
                                            : ((coordinate + 1) * extent - 1) / 2;

    /* A point off the image takes the border's value, with no overshoot from cubic taps. */
    if (params->padding == GRID_BORDER && !(fabs(coordinate) <= 1))
        position = grid_pad_index(params, extent, position);
    if (params->mode == GRID_NEAREST) {
        /* Rounding to float32 first keeps a tie one when the grid cannot hold it exactly. */
        position = nearbyint(fabs(position) < 1048576 ? (float)position : position);
        sample_add(&axis, grid_pad_index(params, extent, position), 1);
        return axis;
    }
    int reach = params->mode == GRID_CUBIC ? 2 : 1;
    double low = floor(position);

    for (int tap = 1 - reach; tap <= reach; tap++) {
        double distance = fabs(position - low - tap);

        sample_add(&axis, grid_pad_index(params, extent, low + tap),
                   params->mode == GRID_CUBIC ? cubic_weight(distance, -0.75) : 1 - distance);
    }
    return axis;
}

#endif
