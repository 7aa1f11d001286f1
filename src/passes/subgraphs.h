/* Constants that graphs and their subgraphs have in common. */
#ifndef FRL_PASSES_SUBGRAPHS_H
#define FRL_PASSES_SUBGRAPHS_H

#include "ops/core/control.h"

/* The captures that have turned out to be constant become constants of the subgraph. */
void pass_constants_in(struct node *owner, struct graph *subgraph);

/* So do the constants that a Loop carries and never changes, which is how tf2onnx passes weights.
 */
frl_status pass_unchanged_constants_in(const struct node *owner);

/* Each graph is rewritten by itself, and so makes its own recipes of the weights that they share.
 * This leaves one of each, to be packed once. */
frl_status share_recipes(struct graph *graph);

#endif
