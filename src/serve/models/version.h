/* One loaded version of a model, with its settings and its pool of predictors. */
#ifndef FRL_SERVE_VERSION_H
#define FRL_SERVE_VERSION_H

#include "extension/predictor_pool.h"
#include "serve/models/pace.h"
#include "serve/models/settings.h"
#include "serve/protocol/inference.h"

enum {
    DURATION_BUCKETS = 16,
    /* Larger batches are counted together. */
    MOST_COUNTED_ROWS = 256
};

struct tally {
    _Atomic uint64_t count, nanoseconds;
};

struct histogram {
    _Atomic uint64_t counts[DURATION_BUCKETS + 1], nanoseconds;
};

struct version_figures {
    struct tally successes, failures;
    _Atomic uint64_t reading, running, writing; /* nanoseconds, of the successes */
    struct histogram waiting;
    struct tally runs[MOST_COUNTED_ROWS + 1]; /* by their rows, less 1 */
    _Atomic uint64_t run_rows, answered_rows;
    _Atomic int64_t last_arrival;
};

/* Of an output and an input, by their places in the model's order. */
struct state_tie {
    size_t output, input;
    frl_tensor initial;
};

/* An input that tells the model of a request's place in its sequence. */
struct control {
    const struct port *port;
    enum control_kind {
        CONTROL_START,
        CONTROL_READY,
        CONTROL_END,
        CONTROL_ID
    } kind;
    double values[2]; /* for false and for true */
};

/* Reference-counted: a request or a sequence keeps the version that it came to. */
struct version {
    struct object object;
    struct region region;
    frl_model model;
    struct settings *settings;
    struct signature own; /* the model's */
    struct signature signature;
    LIST(struct state_tie) ties;
    LIST(struct control) controls;
    const char *platform;
    char name[24];
    int64_t number;             /* of its folder; -1 if it has none */
    uint64_t print, data_print; /* of its files */
    frl_status first_run;
    _Atomic bool has_passed; /* some run */
    bool checks_elements; /* it takes strings or truth values, whose bytes must be gone through */
    /* Its inputs all vary along their first axis, and no batch has shown that its outputs do not.
     */
    _Atomic bool takes_batches;
    _Atomic bool takes_padding; /* its settings say how, and no batch has shown them wrong */
    _Atomic uint64_t padded_batches;
    int64_t waiting; /* under the queue's lock */
    _Atomic int64_t last_run_nanoseconds;
    _Atomic uint64_t runs_begun, runs_ended;
    /* Under the repository's lock: the version that it replaced, until this one has passed a run.
     */
    struct version *fallback;
    _Atomic bool is_disproved; /* that one has answered a request on which this failed */
    struct pace pace;
    struct version_figures figures;
    struct predictor_pool predictors;

    /* Under the lock of its address. Without their data: what the next version is tried with. */
    struct array *last_inputs;
};

struct loading {
    frl_device device;
    const frl_model_options *options;
    struct settings *settings;
    struct version *elder;      /* whose place it would take, or NULL */
    _Atomic bool *is_cancelled; /* it then fails with FRL_CANCELLED */
};

/* The model at `path`, which has not run yet. */
frl_status version_load(const struct loading *loading, const char *path, struct version **out);

/* A predictor with the version's state. */
frl_status version_begin_sequence(const struct version *version, frl_predictor *out);

/* FRL_BAD_MODEL if the model has given a state that it does not take. */
frl_status version_check_state(const struct version *version, frl_predictor predictor);

/* One run. Its caller sets the first group, and the rest are zeros. */
struct job {
    const frl_tensor *inputs;           /* in the signature's order */
    const struct wanted_output *wanted; /* NULL for all */
    size_t output_count;
    const struct sequence_mark *mark; /* for a version with controls */
    frl_predictor predictor;          /* for a version with state */
    frl_run_options options;

    bool has_run; /* though what followed may have failed */
    struct array *outputs;
    struct region region;
    frl_tensor *tensors; /* its own */
    size_t tensor_count;
};

#define SCOPED_JOB __attribute__((cleanup(job_free))) struct job

/* From any number of threads. */
frl_status version_run(struct version *version, struct job *job);
void job_free(struct job *job);

/* Whether a run's failure is the model's, and no request could have avoided it. With no `inputs`,
 * whether that is certain of its trial. */
bool version_is_at_fault(const struct version *version, frl_status status,
                         const frl_tensor *inputs);

/* ---- binding.c ---- */

/* Makes the signature, the ties and the controls, from the model's own and the settings. */
frl_status version_bind(struct version *version);

/* ---- trial.c ---- */

/* Runs its warm-up samples, which must pass. With none it runs on zeros, which need not: that
 * result is `first_run`. */
frl_status trial_begin(const struct loading *loading, struct version *version);

/* After a first run that failed: fails if the elder, if there is one, does better. */
frl_status trial_compare(const struct loading *loading, struct version *next);

/* Fails if `next` lacks a name, type or shape that the elder's model takes. */
frl_status trial_check_ports(const struct version *elder, const struct version *next);

#endif
