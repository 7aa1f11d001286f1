/* Programs: one version of a model, lowered for a device. Only their caches ever change. */
#ifndef FRL_PROGRAM_PROGRAM_H
#define FRL_PROGRAM_PROGRAM_H

#include "program/counterparts.h"
#include "program/device.h"
#include "program/partition.h"

/* A back end's claim on a node. */
struct claim {
    const struct backend *backend;
    struct kernel kernel;
    struct claim *next; /* to try if this one passes; none follows one that has packed weights */
};

/* Reference-counted. */
struct program {
    struct object object;
    uint64_t serial; /* unique in the process */
    struct device *device;
    struct module *module;
    frl_model_options options;
    const struct partition *partition; /* NULL if the model was only described */
    struct claim **claims;             /* by node id */
    LIST(struct tensor *) packed_weights;
    LIST(struct derived_weight *) derived_weights;
    LIST(struct plan_cache *) caches;
    /* If it is checkable. The reference program has an inventory too. */
    struct inventory inventory;
    struct program *reference;
    /* Set by the model before it publishes the program. */
    const struct description *description;
    uint64_t version;
};

/* Binds, optimizes and lowers `module`, and then closes its files. */
frl_status program_create(struct device *device, struct module *module,
                          const frl_model_options *options, bool may_use_threads,
                          struct program **out);

/* For a checkable program, from a second reading of its file. */
frl_status program_add_reference(struct program *program, struct module *module);

/* Whether a back end of the device has a row for the node's operator, by name. */
bool device_may_claim(const void *device, const struct node *node);

/* Lets the back ends claim nodes, and leaves every constant where runs will need it. */
frl_status program_lower(struct program *program);

void program_trim(const struct program *program);

#endif
