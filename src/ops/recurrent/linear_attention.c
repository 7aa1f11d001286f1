/* LinearAttention: each head keeps a [key size, value size] matrix that every token updates. */
#include <math.h>
#include <string.h>

#include "ops/arguments.h"
#include "ops/recurrent/rows.h"

#define DTYPES_UP_TO_FLOAT32 (DTYPE_BIT(FRL_FLOAT32) | DTYPES_HALF)

enum {
    QUERY,
    KEY,
    VALUE,
    PAST,
    DECAY,
    BETA
};
enum {
    OUTPUT,
    PRESENT,
    TRAJECTORY
};

struct linear_attention_params {
    /* The state has as many heads as the value; the output as the query or the value, if more. */
    int64_t query_heads, key_heads, value_heads, output_heads;
    float scale;
};

static frl_status parse_heads(const struct node *node, struct linear_attention_params *out)
{
    FRL_TRY(attribute_int(node, "q_num_heads", &out->query_heads));
    FRL_TRY(attribute_int(node, "kv_num_heads", &out->key_heads));
    FRL_TRY(attribute_int(node, "v_num_heads", &out->value_heads));
    FRL_CHECK(out->key_heads > 0 && out->query_heads > 0 && out->query_heads % out->key_heads == 0,
              FRL_BAD_MODEL, "q_num_heads must be a positive multiple of kv_num_heads");
    FRL_CHECK(out->value_heads == 0 ||
                  (out->value_heads > 0 && out->query_heads == out->key_heads &&
                   out->value_heads % out->key_heads == 0),
              FRL_BAD_MODEL,
              "v_num_heads must be a multiple of kv_num_heads, and that equal to q_num_heads");
    out->value_heads = max64(out->value_heads, out->key_heads);
    out->output_heads = max64(out->value_heads, out->query_heads);
    return FRL_OK;
}

static frl_status linear_attention_parse(const struct node *node, struct region *region,
                                         void *params)
{
    /* A rule's position is its bits. */
    enum {
        GATED = 1,
        DELTA = 2
    };
    static const char *const rules[] = {"linear", "gated", "delta", "gated_delta", NULL};
    struct linear_attention_params *attention = params;
    int rule = GATED | DELTA;

    FRL_TRY(attribute_choice(node, "update_rule", rules, &rule));
    FRL_CHECK(!node->inputs[DECAY] == !(rule & GATED), FRL_BAD_MODEL, "the rule %s %s decay",
              rules[rule], rule & GATED ? "needs" : "takes no");
    FRL_CHECK(!node->inputs[BETA] == !(rule & DELTA), FRL_BAD_MODEL, "the rule %s %s beta",
              rules[rule], rule & DELTA ? "needs" : "takes no");
    FRL_TRY(attribute_float(node, "scale", &attention->scale));
    return parse_heads(node, attention);
}

static int64_t width_of(const struct op_call *call, size_t input)
{
    return call->inputs[input].shape.dims[2];
}

static frl_status check_sequences(const struct op_call *call)
{
    static const char *const names[] = {"query", "key", "value", NULL, "decay", "beta"};
    const int64_t *query = call->inputs[QUERY].shape.dims;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct shape *shape = &call->inputs[i].shape;

        OP_CHECK(i == PAST || !op_has_input(call, i) ||
                     (shape->rank == 3 && shape->dims[0] == query[0] &&
                      shape->dims[1] == query[1] && shape->dims[2] > 0),
                 "%s must be [batch,tokens,width], with the query's tokens and some width, not %s",
                 names[i], shape_format(shape).text);
    }
    return FRL_OK;
}

static frl_status linear_attention_shape(const struct op_call *call)
{
    const struct linear_attention_params *attention = call->params;
    const struct view *query = &call->inputs[QUERY];
    const struct view *past = &call->inputs[PAST];
    int64_t heads = attention->value_heads;

    FRL_TRY(check_sequences(call));
    int64_t batch = query->shape.dims[0];
    int64_t tokens = query->shape.dims[1];
    int64_t key_size = width_of(call, QUERY) / attention->query_heads;
    int64_t value_size = width_of(call, VALUE) / heads;
    struct shape state = {4, {batch, heads, key_size, value_size}};

    OP_CHECK(width_of(call, QUERY) % attention->query_heads == 0 &&
                 width_of(call, KEY) == attention->key_heads * key_size &&
                 width_of(call, VALUE) % heads == 0,
             "the widths of query, key and value do not fit the numbers of heads");
    FRL_TRY(shape_check(&state));
    FRL_TRY(shape_check(&(struct shape){2, {attention->output_heads, value_size}}));
    OP_CHECK(!op_has_input(call, DECAY) || width_of(call, DECAY) == heads ||
                 width_of(call, DECAY) == heads * key_size,
             "decay must have one number for each head, or for each element of its key");
    OP_CHECK(!op_has_input(call, BETA) || width_of(call, BETA) == heads ||
                 width_of(call, BETA) == 1,
             "beta must have one number for each head, or one for all");
    if (op_has_input(call, PAST)) {
        FRL_TRY(argument_check_dtype(past, DTYPES_UP_TO_FLOAT32, "past_state"));
        OP_CHECK(shape_equal(&past->shape, &state), "past_state must be %s, not %s",
                 shape_format(&state).text, shape_format(&past->shape).text);
    }
    frl_dtype state_dtype = op_has_input(call, PAST) ? past->dtype : query->dtype;

    call->outputs[OUTPUT] =
        (struct view){query->dtype, {3, {batch, tokens, attention->output_heads * value_size}}};
    call->outputs[PRESENT] = (struct view){state_dtype, state};
    call->outputs[TRAJECTORY] =
        (struct view){state_dtype, {5, {batch, tokens, heads, key_size, value_size}}};
    return FRL_OK;
}

struct linear_attention_job {
    const struct op_call *call;
    int64_t key_size, value_size;
    float scale;
    float *states;
    float *updates; /* a value's size for each state */
};

/* `token` counts through the whole batch. */
static const float *token_at(const struct op_call *call, size_t input, int64_t token)
{
    return (const float *)call->inputs[input].data + token * width_of(call, input);
}

static void decay_state(const struct linear_attention_job *job, int64_t token, int64_t head,
                        float *state)
{
    const struct linear_attention_params *attention = job->call->params;
    int64_t parts = width_of(job->call, DECAY) / attention->value_heads;
    int64_t part_size = job->key_size / parts * job->value_size;
    const float *decay = token_at(job->call, DECAY, token) + head * parts;

    for (int64_t i = 0; i < parts; i++)
        row_scale(state + i * part_size, expf(decay[i]), part_size);
}

/* out = vector times state */
static void read_state(const struct linear_attention_job *job, const float *state,
                       const float *vector, float *out)
{
    memset(out, 0, (size_t)job->value_size * sizeof(float));
    for (int64_t i = 0; i < job->key_size; i++)
        row_add_scaled(out, state + i * job->value_size, vector[i], job->value_size);
}

static void write_state(const struct linear_attention_job *job, int64_t token, int64_t head,
                        float *state, float *update)
{
    const struct op_call *call = job->call;
    const struct linear_attention_params *attention = call->params;
    int64_t key_head = head / (attention->value_heads / attention->key_heads);
    const float *key = token_at(call, KEY, token) + key_head * job->key_size;
    const float *value = token_at(call, VALUE, token) + head * job->value_size;

    if (op_has_input(call, BETA)) {
        float beta = token_at(call, BETA, token)[head % width_of(call, BETA)];

        read_state(job, state, key, update);
        for (int64_t i = 0; i < job->value_size; i++)
            update[i] = beta * (value[i] - update[i]);
        value = update;
    }
    for (int64_t i = 0; i < job->key_size; i++)
        row_add_scaled(state + i * job->value_size, value, key[i], job->value_size);
}

static void answer_queries(const struct linear_attention_job *job, int64_t token, int64_t head,
                           const float *state)
{
    const struct linear_attention_params *attention = job->call->params;
    int64_t readers = attention->output_heads / attention->value_heads;

    for (int64_t reader = head * readers; reader < (head + 1) * readers; reader++) {
        int64_t query_head = reader / (attention->output_heads / attention->query_heads);
        float *output = (float *)job->call->outputs[OUTPUT].data +
                        (token * attention->output_heads + reader) * job->value_size;

        read_state(job, state, token_at(job->call, QUERY, token) + query_head * job->key_size,
                   output);
        row_scale(output, job->scale, job->value_size);
    }
}

static void run_head(const void *context, int64_t index, int worker)
{
    const struct linear_attention_job *job = context;
    const struct op_call *call = job->call;
    int64_t heads = ((const struct linear_attention_params *)call->params)->value_heads;
    int64_t tokens = call->inputs[QUERY].shape.dims[1];
    int64_t item = index / heads;
    int64_t head = index % heads;
    int64_t size = job->key_size * job->value_size;
    size_t bytes = (size_t)size * sizeof(float);
    float *state = job->states + index * size;

    if (op_has_input(call, PAST))
        memcpy(state, (const float *)call->inputs[PAST].data + index * size, bytes);
    else
        memset(state, 0, bytes);
    for (int64_t token = item * tokens; token < (item + 1) * tokens; token++) {
        if (op_has_input(call, DECAY))
            decay_state(job, token, head, state);
        write_state(job, token, head, state, job->updates + index * job->value_size);
        answer_queries(job, token, head, state);
        if (call->output_count > TRAJECTORY)
            memcpy((float *)call->outputs[TRAJECTORY].data + (token * heads + head) * size, state,
                   bytes);
    }
}

static frl_status linear_attention_run(const struct op_call *call)
{
    FRL_BUFFER(float) *updates = NULL;
    FRL_BUFFER(float) *unwanted_states = NULL;
    const struct linear_attention_params *attention = call->params;
    int64_t count = call->inputs[QUERY].shape.dims[0] * attention->value_heads;
    struct linear_attention_job job = {call, width_of(call, KEY) / attention->key_heads,
                                       width_of(call, VALUE) / attention->value_heads};

    FRL_TRY(MEMORY_NEW(updates, count * job.value_size));
    if (call->output_count <= PRESENT)
        FRL_TRY(MEMORY_NEW(unwanted_states, count * job.key_size * job.value_size));
    job.scale = attention->scale != 0 ? attention->scale : 1 / sqrtf((float)job.key_size);
    job.states = unwanted_states ? unwanted_states : call->outputs[PRESENT].data;
    job.updates = updates;
    pool_for(call->pool, count, run_head, &job);
    return FRL_OK;
}

static double linear_attention_flops(const struct op_call *call)
{
    const struct linear_attention_params *attention = call->params;
    int64_t key_size = width_of(call, KEY) / attention->key_heads;

    return 6 * (double)shape_count(&call->outputs[OUTPUT].shape) * (double)key_size;
}

const struct op op_linear_attention = {
    .name = "LinearAttention",
    .since = 27,
    .min_inputs = 3,
    .max_inputs = 6,
    .min_outputs = 1,
    .max_outputs = 3,
    .dtypes = DTYPES_UP_TO_FLOAT32,
    .same_type = ~INPUT_BIT(PAST),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct linear_attention_params),
    .parse = linear_attention_parse,
    .shape = linear_attention_shape,
    .run = linear_attention_run,
    .flops = linear_attention_flops,
};
