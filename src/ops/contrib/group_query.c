/* GroupQueryAttention. Its caches are buffers that each batch item fills to its own length. */
#include "ops/contrib/cache.h"
#include "ops/contrib/contrib.h"
#include "ops/nn/rotary.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_POSITIONS,
    TOTAL_LENGTH,
    COSINES,
    SINES,
    FIRST_UNSUPPORTED,
    INPUT_COUNT = 17
};

static frl_status check_features(const struct node *node)
{
    static const char *const names[INPUT_COUNT - FIRST_UNSUPPORTED] = {
        "position_ids", "attention_bias", "head_sink",     "k_scale",
        "v_scale",      "q_norm_weight",  "k_norm_weight", "query_seqlens"};
    struct value *const *inputs = node->inputs;
    int64_t smooth = 0;
    bool causal = true;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        FRL_CHECK(!inputs[FIRST_UNSUPPORTED + i], FRL_UNSUPPORTED, "%s is not supported", names[i]);
    FRL_TRY(contrib_refuse_flag(node, "sliding_window_cache"));
    FRL_TRY(attribute_int(node, "smooth_softmax", &smooth));
    FRL_TRY(attribute_bool(node, "causal", &causal));
    FRL_CHECK(smooth <= 0, FRL_UNSUPPORTED, "smooth_softmax is not supported");
    FRL_CHECK(causal, FRL_UNSUPPORTED, "causal=0 is not supported");
    FRL_CHECK(inputs[LAST_POSITIONS] && inputs[TOTAL_LENGTH], FRL_BAD_MODEL,
              "it needs seqlens_k and total_sequence_length");
    FRL_CHECK(!inputs[KEY] == !inputs[VALUE] && !inputs[PAST_KEY] == !inputs[PAST_VALUE],
              FRL_BAD_MODEL, "keys and values must be given together");
    return FRL_OK;
}

static void add_heads(const struct node *node, struct expansion *e, int64_t heads,
                      int64_t key_heads)
{
    const struct op *split = &op_split_heads;

    if (node->inputs[KEY]) {
        expansion_add_private(e, split, "query = SplitHeads $0 heads=%" PRId64, heads);
        expansion_add_private(e, split, "key = SplitHeads $1 heads=%" PRId64, key_heads);
        expansion_add_private(e, split, "value = SplitHeads $2 heads=%" PRId64, key_heads);
        return;
    }
    expansion_add_private(e, split, "all = SplitHeads $0 heads=%" PRId64, heads + 2 * key_heads);
    expansion_add(e, "query key value = Split all [%" PRId64 ",%" PRId64 ",%" PRId64 "] axis=1",
                  heads, key_heads, key_heads);
}

static frl_status add_rotation(const struct node *node, struct expansion *e)
{
    bool rotates = false;

    FRL_TRY(attribute_bool(node, "do_rotary", &rotates));
    if (!rotates)
        return FRL_OK;
    FRL_CHECK(node->inputs[COSINES] && node->inputs[SINES], FRL_BAD_MODEL,
              "do_rotary needs cos_cache and sin_cache");
    for (int i = 0; i < 2; i++) {
        const char *name = i == 0 ? "query" : "key";

        expansion_add_private(
            e, &op_rotary_by_tables,
            "%s = RotaryEmbedding %s $%d $%d positions interleaved=$rotary_interleaved", name, name,
            COSINES, SINES);
    }
    return FRL_OK;
}

static frl_status add_attention(const struct node *node, struct expansion *e)
{
    int64_t window = -1;
    float scale = 0;

    FRL_TRY(attribute_int(node, "local_window_size", &window));
    FRL_CHECK(window == -1 || window > 0, FRL_BAD_MODEL, "local_window_size is %" PRId64, window);
    FRL_TRY(attribute_float(node, "scale", &scale));
    expansion_name_value(e, "none", NULL);
    /* The standard's window counts the earlier keys alone. */
    expansion_add(e,
                  "heads = Attention query @1 @2 none none none counts is_causal=1 "
                  "left_window_size=%" PRId64 " softcap=$softcap %s",
                  max64(window - 1, -1), scale != 0 ? "scale=$scale" : "");
    expansion_add(e, "heads = Transpose heads perm=[0,2,1,3]");
    expansion_add_private(e, &op_join_heads, "@0 = JoinHeads heads");
    return FRL_OK;
}

static frl_status group_query_expand(const struct node *node, struct expansion *e)
{
    int64_t heads = 0, key_heads = 0;

    FRL_TRY(check_features(node));
    FRL_TRY(contrib_read_heads(node, "num_heads", &heads));
    FRL_TRY(contrib_read_heads(node, "kv_num_heads", &key_heads));
    FRL_CHECK(heads % key_heads == 0, FRL_BAD_MODEL,
              "num_heads, %" PRId64 ", is not a multiple of kv_num_heads, %" PRId64, heads,
              key_heads);
    add_heads(node, e, heads, key_heads);
    expansion_add_private(e, &op_token_positions, "positions counts = TokenPositions $%d $%d query",
                          LAST_POSITIONS, TOTAL_LENGTH);
    FRL_TRY(add_rotation(node, e));
    expansion_add_private(e, &op_append_cache, "@1 = AppendCache key positions $%d $%d",
                          TOTAL_LENGTH, PAST_KEY);
    expansion_add_private(e, &op_append_cache, "@2 = AppendCache value positions $%d $%d",
                          TOTAL_LENGTH, PAST_VALUE);
    return add_attention(node, e);
}

const struct op op_contrib_group_query_attention =
    CONTRIB_OP("GroupQueryAttention", 1, INPUT_COUNT, 4, group_query_expand);
