/* Checking offsets, listing where their rows lie, and pooling each sequence. */
#include <math.h>
#include <string.h>

#include "ops/paddle/operators.h"

frl_status offsets_check_type(const struct view *offsets)
{
    OP_CHECK(offsets->dtype == FRL_INT64 && offsets->shape.rank == 1 && offsets->shape.dims[0] > 0,
             "the offsets must be a list of int64 that starts with 0, not %s",
             view_format(offsets).text);
    return FRL_OK;
}

static frl_status check_has_rows(const struct view *data)
{
    OP_CHECK(data->shape.rank > 0, "sequences must have rows, and cannot be a scalar");
    return FRL_OK;
}

frl_status offsets_check(const struct view *offsets, const struct view *data)
{
    FRL_TRY(offsets_check_type(offsets));
    const int64_t *bounds = offsets->data, count = offsets->shape.dims[0] - 1;

    OP_CHECK(bounds[0] == 0, "the offsets must start at 0, not at %" PRId64, bounds[0]);
    for (int64_t i = 0; i < count; i++)
        OP_CHECK(bounds[i] <= bounds[i + 1],
                 "the offsets must not fall, but %" PRId64 " follows %" PRId64
                 ". Are they lengths?",
                 bounds[i + 1], bounds[i]);
    if (!data)
        return FRL_OK;
    FRL_TRY(check_has_rows(data));
    OP_CHECK(bounds[count] == data->shape.dims[0],
             "the offsets must end at the number of rows, %" PRId64 ", not at %" PRId64,
             data->shape.dims[0], bounds[count]);
    return FRL_OK;
}

static frl_status check_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                 struct tensor **outputs)
{
    const struct view *data = &call->inputs[0];
    const bool is_given = inputs[1]->kind != FRL_KIND_ABSENT;

    FRL_TRY(is_given ? offsets_check(&call->inputs[1], data) : check_has_rows(data));
    if (is_given)
        return tensor_clone(inputs[1], NULL, &outputs[0]);
    FRL_TRY(tensor_create(FRL_INT64, &(struct shape){1, {2}}, &outputs[0]));
    memcpy(outputs[0]->view.data, (int64_t[]){0, data->shape.dims[0]}, 2 * sizeof(int64_t));
    return FRL_OK;
}

const struct op op_check_offsets = {
    PADDLE_OP("CheckOffsets", 2, 2, 1),
    .flags = OP_ANY_KIND,
    .evaluate = check_evaluate,
};

enum {
    OWNERS,
    POSITIONS,
    STARTS,
    LENGTHS,
    STEPS,
    LIST_COUNT
};

static frl_status rows_parse(const struct node *node, struct region *region, void *room)
{
    *(int64_t *)room = -1;
    return attribute_int(node, "room", room);
}

static frl_status rows_shape(const struct op_call *call)
{
    FRL_TRY(offsets_check(&call->inputs[0], op_has_input(call, 1) ? &call->inputs[1] : NULL));
    const int64_t *bounds = call->inputs[0].data, count = call->inputs[0].shape.dims[0] - 1;
    const int64_t room = *(const int64_t *)call->params;
    int64_t longest = 0;

    for (int64_t i = 0; i < count; i++)
        longest = max64(longest, bounds[i + 1] - bounds[i]);
    OP_CHECK(room < 0 || longest <= room,
             "a sequence of %" PRId64 " does not fit the padded length, %" PRId64, longest, room);
    const int64_t sizes[] = {bounds[count], bounds[count], count, count, max64(longest, room)};

    for (int i = 0; i < LIST_COUNT; i++)
        call->outputs[i] = (struct view){FRL_INT64, {1, {sizes[i]}}};
    return FRL_OK;
}

static frl_status rows_run(const struct op_call *call)
{
    const int64_t *bounds = call->inputs[0].data;
    int64_t *lists[LIST_COUNT];

    for (int i = 0; i < LIST_COUNT; i++)
        lists[i] = call->outputs[i].data;
    for (int64_t i = 0; i < call->outputs[STARTS].shape.dims[0]; i++) {
        lists[STARTS][i] = bounds[i];
        lists[LENGTHS][i] = bounds[i + 1] - bounds[i];
        for (int64_t row = bounds[i]; row < bounds[i + 1]; row++) {
            lists[OWNERS][row] = i;
            lists[POSITIONS][row] = row - bounds[i];
        }
    }
    for (int64_t i = 0; i < call->outputs[STEPS].shape.dims[0]; i++)
        lists[STEPS][i] = i;
    return FRL_OK;
}

const struct op op_sequence_rows = {
    PADDLE_OP("SequenceRows", 1, 2, LIST_COUNT),
    .value_inputs = INPUT_BIT(0),
    .shape_inputs = INPUT_BIT(1),
    .params_size = sizeof(int64_t),
    .parse = rows_parse,
    .shape = rows_shape,
    .run = rows_run,
};

enum pool_kind {
    POOL_SUM,
    POOL_AVERAGE,
    POOL_SQRT,
    POOL_MAX,
    POOL_FIRST,
    POOL_LAST
};

struct pool_params {
    int kind;
    float empty;
};

static frl_status pool_parse(const struct node *node, struct region *region, void *out)
{
    static const char *const kinds[] = {"SUM", "AVERAGE", "SQRT", "MAX", "FIRST", "LAST", NULL};
    struct pool_params *params = out;

    FRL_TRY(attribute_choice(node, "kind", kinds, &params->kind));
    return attribute_float(node, "empty", &params->empty);
}

static frl_status pool_shape(const struct op_call *call)
{
    FRL_TRY(check_has_rows(&call->inputs[0]));
    FRL_TRY(offsets_check_type(&call->inputs[1]));
    call->outputs[0] = (struct view){call->inputs[0].dtype, call->inputs[0].shape};
    call->outputs[0].shape.dims[0] = call->inputs[1].shape.dims[0] - 1;
    return FRL_OK;
}

static void pool_rows(int kind, const float *restrict rows, int64_t count, int64_t width,
                      float *restrict out)
{
    const float divisor = kind == POOL_SQRT ? sqrtf((float)count) : (float)count;

    memcpy(out, rows + (kind == POOL_LAST ? count - 1 : 0) * width, (size_t)width * sizeof *out);
    for (int64_t row = 1; row < count && kind <= POOL_MAX; row++) {
        const float *next = rows + row * width;

        for (int64_t i = 0; i < width && kind == POOL_MAX; i++)
            out[i] = next[i] > out[i] ? next[i] : out[i];
        for (int64_t i = 0; i < width && kind != POOL_MAX; i++)
            out[i] += next[i];
    }
    for (int64_t i = 0; i < width && (kind == POOL_AVERAGE || kind == POOL_SQRT); i++)
        out[i] /= divisor;
}

static frl_status pool_run(const struct op_call *call)
{
    const struct pool_params *params = call->params;
    const struct shape *shape = &call->outputs[0].shape;
    const int64_t *bounds = call->inputs[1].data, width = shape_span(shape, 1, shape->rank);
    float *out = call->outputs[0].data;

    FRL_TRY(offsets_check(&call->inputs[1], &call->inputs[0]));
    for (int64_t i = 0; i < shape->dims[0]; i++, out += width) {
        const int64_t count = bounds[i + 1] - bounds[i];

        if (count > 0)
            pool_rows(params->kind, (const float *)call->inputs[0].data + bounds[i] * width, count,
                      width, out);
        for (int64_t j = 0; j < width && count == 0; j++)
            out[j] = params->empty;
    }
    return FRL_OK;
}

const struct op op_sequence_pool = {
    PADDLE_OP("SequencePool", 2, 2, 1),
    .dtypes = DTYPES_SINGLE,
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct pool_params),
    .parse = pool_parse,
    .shape = pool_shape,
    .run = pool_run,
};
