/* The private operator that turns each form of attention mask into one to add to the scores. */
#include <float.h>
#include <math.h>

#include "ops/arguments.h"
#include "ops/contrib/contrib.h"

enum {
    QUERY,
    NEW_KEYS,
    ALL_KEYS,
    MASK
};

enum {
    CHUNK = 256
};

struct mask_params {
    bool unidirectional;
    float filter;
};

static frl_status mask_parse(const struct node *node, struct region *region, void *params)
{
    struct mask_params *mask = params;

    mask->filter = -10000;
    FRL_TRY(attribute_float(node, "mask_filter_value", &mask->filter));
    return attribute_bool(node, "unidirectional", &mask->unidirectional);
}

/* A list holds the ends, then either the starts or offsets that only packed batches use. */
static bool is_mask_form(const struct shape *mask, int64_t batch, int64_t queries, int64_t keys)
{
    const int64_t *dims = mask->dims;

    if (mask->rank == 1)
        return dims[0] == batch || dims[0] == 2 * batch || dims[0] == 3 * batch + 2;
    if (mask->rank == 2)
        return shape_broadcasts_to(mask, &(struct shape){2, {batch, keys}});
    return shape_equal(mask, &(struct shape){3, {batch, queries, keys}});
}

static frl_status mask_shape(const struct op_call *call)
{
    const struct mask_params *params = call->params;
    const struct view *query = &call->inputs[QUERY];
    const struct view *mask = &call->inputs[MASK];
    int64_t batch = query->shape.dims[0];
    int64_t queries = query->shape.dims[2];
    int64_t keys = call->inputs[ALL_KEYS].shape.dims[2];
    struct shape output = {4, {1, 1, 1, keys}};

    /* ONNX Runtime's providers differ on which keys then come before a query. */
    FRL_CHECK(!params->unidirectional || queries == 1 ||
                  call->inputs[NEW_KEYS].shape.dims[2] == queries,
              FRL_UNSUPPORTED,
              "unidirectional is not supported with unequal numbers of queries and new keys");
    if (op_has_input(call, MASK)) {
        FRL_TRY(argument_check_dtype(mask, DTYPE_BIT(FRL_INT32), "a mask"));
        FRL_CHECK(mask->shape.rank != 4, FRL_UNSUPPORTED, "a mask of rank 4 is not supported");
        OP_CHECK(is_mask_form(&mask->shape, batch, queries, keys),
                 "the mask %s does not fit a batch of %" PRId64 " with %" PRId64
                 " queries and %" PRId64 " keys",
                 shape_format(&mask->shape).text, batch, queries, keys);
        output.dims[0] = batch;
        output.dims[2] = mask->shape.rank == 3 ? queries : output.dims[2];
    }
    call->outputs[0] = (struct view){query->dtype, output, NULL};
    return FRL_OK;
}

/* What one query may see: the keys from `start` to `end` whose flags are positive. */
struct sight {
    const int32_t *flags;
    int64_t flag_step;
    int64_t start, end;
};

static struct sight sight_of(const struct op_call *call, int64_t item, int64_t query)
{
    static const int32_t visible = 1;
    const struct shape *shape = &call->inputs[MASK].shape;
    const int32_t *mask = call->inputs[MASK].data;
    int64_t batch = call->inputs[QUERY].shape.dims[0];
    int64_t keys = call->inputs[ALL_KEYS].shape.dims[2];
    struct sight sight = {&visible, 0, 0, keys};

    if (shape->rank == 1) {
        sight.end = mask[item];
        sight.start = shape->dims[0] == 2 * batch ? mask[batch + item] : 0;
    } else if (shape->rank == 2) {
        sight.flags = mask + (shape->dims[0] == 1 ? 0 : item) * shape->dims[1];
        sight.flag_step = shape->dims[1] > 1;
    } else if (shape->rank == 3) {
        sight.flags = mask + (item * shape->dims[1] + query) * keys;
        sight.flag_step = 1;
    }
    return sight;
}

/* Finite, so that a row that is wholly masked gives no NaN. */
static float lowest_of(frl_dtype dtype)
{
    if (dtype == FRL_FLOAT16)
        return -65504;
    return dtype == FRL_BFLOAT16 ? -0x1.FEp127F : -FLT_MAX;
}

static frl_status mask_run(const struct op_call *call)
{
    const struct mask_params *params = call->params;
    const struct view *output = &call->outputs[0];
    const int64_t *dims = output->shape.dims;
    int64_t size = (int64_t)frl_dtype_size(output->dtype);
    float filter = fmaxf(params->filter, lowest_of(output->dtype));
    float chunk[CHUNK];

    for (int64_t row = 0; row < dims[0] * dims[2]; row++) {
        struct sight sight = sight_of(call, row / dims[2], row % dims[2]);

        for (int64_t first = 0; first < dims[3]; first += CHUNK) {
            int64_t count = min64(CHUNK, dims[3] - first);

            for (int64_t key = first; key < first + count; key++) {
                bool seen =
                    key >= sight.start && key < sight.end && sight.flags[key * sight.flag_step] > 0;

                chunk[key - first] = seen ? 0 : filter;
            }
            dtype_convert(output->dtype, (char *)output->data + (row * dims[3] + first) * size,
                          FRL_FLOAT32, chunk, count);
        }
    }
    return FRL_OK;
}

const struct op op_score_mask = {
    .name = "ScoreMask",
    .min_inputs = 3,
    .max_inputs = 4,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .shape_inputs = INPUT_BIT(QUERY) | INPUT_BIT(NEW_KEYS) | INPUT_BIT(ALL_KEYS),
    .params_size = sizeof(struct mask_params),
    .parse = mask_parse,
    .shape = mask_shape,
    .run = mask_run,
};
