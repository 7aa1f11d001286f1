/* The passes on quantized tensors, for the CPU, and what they share. What a rewrite leaves unused
 * goes with the next simplification. */
#ifndef FRL_PASSES_QUANTIZED_QUANTIZED_H
#define FRL_PASSES_QUANTIZED_QUANTIZED_H

#include "ops/fused/integer.h"
#include "passes/tools/fold.h"

/* Rewrites, in the order in which they are swept over a graph. */
frl_status spell_low_bit_product(struct graph *graph, struct node *node);
frl_status tie_embedding(struct graph *graph, struct node *node);
frl_status spell_qlinear(struct graph *graph, struct node *node);
frl_status keep_as_codes(struct graph *graph, struct node *node);
frl_status find_integer_layer(struct graph *graph, struct node *node);
/* This one comes after the layers have taken their residuals, and leaves nothing unused. */
frl_status find_code_arithmetic(struct graph *graph, struct node *node);

/* Whether the node is an `op`, QuantizeLinear or DequantizeLinear, between float32 and bytes, with
 * one constant scale and zero point. `node` and `out` may be NULL. */
bool is_plain_conversion(const struct node *node, const struct op *op, struct holding *out);

/* The one that makes `value`, or NULL. */
static inline struct node *plain_dequantizer(const struct value *value)
{
    return is_plain_conversion(value->producer, &op_dequantize_linear, NULL) ? value->producer
                                                                             : NULL;
}

/* Whether the first would give back the codes that the second has read. Either may be NULL. */
bool undoes_dequantizer(const struct node *quantizer, const struct node *dequantizer);

/* Puts a node in the place of `old`, whose one output it takes over. */
frl_status replace_node(struct graph *graph, struct node *old, struct node_recipe recipe);

/* If the QuantizeLinear ends an element-wise function of one tensor of bytes, makes it a table. */
frl_status find_code_table(struct graph *graph, struct node *quantizer);

/* For merge_products: whether the node is an integer product that could be joined with others;
 * whether two such read the same input; and the product of all their `weights`. */
bool is_joinable_integer_product(const struct node *node);
bool integer_products_agree(const struct node *a, const struct node *b);
frl_status join_integer_products(struct graph *graph, struct node *const *products, size_t count,
                                 struct value *weights, struct value **out);

#endif
