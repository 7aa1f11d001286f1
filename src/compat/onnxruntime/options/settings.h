/* Options of every kind, and a model's metadata. */
#ifndef FRL_COMPAT_ONNXRUNTIME_OPTIONS_SETTINGS_H
#define FRL_COMPAT_ONNXRUNTIME_OPTIONS_SETTINGS_H

#include "compat/onnxruntime/calls.h"

struct value;

struct pairs {
    size_t count;
    char **keys, **values;
};

enum list {
    ENTRIES,    /* the program's own keys */
    NOTES,      /* the layer's, such as "tag" */
    DIMENSIONS, /* names, with their sizes in decimal */
    LIST_COUNT
};

enum number {
    THREADS,
    GPU, /* its ordinal plus 1, or 0 for the CPU */
    SHARES_THREADS,
    SEVERITY,
    VERBOSITY,
    EXECUTION_MODE,
    HAS_NO_PATTERN,
    IS_PROFILED,
    IS_STOPPED,
    NUMBER_COUNT
};

/* A weight that the program supplies. The list never changes, so options can share its tail. */
struct replacement {
    struct object object;
    struct replacement *next;
    struct value *value;
    char name[];
};

/* Each kind of options, a model's metadata, and OrtKeyValuePairs. */
struct settings {
    struct object object;
    _Atomic int numbers[NUMBER_COUNT];
    struct mutex mutex; /* for what follows */
    struct pairs lists[LIST_COUNT];
    struct replacement *replacements;
};

/* A copy of `source`, or with NULL the defaults. */
frl_status ort_settings_create(struct settings *source, struct settings **out);

/* The same with a handle. */
frl_status ort_settings_publish(const struct handle_kind *kind, struct settings *source, void *out);

frl_status ort_settings_put(struct settings *settings, enum list list, frl_string key,
                            frl_string value);
frl_status ort_settings_set(struct settings *settings, enum list list, const char *key,
                            const char *value);

/* NULL if there is none. It is good until the key gets another value. */
const char *ort_settings_get(struct settings *settings, enum list list, const char *key);

#endif
