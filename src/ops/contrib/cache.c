/* The private operators that fill GroupQueryAttention's caches. */
#include "ops/contrib/cache.h"

#include <string.h>

#include "ops/arguments.h"

static frl_status positions_shape(const struct op_call *call)
{
    const int64_t *query = call->inputs[2].shape.dims;

    OP_CHECK(shape_count(&call->inputs[0].shape) == query[0],
             "seqlens_k must be [%" PRId64 "], not %s", query[0],
             shape_format(&call->inputs[0].shape).text);
    call->outputs[0] = (struct view){FRL_INT64, {2, {query[0], query[2]}}, NULL};
    call->outputs[1] = (struct view){FRL_INT64, {1, {query[0]}}, NULL};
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
    OP_CHECK(total >= dims[1], "total_sequence_length is %" PRId64 ", with %" PRId64 " new tokens",
             total, dims[1]);
    for (int64_t item = 0; item < dims[0]; item++) {
        int64_t first = total == dims[1] ? 0 : (int64_t)last[item] + 1 - dims[1];

        OP_CHECK(first >= 0 && last[item] >= 0 && last[item] < total,
                 "seqlens_k holds %" PRId32 ", which does not fit %" PRId64
                 " new tokens and a total of %" PRId64,
                 last[item], dims[1], total);
        ((int64_t *)call->outputs[1].data)[item] = first + dims[1];
        for (int64_t token = 0; token < dims[1]; token++)
            positions[item * dims[1] + token] = first + token;
    }
    return FRL_OK;
}

const struct op op_token_positions = {
    .name = "TokenPositions",
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 2,
    .max_outputs = 2,
    .dtypes = DTYPE_BIT(FRL_INT32),
    .shape_inputs = INPUT_BIT(2),
    .shape = positions_shape,
    .run = positions_run,
};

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

frl_status cache_check_past(int64_t tokens, int64_t length)
{
    OP_CHECK(tokens <= length, "a past of %" PRId64 " tokens does not fit a cache of %" PRId64,
             tokens, length);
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

        FRL_TRY(cache_check_past((int64_t)kept, (int64_t)capacity));
        memcpy(row + kept * token_bytes, (const char *)added->data + head * length * token_bytes,
               length * token_bytes);
        if (past->data == call->outputs[0].data)
            continue;
        if (kept > 0)
            memcpy(row, (const char *)past->data + head * capacity * token_bytes,
                   kept * token_bytes);
        memset(row + (kept + length) * token_bytes, 0,
               ((size_t)dims[2] - kept - length) * token_bytes);
    }
    return FRL_OK;
}

const struct op op_append_cache = {
    .name = "AppendCache",
    .min_inputs = 3,
    .max_inputs = 4,
    .min_outputs = 1,
    .max_outputs = 1,
    .same_type = INPUT_BIT(3),
    .value_inputs = INPUT_BIT(2),
    .updated_input = INPUT_BIT(3),
    .shape = append_shape,
    .run = append_run,
};
