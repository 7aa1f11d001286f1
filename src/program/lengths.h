/* A decoder finds its length from a mask that is one column wider at each token. The few nodes that
 * read the mask go first, to be a stage of their own, so that the rest never sees its shape and is
 * planned once, for the capacity of its caches. */
#ifndef FRL_PROGRAM_LENGTHS_H
#define FRL_PROGRAM_LENGTHS_H

#include "graph/graph.h"

/* `*last` is the last of those nodes, or NULL if there are none. */
frl_status graph_hoist_lengths(struct graph *graph, const struct node **last);

#endif
