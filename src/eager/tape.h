/* The record of operations: a graph that points from results back to their inputs. */
#ifndef FRL_EAGER_TAPE_H
#define FRL_EAGER_TAPE_H

#include "base/sync.h"
#include "eager/rule.h"

/* A tensor that a backward pass will read. Its memory can be written through any alias, NumPy's
 * too, so it is its contents that are checked, and not a count of writes. */
struct kept_value {
    struct tensor *tensor;
    uint64_t fingerprint;
};

struct edge {
    struct tape_node *node; /* NULL if no gradient goes there */
    struct view type;
    struct kept_value value;
};

/* Reference-counted. A leaf has no rule. */
struct tape_node {
    struct object object;
    struct settings settings;
    struct tape_node *next_dead;

    /* Under the lock of the node's address, as are the edges' values. */
    struct kept_value result;
    bool spent;
    struct tensor *gradient;

    _Atomic bool keeps_gradient;
    _Atomic bool stopped; /* its variable has had stop_gradient set since */
    struct mutex accumulating;
    size_t count;
    struct edge edges[];
};

/* A tensor, and the node that made it, if its gradient is wanted. Both are references. */
struct traced {
    struct tensor *tensor;
    struct tape_node *node;
};

static inline void traced_drop(struct traced *traced)
{
    object_drop(FRL_MOVE(traced->tensor));
    object_drop(FRL_MOVE(traced->node));
}

#define TRACED(name) __attribute__((cleanup(traced_drop))) struct traced name = {0}

frl_status tape_leaf(struct tape_node **out);

/* Computes one primitive operation, and records it if a gradient can go back through it. */
frl_status tape_apply(struct formula_cache *formulas, const struct settings *settings,
                      const struct traced *inputs, size_t count, struct traced *out);

/* A reference to a kept value, or NULL. */
struct tensor *tape_kept(const struct tape_node *node, const struct kept_value *value);

/* Fails if a value that the node keeps has been freed or overwritten. */
frl_status tape_check(const struct tape_node *node);

/* Frees the values that the node keeps. */
void tape_spend(struct tape_node *node);
bool tape_is_spent(const struct tape_node *node);

/* A reference to the gradient so far, or NULL. */
struct tensor *tape_gradient(const struct tape_node *node);

/* Takes over `gradient`, which may be NULL. */
void tape_set_gradient(struct tape_node *node, struct tensor *gradient);

/* ---- backward.c ---- */

frl_status tape_backward(struct formula_cache *formulas, struct tape_node *root,
                         struct tensor *seed, bool retain_graph);

/* ---- apply.c ---- */

/* Any operation: checks it, converts its inputs, and builds it from primitives. It may replace any
 * of the inputs, and replaces the first with the result. */
frl_status eager_apply(struct formula_cache *formulas, frl_operation operation,
                       const frl_apply_options *options, struct traced *inputs, size_t count);

/* Replaces `value` with itself in another type, unless it has that. */
frl_status eager_convert(struct formula_cache *formulas, frl_dtype dtype, struct traced *value);

#endif
