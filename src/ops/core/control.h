/* If and Loop. Only their structure is checked here: the runtime runs their subgraphs. */
#ifndef FRL_OPS_CORE_CONTROL_H
#define FRL_OPS_CORE_CONTROL_H

#include "ops/op.h"

enum {
    MAX_SUBGRAPHS = 2
};

struct control_params {
    /* If: the then branch and the else branch. Loop: the body, and NULL. */
    struct graph *graphs[MAX_SUBGRAPHS];
    /* Loop: the values that one iteration hands to the next. Its inputs are the trip count, the
     * condition, and those; its outputs are those, and then the stacked ones. */
    size_t carried_count;
};

#endif
