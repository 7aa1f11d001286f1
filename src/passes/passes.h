/* From a graph as it was read to a better one. Passes know constants, but no shapes. */
#ifndef FRL_PASSES_PASSES_H
#define FRL_PASSES_PASSES_H

#include "graph/graph.h"

struct census_entry {
    const char *name; /* with its domain, outside the standard's */
    uint64_t count;
    uint64_t unsupported; /* of those */
};

/* The operators of a module and its subgraphs, in the order of their first use. */
struct census {
    struct census_entry *entries;
    size_t count;
    uint64_t node_count;
};

frl_status census_take(const struct module *module, struct region *region, struct census *out);

struct pass_options {
    bool optimize; /* fold and fuse */
    bool for_cpu;  /* which has 8-bit products */
    /* Whether the device has a kernel for an operator that could also be spelled out. */
    bool (*may_claim)(const void *device, const struct node *node);
    const void *device;
};

/* Binds every node, or names all the operators that are not supported. Then simplifies. */
frl_status passes_run(struct module *module, struct pass_options options);

#endif
