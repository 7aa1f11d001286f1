/* The ways to plan matrix products. */
#ifndef FRL_BACKEND_CPU_PRODUCT_PLANS_H
#define FRL_BACKEND_CPU_PRODUCT_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_lower_matmul(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status cpu_lower_columns(struct lowering *lowering, const struct node *node,
                             struct kernel *out);

#endif
