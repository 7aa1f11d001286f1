/* What a plan for many lengths assumes: that each size and known value which varies does so evenly.
 * A guard has one node's operands for the first two lengths. Before a run it applies the node's own
 * rule to what they predict, so a plan is never wrong for a length that it accepts. */
#ifndef FRL_PLAN_GUARDS_H
#define FRL_PLAN_GUARDS_H

#include "ops/op.h"

enum {
    MOST_GUARDED_OPERANDS = 24,
    /* A longer value that varies is left to a step. */
    MOST_GUARDED_ELEMENTS = 32
};

struct guard {
    const struct node *node;
    /* The inputs and then the outputs. Those that are known have data, which must outlast this. */
    const struct view *views[2];
    bool computes;            /* the outputs are known */
    struct layout layouts[2]; /* of input 0, if the node selects from that */
    /* Set by guard_finish. */
    uint32_t varying_data;
    int64_t offsets[2]; /* of a selection, summed over its outputs */
};

void guard_finish(struct guard *guard);

/* Layers repeat their shape arithmetic, and one guard serves them all. */
bool guards_equal(const struct guard *a, const struct guard *b);

bool guard_holds(const struct guard *guard, int64_t growth);

#endif
