/* Crops, resizings, pastings, borders and conversions: each is one drawing between two pictures. */
#ifndef FRL_COMPAT_MEDIA_EDITS_H
#define FRL_COMPAT_MEDIA_EDITS_H

#include "compat/media/surface.h"

/* An area as a program gives it, which may be anywhere. */
struct box {
    int64_t left, top, width, height;
};

static inline struct box whole_box(const struct picture_place *place)
{
    return (struct box){0, 0, place->layout.width, place->layout.height};
}

struct edit_request {
    struct picture_place source, target;
    struct box from, to;
    bool takes_nearest;
    bool has_border;
    uint32_t border; /* both interfaces number these alike */
    double colour[RASTER_COMPONENTS];
};

/* A list that is checked as it grows. It is an object. */
struct edits;

/* The sum of a batch's counts, of which there are `pictures`. */
frl_status edits_count(const uint32_t *counts, uint32_t pictures, size_t *out);

frl_status edits_create(size_t capacity, struct edits **out);
frl_status edits_add(struct edits *edits, const struct edit_request *request);

/* Once. */
frl_status edits_run(struct edits *edits);

#endif
