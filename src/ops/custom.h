/* Operators that a user supplies (ferrule/operator.h). */
#ifndef FRL_OPS_CUSTOM_H
#define FRL_OPS_CUSTOM_H

#include <ferrule/operator.h>

#include "ops/op.h"

/* Its domains are never NULL. */
struct custom_operators {
    LIST(frl_operator) all;
};

/* `operators` may be NULL, and so may the answer. */
const frl_operator *custom_find(const struct custom_operators *operators, const struct node *node);

/* Gives each node that one of them serves a descriptor. They must outlive the graph. */
frl_status custom_bind(const struct custom_operators *operators, struct graph *graph);

#endif
