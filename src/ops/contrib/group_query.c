/* GroupQueryAttention. Its caches are buffers that each batch item fills to its own length. */
#include <math.h>
#include <string.h>

#include "ops/arguments.h"
#include "ops/contrib/contrib.h"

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

/* TokenPositions(seqlens_k, total length, query): where the new tokens go, as [batch, length]. */
static frl_status positions_shape(const struct op_call *call)
{
    const int64_t *query = call->inputs[2].shape.dims;
    int64_t total = 0;

    FRL_TRY(argument_int(&call->inputs[1], "total_sequence_length", &total));
    OP_CHECK(total >= query[2], "total_sequence_length is %" PRId64 ", with %" PRId64 " new tokens",
             total, query[2]);
    OP_CHECK(shape_count(&call->inputs[0].shape) == query[0],
             "seqlens_k must be [%" PRId64 "], not %s", query[0],
             shape_format(&call->inputs[0].shape).text);
    call->outputs[0] = (struct view){FRL_INT64, {2, {query[0], query[2]}}, NULL};
    return FRL_OK;
}

/* A first prompt starts at 0 whatever its length, since it is padded on the right. */
static frl_status positions_run(const struct op_call *call)
{
    const int32_t *last = call->inputs[0].data;
    const int64_t *dims = call->outputs[0].shape.dims;
    int64_t *positions = call->outputs[0].data;
    int64_t total = 0;

    FRL_TRY(argument_int(&call->inputs[1], "total_sequence_length", &total));
    for (int64_t item = 0; item < dims[0]; item++) {
        int64_t first = total == dims[1] ? 0 : (int64_t)last[item] + 1 - dims[1];

        OP_CHECK(first >= 0 && last[item] >= 0 && last[item] < total,
                 "seqlens_k holds %" PRId32 ", which does not fit %" PRId64
                 " new tokens and a total of %" PRId64,
                 last[item], dims[1], total);
        for (int64_t token = 0; token < dims[1]; token++)
            positions[item * dims[1] + token] = first + token;
    }
    return FRL_OK;
}

static const struct op op_token_positions = {
    .name = "TokenPositions",
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_INT32),
    .value_inputs = INPUT_BIT(1),
    .shape_inputs = INPUT_BIT(2),
    .shape = positions_shape,
    .run = positions_run,
};

/* AppendCache(new, positions, total length, past): the past up to the first position, the new
 * tokens, then zeros. What a buffer holds beyond its length may be NaN, which no mask would hide.
 */
static frl_status append_shape(const struct op_call *call)
{
    const struct shape *added = &call->inputs[0].shape;
    const struct shape *past = &call->inputs[3].shape;
    struct shape tokens = {2, {added->dims[0], added->dims[2]}};
    struct shape present = *added;
    int64_t total = 0;

    FRL_TRY(argument_int(&call->inputs[2], "total_sequence_length", &total));
    OP_CHECK(shape_equal(&tokens, &call->inputs[1].shape),
             "the query has %s tokens, but the key or value has %s",
             shape_format(&call->inputs[1].shape).text, shape_format(&tokens).text);
    present.dims[2] = past->rank == 4 ? past->dims[2] : 0;
    OP_CHECK(!op_has_input(call, 3) || shape_equal(past, &present),
             "the past %s does not fit the new heads %s", shape_format(past).text,
             shape_format(added).text);
    present.dims[2] = max64(present.dims[2], total);
    call->outputs[0] = (struct view){call->inputs[0].dtype, present, NULL};
    return FRL_OK;
}

static frl_status append_run(const struct op_call *call)
{
    const struct view *added = &call->inputs[0];
    const struct view *past = &call->inputs[3];
    const int64_t *positions = call->inputs[1].data;
    const int64_t *dims = call->outputs[0].shape.dims;
    size_t token_bytes = (size_t)dims[3] * frl_dtype_size(added->dtype);
    size_t length = (size_t)added->shape.dims[2];
    size_t capacity = op_has_input(call, 3) ? (size_t)past->shape.dims[2] : 0;

    OP_CHECK(length > 0, "there are no new tokens");
    for (size_t head = 0; head < (size_t)(dims[0] * dims[1]); head++) {
        size_t kept = (size_t)positions[head / (size_t)dims[1] * length];
        char *row = (char *)call->outputs[0].data + head * (size_t)dims[2] * token_bytes;

        OP_CHECK(kept <= capacity, "a past of %zu tokens does not fit a cache of %zu", kept,
                 capacity);
        if (kept > 0)
            memcpy(row, (const char *)past->data + head * capacity * token_bytes,
                   kept * token_bytes);
        memcpy(row + kept * token_bytes, (const char *)added->data + head * length * token_bytes,
               length * token_bytes);
        memset(row + (kept + length) * token_bytes, 0,
               ((size_t)dims[2] - kept - length) * token_bytes);
    }
    return FRL_OK;
}

static const struct op op_append_cache = {
    .name = "AppendCache",
    .min_inputs = 3,
    .max_inputs = 4,
    .min_outputs = 1,
    .max_outputs = 1,
    .same_type = INPUT_BIT(3),
    .value_inputs = INPUT_BIT(2),
    .shape = append_shape,
    .run = append_run,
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

/* The caches' width tells how much of a head turns. Where that is not known at load, all of it. */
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

        expansion_add(e,
                      "%s = RotaryEmbedding %s $%d $%d positions interleaved=$rotary_interleaved "
                      "rotary_embedding_dim=%" PRId64,
                      name, name, COSINES, SINES, 2 * contrib_columns(node->inputs[COSINES]));
    }
    return FRL_OK;
}

/* A query always sees itself, so the infinities give no NaN. */
static frl_status add_mask(const struct node *node, struct expansion *e, int64_t group)
{
    int64_t window = -1;

    FRL_TRY(attribute_int(node, "local_window_size", &window));
    FRL_CHECK(window == -1 || window > 0, FRL_BAD_MODEL, "local_window_size is %" PRId64, window);
    expansion_add(e, "rows = Tile positions [1,%" PRId64 "]", group);
    expansion_add(e, "rows = Unsqueeze rows [1,3]");
    expansion_add(e, "size = Shape @1");
    expansion_add(e, "size = Gather size 2");
    expansion_add(e, "places = Range 0 size 1");
    expansion_add(e, "seen = LessOrEqual places rows");
    if (window > 0) {
        expansion_add(e, "before = Sub rows %" PRId64, window);
        expansion_add(e, "near = Greater places before");
        expansion_add(e, "seen = And seen near");
    }
    expansion_name_number(e, "zero", 0);
    expansion_name_number(e, "never", -INFINITY);
    expansion_add(e, "mask = Where seen zero~$0 never~$0");
    return FRL_OK;
}

/* The queries that share a key head become one long head, so that no keys are repeated. */
static frl_status add_grouped_attention(const struct node *node, struct expansion *e, int64_t group)
{
    float cap = 0;

    FRL_TRY(attribute_float(node, "softcap", &cap));
    expansion_add(e, "shape = Shape query");
    expansion_add(e, "grouped = Div shape [1,%" PRId64 ",1,1]", group);
    expansion_add(e, "grouped = Mul grouped [1,1,%" PRId64 ",1]", group);
    expansion_add(e, "query = Reshape query grouped allowzero=1");
    FRL_TRY(contrib_scale_query(node, e, 0));
    FRL_TRY(add_mask(node, e, group));
    expansion_add(e, "columns = Transpose @1 perm=[0,1,3,2]");
    expansion_add(e, "scores = MatMul scaled columns");
    if (cap > 0) {
        expansion_name_number(e, "cap", cap);
        expansion_add(e, "scores = Div scores cap~$0");
        expansion_add(e, "scores = Tanh scores");
        expansion_add(e, "scores = Mul scores cap~$0");
    }
    expansion_add(e, "scores = Add scores mask");
    expansion_add(e, "weights = Softmax scores");
    expansion_add(e, "heads = MatMul weights @2");
    expansion_add(e, "heads = Reshape heads shape allowzero=1");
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
    expansion_add_private(e, &op_token_positions, "positions = TokenPositions $%d $%d query",
                          LAST_POSITIONS, TOTAL_LENGTH);
    FRL_TRY(add_rotation(node, e));
    expansion_add_private(e, &op_append_cache, "@1 = AppendCache key positions $%d $%d",
                          TOTAL_LENGTH, PAST_KEY);
    expansion_add_private(e, &op_append_cache, "@2 = AppendCache value positions $%d $%d",
                          TOTAL_LENGTH, PAST_VALUE);
    return add_grouped_attention(node, e, heads / key_heads);
}

const struct op op_contrib_group_query_attention =
    CONTRIB_OP("GroupQueryAttention", 1, INPUT_COUNT, 4, group_query_expand);
