/* One run of a session. */
#ifndef FRL_COMPAT_ONNXRUNTIME_SESSION_RUN_H
#define FRL_COMPAT_ONNXRUNTIME_SESSION_RUN_H

#include "compat/onnxruntime/session/session.h"

struct wanted {
    size_t index;  /* among the session's outputs */
    bool is_given; /* the program has a value for it to be written into */
};

/* The operands of one run. */
struct run {
    struct object object;
    struct session *session;
    struct settings *options;
    /* In the session's order. An output that is NULL gets a new value, if it is wanted. */
    struct value **inputs, **outputs;
    /* The outputs as the program lists them, perhaps one twice. */
    struct wanted *wanted;
    size_t wanted_count;
};

frl_status ort_run_create(struct session *session, const OrtRunOptions *options, size_t most_wanted,
                          struct run **out);

/* The arguments of Run. */
struct operands {
    const char *const *input_names;
    const OrtValue *const *inputs;
    size_t input_count;
    const char *const *output_names;
    OrtValue **outputs;
    size_t output_count;
};

frl_status ort_run_take(struct run *run, const struct operands *operands);
frl_status ort_run_execute(struct run *run);

/* Fills in all of `outputs` that are NULL, or none. */
frl_status ort_run_deliver(const struct run *run, OrtValue **outputs);

#endif
