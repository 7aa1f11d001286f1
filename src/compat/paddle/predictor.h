/* Predictors, with their tensors and sequence offsets. */
#ifndef FRL_COMPAT_PADDLE_PREDICTOR_H
#define FRL_COMPAT_PADDLE_PREDICTOR_H

#include "compat/paddle/loaded.h"

enum {
    MOST_AXES = 16
};

/* An input as it has been set so far, or what an output has beside its tensor. */
struct slot {
    bool is_shaped, has_bad_offsets;
    size_t rank;
    int64_t shape[MOST_AXES];
    char *buffer;
    size_t capacity;
    void *lent; /* the program's own memory, which is then used in place of `buffer` */
    /* An input's bytes that are set: 0 after a failure, so that no run takes the previous
     * request's. For an output, the bytes of `lent`. */
    size_t written;
    PD_TwoDimArraySize *offsets; /* NULL if it has none */
};

struct pd_predictor {
    struct object object;
    struct loaded *loaded;
    frl_predictor core;
    struct mutex mutex; /* for what follows */
    struct slot *feeds; /* and then, in the same block, the results */
    struct slot *results;
    frl_tensor *inputs;  /* during a run; and then, in the same block, the outputs */
    frl_tensor *outputs; /* of the last run */
};

extern const struct handle_kind pd_predictor_kind;

frl_status pd_loaded_of(PD_Predictor *predictor, struct loaded **out);

/* SIZE_MAX if it has no shape yet. */
size_t slot_bytes(const struct slot *slot, frl_dtype dtype);

static inline void *slot_data(const struct slot *slot)
{
    return slot->lent ? slot->lent : slot->buffer;
}

/* ---- offsets.c ---- */

/* Checks all that does not depend on the tensor's shape, which may be set later. */
frl_status offsets_check(const PD_TwoDimArraySize *offsets);

/* Copies the first `levels`. */
frl_status offsets_copy(const PD_TwoDimArraySize *offsets, size_t levels, PD_TwoDimArraySize **out);

/* Checks an input's offsets against its rows, and gives them to the model if it has a port. */
frl_status offsets_feed(struct pd_predictor *predictor, size_t input);

/* Sets an output's offsets, after a run. */
frl_status offsets_fetch(struct pd_predictor *predictor, size_t output,
                         const frl_tensor_info *result);

/* ---- tensor.c ---- */

frl_status pd_tensor_create(PD_Predictor *predictor, bool is_input, const char *name,
                            uint64_t *out);

#endif
