/* If, Loop, Scan and SequenceMap. Only their structure is checked here: the runtime runs their
 * subgraphs. */
#ifndef FRL_OPS_CORE_CONTROL_H
#define FRL_OPS_CORE_CONTROL_H

#include "ops/op.h"

enum {
    MAX_SUBGRAPHS = 2
};

/* Before this opset, Scan's first input is sequence_lens and all the others have a batch axis. */
enum {
    SCAN_UNBATCHED_SINCE = 9
};

/* How Scan goes through one of its inputs, or lays out one of its outputs. */
struct scan_axis {
    int64_t axis;
    bool reversed;
};

struct control_params {
    /* If: the then branch and the else branch. The others: the body, and NULL. */
    struct graph *graphs[MAX_SUBGRAPHS];
    /* The values that one iteration hands to the next. They are the first outputs, before the
     * stacked ones. Among Loop's inputs they follow the trip count and the condition; among Scan's
     * they come before the scanned ones. */
    size_t carried_count;
    size_t scanned_count;
    struct scan_axis *scanned;
    struct scan_axis *stacked;
    /* For an If that has its branches as a body: where the second starts, and which outputs follow
     * from shapes and constants alone. */
    const struct node *first_else;
    bool *plannable_outputs;
};

static inline bool node_has_branches(const struct node *node)
{
    return node->op->flags & OP_CONTROL && node->body.first;
}

#endif
