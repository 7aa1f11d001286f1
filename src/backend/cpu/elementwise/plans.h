/* The ways to plan element-wise operators. */
#ifndef FRL_BACKEND_CPU_ELEMENTWISE_PLANS_H
#define FRL_BACKEND_CPU_ELEMENTWISE_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_plan_pointwise(struct step_request *request);

#endif
