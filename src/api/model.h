/* Models: the current program, and what stays the same from version to version. */
#ifndef FRL_API_MODEL_H
#define FRL_API_MODEL_H

#include "api/description.h"
#include "api/device.h"
#include "base/per_cpu.h"
#include "base/sync.h"
#include "formats/formats.h"
#include "program/program.h"

/* Reference-counted. It knows nothing of its predictors. */
struct model {
    struct object object;
    struct device *device;
    frl_model_options options;
    struct replacements replacements;
    struct custom_operators operators;
    bool has_loaded;
    const struct description *first_description;
    struct description_store descriptions;
    struct mutex reloading;
    /* It changes, and is retained, under the lock of the model's address. */
    struct program *_Atomic program;
    /* References to it that runs have left for the next on their CPU, so that clones write nothing
     * that they share. A reload clears them. */
    struct {
        char apart[CPU_PLACE_BYTES - sizeof(void *)];
        struct program *_Atomic program;
    } parked[CPU_PLACES];
};

extern const struct handle_kind model_kind;

/* The steps of a load. The model has no program until it adopts a module. */
frl_status model_create(frl_device device, const frl_model_options *options, struct model **out);
frl_status model_read(const struct model *model, const frl_model_parts *parts, struct module **out);
/* `reference` is the same file read again, if the model is checkable. */
frl_status model_adopt(struct model *model, struct module *module, struct module *reference);

/* model_options.c, for model_create. */
frl_status model_keep_options(struct model *model, const frl_model_options *options);

/* A reference to the current program. */
struct program *model_program(struct model *model);

/* The same for a run, which gives it back to model_park in place of dropping it. */
struct program *model_unpark(struct model *model);
void model_park(struct model *model, struct program *program);

#endif
