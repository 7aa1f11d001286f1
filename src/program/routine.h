/* Routines: a graph cut into stages wherever a size depends on data.
 *
 * Most stages are segments: runs of nodes whose shapes all follow from the shapes of the segment's
 * inputs and the values of a few of them. A segment is planned once for each such key. Between
 * segments stand the nodes that make their own outputs, and control flow, bar the Ifs that have
 * their branches as a body (branches.h). Most models are one segment.
 */
#ifndef FRL_PROGRAM_ROUTINE_H
#define FRL_PROGRAM_ROUTINE_H

#include "ops/core/control.h"

enum stage_kind {
    STAGE_SEGMENT,
    STAGE_EVALUATE,
    STAGE_CONTROL
};

static inline enum stage_kind stage_kind_of(const struct node *node)
{
    if (node->op->flags & OP_CONTROL && !node_has_branches(node))
        return STAGE_CONTROL;
    return node->op->evaluate ? STAGE_EVALUATE : STAGE_SEGMENT;
}

/* Whether the node hands its inputs to a subgraph as they lie. */
static inline bool stage_passes_on(const struct node *node)
{
    return node_is(node, "If") || node_is(node, "Loop");
}

#define NOT_AN_OUTPUT SIZE_MAX

struct stage_input {
    const struct value *value;
    bool keyed;     /* planning reads its elements */
    bool ends;      /* nothing uses it after the stage */
    bool exclusive; /* it is the graph's input, and nothing outside the stage uses it */
};

struct stage_output {
    const struct value *value;
    /* Its place among the graph's outputs, if that is its only use outside the segment. */
    size_t graph_output;
    bool wanted_on_host; /* by a later stage, which plans with it or evaluates it */
    /* The number, plus 1, of the stage's input of which it is a changed copy; or 0. */
    uint32_t updates;
};

struct stage {
    enum stage_kind kind;
    const struct routine *routine;
    const struct node *first;
    const struct node *end;
    /* Its boundary. Constants are not part of it. */
    LIST(struct stage_input) inputs;
    LIST(struct stage_output) outputs;
    LIST(size_t) finished_slots; /* not read after this stage */
    const struct routine *subroutines[MAX_SUBGRAPHS];
    bool attends; /* so it may be a decoder, whose lengths grow from run to run */
    struct plan_cache *plans;
    size_t number; /* among the segments of its program */
};

/* While it runs, a routine keeps each value that crosses stages as a tensor in a slot. */
struct routine {
    const struct graph *graph;
    LIST(struct stage) stages;
    size_t slot_count;
    /* By value id. The graph's inputs have the first slots. */
    size_t *slot_of;
    /* By value id: a shape rule depends on it, so the planner must compute it, whatever its size.
     */
    bool *needed_by_shapes;
};

/* Everything is allocated in the graph's module. The plan caches are left for the program to add.
 */
frl_status routine_build(struct graph *graph, struct routine **out);

#endif
