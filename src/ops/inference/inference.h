/* What can be told of a graph before any input has come. It serves only to describe
 * its outputs, and to foresee failures: no pass and no plan relies on it. */
#ifndef FRL_OPS_INFERENCE_INFERENCE_H
#define FRL_OPS_INFERENCE_INFERENCE_H

#include "graph/graph.h"

/* Completes the output ports of a graph that the passes are done with. */
frl_status graph_infer_outputs(struct graph *graph);

/* Fails where a node of such a graph is sure to. */
frl_status graph_validate(const struct graph *graph);

#endif
