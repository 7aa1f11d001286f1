/* The ways to plan recurrent layers. */
#ifndef FRL_BACKEND_CPU_RECURRENT_PLANS_H
#define FRL_BACKEND_CPU_RECURRENT_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_lower_recurrent(struct lowering *lowering, const struct node *node,
                               struct kernel *out);
frl_status cpu_plan_recurrent(struct step_request *request);

#endif
