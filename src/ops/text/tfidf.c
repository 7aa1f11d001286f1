/* TfIdfVectorizer: counts the n-grams of a known pool in each row of tokens. */
#include <string.h>

#include "base/containers/map.h"
#include "ops/op.h"

enum weighting {
    WEIGHT_TF,
    WEIGHT_IDF,
    WEIGHT_TFIDF
};

/* A node of the pool's prefix tree. Each distinct token of the pool has one, as the n-gram of that
 * token alone, and goes by its address. */
struct gram {
    const int64_t *column; /* NULL if it is only the start of others */
    float weight;
    bool goes_on;
};

struct edge {
    const struct gram *from, *token; /* NULL if the slot is empty */
    struct gram *to;
};

struct tfidf_params {
    struct map tokens;  /* a string's bytes, or an int64's -> struct gram */
    struct edge *edges; /* a hash table, at most half full */
    int edge_bits;
    frl_dtype pool_dtype; /* FRL_STRING or FRL_INT64 */
    int weighting;
    int64_t shortest, longest, most_skips;
    int64_t width;
    struct float_list weights; /* in the pool's order; may be empty */
};

/* `wide` holds the bytes of an integer that is not stored as int64. */
static frl_string token_key(const struct view *tokens, int64_t index, int64_t *wide)
{
    if (tokens->dtype == FRL_STRING)
        return ((const frl_string *)tokens->data)[index];
    if (tokens->dtype == FRL_INT64)
        return (frl_string){(const char *)((const int64_t *)tokens->data + index), sizeof *wide};
    *wide = ((const int32_t *)tokens->data)[index];
    return (frl_string){(const char *)wide, sizeof *wide};
}

/* The slot that holds the edge, or else the empty one in which it belongs. */
static struct edge *edge_of(const struct tfidf_params *tfidf, const struct gram *from,
                            const struct gram *token)
{
    const uint64_t last = (UINT64_C(1) << tfidf->edge_bits) - 1;
    uint64_t hash = (uintptr_t)from * 0x9E3779B97F4A7C15U + (uintptr_t)token;

    hash = (hash ^ hash >> 32) * 0xBF58476D1CE4E5B9U >> (64 - tfidf->edge_bits);
    while (tfidf->edges[hash].from &&
           (tfidf->edges[hash].from != from || tfidf->edges[hash].token != token))
        hash = (hash + 1) & last;
    return &tfidf->edges[hash];
}

/* From the n-gram `*gram`, or from none, to the one that is a token longer. */
static frl_status extend(struct region *region, struct tfidf_params *tfidf, frl_string key,
                         struct gram **gram)
{
    struct gram *token = map_get(&tfidf->tokens, key.data, key.length);

    if (!token) {
        FRL_TRY(REGION_NEW(region, token, 1));
        FRL_TRY(map_put(region, &tfidf->tokens, key.data, key.length, token));
    }
    if (!*gram) {
        *gram = token;
        return FRL_OK;
    }
    struct edge *edge = edge_of(tfidf, *gram, token);

    if (!edge->from) {
        *edge = (struct edge){*gram, token};
        FRL_TRY(REGION_NEW(region, edge->to, 1));
    }
    (*gram)->goes_on = true;
    *gram = edge->to;
    return FRL_OK;
}

static frl_status add_gram(struct region *region, struct tfidf_params *tfidf,
                           const struct view *pool, int64_t first, int64_t length,
                           const int64_t *column, float weight)
{
    struct gram *gram = NULL;

    FRL_TRY(extend(region, tfidf, token_key(pool, first, NULL), &gram));
    for (int64_t i = first + 1; i < first + length; i++)
        FRL_TRY(extend(region, tfidf, token_key(pool, i, NULL), &gram));
    FRL_CHECK(!gram->column, FRL_BAD_MODEL, "the n-gram at %" PRId64 " is in the pool twice",
              first);
    gram->column = column;
    gram->weight = weight;
    return FRL_OK;
}

static frl_status read_pool(const struct node *node, struct view *out)
{
    struct string_list strings = {0};
    struct int_list ints = {0};

    FRL_TRY(attribute_strings(node, "pool_strings", &strings));
    FRL_TRY(attribute_ints(node, "pool_int64s", &ints));
    FRL_CHECK(!strings.count != !ints.count, FRL_BAD_MODEL,
              "it needs exactly one of pool_strings and pool_int64s");
    *out = strings.count
               ? (struct view){FRL_STRING, {1, {(int64_t)strings.count}}, (void *)strings.items}
               : (struct view){FRL_INT64, {1, {(int64_t)ints.count}}, (void *)ints.items};
    return FRL_OK;
}

static frl_status build_tree(const struct node *node, struct region *region,
                             struct int_list columns, struct tfidf_params *tfidf)
{
    struct int_list starts = {0};
    struct view pool = {0};
    size_t entry = 0;

    FRL_TRY(read_pool(node, &pool));
    FRL_TRY(attribute_ints(node, "ngram_counts", &starts));
    tfidf->pool_dtype = pool.dtype;
    /* At most, each token that is not an n-gram's first makes an edge. */
    const int64_t most_edges =
        starts.count > 1 ? pool.shape.dims[0] - clamp64(starts.items[1], 0, pool.shape.dims[0]) : 0;

    tfidf->edge_bits = 64 - __builtin_clzll(2 * (uint64_t)most_edges + 1);
    FRL_TRY(REGION_NEW(region, tfidf->edges, INT64_C(1) << tfidf->edge_bits));
    for (size_t i = 0; i < starts.count; i++) {
        int64_t length = (int64_t)i + 1;
        int64_t first = starts.items[i];
        int64_t end = i + 1 < starts.count ? starts.items[i + 1] : pool.shape.dims[0];

        FRL_CHECK(first >= 0 && first <= end && end <= pool.shape.dims[0] &&
                      (end - first) % length == 0,
                  FRL_BAD_MODEL,
                  "ngram_counts does not mark off whole %" PRId64 "-grams in the pool", length);
        for (; first < end; first += length, entry++) {
            FRL_CHECK(entry < columns.count, FRL_BAD_MODEL,
                      "the pool has more n-grams than the %zu of ngram_indexes", columns.count);
            if (length < tfidf->shortest || length > tfidf->longest)
                continue;
            FRL_TRY(add_gram(region, tfidf, &pool, first, length, &columns.items[entry],
                             tfidf->weights.count ? tfidf->weights.items[entry] : 1));
        }
    }
    return FRL_OK;
}

static frl_status tfidf_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const required[] = {"mode",           "min_gram_length", "max_gram_length",
                                           "max_skip_count", "ngram_counts",    "ngram_indexes"};
    static const char *const modes[] = {"TF", "IDF", "TFIDF", NULL};
    struct tfidf_params *tfidf = params;
    struct int_list columns = {0};

    for (size_t i = 0; i < COUNT_OF(required); i++)
        FRL_TRY(attribute_require(node, required[i]));
    FRL_TRY(attribute_choice(node, "mode", modes, &tfidf->weighting));
    FRL_TRY(attribute_int(node, "min_gram_length", &tfidf->shortest));
    FRL_TRY(attribute_int(node, "max_gram_length", &tfidf->longest));
    FRL_TRY(attribute_int(node, "max_skip_count", &tfidf->most_skips));
    FRL_TRY(attribute_ints(node, "ngram_indexes", &columns));
    if (tfidf->weighting != WEIGHT_TF)
        FRL_TRY(attribute_floats(node, "weights", &tfidf->weights));
    FRL_CHECK(tfidf->shortest > 0 && tfidf->shortest <= tfidf->longest, FRL_BAD_MODEL,
              "n-grams cannot be from %" PRId64 " to %" PRId64 " long", tfidf->shortest,
              tfidf->longest);
    FRL_CHECK(tfidf->most_skips >= 0, FRL_BAD_MODEL, "max_skip_count is %" PRId64,
              tfidf->most_skips);
    for (size_t i = 0; i < columns.count; i++) {
        FRL_CHECK(columns.items[i] >= 0 && columns.items[i] < MAX_ELEMENTS, FRL_BAD_MODEL,
                  "ngram_indexes holds %" PRId64, columns.items[i]);
        tfidf->width = max64(tfidf->width, columns.items[i] + 1);
    }
    FRL_CHECK(tfidf->weights.count == 0 || tfidf->weights.count == columns.count, FRL_BAD_MODEL,
              "there are %zu weights for %zu n-grams", tfidf->weights.count, columns.count);
    return build_tree(node, region, columns, tfidf);
}

static frl_status tfidf_shape(const struct op_call *call)
{
    const struct tfidf_params *tfidf = call->params;
    const struct view *input = &call->inputs[0];
    struct shape shape = input->shape;

    OP_CHECK(shape.rank <= 2, "the input must be [tokens] or [batch,tokens], not %s",
             shape_format(&shape).text);
    OP_CHECK((input->dtype == FRL_STRING) == (tfidf->pool_dtype == FRL_STRING),
             "the input is %s, but the pool is %s", frl_dtype_name(input->dtype),
             frl_dtype_name(tfidf->pool_dtype));
    shape.rank += shape.rank == 0;
    shape.dims[shape.rank - 1] = tfidf->width;
    call->outputs[0] = (struct view){FRL_FLOAT32, shape, NULL};
    return FRL_OK;
}

static void count_gram(const struct tfidf_params *tfidf, const struct gram *gram, float *values)
{
    if (gram && gram->column)
        values[*gram->column] =
            (tfidf->weighting == WEIGHT_IDF ? 0 : values[*gram->column]) + gram->weight;
}

/* Adds the weights of the n-grams that begin at the first of `count` tokens, with any step. */
static void count_grams(const struct tfidf_params *tfidf, const struct gram *const *tokens,
                        int64_t count, float *values)
{
    count_gram(tfidf, tokens[0], values);
    for (int64_t step = 1;
         tokens[0] && tokens[0]->goes_on && step - 1 <= tfidf->most_skips && step < count; step++) {
        const struct gram *gram = tokens[0];

        for (int64_t i = step; gram && gram->goes_on && i < count && tokens[i]; i += step) {
            gram = edge_of(tfidf, gram, tokens[i])->to;
            count_gram(tfidf, gram, values);
        }
    }
}

struct counting {
    const struct op_call *call;
    int64_t length;             /* of a row */
    const struct gram **tokens; /* a row for each worker; NULL for a token that the pool lacks */
};

static void count_row(const void *context, int64_t row, int worker)
{
    const struct counting *job = context;
    const struct tfidf_params *tfidf = job->call->params;
    const struct gram **tokens = job->tokens + worker * job->length;
    float *values = (float *)job->call->outputs[0].data + row * tfidf->width;
    int64_t wide = 0;

    memset(values, 0, (size_t)tfidf->width * sizeof *values);
    for (int64_t i = 0; i < job->length; i++) {
        const frl_string key = token_key(&job->call->inputs[0], row * job->length + i, &wide);

        tokens[i] = map_get(&tfidf->tokens, key.data, key.length);
    }
    for (int64_t i = 0; i < job->length; i++)
        count_grams(tfidf, tokens + i, job->length - i, values);
}

static frl_status tfidf_run(const struct op_call *call)
{
    FRL_BUFFER(const struct gram *) *tokens = NULL;
    const struct tfidf_params *tfidf = call->params;
    const struct shape *shape = &call->inputs[0].shape;
    const int64_t length = shape->rank > 0 ? shape->dims[shape->rank - 1] : 1;

    FRL_TRY(MEMORY_NEW(tokens, pool_threads(call->pool) * length));
    pool_for(call->pool, shape_count(&call->outputs[0].shape) / tfidf->width, count_row,
             &(struct counting){call, length, tokens});
    return FRL_OK;
}

/* What its lookups are worth, so that a batch wakes the threads. */
static double tfidf_flops(const struct op_call *call)
{
    const double per_token = 1000;

    return per_token * (double)shape_count(&call->inputs[0].shape);
}

const struct op op_tfidf_vectorizer = {
    .name = "TfIdfVectorizer",
    .since = 9,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_INDEX | DTYPE_BIT(FRL_STRING),
    .params_size = sizeof(struct tfidf_params),
    .parse = tfidf_parse,
    .shape = tfidf_shape,
    .run = tfidf_run,
    .flops = tfidf_flops,
};
