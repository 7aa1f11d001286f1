/* What the Paddle Inference layer's files share. Its calls have no error codes, so each is a
 * function that gives a status, and a wrapper that reports it. */
#ifndef FRL_COMPAT_PADDLE_LAYER_H
#define FRL_COMPAT_PADDLE_LAYER_H

#include <pd_inference_api.h>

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
frl_status pd_cstr_create(const char *text, PD_Cstr **out);

/* PD_DATA_UNK for what the interface cannot name. */
PD_DataType pd_type_of(frl_dtype dtype);

/* ---- config.c ---- */

/* A model and its device, for a predictor and all its clones. Reference-counted. */
struct loaded {
    struct object object;
    frl_device device;
    frl_model model;
    size_t input_count, output_count;
};

frl_status pd_load(PD_Config *config, struct loaded **out);

/* ---- predictor.c ---- */

enum {
    MOST_AXES = 16
};

/* An input, as it has been set so far. */
struct feed {
    bool is_shaped, has_lod;
    size_t rank;
    int64_t shape[MOST_AXES];
    void *data;
    size_t capacity;
    size_t written; /* bytes; 0 after a failure, so that no run takes the previous request's */
};

struct pd_predictor {
    struct object object;
    struct loaded *loaded;
    frl_predictor core;
    struct turn turn; /* for what follows */
    struct feed *feeds;
    frl_tensor *tensors; /* the inputs during a run, and then the last run's outputs */
};

extern const struct handle_kind pd_predictor_kind;

#define LOD_REFUSAL                                                                            \
    "the input \"%s\" has sequence offsets (LoD), which are not supported. Pad the sequences " \
    "into a batch"

frl_status pd_loaded_of(PD_Predictor *predictor, struct loaded **out);

/* SIZE_MAX if it has no shape yet. */
size_t feed_bytes(const struct feed *feed, frl_dtype dtype);

/* ---- ports.c ---- */

frl_status pd_describe(const struct loaded *loaded, bool is_input, size_t index,
                       frl_value_info *out);

/* ---- tensor.c ---- */

frl_status pd_tensor_create(PD_Predictor *predictor, bool is_input, const char *name,
                            uint64_t *out);

#endif
