/* FusedAttention and the standard's Attention as the one problem that back ends solve. */
#ifndef FRL_OPS_FUSED_ATTENTION_H
#define FRL_OPS_FUSED_ATTENTION_H

#include "ops/fused/fused.h"

/* In elements; 0 along an axis that is broadcast. A mask's tokens are queries, and its features
 * keys. */
struct head_strides {
    int64_t image, head, token, feature;
};

struct attention_problem {
    bool is_standard;
    int64_t images, heads, queries, keys, depth, value_depth;
    int64_t group; /* query heads for each key head */
    /* Query i has the position past + i, or with key counts count - queries + i. It sees the keys
     * from `before` earlier to `after` later, below the count and below `visible`. */
    int64_t past, before, after, visible;
    bool has_counts;
    /* The presents are written first, and then serve as the keys and values. */
    bool has_presents;
    float scale, softcap;
    /* A query that sees no key gets zeros if it `is_standard`, and else NaN. With this, any NaN in
     * the weights gives zeros. */
    bool zero_nan;
    struct layout output_layout;
    struct head_strides output;
};

/* False for a form that only the portable kernel has. */
bool attention_problem_of(const struct node *node, const struct op_call *call,
                          struct attention_problem *out);

/* Of the query, key, value or mask, if it lies in `layout`. */
struct head_strides attention_input_strides(const struct attention_problem *problem,
                                            const struct op_call *call, size_t input,
                                            const struct layout *layout);

enum {
    ATTENTION_PASTS = INPUT_BIT(ATTENTION_PAST_KEY) | INPUT_BIT(ATTENTION_PAST_VALUE)
};

#endif
