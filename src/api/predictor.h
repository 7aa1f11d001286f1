/* Predictors. One holds its model, and no program but its state's: an idle one keeps no old weights
 * alive. */
#ifndef FRL_API_PREDICTOR_H
#define FRL_API_PREDICTOR_H

#include "api/state.h"

struct predictor {
    struct object object;
    struct model *model;
    _Atomic uint32_t user; /* of the workspace; see predictor.c */
    _Atomic uint32_t cancellations;
    _Atomic bool owes_trim; /* it was running when the device was trimmed */
    struct workspace workspace;
    struct state *state;      /* or NULL */
    _Atomic size_t tie_count; /* for those who do not occupy it */
    /* Clones are made one after another, and each run writes `user`. */
    char apart[MEMORY_ALIGNMENT];
};

extern const struct handle_kind predictor_kind, profiler_kind;

/* Takes the workspace for one run, or gives FRL_BUSY. Sets `*out`, for predictor_vacate. */
frl_status predictor_occupy(struct predictor *predictor, struct predictor **out);
void predictor_vacate(struct predictor **occupied);

/* Frees the plans of a device's models, and the workspaces of their predictors. */
void device_trim(void *device);

#endif
