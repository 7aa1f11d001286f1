/* RotaryEmbedding. */
#include "ops/nn/rotary.h"

#include <string.h>

#include "ops/arguments.h"
#include "ops/real.h"

struct rotary_params {
    int64_t heads;
    int64_t rotated; /* how many of a head's elements turn; 0 for all */
    bool interleaved;
    bool follows_tables; /* in the place of `rotated`, their width tells */
};

static frl_status rotary_parse(const struct node *node, struct region *region, void *params)
{
    struct rotary_params *rotary = params;

    rotary->follows_tables = node->op == &op_rotary_by_tables;
    FRL_TRY(attribute_int(node, "num_heads", &rotary->heads));
    FRL_TRY(attribute_int(node, "rotary_embedding_dim", &rotary->rotated));
    return attribute_bool(node, "interleaved", &rotary->interleaved);
}

frl_status rotary_resolve(const struct op_call *call, struct rotary_geometry *out)
{
    const struct rotary_params *rotary = call->params;
    const struct shape *input = &call->inputs[ROTARY_INPUT].shape;
    const struct shape *cache = &call->inputs[ROTARY_COSINES].shape;
    bool indexed = op_has_input(call, ROTARY_POSITIONS);

    FRL_TRY(heads_resolve(input, input->rank == 3 ? rotary->heads : 0, "the input", &out->heads));
    int64_t rotated = rotary->rotated ? rotary->rotated : out->heads.size;

    if (rotary->follows_tables && cache->rank == 2)
        rotated = 2 * cache->dims[1];
    OP_CHECK(rotated >= 0 && rotated <= out->heads.size && rotated % 2 == 0,
             "%" PRId64 " elements of a head of %" PRId64 " cannot be rotated in pairs", rotated,
             out->heads.size);
    out->pairs = rotated / 2;
    out->interleaved = rotary->interleaved;
    OP_CHECK(shape_equal(cache, &call->inputs[ROTARY_SINES].shape) &&
                 cache->rank == (indexed ? 2 : 3) && cache->dims[cache->rank - 1] == out->pairs,
             "both caches must be [%s,%" PRId64 "], not %s and %s",
             indexed ? "positions" : "batch,length", out->pairs, shape_format(cache).text,
             shape_format(&call->inputs[ROTARY_SINES].shape).text);
    struct shape tokens = {2, {out->heads.batch, out->heads.length}};
    struct shape given = indexed ? call->inputs[ROTARY_POSITIONS].shape
                                 : (struct shape){2, {cache->dims[0], cache->dims[1]}};
    struct layout dense = layout_row_major(&given);

    OP_CHECK(given.rank == 2 && shape_broadcasts_to(&given, &tokens),
             "the %s are for %s tokens, but the input has %s", indexed ? "positions" : "caches",
             shape_format(&given).text, shape_format(&tokens).text);
    out->cache_rows = cache->dims[0];
    out->tokens = layout_broadcast(&given, &dense, &tokens);
    return FRL_OK;
}

static frl_status rotary_shape(const struct op_call *call)
{
    struct rotary_geometry geometry;

    if (op_has_input(call, ROTARY_POSITIONS))
        FRL_TRY(argument_check_dtype(&call->inputs[ROTARY_POSITIONS], DTYPES_INDEX, "a position"));
    FRL_TRY(rotary_resolve(call, &geometry));
    return op_shape_like_input(call);
}

struct rotary_job {
    const struct op_call *call;
    struct rotary_geometry geometry;
    int64_t tasks;
};

int64_t rotary_cache_row(const struct rotary_geometry *geometry, const struct view *positions,
                         int64_t item, int64_t token)
{
    const int64_t index = item * geometry->tokens.strides[0] + token * geometry->tokens.strides[1];

    return positions->dtype ? element_get_int(positions->dtype, positions->data, index) : index;
}

frl_status rotary_check_positions(const struct rotary_geometry *geometry,
                                  const struct view *positions)
{
    for (int64_t i = 0; positions->dtype && i < shape_count(&positions->shape); i++) {
        const int64_t row = element_get_int(positions->dtype, positions->data, i);

        OP_CHECK(row >= 0 && row < geometry->cache_rows,
                 "position %" PRId64
                 " is out of range: the rotary tables limit the context to %" PRId64 " tokens",
                 row, geometry->cache_rows);
    }
    return FRL_OK;
}

/* Inlined with a constant type and step, so that the loop is vectorised. */
static inline __attribute__((always_inline)) void
rotate_head(const struct rotary_job *job, frl_dtype dtype, int64_t step, int64_t first, int64_t row)
{
    const int64_t pairs = job->geometry.pairs, distance = step == 1 ? pairs : 1;
    const struct view *given = job->call->inputs;
    const struct view input = {dtype, .data = given[ROTARY_INPUT].data},
                      cosines = {dtype, .data = given[ROTARY_COSINES].data},
                      sines = {dtype, .data = given[ROTARY_SINES].data},
                      output = {dtype, .data = job->call->outputs[0].data};

    for (int64_t pair = 0; pair < pairs; pair++) {
        double x = real_get(&input, first + pair * step);
        double y = real_get(&input, first + pair * step + distance);
        double cosine = real_get(&cosines, row * pairs + pair);
        double sine = real_get(&sines, row * pairs + pair);

        real_set(&output, first + pair * step, x * cosine - y * sine);
        real_set(&output, first + pair * step + distance, x * sine + y * cosine);
    }
}

static void rotate_tokens(const void *context, int64_t task, int worker)
{
    const struct rotary_job *job = context;
    const struct rotary_params *rotary = job->call->params;
    const struct heads *heads = &job->geometry.heads;
    const frl_dtype dtype = job->call->inputs[ROTARY_INPUT].dtype;
    const int64_t tokens = heads->batch * heads->length;
    const int64_t end = share_start(tokens, job->tasks, task + 1);

    for (int64_t i = share_start(tokens, job->tasks, task); i < end; i++) {
        const int64_t item = i / heads->length, token = i % heads->length;
        const int64_t row =
            rotary_cache_row(&job->geometry, &job->call->inputs[ROTARY_POSITIONS], item, token);

        for (int64_t head = 0; head < heads->count; head++) {
            const int64_t first = heads_offset(heads, item, head, token);

            if (dtype == FRL_FLOAT32 && !rotary->interleaved)
                rotate_head(job, FRL_FLOAT32, 1, first, row);
            else
                rotate_head(job, dtype, 1 + rotary->interleaved, first, row);
        }
    }
}

static frl_status rotary_run(const struct op_call *call)
{
    const int64_t task_elements = 8 << 10;
    struct rotary_job job = {.call = call};
    const struct heads *heads = &job.geometry.heads;

    FRL_TRY(rotary_resolve(call, &job.geometry));
    const int64_t tokens = heads->batch * heads->length;

    FRL_TRY(rotary_check_positions(&job.geometry, &call->inputs[ROTARY_POSITIONS]));
    if (2 * job.geometry.pairs < heads->size)
        memcpy(call->outputs[0].data, call->inputs[ROTARY_INPUT].data, view_bytes(call->outputs));
    job.tasks = min64(tokens, ceil_div(shape_count(&call->outputs[0].shape), task_elements));
    pool_for(call->pool, job.tasks, rotate_tokens, &job);
    return FRL_OK;
}

#define ROTARY_OP(...)                                                                             \
    {                                                                                              \
        .name = "RotaryEmbedding", .since = 23, .min_inputs = 3, .max_inputs = 4,                  \
        .min_outputs = 1, .max_outputs = 1, .dtypes = DTYPES_FLOAT,                                \
        .same_type = INPUT_BIT(ROTARY_COSINES) | INPUT_BIT(ROTARY_SINES), .flags = OP_WIDENS_HALF, \
        .params_size = sizeof(struct rotary_params), .parse = rotary_parse, .shape = rotary_shape, \
        .run = rotary_run, __VA_ARGS__                                                             \
    }

const struct op op_rotary_embedding = ROTARY_OP();
const struct op op_rotary_by_tables = ROTARY_OP(.version_of = &op_rotary_embedding);
