/* How the output of a step that moves elements follows its input. */
#ifndef FRL_BACKEND_CPU_MOVEMENT_LAYOUTS_H
#define FRL_BACKEND_CPU_MOVEMENT_LAYOUTS_H

#include "backend/cpu/lowerings.h"

/* Such a result must end up row-major. */
static inline bool makes_graph_output(const struct step_request *request)
{
    return !request->node->outputs[0]->user;
}

/* How an input nests its axes in memory, outermost first. */
void input_axis_order(const struct step_request *request, size_t index, int *order);

/* For an output of the input's rank: nests its axes likewise, unless it is the graph's. */
void follow_input_layout(struct step_request *request, size_t index);

/* Asks for input 0 as it lies, and gives the output its storage. */
frl_status follow_input_storage(struct step_request *request);

#endif
