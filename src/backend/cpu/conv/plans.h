/* The ways to plan convolutions and pools. */
#ifndef FRL_BACKEND_CPU_CONV_PLANS_H
#define FRL_BACKEND_CPU_CONV_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_lower_conv_transpose(struct lowering *lowering, const struct node *node,
                                    struct kernel *out);
frl_status cpu_lower_conv(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status cpu_lower_small_groups(struct lowering *lowering, const struct node *node,
                                  struct kernel *out);
frl_status cpu_plan_pooling(struct step_request *request);
frl_status cpu_plan_pooling_with_indices(struct step_request *request, const struct window *window);
frl_status cpu_plan_local_response(struct step_request *request);

#endif
