/* The measured cost of a version's runs, which decides how its requests are batched. */
#ifndef FRL_SERVE_MODELS_PACE_H
#define FRL_SERVE_MODELS_PACE_H

#include "extension/extension.h"

/* What has been measured of its runs; see pace.c. */
struct pace {
    _Atomic int quickness;
    _Atomic uint32_t chances;    /* to join requests */
    _Atomic float alone, joined; /* nanoseconds of a core for an element; 0 until measured */
    _Atomic int64_t company;     /* the requests in the last run */
};

bool pace_is_quick(const struct pace *pace);
void pace_note_request(struct pace *pace, int64_t nanoseconds);
void pace_note_run(struct pace *pace, bool is_joined, int64_t elements, int64_t core_nanoseconds);

/* Whether to join requests that wait now. */
bool pace_joins(struct pace *pace);

/* The nanoseconds that more requests, like one of `elements`, are worth waiting for. */
int64_t pace_wait(const struct pace *pace, int64_t elements);

#endif
