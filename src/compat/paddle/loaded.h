/* A loaded model, and its inputs and outputs. */
#ifndef FRL_COMPAT_PADDLE_LOADED_H
#define FRL_COMPAT_PADDLE_LOADED_H

#include <sys/stat.h>

#include "compat/paddle/errors.h"

/* ---- config.c ---- */

/* The inputs or the outputs. The model's ports for sequence offsets follow the program's own. */
struct side {
    size_t count;          /* that the program sees */
    size_t total;          /* that the model has */
    size_t *offsets_ports; /* for each that the program sees; 0 if it has none */
};

/* A model and its device, for a predictor and all its clones. Reference-counted. */
struct loaded {
    struct object object;
    frl_device device;
    frl_model model;
    struct side inputs, outputs;
    PD_Cstr *graph;         /* if it came from memory */
    struct stat graph_file; /* otherwise, as it was at the load */
};

frl_status pd_load(PD_Config *config, struct loaded **out);

/* ---- graph.c ---- */

/* Notes what PD_FerruleGetGraph needs. */
frl_status pd_remember_graph(struct loaded *loaded, const frl_model_parts *parts);

/* ---- ports.c ---- */

/* Sets `inputs` and `outputs`. */
frl_status pd_survey_ports(struct loaded *loaded);

frl_status pd_describe(const struct loaded *loaded, bool is_input, size_t index,
                       frl_value_info *out);

/* Among those that the program sees. */
frl_status pd_find_port(const struct loaded *loaded, bool is_input, const char *name, size_t *out);

#endif
