/* A model with its inputs and outputs, for the length of a command. */
#ifndef FRL_CLI_SESSION_H
#define FRL_CLI_SESSION_H

#include "cli/arguments.h"

/* A model with its tensors, all released by session_close. All zeros is closed. */
struct session {
    frl_device device;
    frl_model model;
    frl_predictor predictor;
    frl_model_info info;
    frl_tensor *inputs;
    frl_tensor *outputs;
};

int session_open_device(const struct arguments *arguments, struct session *session);
frl_model_options model_options_of(const struct arguments *arguments);
int session_open(const struct arguments *arguments, struct session *session);
/* One that cannot run, and has read no weights. */
int session_describe(const struct arguments *arguments, bool validates, struct session *session);
/* For a session that has only its `info`. The model stays the caller's. */
int session_add_predictor(struct session *session, frl_model model);
void session_close(struct session *session);
frl_status session_try(struct session *session, const frl_run_options *options);
int session_run(struct session *session, const frl_run_options *options);
frl_value_info session_input(const struct session *session, size_t index);
frl_value_info session_output(const struct session *session, size_t index);

#define SESSION(name) __attribute__((cleanup(session_close))) struct session name = {0}

/* ---- inputs.c ---- */

/* Loads the -i files. Inputs without one are an error, or with `invent`, get made-up elements. */
int session_fill_inputs(struct session *session, const struct arguments *arguments, bool invent);

/* The FILE of an -i argument, and the input that it is for. */
int split_input_argument(const struct session *session, const char *argument, size_t *index,
                         const char **file);

#endif
