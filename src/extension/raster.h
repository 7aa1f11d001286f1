/* A picture of 8-bit samples in memory that someone else owns, and what can be drawn on it. */
#ifndef FRL_EXTENSION_RASTER_H
#define FRL_EXTENSION_RASTER_H

#include "extension/extension.h"

enum {
    RASTER_ALPHA = 3,
    RASTER_COMPONENTS = 4
};

/* One component. Sample (x, y) is at data[y * stride + x * step]. */
struct samples {
    uint8_t *data; /* NULL if the picture lacks it */
    ptrdiff_t stride;
    int step;
};

struct raster {
    int width, height;
    int x_shift, y_shift; /* a sample of U or V stands for 2^shift pixels */
    bool is_rgb;
    struct samples components[RASTER_COMPONENTS]; /* Y, U, V or R, G, B; then alpha */
};

/* In pixels. */
struct area {
    int left, top, width, height;
};

/* What a target gets around the area that is drawn. The letters are a row of that area. */
enum margin {
    MARGIN_UNTOUCHED,
    MARGIN_COLOURED,
    MARGIN_REPEATED,         /* aa|abc|cc */
    MARGIN_MIRRORED,         /* ba|abc|cb */
    MARGIN_MIRRORED_ON_EDGE, /* cb|abc|ba */
};

/* Both areas are within their pictures, and not empty. */
struct drawing {
    struct area from, to;
    bool takes_nearest; /* or else it is bilinear */
    enum margin margin;
    uint8_t colour[RASTER_COMPONENTS]; /* in the target's components */
};

static inline struct area raster_area(const struct raster *raster)
{
    return (struct area){0, 0, raster->width, raster->height};
}

#endif
