/* The ways to plan element-wise operators. */
#ifndef FRL_BACKEND_CPU_ELEMENTWISE_PLANS_H
#define FRL_BACKEND_CPU_ELEMENTWISE_PLANS_H

#include "backend/cpu/lowerings.h"

/* Claims any node that can be spelled as a program. */
frl_status cpu_lower_pointwise(struct lowering *lowering, const struct node *node,
                               struct kernel *out);
frl_status cpu_plan_rotary(struct step_request *request);

#endif
