/* A partition is a graph cut into segments wherever a size depends on data.
 *
 * Most segments are planned: they are runs of nodes whose shapes all follow from the shapes of the
 * segment's inputs and the values of a few of them, and get one plan for each such key. A node that
 * allocates its own outputs is a segment by itself. So is control flow, except an If that has its
 * branches as a body (branches.h). Most models are one segment.
 */
#ifndef FRL_PROGRAM_PARTITION_H
#define FRL_PROGRAM_PARTITION_H

#include "ops/core/control.h"
#include "ops/operators.h"

enum segment_kind {
    SEGMENT_PLANNED,
    SEGMENT_EVALUATE,
    SEGMENT_CONTROL
};

static inline enum segment_kind segment_kind_of(const struct node *node)
{
    if (node->op->flags & OP_CONTROL && !node_has_branches(node))
        return SEGMENT_CONTROL;
    return node->op->evaluate ? SEGMENT_EVALUATE : SEGMENT_PLANNED;
}

/* Whether the node hands its inputs to a subgraph as they lie. */
static inline bool segment_passes_on(const struct node *node)
{
    return node_is(node, &op_if) || node_is(node, &op_loop);
}

#define NOT_AN_OUTPUT SIZE_MAX

struct segment_input {
    const struct value *value;
    bool keyed;     /* planning reads its elements */
    bool ends;      /* nothing uses it after the segment */
    bool exclusive; /* it is the graph's input, and nothing outside the segment uses it */
};

struct segment_output {
    const struct value *value;
    /* Its place among the graph's outputs, if that is its only use outside the segment. */
    size_t graph_output;
    bool wanted_on_host; /* by a later segment, which plans with it or evaluates it */
    /* The number, plus 1, of the segment's input of which it is a changed copy; or 0. */
    uint32_t updates;
};

struct segment {
    enum segment_kind kind;
    const struct partition *partition;
    const struct node *first;
    const struct node *end;
    /* Its boundary. Constants are not part of it. */
    LIST(struct segment_input) inputs;
    LIST(struct segment_output) outputs;
    LIST(size_t) finished_slots; /* not read after this segment */
    const struct partition *subpartitions[MAX_SUBGRAPHS];
    bool attends; /* so it may be a decoder, whose lengths grow from run to run */
    struct plan_cache *plans;
    size_t number; /* among the segments of its program */
};

/* While it runs, a partition keeps each value that crosses segments as a tensor in a slot. */
struct partition {
    const struct graph *graph;
    LIST(struct segment) segments;
    size_t slot_count;
    /* By value id. The graph's inputs have the first slots. */
    size_t *slot_of;
    /* By value id: a shape rule depends on it, so the planner must compute it, whatever its size.
     */
    bool *needed_by_shapes;
};

/* Everything is allocated in the graph's module. The plan caches are left for the program to add.
 */
frl_status partition_build(struct graph *graph, struct partition **out);

#endif
