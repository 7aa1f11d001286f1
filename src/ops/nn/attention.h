/* The standard's Attention. */
#ifndef FRL_OPS_NN_ATTENTION_H
#define FRL_OPS_NN_ATTENTION_H

#include "ops/nn/heads.h"
#include "tensor/layout.h"

enum attention_input {
    ATTENTION_QUERY,
    ATTENTION_KEY,
    ATTENTION_VALUE,
    ATTENTION_MASK,
    ATTENTION_PAST_KEY,
    ATTENTION_PAST_VALUE,
    ATTENTION_KEY_COUNTS
};

enum attention_output {
    ATTENTION_RESULT,
    ATTENTION_PRESENT_KEY,
    ATTENTION_PRESENT_VALUE,
    ATTENTION_SCORES
};

/* The point at which ATTENTION_SCORES is taken. */
enum attention_stage {
    ATTENTION_SCALED,
    ATTENTION_CAPPED,
    ATTENTION_MASKED,
    ATTENTION_NORMALIZED
};

struct attention_params {
    int64_t query_heads, key_heads; /* 0 if not given */
    /* How far before and after its own position a query sees; MAX_ELEMENTS for no limit. A causal
     * one has `after` = 0. */
    int64_t before, after;
    int64_t stage;
    bool has_scale;
    float scale, softcap;
};

struct attention_geometry {
    struct heads query, key, value, result;
    int64_t past, total; /* counts of keys */
    double scale;
    /* Over [batch, query heads, queries, mask_length]. The mask hides the keys beyond that. */
    struct layout mask;
    int64_t mask_length;
};

frl_status attention_resolve(const struct op_call *call, struct attention_geometry *out);

/* Of nonpad_kv_seqlen. */
frl_status attention_check_counts(const int64_t *counts, int64_t batch, int64_t keys);

/* The portable kernel. */
frl_status attention_run(const struct op_call *call);

#endif
