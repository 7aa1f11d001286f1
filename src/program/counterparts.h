/* For checked runs: which value of a tuned program is which of the reference program. Both come
 * from one file, so they are paired by their places in it, before the passes. */
#ifndef FRL_PROGRAM_COUNTERPARTS_H
#define FRL_PROGRAM_COUNTERPARTS_H

#include "base/containers/map.h"
#include "graph/graph.h"

/* A value as the file has it. */
struct file_value {
    struct value *value; /* after pairing, the one that the passes have left in its place */
    const char *name, *node, *op;
    size_t loop;         /* the innermost around it, from 1; or 0 */
    size_t tuned_number; /* of the first file value that is the same in the tuned program */
};

/* What one module held before the passes. It lives in that module. */
struct inventory {
    LIST(struct file_value) values;
    LIST(struct loop_body {
        const struct graph *graph;
        size_t number;
    }) loops;
    struct map by_value, by_body; /* by their addresses */
};

frl_status inventory_take(struct module *module, struct inventory *out);

/* After the passes of both. */
frl_status inventories_pair(struct inventory *tuned, struct module *tuned_module,
                            struct inventory *reference, struct module *reference_module);

/* NULL for a value that a pass has made up. */
static inline const struct file_value *inventory_find(const struct inventory *inventory,
                                                      const struct value *value)
{
    return map_get(&inventory->by_value, &value, sizeof(void *));
}

/* 0 for a graph that is no loop's body. */
static inline size_t inventory_loop(const struct inventory *inventory, const struct graph *graph)
{
    const struct loop_body *body = map_get(&inventory->by_body, &graph, sizeof(void *));

    return body ? body->number : 0;
}

#endif
