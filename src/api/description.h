/* What a model tells about itself, and the checks that hold its callers and later versions to it.
 */
#ifndef FRL_API_DESCRIPTION_H
#define FRL_API_DESCRIPTION_H

#include <ferrule/model.h>

#include "base/containers/map.h"
#include "passes/passes.h"

struct port_list {
    const struct port *items;
    size_t count;
};

struct description {
    struct port_list inputs;
    struct port_list outputs;
    struct port_list defaults;
    struct census census;
    struct metadata metadata;
    uint64_t weight_bytes;
    int64_t opset;
};

/* Keeps one copy of each distinct piece, for a model's life. So the pointers that callers hold
 * survive reloads, and reloading like models adds nothing. All zeros is empty. */
struct description_store {
    struct region region;
    struct map pieces;
};

/* Describes a module that no pass has changed yet. */
frl_status description_make(struct description_store *store, const struct module *module,
                            const struct description **out);

/* The same description, with the outputs as the graph has them now. */
frl_status description_update_outputs(struct description_store *store, const struct graph *graph,
                                      const struct description **description);

/* Checks that the graph has `first`'s inputs and outputs, and puts them in that order. */
frl_status description_conform(const struct description *first, struct graph *graph);

/* `role` is "input" or "output". */
frl_status port_find(struct port_list ports, const char *role, const char *name, size_t *out);

frl_status port_check_input(const struct port *port, const struct tensor *tensor);

#endif
