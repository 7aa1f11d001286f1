/* Attention and MultiHeadAttention. Each defines `query`, `key` and `value`, split into heads, and
 * `keys` and `values`, which include the past. The rest they share. */
#include <math.h>

#include "ops/contrib/contrib.h"
#include "ops/operators.h"
#include "ops/quantize/integer_layers.h"

static const char *const part_names[] = {"query", "key", "value"};

struct attention {
    int64_t heads;
    int64_t hidden;       /* the query's width, or 0 if that is not known at load */
    int mask, score_bias; /* which inputs these are; 0 for no bias */
};

frl_status contrib_read_heads(const struct node *node, const char *name, int64_t *out)
{
    FRL_TRY(attribute_require(node, name));
    FRL_TRY(attribute_int(node, name, out));
    FRL_CHECK(*out > 0 && *out <= INT32_MAX, FRL_BAD_MODEL, "%s is %" PRId64, name, *out);
    return FRL_OK;
}

/* 0 unless `weights` is a constant matrix. */
static int64_t constant_columns(const struct value *weights)
{
    const struct shape *shape = weights->constant ? &weights->constant->view.shape : NULL;

    return shape && shape->rank == 2 ? shape->dims[1] : 0;
}

/* The query takes the scale, since unscaled scores could overflow half precision. A constant scale
 * becomes part of the fused attention, and any other costs a step. */
/* Defines `scaled` from `query`, which is split into heads. `head_size` is 0 if it is not known. */
static frl_status scale_query(const struct node *node, struct expansion *e, int64_t head_size)
{
    float scale = 0;

    FRL_TRY(attribute_float(node, "scale", &scale));
    if (scale != 0 || head_size > 0) {
        expansion_name_number(e, "scale", scale != 0 ? scale : 1 / sqrtf((float)head_size));
        expansion_add(e, "scaled = Mul query scale~query");
        return FRL_OK;
    }
    expansion_add(e, "size = Shape query start=-1");
    expansion_add(e, "size = Cast size to=%d", FRL_FLOAT32);
    expansion_add(e, "root = Sqrt size");
    expansion_add(e, "root = CastLike root query");
    expansion_add(e, "scaled = Div query root");
    return FRL_OK;
}

/* Defines `addend` from the key mask, if `masked`, and the bias, if there is one. */
static bool add_addend(const struct node *node, struct expansion *e,
                       const struct attention *attention, bool masked)
{
    const bool biased = attention->score_bias && node->inputs[attention->score_bias];

    if (masked)
        expansion_add_private(e, &op_score_mask, "addend = ScoreMask query key keys $%d *",
                              attention->mask);
    if (biased)
        expansion_add(e, "addend = %s $%d", masked ? "Add addend" : "Identity",
                      attention->score_bias);
    return masked || biased;
}

/* The standard's operator hides the future with no mask of queries by keys. Its counts put the
 * queries after the past. */
static frl_status add_causal_heads(const struct node *node, struct expansion *e)
{
    float scale = 0;

    FRL_TRY(attribute_float(node, "scale", &scale));
    expansion_name_value(e, "none", NULL);
    expansion_add(e, "batch = Shape query end=1");
    expansion_add(e, "count = Shape keys start=2 end=3");
    expansion_add(e, "counts = Expand count batch");
    expansion_add(e, "heads = Attention query keys values addend none none counts is_causal=1 %s",
                  scale != 0 ? "scale=$scale" : "");
    return FRL_OK;
}

static frl_status add_attention(const struct node *node, struct expansion *e,
                                const struct attention *attention)
{
    bool causal = false;

    FRL_TRY(attribute_bool(node, "unidirectional", &causal));
    const bool has_addend = add_addend(node, e, attention, causal || node->inputs[attention->mask]);

    if (causal) {
        FRL_TRY(add_causal_heads(node, e));
    } else {
        FRL_TRY(scale_query(node, e, attention->hidden / attention->heads));
        expansion_add(e, "columns = Transpose keys perm=[0,1,3,2]");
        expansion_add(e, "scores = MatMul scaled columns");
        if (has_addend)
            expansion_add(e, "scores = Add scores addend");
        expansion_add(e, "weights = Softmax scores");
        expansion_add(e, "heads = MatMul weights values");
    }
    expansion_add(e, "heads = Transpose heads perm=[0,2,1,3]");
    expansion_add_private(e, &op_join_heads, "@0 = JoinHeads heads");
    return FRL_OK;
}

static void split_heads(struct expansion *e, int64_t heads, bool keys_may_be_split)
{
    for (size_t i = 0; i < COUNT_OF(part_names); i++)
        expansion_add_private(e, &op_split_heads,
                              "%s = SplitHeads %s heads=%" PRId64 " may_be_split=%d", part_names[i],
                              part_names[i], heads, keys_may_be_split && i > 0);
}

static void add_past(struct expansion *e, bool has_past)
{
    expansion_add(e, has_past ? "keys = Concat past_key key axis=2" : "keys = Identity key");
    expansion_add(e,
                  has_past ? "values = Concat past_value value axis=2" : "values = Identity value");
}

frl_status contrib_refuse_flag(const struct node *node, const char *name)
{
    bool set = false;

    FRL_TRY(attribute_bool(node, name, &set));
    FRL_CHECK(!set, FRL_UNSUPPORTED, "%s is not supported", name);
    return FRL_OK;
}

/* ---- Attention: input, weights, bias, mask_index, past, attention_bias, past_sequence_length */

/* Splits `all`. */
static frl_status split_projection(const struct node *node, struct expansion *e,
                                   struct attention *attention)
{
    struct int_list sizes = {0};

    FRL_TRY(attribute_ints(node, "qkv_hidden_sizes", &sizes));
    if (sizes.count == 0) {
        attention->hidden = constant_columns(node->inputs[1]) / 3;
        expansion_add_private(e, &op_split_heads, "all = SplitHeads all heads=%" PRId64,
                              3 * attention->heads);
        expansion_add(e, "query key value = Split all axis=1 num_outputs=3");
        return FRL_OK;
    }
    FRL_CHECK(sizes.count == 3 && sizes.items[0] == sizes.items[1], FRL_BAD_MODEL,
              "qkv_hidden_sizes must be three sizes, of which the first two are equal");
    attention->hidden = sizes.items[0];
    expansion_add(e, "query key value = Split all [%" PRId64 ",%" PRId64 ",%" PRId64 "] axis=-1",
                  sizes.items[0], sizes.items[1], sizes.items[2]);
    split_heads(e, attention->heads, false);
    return FRL_OK;
}

static frl_status attend_to_projection(const struct node *node, struct expansion *e,
                                       struct attention attention, int past)
{
    FRL_TRY(contrib_refuse_flag(node, "do_rotary"));
    FRL_TRY(contrib_refuse_flag(node, "past_present_share_buffer"));
    FRL_TRY(contrib_read_heads(node, "num_heads", &attention.heads));
    FRL_TRY(split_projection(node, e, &attention));
    if (node->inputs[past]) {
        expansion_add(e, "past_key past_value = Split $%d [1,1]", past);
        expansion_add(e, "past_key = Squeeze past_key [0]");
        expansion_add(e, "past_value = Squeeze past_value [0]");
    }
    add_past(e, node->inputs[past] != NULL);
    expansion_add(e, "present_key = Unsqueeze keys [0]");
    expansion_add(e, "present_value = Unsqueeze values [0]");
    expansion_add(e, "@1 = Concat present_key present_value axis=0");
    return add_attention(node, e, &attention);
}

static frl_status attention_expand(const struct node *node, struct expansion *e)
{
    expansion_add(e, "all = MatMul $0 $1");
    if (node->inputs[2])
        expansion_add(e, "all = Add all $2");
    return attend_to_projection(node, e, (struct attention){.mask = 3, .score_bias = 5}, 4);
}

const struct op op_contrib_attention = CONTRIB_OP("Attention", 2, 7, 2, attention_expand);

/* ---- QAttention: input, weights, bias, their two scales, mask_index, their two zero points, past
 */

static frl_status quantized_attention_expand(const struct node *node, struct expansion *e)
{
    expansion_add_private(e, &op_matmul_integer_to_float,
                          "all = MatMulIntegerToFloat $0 $1 $3 $4 $6 $7 $2");
    return attend_to_projection(node, e, (struct attention){.mask = 5}, 8);
}

const struct op op_contrib_quantized_attention =
    CONTRIB_OP("QAttention", 5, 9, 2, quantized_attention_expand);

/* ---- MultiHeadAttention: query, key, value, bias, key_padding_mask, attention_bias, past_key,
 * past_value, past_sequence_length, cache_indirection */

/* The input holds the parts from `first` on, as [batch, length, heads, parts, size]. */
static void unpack(struct expansion *e, int first, int64_t heads)
{
    expansion_add(e, "packed = Transpose $%d perm=[3,0,2,1,4]", first);
    expansion_add(e, first == 0 ? "query key value = Split packed [1,1,1]"
                                : "key value = Split packed [1,1]");
    for (int i = 0; i < 3; i++) {
        if (i >= first)
            expansion_add(e, "%s = Squeeze %s [0]", part_names[i], part_names[i]);
        expansion_add_private(e, &op_split_heads,
                              "%s = SplitHeads %s heads=%" PRId64 " may_be_split=%d", part_names[i],
                              i >= first ? part_names[i] : "$0", heads, i >= first);
    }
}

/* Whether query, key and value are products of one input with constant weights, and so alike in
 * rank and of known widths. */
static bool is_self_attention(const struct node *node, int64_t *widths)
{
    for (int i = 0; i < 3; i++) {
        const struct node *product = node->inputs[i]->producer;

        if (!node_is(product, &op_matmul) ||
            product->inputs[0] != node->inputs[0]->producer->inputs[0])
            return false;
        widths[i] = constant_columns(product->inputs[1]);
    }
    return widths[0] > 0 && widths[1] > 0 && widths[2] > 0;
}

static void add_parts(const struct node *node, struct expansion *e, struct attention *attention)
{
    int64_t widths[3];
    bool self = is_self_attention(node, widths);
    bool biased = node->inputs[3] != NULL;

    if (biased && self)
        expansion_add(e, "query key value = Split $3 [%" PRId64 ",%" PRId64 ",%" PRId64 "]",
                      widths[0], widths[1], widths[2]);
    else if (biased)
        expansion_add_private(e, &op_split_bias, "query key value = SplitBias $3 $0 $1 $2");
    for (int i = 0; i < 3; i++) {
        const char *name = part_names[i];

        expansion_add(e, "%s = %s $%d %s", name, biased ? "Add" : "Identity", i,
                      biased ? name : "");
        /* It changes nothing, but marks the products as ones for merge_products to join. */
        if (self)
            expansion_add(e, "%s = Reshape %s [0,0,0]", name, name);
    }
    attention->hidden = self ? widths[0] : 0;
    split_heads(e, attention->heads, true);
}

/* The pasts have room for all tokens, and hold past_sequence_length of them. */
static void add_to_buffers(struct expansion *e)
{
    expansion_add(e, "start = Cast $8 to=%d", FRL_INT64);
    expansion_add(e, "start = Reshape start [1]");
    expansion_add(e, "batch = Shape key end=1");
    expansion_add(e, "starts = Expand start batch");
    expansion_add(e, "length = Shape key start=2 end=3");
    expansion_add(e, "end = Add start length");
    for (int i = 1; i <= 2; i++) {
        expansion_add(e, "@%d = TensorScatter $%d %s starts", i, 5 + i, part_names[i]);
        expansion_add(e, "%ss = Slice @%d [0] end [2]", part_names[i], i);
    }
}

static frl_status multi_head_expand(const struct node *node, struct expansion *e)
{
    struct attention attention = {.mask = 4, .score_bias = 5};
    struct value *const *inputs = node->inputs;

    FRL_CHECK(!inputs[9], FRL_UNSUPPORTED, "cache_indirection is not supported");
    FRL_CHECK(inputs[6] || !inputs[8], FRL_BAD_MODEL, "it has past_sequence_length but no past");
    FRL_CHECK(inputs[1] || !inputs[2], FRL_BAD_MODEL, "it has a value but no key");
    FRL_CHECK(inputs[2] || !inputs[3], FRL_UNSUPPORTED,
              "a bias for packed inputs is not supported");
    FRL_CHECK(!inputs[6] == !inputs[7], FRL_BAD_MODEL,
              "past_key and past_value must be given together");
    FRL_TRY(contrib_read_heads(node, "num_heads", &attention.heads));
    if (inputs[2])
        add_parts(node, e, &attention);
    else
        unpack(e, inputs[1] != NULL, attention.heads);
    if (inputs[8]) {
        add_to_buffers(e);
        return add_attention(node, e, &attention);
    }
    if (inputs[6]) {
        expansion_add(e, "past_key = Identity $6");
        expansion_add(e, "past_value = Identity $7");
    }
    add_past(e, inputs[6] != NULL);
    expansion_add(e, "@1 = Identity keys");
    expansion_add(e, "@2 = Identity values");
    return add_attention(node, e, &attention);
}

const struct op op_contrib_multi_head_attention =
    CONTRIB_OP("MultiHeadAttention", 1, 10, 4, multi_head_expand);
