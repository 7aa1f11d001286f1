/* Making constants and nodes. */
#ifndef FRL_PASSES_TOOLS_FOLD_H
#define FRL_PASSES_TOOLS_FOLD_H

#include "ops/fused/fused.h"
#include "ops/operators.h"

/* If the node can be computed now, makes its outputs constants. Large ones stay recipes. */
frl_status fold_node(struct module *module, const struct node *node, bool *folded);

/* Gives each output a constant with the node as its recipe, and computes those that are small or
 * costly. */
frl_status make_constants(struct module *module, const struct node *node,
                          const struct view *outputs, int cost);

/* A constant value of the graph with a copy of `view`'s elements. */
frl_status add_constant_as(struct graph *graph, frl_dtype dtype, const struct view *view,
                           struct value **out);

static inline frl_status add_constant(struct graph *graph, const struct view *view,
                                      struct value **out)
{
    return add_constant_as(graph, view->dtype, view, out);
}

struct node_recipe {
    const struct op *op;
    struct value *const *inputs;
    size_t input_count;
    const int64_t *axis; /* optional */
    /* Values for the node to take over; NULL gives it one new output. */
    struct value *const *outputs;
    size_t output_count;
    const struct node *like; /* optional: it has the attributes */
};

/* Makes a node of the newest opset, named after `position` and placed before it; or folds
 * it, if its inputs are constant. `*out` is its first output. */
frl_status add_node(struct graph *graph, struct node *position, const struct node_recipe *recipe,
                    struct value **out);

#endif
