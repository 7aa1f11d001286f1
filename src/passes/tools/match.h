/* Questions that patterns ask of nodes and values. */
#ifndef FRL_PASSES_TOOLS_MATCH_H
#define FRL_PASSES_TOOLS_MATCH_H

#include "ops/fused/fused.h"
#include "ops/operators.h"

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

#endif
