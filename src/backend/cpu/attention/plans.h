/* The ways to plan attention. */
#ifndef FRL_BACKEND_CPU_ATTENTION_PLANS_H
#define FRL_BACKEND_CPU_ATTENTION_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_plan_attention(struct step_request *request);

#endif
