/* What the Paddle Inference layer's files share. Its calls have no error codes, so each is a
 * function that gives a status, and a wrapper that reports it. */
#ifndef FRL_COMPAT_PADDLE_LAYER_H
#define FRL_COMPAT_PADDLE_LAYER_H

#include <pd_inference_api.h>
#include <sys/stat.h>

#include "compat/handles.h"

/* ---- errors.c ---- */

/* Tells whether `status` is a success, and reports it if not. No lock may be held. */
bool pd_report(const char *call, frl_status status);

#define REPORT(status) pd_report(__func__, status)

/* ---- arrays.c ---- */

/* Points `array` at a new one of `count` zeros. After a failure it must still be destroyed. */
#define ARRAY_NEW(array, count)                                            \
    (MEMORY_NEW(array, 1) || ((count) && MEMORY_NEW((array)->data, count)) \
         ? FRL_OUT_OF_MEMORY                                               \
         : ((array)->size = (count), FRL_OK))

frl_status pd_copy_text(const char *text, char **out);

/* `length` bytes of `text`, or zeros if that is NULL, and a terminator. */
frl_status pd_cstr_create(const char *text, size_t length, PD_Cstr **out);

/* PD_DATA_UNK for what the interface cannot name. */
PD_DataType pd_type_of(frl_dtype dtype);
frl_dtype pd_dtype_of(PD_DataType type);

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

/* ---- predictor.c ---- */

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

/* ---- ports.c ---- */

/* Sets `inputs` and `outputs`. */
frl_status pd_survey_ports(struct loaded *loaded);

frl_status pd_describe(const struct loaded *loaded, bool is_input, size_t index,
                       frl_value_info *out);

/* Among those that the program sees. */
frl_status pd_find_port(const struct loaded *loaded, bool is_input, const char *name, size_t *out);

/* ---- tensor.c ---- */

frl_status pd_tensor_create(PD_Predictor *predictor, bool is_input, const char *name,
                            uint64_t *out);

#endif
