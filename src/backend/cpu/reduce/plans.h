/* The ways to plan reductions and norms. */
#ifndef FRL_BACKEND_CPU_REDUCE_PLANS_H
#define FRL_BACKEND_CPU_REDUCE_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_plan_arg_extreme(struct step_request *request);
frl_status cpu_plan_fused_norm(struct step_request *request);
frl_status cpu_plan_global_average(struct step_request *request);
frl_status cpu_plan_global_maximum(struct step_request *request);
frl_status cpu_plan_hardmax(struct step_request *request);
frl_status cpu_plan_lp_norm(struct step_request *request);
frl_status cpu_plan_mean_variance(struct step_request *request);
frl_status cpu_plan_normalizer(struct step_request *request);
frl_status cpu_plan_reduction(struct step_request *request);
frl_status cpu_plan_running_total(struct step_request *request);
frl_status cpu_plan_softmax(struct step_request *request);
frl_status cpu_plan_top_k(struct step_request *request);

#endif
