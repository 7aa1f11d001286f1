/* The attributes and shape rule of Attention. */
#include "ops/nn/attention.h"

#include <math.h>

#include "ops/arguments.h"

static frl_status parse_reach(const struct node *node, const char *name, int64_t *out)
{
    int64_t reach = -1;

    FRL_TRY(attribute_int(node, name, &reach));
    FRL_CHECK(reach >= -1, FRL_BAD_MODEL, "%s is %" PRId64, name, reach);
    *out = reach < 0 ? MAX_ELEMENTS : min64(reach, MAX_ELEMENTS);
    return FRL_OK;
}

/* softmax_precision is not read: the softmax is always in float64. */
static frl_status attention_parse(const struct node *node, struct region *region, void *params)
{
    struct attention_params *attention = params;
    bool causal = false;

    FRL_TRY(attribute_int(node, "q_num_heads", &attention->query_heads));
    FRL_TRY(attribute_int(node, "kv_num_heads", &attention->key_heads));
    FRL_TRY(parse_reach(node, "left_window_size", &attention->before));
    FRL_TRY(parse_reach(node, "right_window_size", &attention->after));
    FRL_TRY(attribute_bool(node, "is_causal", &causal));
    if (causal)
        attention->after = 0;
    FRL_TRY(attribute_int(node, "qk_matmul_output_mode", &attention->stage));
    FRL_CHECK(attention->stage >= 0 && attention->stage <= ATTENTION_NORMALIZED, FRL_BAD_MODEL,
              "qk_matmul_output_mode is %" PRId64, attention->stage);
    attention->has_scale = attribute_find(node, "scale") != NULL;
    FRL_TRY(attribute_float(node, "scale", &attention->scale));
    return attribute_float(node, "softcap", &attention->softcap);
}

static frl_status resolve_heads(const struct op_call *call, struct attention_geometry *out)
{
    const struct attention_params *params = call->params;
    const struct shape *query = &call->inputs[ATTENTION_QUERY].shape;
    const struct shape *key = &call->inputs[ATTENTION_KEY].shape;
    const struct shape *value = &call->inputs[ATTENTION_VALUE].shape;
    int64_t width = 0;

    FRL_TRY(heads_resolve(query, params->query_heads, "the query", &out->query));
    FRL_TRY(heads_resolve(key, params->key_heads, "the key", &out->key));
    FRL_TRY(heads_resolve(value, params->key_heads, "the value", &out->value));
    OP_CHECK(out->key.count > 0 && out->key.size > 0, "the key, %s, has no heads, or empty ones",
             shape_format(key).text);
    OP_CHECK(key->rank == query->rank && out->key.batch == out->query.batch &&
                 out->key.size == out->query.size && out->query.count % out->key.count == 0,
             "the key %s does not fit the query %s", shape_format(key).text,
             shape_format(query).text);
    OP_CHECK(value->rank == key->rank && out->value.batch == out->key.batch &&
                 out->value.count == out->key.count && out->value.length == out->key.length,
             "the value %s does not fit the key %s", shape_format(value).text,
             shape_format(key).text);
    OP_CHECK(!__builtin_mul_overflow(out->query.count, out->value.size, &width),
             "the result is too large");
    out->result = out->query;
    out->result.size = out->value.size;
    return FRL_OK;
}

static struct shape cache_shape(const struct heads *heads, int64_t length)
{
    return (struct shape){4, {heads->batch, heads->count, length, heads->size}};
}

static frl_status check_input(const struct view *input, frl_dtype dtype, struct shape shape,
                              const char *what)
{
    OP_CHECK(input->dtype == dtype && shape_equal(&input->shape, &shape),
             "%s must be %s %s, not %s", what, frl_dtype_name(dtype), shape_format(&shape).text,
             view_format(input).text);
    return FRL_OK;
}

static frl_status resolve_cache(const struct op_call *call, struct attention_geometry *out)
{
    const struct view *inputs = call->inputs;
    const struct view *past_key = &inputs[ATTENTION_PAST_KEY];
    bool has_past = op_has_input(call, ATTENTION_PAST_KEY);

    OP_CHECK(has_past == op_has_input(call, ATTENTION_PAST_VALUE),
             "past_key and past_value must be given together");
    out->past = has_past && past_key->shape.rank == 4 ? past_key->shape.dims[2] : 0;
    out->total = out->past + out->key.length;
    if (op_has_input(call, ATTENTION_KEY_COUNTS)) {
        OP_CHECK(!has_past, "nonpad_kv_seqlen and past_key are both given");
        return check_input(&inputs[ATTENTION_KEY_COUNTS], FRL_INT64,
                           (struct shape){1, {out->key.batch}}, "nonpad_kv_seqlen");
    }
    if (!has_past)
        return FRL_OK;
    FRL_TRY(check_input(past_key, inputs[ATTENTION_KEY].dtype, cache_shape(&out->key, out->past),
                        "past_key"));
    return check_input(&inputs[ATTENTION_PAST_VALUE], inputs[ATTENTION_VALUE].dtype,
                       cache_shape(&out->value, out->past), "past_value");
}

static struct shape scores_shape(const struct heads *query, int64_t keys)
{
    return (struct shape){4, {query->batch, query->count, query->length, keys}};
}

static frl_status resolve_mask(const struct op_call *call, struct attention_geometry *out)
{
    const struct view *mask = &call->inputs[ATTENTION_MASK];
    struct shape scores = scores_shape(&out->query, out->total);

    out->mask = (struct layout){0};
    out->mask_length = out->total;
    if (!op_has_input(call, ATTENTION_MASK))
        return FRL_OK;
    FRL_TRY(argument_check_dtype(mask, DTYPES_NUMBER | DTYPE_BIT(FRL_BOOL), "a mask"));
    /* From opset 24 on, a short last axis is padded, not repeated. */
    if (call->opset >= 24 && mask->shape.rank > 0)
        out->mask_length = min64(mask->shape.dims[mask->shape.rank - 1], out->total);
    struct shape covered = scores_shape(&out->query, out->mask_length);
    struct layout dense = layout_row_major(&mask->shape);

    OP_CHECK(shape_broadcasts_to(&mask->shape, &covered), "the mask %s does not fit the scores %s",
             shape_format(&mask->shape).text, shape_format(&scores).text);
    out->mask = layout_broadcast(&mask->shape, &dense, &covered);
    return FRL_OK;
}

frl_status attention_resolve(const struct op_call *call, struct attention_geometry *out)
{
    const struct attention_params *params = call->params;

    FRL_TRY(argument_check_dtype(&call->inputs[ATTENTION_VALUE], DTYPES_FLOAT, "a value"));
    FRL_TRY(resolve_heads(call, out));
    FRL_TRY(resolve_cache(call, out));
    out->scale = params->has_scale ? params->scale : 1 / sqrt((double)out->query.size);
    return resolve_mask(call, out);
}

frl_status attention_check_counts(const int64_t *counts, int64_t batch, int64_t keys)
{
    for (int64_t i = 0; i < batch; i++) {
        OP_CHECK(counts[i] >= 0 && counts[i] <= keys,
                 "nonpad_kv_seqlen holds %" PRId64 ", but there are %" PRId64 " keys", counts[i],
                 keys);
    }
    return FRL_OK;
}

static frl_status attention_shape(const struct op_call *call)
{
    struct view *outputs = call->outputs;
    struct attention_geometry geometry;

    FRL_TRY(attention_resolve(call, &geometry));
    for (int i = ATTENTION_RESULT; i <= ATTENTION_SCORES; i++)
        outputs[i].dtype =
            call->inputs[i == ATTENTION_PRESENT_VALUE ? ATTENTION_VALUE : ATTENTION_QUERY].dtype;
    outputs[ATTENTION_RESULT].shape = heads_shape(&geometry.result);
    outputs[ATTENTION_PRESENT_KEY].shape = cache_shape(&geometry.key, geometry.total);
    outputs[ATTENTION_PRESENT_VALUE].shape = cache_shape(&geometry.value, geometry.total);
    outputs[ATTENTION_SCORES].shape = scores_shape(&geometry.query, geometry.total);
    return FRL_OK;
}

static double attention_flops(const struct op_call *call)
{
    struct attention_geometry geometry;

    if (attention_resolve(call, &geometry) != FRL_OK)
        return 0;
    return 2 * (double)geometry.total *
           (double)(shape_count(&call->inputs[ATTENTION_QUERY].shape) +
                    shape_count(&call->outputs[ATTENTION_RESULT].shape));
}

const struct op op_attention = {
    .name = "Attention",
    .since = 23,
    .min_inputs = 3,
    .max_inputs = 7,
    .min_outputs = 1,
    .max_outputs = 4,
    .dtypes = DTYPES_FLOAT,
    .same_type = INPUT_BIT(ATTENTION_KEY),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct attention_params),
    .parse = attention_parse,
    .shape = attention_shape,
    .run = attention_run,
    .flops = attention_flops,
};
