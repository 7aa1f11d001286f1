/* What can be told of a graph's outputs before any input has come. It serves only to describe them:
 * no pass and no plan relies on it. */
#ifndef FRL_OPS_INFERENCE_INFERENCE_H
#define FRL_OPS_INFERENCE_INFERENCE_H

#include "graph/graph.h"

/* Completes the output ports of a graph that the passes are done with. */
frl_status graph_infer_outputs(struct graph *graph);

#endif
