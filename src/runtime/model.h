/* Models: the current program, and what stays the same from version to version. */
#ifndef FRL_RUNTIME_MODEL_H
#define FRL_RUNTIME_MODEL_H

#include "base/sync.h"
#include "runtime/description.h"
#include "runtime/program.h"

/* Reference-counted. It knows nothing of its predictors. */
struct model {
    struct object object;
    struct device *device;
    frl_model_options options;
    const struct description *first_description;
    struct description_store descriptions;
    struct turn reloading;
    struct program *program; /* under the lock of the model's address */
};

extern const struct handle_kind model_kind;

/* A reference to the current program. */
struct program *model_program(struct model *model);

#endif
