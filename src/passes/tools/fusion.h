/* Replacing nodes with one that keeps them as its body. */
#ifndef FRL_PASSES_TOOLS_FUSION_H
#define FRL_PASSES_TOOLS_FUSION_H

#include "passes/tools/match.h"

enum {
    FUSION_MAX_MEMBERS = 24
};

/* The nodes that a fused one is to replace, in any order. Only the root's result may have uses
 * outside them. */
struct fusion {
    struct node *members[FUSION_MAX_MEMBERS];
    int count;
};

/* Returns `node`, or NULL if that is NULL or there is no room. */
struct node *fusion_add(struct fusion *fusion, struct node *node);

/* A value as a constant times some factors. */
enum {
    MAX_FACTORS = 3
};

struct product_terms {
    double coefficient;
    struct value *factors[MAX_FACTORS];
    int count;
    /* How far half-precision constants may have moved the coefficient, relatively. */
    double rounding;
};

bool coefficient_is(const struct product_terms *terms, double expected);

/* Flattens the Mul nodes, and divisions by scalars, that serve only to make `value`, and adds them
 * to the fusion. With `is_root`, `value` itself may have any uses. False if they are too many. */
bool fusion_add_product(struct fusion *fusion, struct value *value, bool is_root,
                        struct product_terms *out);

struct fused_node {
    const struct op *op;
    struct node *root;
    struct value *const *inputs;
    size_t input_count;
    const void *params; /* op->params_size bytes, which are copied; or NULL */
};

/* Puts a fused node in the root's place, with the members as its body. */
frl_status fusion_commit(struct graph *graph, struct fusion *fusion,
                         const struct fused_node *fused);

/* The same for a unary function of x, whose root is the first member (fusions/pointwise.c). */
frl_status fusion_commit_function(struct graph *graph, struct fusion *fusion,
                                  struct scalar_function function, struct value *x);

#endif
