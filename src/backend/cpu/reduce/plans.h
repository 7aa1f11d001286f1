/* The ways to plan reductions and norms. */
#ifndef FRL_BACKEND_CPU_REDUCE_PLANS_H
#define FRL_BACKEND_CPU_REDUCE_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_plan_softmax(struct step_request *request);
frl_status cpu_plan_layer_norm(struct step_request *request);

#endif
