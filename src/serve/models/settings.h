/* A model's settings, from a config.pbtxt of Triton's. */
#ifndef FRL_SERVE_SETTINGS_H
#define FRL_SERVE_SETTINGS_H

#include "serve/protocol/signature.h"

/* A batch that is to wait no longer than this does not wait. */
#define SHORTEST_WAIT_SECONDS 1e-6

/* Times are in seconds. 0 is no limit, but in `timeout` and `sequence_idle`. */
struct limits {
    int64_t batch_rows;  /* that requests are joined up to */
    int64_t enough_rows; /* at which a batch waits no more */
    double batch_wait;   /* 0: as long as is seen to pay */
    double timeout, queue_timeout, sequence_idle;
    int64_t most_waiting, most_sequences, memory_mebibytes;
};

/* Reference-counted, and never changed. */
struct settings {
    struct object object;
    struct region region;
    const char *path, *folder; /* NULL if there is no file */
    const json_t *tree;        /* by model_config_schema; NULL if there is no file */
    const json_t *ignored;     /* its keys are the paths of fields */
    uint64_t print;            /* of the files */
    struct limits limits;
    int64_t most_rows;       /* max_batch_size */
    size_t version_count;    /* that serve at once */
    const json_t *versions;  /* the only ones that may; or NULL */
    int64_t default_version; /* -1: the highest */
    const json_t *sequences; /* sequence_batching, or NULL */
};

/* With no `path`, they are the `defaults`. */
frl_status settings_load(const char *path, const struct limits *defaults, struct settings **out);
frl_status settings_parse(struct settings *settings, const char *text);

bool settings_admit(const struct settings *settings, int64_t version);

/* The text of one of the `parameters`, or NULL. */
const char *settings_parameter(const json_t *parameter);

/* Of a file that the settings name, in `folder`. It may not lie outside. `out` has PATH_MAX bytes.
 */
frl_status settings_locate(const char *folder, const char *subfolder, const char *name, char *out);

/* ---- samples.c ---- */

/* The shape of `dims`, after a batch axis of `rows` unless that is 0. */
frl_status sample_shape(const json_t *dims, int64_t rows, struct region *region,
                        frl_value_info *out);

struct sample {
    struct array array; /* without data */
    enum filling_kind {
        ZEROS,
        ONES,
        NOISE
    } kind;
    /* Instead: a file with the elements in binary, which is repeated so many times. */
    const char *path;
    int64_t copies;
};

frl_status sample_make(const struct sample *sample, struct region *region, frl_tensor *out);

/* The declared shape, where a size that varies is that of `like`, if it has the axis, or else
 * `guess`, or along the first axis 1. */
frl_status sample_fit(const frl_value_info *port, const struct array *like, int64_t guess,
                      struct array *out);

#endif
