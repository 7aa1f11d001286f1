/* Adding entries to a cache: in its own memory if that has room, and else after one copy of it. */
#ifndef FRL_BACKEND_CPU_MOVEMENT_APPEND_H
#define FRL_BACKEND_CPU_MOVEMENT_APPEND_H

#include "backend/cpu/lowerings.h"

struct append {
    size_t past, added, present; /* two inputs, of which the past may be left out; and an output */
    int axis;

    /* Set by append_plan. */
    struct shape shape; /* of the present */
    struct layout past_layout, added_layout, layout;
    int64_t past_length, size;
};

/* Asks for the inputs in the present's own type, and gives it the past's memory if it may have it.
 */
frl_status append_plan(struct step_request *request, struct append *append);

void append_run(const struct step_call *call, const struct append *append,
                const struct append *later);

#endif
