/* A model's inputs and outputs, with the shapes that a compiled model would have. */
#ifndef FRL_COMPAT_ACL_COMPILER_SIGNATURE_H
#define FRL_COMPAT_ACL_COMPILER_SIGNATURE_H

#include "compat/acl/base/errors.h"

struct acl_port {
    const char *name;
    frl_dtype dtype;
    size_t rank;
    int64_t *dims;               /* -1 where it is open */
    const int64_t *picture_dims; /* with AIPP: batch, height, width and channels */
    size_t order;                /* from 1, if it is in a list of shapes */
    size_t bytes;                /* the most of any preset; SIZE_MAX if it is open */
};

struct acl_ports {
    struct acl_port *items;
    size_t count;
};

/* The first two have so many numbers. */
enum preset_kind {
    PRESET_NONE,
    PRESET_BATCH,
    PRESET_PICTURE,
    PRESET_DIMS,
    PRESET_KINDS
};

struct preset {
    int64_t *numbers;
    struct acl_ports inputs, outputs;
};

/* A model's inputs and outputs, which descriptions share. With presets, the last input is the one
 * that names them, and the graph does not have it. */
struct signature {
    struct object object;
    struct region region;
    struct acl_ports inputs, outputs;
    bool is_from_command;
    enum preset_kind preset_kind;
    LIST(struct preset) presets;
    size_t largest_preset;
    _Atomic size_t latest_preset; /* all else stays as the load has left it */
};

/* NULL if there is none. */
struct acl_port *acl_port_named(struct acl_ports ports, const char *name, size_t length);
frl_status acl_port_set_dims(struct region *region, struct acl_port *port, const int64_t *dims,
                             size_t rank);
frl_status acl_ports_copy(struct region *region, struct acl_ports ports, struct acl_ports *out);

/* As the file declares it. */
frl_status acl_signature_create(frl_model model, struct signature **out);

/* Finds the outputs' shapes, once the inputs' are settled. */
frl_status acl_signature_finish(struct signature *signature, frl_model model,
                                frl_predictor predictor);

#endif
