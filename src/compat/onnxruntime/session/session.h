/* Sessions: a model with a pool of predictors. */
#ifndef FRL_COMPAT_ONNXRUNTIME_SESSION_SESSION_H
#define FRL_COMPAT_ONNXRUNTIME_SESSION_SESSION_H

#include "compat/onnxruntime/options/environment.h"
#include "compat/onnxruntime/values/value.h"
#include "extension/predictor_pool.h"

/* ---- flat_model.c ---- */

/* If `source` is an .ort model, points it at the same in ONNX, which is `*out`, for memory_free. */
frl_status ort_translate_if_flat(frl_model_parts *source, char **out);

/* A loaded model, which any thread may run. */
struct runner {
    struct object object;
    frl_model model;
    struct predictor_pool pool;
    size_t input_count;
    size_t *sources; /* for each of the model's inputs, its place among the session's */
};

struct ports {
    size_t count;
    frl_value_info *items;
    struct map by_name;
};

enum {
    MOST_LANES = 16
};

/* A thread for asynchronous runs. */
struct lane {
    frl_stream stream;
    uint32_t generation; /* of the process that has the thread */
    struct object *load; /* each job holds a reference, which may outlast the session */
};

struct session {
    struct object object;
    struct region region;
    struct environment *environment;
    struct settings *options;
    frl_device device, own_device; /* the first may be the environment's */
    frl_tensor absent;
    /* Where it came from; empty if it cannot be loaded again, or will never need to be. */
    frl_model_parts source;
    const char *data_folder;
    struct runner *runner;
    struct ports inputs, outputs; /* the inputs that have defaults follow the plain ones */
    size_t plain_count;

    struct mutex overriding_mutex;
    struct runner *overriding;
    struct mutex lanes_mutex;
    struct lane lanes[MOST_LANES];
};

/* A runner that takes all of `inputs` that are not NULL. */
frl_status ort_session_runner(struct session *session, struct value *const *inputs,
                              struct runner **out);

/* ---- ports.c ---- */

/* Sets `inputs`, `outputs` and what goes with them, from the session's first model. */
frl_status ort_survey_ports(struct session *session);
frl_status ort_find_input(const struct session *session, const char *name, size_t *out);
frl_status ort_find_output(const struct session *session, const char *name, size_t *out);

/* ---- async.c ---- */

/* Its jobs still run. */
void ort_lane_close(struct lane *lane);

#endif
