/* One loaded version of a model, with its pool of predictors. */
#ifndef FRL_SERVE_VERSION_H
#define FRL_SERVE_VERSION_H

#include "serve/protocol.h"
#include "serve/serve.h"

/* Reference-counted: a request keeps the version that it came to. */
struct version {
    struct object object;
    struct region region;
    frl_model model;
    struct signature signature;
    const char *platform;
    char name[24];
    frl_status first_run;
    bool checks_elements; /* it takes strings or truth values, whose bytes must be gone through */
    /* Its inputs all vary along their first axis, and no batch has shown that its outputs do not.
     */
    _Atomic bool takes_batches;
    /* Raised by its quick runs, and lowered by the others. */
    _Atomic int quickness;

    /* Under the lock of its address. */
    frl_predictor *idle;
    size_t idle_count;
    struct array *last_inputs; /* without their data: what the next version is warmed with */
};

struct loading {
    const struct serve_options *options;
    struct version *previous;   /* or NULL */
    _Atomic bool *is_cancelled; /* it then fails with FRL_CANCELLED, at the next node of a run */
};

/* The model at `path`, run once on zeros. */
frl_status version_load(const struct loading *loading, const char *path, struct version **out);

/* Fails if `next` lacks a name, type or shape that the previous takes, or fails where that runs. */
frl_status version_check_fits(const struct loading *loading, struct version *next);

/* For the workers, the HTTP threads and the watcher, all at once. */
frl_status version_run(struct version *version, const frl_tensor *inputs, frl_tensor *outputs,
                       size_t output_count, const frl_run_options *options);

#endif
