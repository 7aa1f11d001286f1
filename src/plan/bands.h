/* Steps that go through their images together, a band of rows at a time. Between them lie no whole
 * tensors, but for each thread a window of a few rows that slides down the image. */
#ifndef FRL_PLAN_BANDS_H
#define FRL_PLAN_BANDS_H

#include "backend/backend.h"

enum {
    MOST_BAND_MEMBERS = 8,
    MOST_BAND_ADDRESSES = 10
};

struct band_member {
    struct step_bands bands;
    const void *args;
    int64_t height, row_bytes; /* of its output */
    int64_t capacity; /* of its window, in rows; 0 for the last, which writes a whole tensor */
    int input_count;
    int sources[MOST_BAND_ADDRESSES]; /* for each input, the member that makes it; or -1 */
};

/* A task takes one stripe of one image of the last member's output. What the stripes share at their
 * edges, each computes for itself. */
struct band_group {
    struct band_member members[MOST_BAND_MEMBERS];
    int count;
    int64_t images, stripes, band_rows;
};

/* For the last member to reach `rows`: from which row on each member's are still wanted, and up to
 * which. `done` is where each has got to; NULL gives ranges that hold those for any such state. */
void bands_wanted(const struct band_group *group, struct row_range rows, const int64_t *done,
                  struct row_range *out);

/* `calls` have the members' buffers. `shares` may be NULL; it gets each one's share of the
 * time. */
void bands_run(const struct band_group *group, const struct step_call *calls, double *shares);

#endif
