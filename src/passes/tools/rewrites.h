/* The rewrites that passes.c applies to a graph. */
#ifndef FRL_PASSES_TOOLS_REWRITES_H
#define FRL_PASSES_TOOLS_REWRITES_H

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

#endif
