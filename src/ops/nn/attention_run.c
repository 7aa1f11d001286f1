/* The portable attention: one query at a time, so its scores take one row of memory. */
#include <math.h>
#include <string.h>

#include "ops/nn/attention.h"
#include "ops/real.h"

/* Keys or values: the past ones, and then the new ones. */
struct history {
    const struct view *past, *recent;
    const struct heads *heads;
    int64_t past_length;
};

/* One head's elements for one token. */
struct vector {
    const struct view *view;
    int64_t first;
};

static struct vector history_at(const struct history *history, int64_t item, int64_t head,
                                int64_t token)
{
    const struct heads *heads = history->heads;

    if (token >= history->past_length)
        return (struct vector){history->recent,
                               heads_offset(heads, item, head, token - history->past_length)};
    return (struct vector){
        history->past, ((item * heads->count + head) * history->past_length + token) * heads->size};
}

static void write_present(const struct history *history, const struct view *present)
{
    const int64_t *dims = present->shape.dims;
    size_t size = frl_dtype_size(present->dtype);
    size_t bytes = (size_t)dims[3] * size;

    for (int64_t row = 0; bytes > 0 && row < dims[0] * dims[1] * dims[2]; row++) {
        struct vector source =
            history_at(history, row / dims[2] / dims[1], row / dims[2] % dims[1], row % dims[2]);

        memcpy((char *)present->data + (size_t)row * bytes,
               (const char *)source.view->data + (size_t)source.first * size, bytes);
    }
}

struct attention_job {
    const struct op_call *call;
    struct attention_geometry geometry;
    struct history keys, values;
    double *scratch; /* for each worker, a score for each key and then the result's sums */
};

struct query {
    int64_t row; /* in the scores */
    int64_t item, head, key_head, token;
    int64_t first_key, end_key; /* those that causality, the window and padding leave it */
};

static struct query locate_query(const struct attention_job *job, int64_t row)
{
    const struct attention_params *params = job->call->params;
    const struct attention_geometry *geometry = &job->geometry;
    const struct heads *heads = &geometry->query;
    struct query query = {
        .row = row,
        .item = row / heads->length / heads->count,
        .head = row / heads->length % heads->count,
        .token = row % heads->length,
        .end_key = geometry->mask_length,
    };
    int64_t position = geometry->past + query.token;

    if (op_has_input(job->call, ATTENTION_KEY_COUNTS)) {
        int64_t count = ((const int64_t *)job->call->inputs[ATTENTION_KEY_COUNTS].data)[query.item];

        position += count - heads->length;
        query.end_key = min64(query.end_key, count);
    }
    query.key_head = query.head / (heads->count / geometry->key.count);
    query.first_key = position - params->before;
    query.end_key = min64(query.end_key, position + params->after + 1);
    return query;
}

static double key_bias(const struct attention_job *job, const struct query *query, int64_t key)
{
    const struct view *mask = &job->call->inputs[ATTENTION_MASK];
    const int64_t *strides = job->geometry.mask.strides;

    if (key < query->first_key || key >= query->end_key)
        return -INFINITY;
    if (!op_has_input(job->call, ATTENTION_MASK))
        return 0;
    double entry = real_get(mask, query->item * strides[0] + query->head * strides[1] +
                                      query->token * strides[2] + key * strides[3]);

    if (mask->dtype == FRL_BOOL)
        return entry != 0 ? 0 : -INFINITY;
    return entry;
}

static double key_product(const struct attention_job *job, const struct query *query, int64_t key)
{
    const struct heads *heads = &job->geometry.query;
    struct vector vector = history_at(&job->keys, query->item, query->key_head, key);
    int64_t first = heads_offset(heads, query->item, query->head, query->token);
    double sum = 0;

    for (int64_t i = 0; i < heads->size; i++)
        sum += real_get(&job->call->inputs[ATTENTION_QUERY], first + i) *
               real_get(vector.view, vector.first + i);
    return sum;
}

static bool reports(const struct attention_job *job, enum attention_stage stage)
{
    const struct attention_params *params = job->call->params;

    return job->call->output_count > ATTENTION_SCORES && params->stage == stage;
}

static void report(const struct attention_job *job, enum attention_stage stage, int64_t index,
                   double score)
{
    if (reports(job, stage))
        real_set(&job->call->outputs[ATTENTION_SCORES], index, score);
}

/* A hidden key scores minus infinity whatever it holds: the unused end of a cache can be anything.
 */
static double key_score(const struct attention_job *job, const struct query *query, int64_t key)
{
    const struct attention_params *params = job->call->params;
    int64_t index = query->row * job->geometry.total + key;
    double bias = key_bias(job, query, key);
    double score = 0;

    if (bias != -INFINITY || reports(job, ATTENTION_SCALED) || reports(job, ATTENTION_CAPPED)) {
        score = key_product(job, query, key) * job->geometry.scale;
        report(job, ATTENTION_SCALED, index, score);
        if (params->softcap > 0)
            score = params->softcap * tanh(score / params->softcap);
        report(job, ATTENTION_CAPPED, index, score);
    }
    score = bias == -INFINITY ? bias : score + bias;
    report(job, ATTENTION_MASKED, index, score);
    return score;
}

/* A softmax that gives zeros where every key is hidden. */
static void normalize_scores(double *scores, int64_t count)
{
    double largest = -INFINITY;
    double total = 0;

    for (int64_t i = 0; i < count; i++)
        largest = scores[i] > largest ? scores[i] : largest;
    for (int64_t i = 0; i < count; i++) {
        scores[i] = scores[i] == -INFINITY ? 0 : exp(scores[i] - largest);
        total += scores[i];
    }
    for (int64_t i = 0; total != 0 && i < count; i++)
        scores[i] /= total;
}

static void attend(const void *context, int64_t row, int worker)
{
    const struct attention_job *job = context;
    const struct heads *result = &job->geometry.result;
    int64_t keys = job->geometry.total;
    struct query query = locate_query(job, row);
    int64_t first = heads_offset(result, query.item, query.head, query.token);
    double *weights = job->scratch + worker * (keys + result->size);
    double *sums = weights + keys;

    for (int64_t key = 0; key < keys; key++)
        weights[key] = key_score(job, &query, key);
    normalize_scores(weights, keys);
    memset(sums, 0, (size_t)result->size * sizeof *sums);
    for (int64_t key = 0; key < keys; key++) {
        struct vector value = history_at(&job->values, query.item, query.key_head, key);
        double weight = weights[key];

        report(job, ATTENTION_NORMALIZED, row * keys + key, weight);
        for (int64_t i = 0; weight != 0 && i < result->size; i++)
            sums[i] += weight * real_get(value.view, value.first + i);
    }
    for (int64_t i = 0; i < result->size; i++)
        real_set(&job->call->outputs[ATTENTION_RESULT], first + i, sums[i]);
}

frl_status attention_run(const struct op_call *call)
{
    const struct view *inputs = call->inputs;
    const int64_t *counts = inputs[ATTENTION_KEY_COUNTS].data;
    struct attention_job job = {.call = call};
    const struct attention_geometry *geometry = &job.geometry;
    FRL_BUFFER(double) *scratch = NULL;

    FRL_TRY(attention_resolve(call, &job.geometry));
    if (op_has_input(call, ATTENTION_KEY_COUNTS))
        FRL_TRY(attention_check_counts(counts, geometry->key.batch, geometry->total));
    FRL_TRY(
        MEMORY_NEW(scratch, (geometry->total + geometry->value.size) * pool_threads(call->pool)));
    job.scratch = scratch;
    job.keys = (struct history){&inputs[ATTENTION_PAST_KEY], &inputs[ATTENTION_KEY], &geometry->key,
                                geometry->past};
    job.values = (struct history){&inputs[ATTENTION_PAST_VALUE], &inputs[ATTENTION_VALUE],
                                  &geometry->value, geometry->past};
    if (call->output_count > ATTENTION_PRESENT_KEY)
        write_present(&job.keys, &call->outputs[ATTENTION_PRESENT_KEY]);
    if (call->output_count > ATTENTION_PRESENT_VALUE)
        write_present(&job.values, &call->outputs[ATTENTION_PRESENT_VALUE]);
    pool_for(call->pool, geometry->query.batch * geometry->query.count * geometry->query.length,
             attend, &job);
    return FRL_OK;
}
