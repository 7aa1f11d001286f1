/* An If whose branches have no size that depends on data needs no segment of its own. It gets their
 * nodes as its body, and its segment is planned for the branch that the condition picks. So values
 * keep their buffers and layouts across it, and a condition that follows from shapes costs a run
 * nothing. */
#ifndef FRL_PROGRAM_BRANCHES_H
#define FRL_PROGRAM_BRANCHES_H

#include "graph/graph.h"

/* In the subgraphs too. It follows the passes, which would not know such a body. */
frl_status graph_inline_branches(struct graph *graph);

#endif
