/* The ways to plan operators on 8-bit codes. */
#ifndef FRL_BACKEND_CPU_INTEGER_PLANS_H
#define FRL_BACKEND_CPU_INTEGER_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_lower_integer(struct lowering *lowering, const struct node *node,
                             struct kernel *out);
frl_status cpu_plan_quantize(struct step_request *request);
frl_status cpu_plan_dequantize(struct step_request *request);
frl_status cpu_plan_dynamic_quantize(struct step_request *request);
frl_status cpu_plan_code_table(struct step_request *request);
frl_status cpu_plan_code_arithmetic(struct step_request *request);

#endif
