/* A program at planning: its instructions become typed terms (terms.c), and those become sweeps
 * (schedule.c). */
#ifndef FRL_BACKEND_CPU_ELEMENTWISE_TERMS_H
#define FRL_BACKEND_CPU_ELEMENTWISE_TERMS_H

#include "backend/cpu/elementwise/sweep.h"

/* An operation on earlier terms; or a leaf, which lies in memory. */
struct term {
    frl_dtype dtype; /* as it is stored */
    uint32_t span;   /* a bit for each axis of the output along which it varies */
    bool is_known;   /* at planning */
    int cost;        /* of an element, roughly in additions */

    struct operation operation;
    struct term *operands[ELEMENTWISE_MAX_INPUTS]; /* as an instruction's; NULL in a leaf */
    bool has_one_reader;

    struct place place;
    struct layout layout; /* over the output's axes */
    const void *data;     /* of a known leaf */
};

struct terms {
    struct step_request *request;
    int count; /* the last is the result */
    bool may_divide_by_zero;
    struct term items[MOST_SLOTS];
};

/* The inputs must be in use. It leaves no terms if some instruction has no loop for its types. */
frl_status terms_from_program(struct step_request *request, const struct pointwise_program *program,
                              struct terms *out);

/* A step's scratch memory holds the results of all sweeps but the last, and then each worker's. */
struct schedule {
    struct sweep *first;
    size_t shared_bytes, worker_bytes;
};

/* A term that is smaller than its reader gets a sweep of its own; which runs now, if it is known.
 */
frl_status schedule_terms(struct terms *terms, struct schedule *out);

#endif
