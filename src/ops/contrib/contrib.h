/* The operators that ONNX Runtime's optimizers write. Each expands into standard ones, which the
 * passes fuse. Passes see no shapes, so what depends on a rank or a size is left to the private
 * operators below, which are mostly views. */
#ifndef FRL_OPS_CONTRIB_CONTRIB_H
#define FRL_OPS_CONTRIB_CONTRIB_H

#include "ops/expansion.h"

#define CONTRIB_OP(op_name, least_inputs, most_inputs, most_outputs, function)        \
    {                                                                                 \
        .name = (op_name), .domain = "com.microsoft", .min_inputs = (least_inputs),   \
        .max_inputs = (most_inputs), .min_outputs = 1, .max_outputs = (most_outputs), \
        .expand = (function),                                                         \
    }

/* A required attribute that counts heads. */
frl_status contrib_read_heads(const struct node *node, const char *name, int64_t *out);

/* FRL_UNSUPPORTED if the attribute is set. */
frl_status contrib_refuse_flag(const struct node *node, const char *name);

/* SplitHeads(x), with `heads`: [batch, length, heads * size] as [batch, heads, length, size]. With
 * `may_be_split`, an input that has the second form already is taken as it is. */
extern const struct op op_split_heads;

/* JoinHeads(x): [batch, length, heads, size] as [batch, length, heads * size]. */
extern const struct op op_join_heads;

/* SplitBias(bias, query, key, value): the bias of each of the three, and a zero for one that is
 * split into heads already. */
extern const struct op op_split_bias;

/* ScoreMask(query, new keys, all keys, mask), with `unidirectional` and `mask_filter_value`: what
 * to add to the scores for padding. The first three are split into heads, and the mask is optional.
 */
extern const struct op op_score_mask;

#endif
