/* Steps that only copy: each is a list of parts, which together fill the output. */
#ifndef FRL_BACKEND_CPU_MOVEMENT_PARTS_H
#define FRL_BACKEND_CPU_MOVEMENT_PARTS_H

#include "backend/cpu/lowerings.h"
#include "tensor/walk_copy.h"

struct part {
    struct tiled_copy copy;
    size_t input;
    const void *constant; /* if not NULL, the source in the input's place */
    int64_t to, from;     /* offsets, in elements */
};

struct parts {
    struct part *items;
    size_t count;
    int64_t element_size;
    /* The list is cut into groups, and each part into shares. A task is one share of one group. */
    int64_t groups, shares;
    const struct part_row *rows; /* for bands: one for each part */
    int64_t height, row_length;  /* of the output */
};

/* With room for `capacity` parts. The output must have its storage by now. */
frl_status parts_start(const struct step_request *request, size_t capacity, struct parts *out);

/* A part that reads input 0, with no offsets. */
struct part *parts_add(struct parts *parts, const struct walk *walk);

/* For a step in which part i is all of input i, and spans the output's images and rows. */
frl_status parts_offer_bands(struct step_request *request, struct parts *parts);

frl_status parts_accept(struct step_request *request, const char *name, struct parts *parts);

/* Accepts a step of one part. */
frl_status parts_accept_walk(struct step_request *request, const char *name,
                             const struct walk *walk);

#endif
