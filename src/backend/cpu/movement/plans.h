/* The ways to plan operators that move or resample elements. */
#ifndef FRL_BACKEND_CPU_MOVEMENT_PLANS_H
#define FRL_BACKEND_CPU_MOVEMENT_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_plan_concat(struct step_request *request);
frl_status cpu_plan_resize(struct step_request *request);

#endif
