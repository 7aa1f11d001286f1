/* GridSample's attributes. */
#ifndef FRL_OPS_IMAGE_GRID_SAMPLE_H
#define FRL_OPS_IMAGE_GRID_SAMPLE_H

#include <stdbool.h>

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

#endif
