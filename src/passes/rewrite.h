/* The passes, and the tools that they share. */
#ifndef FRL_PASSES_REWRITE_H
#define FRL_PASSES_REWRITE_H

#include "ops/fused/fused.h"
#include "ops/operators.h"

/* Removes identities and dead nodes. With `optimize`, it also folds constants and
 * eliminates common subexpressions. */
frl_status simplify(struct graph *graph, bool optimize);

/* Rewrites, each tried at every node in turn. They may change the graph anywhere around it. */
frl_status split_gemm(struct graph *graph, struct node *node);
frl_status defer_appends(struct graph *graph, struct node *node);
frl_status expand_into_body(struct graph *graph, struct node *node);
frl_status find_gather_of_one(struct graph *graph, struct node *node);
frl_status find_softmax(struct graph *graph, struct node *node);
frl_status fuse_lookup(struct graph *graph, struct node *node);
frl_status fuse_integer(struct graph *graph, struct node *node);
frl_status fold_into_conv(struct graph *graph, struct node *node);
frl_status fuse_activation(struct graph *graph, struct node *node);
frl_status fuse_attention(struct graph *graph, struct node *node);
frl_status fuse_product(struct graph *graph, struct node *node);
frl_status fuse_transposed_conv(struct graph *graph, struct node *node);
frl_status fuse_norm(struct graph *graph, struct node *node);
frl_status wrap_pointwise(struct graph *graph, struct node *node);

/* Joins element-wise nodes. For an accelerator, only those that are wrapped. */
frl_status chain_pointwise(struct graph *graph, bool for_cpu);

/* Joins the products that share an input, such as a transformer's query, key and value. */
frl_status merge_products(struct graph *graph);

/* ---- Constants (fold.c) ---- */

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

/* ---- Matching (match.c) ---- */

/* A floating-point constant of one element and of rank 0 or 1. */
bool is_scalar(const struct value *value, float *out);
bool is_scalar_near(const struct value *value, double expected);

/* A floating-point constant of this rank, not empty. */
bool is_weight(const struct value *value, int rank);

/* The value's producer or its user, if that is an `op` and the value has no other use. */
struct node *sole_producer(const struct value *value, const struct op *op);
struct node *sole_user(const struct value *value, const struct op *op);

/* Of a binary node's two inputs, the one that is not `value`. */
struct value *other_input(const struct node *node, const struct value *value);

/* The Add that alone uses a product's result, if it adds a constant of shape [columns]. */
struct node *bias_add_of(const struct node *matmul);

/* Whether the node is a scalar function; its one or two operands go to `operands`. */
bool as_scalar_function(const struct node *node, struct scalar_function *function,
                        struct value **operands);

/* ---- Fusing (fusion.c) ---- */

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
    double
        rounding; /* how far half-precision constants may have moved the coefficient, relatively */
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
    const void *params;
};

/* Puts a fused node in the root's place, with the members as its body. */
frl_status fusion_commit(struct graph *graph, struct fusion *fusion,
                         const struct fused_node *fused);

/* The same for a unary function of x, whose root is the first member (fuse_pointwise.c). */
frl_status fusion_commit_function(struct graph *graph, struct fusion *fusion,
                                  struct scalar_function function, struct value *x);

#endif
