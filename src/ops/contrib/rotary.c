/* RotaryEmbedding. Unlike the standard's, it may leave the number of heads to the caches' width,
 * and give only the first position. */
#include "ops/arguments.h"
#include "ops/contrib/contrib.h"
#include "ops/nn/heads.h"

static frl_status rotary_heads_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_int(node, "num_heads", params);
}

/* RotaryHeads(x, cache) has rank 4: each token of an input of rank 3 becomes a batch item. */
static frl_status rotary_heads_shape(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    const struct shape *cache = &call->inputs[1].shape;
    int64_t count = input->rank == 3 ? *(const int64_t *)call->params : 0;
    struct heads heads;

    if (input->rank == 3 && count == 0) {
        OP_CHECK(cache->rank == 2 && cache->dims[1] > 0,
                 "the caches must be [positions,pairs], not %s", shape_format(cache).text);
        count = input->dims[2] / (2 * cache->dims[1]);
    }
    FRL_TRY(heads_resolve(input, count, "the input", &heads));
    FRL_TRY(op_shape_like_input(call));
    if (heads.packed)
        call->outputs[0].shape =
            (struct shape){4, {heads.batch * heads.length, heads.count, 1, heads.size}};
    return FRL_OK;
}

static const struct op op_rotary_heads = {
    .name = "RotaryHeads",
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .shape_inputs = INPUT_BIT(1),
    .flags = OP_RESHAPES,
    .params_size = sizeof(int64_t),
    .parse = rotary_heads_parse,
    .shape = rotary_heads_shape,
};

static bool is_first_position(const struct shape *positions)
{
    return positions->rank <= 1 && shape_count(positions) == 1;
}

/* RotaryPositions(positions, x) has one for each token of RotaryHeads(x). */
static frl_status rotary_positions_shape(const struct op_call *call)
{
    const struct shape *given = &call->inputs[0].shape;
    const struct shape *input = &call->inputs[1].shape;

    OP_CHECK(input->rank == 3 || input->rank == 4,
             "the input must have rank 3 or 4, not the shape %s", shape_format(input).text);
    struct shape tokens = {2, {input->dims[0], input->dims[input->rank - 2]}};

    OP_CHECK(is_first_position(given) || shape_equal(given, &tokens),
             "position_ids must be [1] or %s, not %s", shape_format(&tokens).text,
             shape_format(given).text);
    if (input->rank == 3)
        tokens = (struct shape){2, {shape_count(&tokens), 1}};
    call->outputs[0] = (struct view){FRL_INT64, tokens, NULL};
    return FRL_OK;
}

static frl_status rotary_positions_run(const struct op_call *call)
{
    const struct shape *input = &call->inputs[1].shape;
    const int64_t *given = call->inputs[0].data;
    int64_t *positions = call->outputs[0].data;
    int64_t length = input->dims[input->rank - 2];
    bool counts = is_first_position(&call->inputs[0].shape);

    OP_CHECK(!counts || *given <= MAX_ELEMENTS, "position %" PRId64 " is out of range", *given);
    for (int64_t i = 0; i < input->dims[0] * length; i++)
        positions[i] = counts ? *given + i % length : given[i];
    return FRL_OK;
}

static const struct op op_rotary_positions = {
    .name = "RotaryPositions",
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_INT64),
    .shape_inputs = INPUT_BIT(1),
    .shape = rotary_positions_shape,
    .run = rotary_positions_run,
};

static frl_status rotary_expand(const struct node *node, struct expansion *e)
{
    float scale = 1;

    FRL_TRY(contrib_refuse_flag(node, "is_packed_batching"));
    FRL_TRY(attribute_float(node, "scale", &scale));
    FRL_CHECK(scale == 1, FRL_UNSUPPORTED, "a scale other than 1 is not supported");
    expansion_add_private(e, &op_rotary_heads, "heads = RotaryHeads $0 $2 num_heads=$num_heads");
    expansion_add_private(e, &op_rotary_positions, "positions = RotaryPositions $1 $0");
    expansion_add(e, "heads = RotaryEmbedding heads $2 $3 positions interleaved=$interleaved "
                     "rotary_embedding_dim=$rotary_embedding_dim");
    expansion_add(e, "shape = Shape $0");
    expansion_add(e, "@0 = Reshape heads shape allowzero=1");
    return FRL_OK;
}

const struct op op_contrib_rotary_embedding = CONTRIB_OP("RotaryEmbedding", 4, 4, 1, rotary_expand);
