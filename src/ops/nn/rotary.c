/* RotaryEmbedding. */
#include <string.h>

#include "ops/arguments.h"
#include "ops/nn/heads.h"
#include "ops/real.h"
#include "tensor/layout.h"

enum {
    INPUT,
    COSINES,
    SINES,
    POSITIONS
};

struct rotary_params {
    int64_t heads;
    int64_t rotated; /* how many of a head's elements turn; 0 for all */
    bool interleaved;
};

static frl_status rotary_parse(const struct node *node, struct region *region, void *params)
{
    struct rotary_params *rotary = params;

    FRL_TRY(attribute_int(node, "num_heads", &rotary->heads));
    FRL_TRY(attribute_int(node, "rotary_embedding_dim", &rotary->rotated));
    return attribute_bool(node, "interleaved", &rotary->interleaved);
}

struct rotary_geometry {
    struct heads heads;
    int64_t pairs;
    /* From [batch, length] to an entry of the positions, or without those to a row of the caches.
     */
    struct layout tokens;
};

static frl_status rotary_resolve(const struct op_call *call, struct rotary_geometry *out)
{
    const struct rotary_params *rotary = call->params;
    const struct shape *input = &call->inputs[INPUT].shape;
    const struct shape *cache = &call->inputs[COSINES].shape;
    bool indexed = op_has_input(call, POSITIONS);

    FRL_TRY(heads_resolve(input, input->rank == 3 ? rotary->heads : 0, "the input", &out->heads));
    int64_t rotated = rotary->rotated ? rotary->rotated : out->heads.size;

    OP_CHECK(rotated >= 0 && rotated <= out->heads.size && rotated % 2 == 0,
             "%" PRId64 " elements of a head of %" PRId64 " cannot be rotated in pairs", rotated,
             out->heads.size);
    out->pairs = rotated / 2;
    OP_CHECK(shape_equal(cache, &call->inputs[SINES].shape) && cache->rank == (indexed ? 2 : 3) &&
                 cache->dims[cache->rank - 1] == out->pairs,
             "both caches must be [%s,%" PRId64 "], not %s and %s",
             indexed ? "positions" : "batch,length", out->pairs, shape_format(cache).text,
             shape_format(&call->inputs[SINES].shape).text);
    struct shape tokens = {2, {out->heads.batch, out->heads.length}};
    struct shape given = indexed ? call->inputs[POSITIONS].shape
                                 : (struct shape){2, {cache->dims[0], cache->dims[1]}};
    struct layout dense = layout_row_major(&given);

    OP_CHECK(given.rank == 2 && shape_broadcasts_to(&given, &tokens),
             "the %s are for %s tokens, but the input has %s", indexed ? "positions" : "caches",
             shape_format(&given).text, shape_format(&tokens).text);
    out->tokens = layout_broadcast(&given, &dense, &tokens);
    return FRL_OK;
}

static frl_status rotary_shape(const struct op_call *call)
{
    struct rotary_geometry geometry;

    if (op_has_input(call, POSITIONS))
        FRL_TRY(argument_check_dtype(&call->inputs[POSITIONS], DTYPES_INDEX, "a position"));
    FRL_TRY(rotary_resolve(call, &geometry));
    return op_shape_like_input(call);
}

static void rotate_head(const struct op_call *call, int64_t pairs, int64_t first, int64_t row)
{
    const struct rotary_params *rotary = call->params;

    for (int64_t pair = 0; pair < pairs; pair++) {
        int64_t x_index = first + (rotary->interleaved ? 2 * pair : pair);
        int64_t y_index = x_index + (rotary->interleaved ? 1 : pairs);
        double x = real_get(&call->inputs[INPUT], x_index);
        double y = real_get(&call->inputs[INPUT], y_index);
        double cosine = real_get(&call->inputs[COSINES], row * pairs + pair);
        double sine = real_get(&call->inputs[SINES], row * pairs + pair);

        real_set(call->outputs, x_index, x * cosine - y * sine);
        real_set(call->outputs, y_index, x * sine + y * cosine);
    }
}

static frl_status rotary_run(const struct op_call *call)
{
    const struct view *positions = &call->inputs[POSITIONS];
    int64_t rows = call->inputs[COSINES].shape.dims[0];
    struct rotary_geometry geometry;
    const struct heads *heads = &geometry.heads;

    FRL_TRY(rotary_resolve(call, &geometry));
    if (2 * geometry.pairs < heads->size)
        memcpy(call->outputs[0].data, call->inputs[INPUT].data, view_bytes(call->outputs));
    for (int64_t i = 0; i < heads->batch * heads->length; i++) {
        int64_t item = i / heads->length;
        int64_t token = i % heads->length;
        int64_t row = item * geometry.tokens.strides[0] + token * geometry.tokens.strides[1];

        if (op_has_input(call, POSITIONS)) {
            row = element_get_int(positions->dtype, positions->data, row);
            OP_CHECK(row >= 0 && row < rows,
                     "position %" PRId64 " is out of range for caches of %" PRId64 " rows", row,
                     rows);
        }
        for (int64_t head = 0; head < heads->count; head++)
            rotate_head(call, geometry.pairs, heads_offset(heads, item, head, token), row);
    }
    return FRL_OK;
}

const struct op op_rotary_embedding = {
    .name = "RotaryEmbedding",
    .since = 23,
    .min_inputs = 3,
    .max_inputs = 4,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .same_type = INPUT_BIT(COSINES) | INPUT_BIT(SINES),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct rotary_params),
    .parse = rotary_parse,
    .shape = rotary_shape,
    .run = rotary_run,
};
