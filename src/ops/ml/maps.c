/* Between tensors and maps: ZipMap, DictVectorizer and CastMap. */
#include "tensor/maps.h"

#include "ops/ml/ml.h"

/* The keys that an attribute lists. */
struct key_list {
    struct view keys;
    /* Of the distinct ones, in the order that a map has them. */
    int64_t *positions;
    int64_t distinct_count;
};

static frl_status read_keys(const struct node *node, const char *stem, struct view *out)
{
    FRL_TRY(ml_list(node, stem, out));
    FRL_CHECK(ml_length(out) == 0 || out->dtype == FRL_INT64 || out->dtype == FRL_STRING,
              FRL_BAD_MODEL, "the attribute \"%s*\" must hold integers or strings", stem);
    return FRL_OK;
}

static frl_status zip_parse(const struct node *node, struct region *region, void *params)
{
    struct key_list *labels = params;

    FRL_TRY(read_keys(node, "classlabels_", &labels->keys));
    FRL_CHECK(ml_length(&labels->keys) > 0, FRL_BAD_MODEL, "it has no class labels");
    FRL_TRY(REGION_NEW(region, labels->positions, ml_length(&labels->keys)));
    labels->distinct_count = keys_sort(&labels->keys, labels->positions);
    return FRL_OK;
}

/* All of the maps share one list of keys. */
static frl_status zip_evaluate(const struct op_call *call, struct tensor *const *inputs,
                               struct tensor **outputs)
{
    const struct key_list *labels = call->params;
    const int64_t width = ml_length(&labels->keys), count = labels->distinct_count;
    const int64_t key_size = index_element_size(&labels->keys);
    const float *scores = call->inputs->data;
    int64_t rows = 0;

    FRL_TRY(ml_rows(call->inputs, &rows));
    OP_CHECK(ml_features(call->inputs) == width,
             "the input has %" PRId64 " columns, but there are %" PRId64 " class labels",
             ml_features(call->inputs), width);
    FRL_TRY(maps_create(&(struct maps_layout){FRL_KIND_MAP_SEQUENCE, labels->keys.dtype,
                                              FRL_FLOAT32, count, rows * count, rows},
                        &outputs[0]));
    struct tensor *const *parts = outputs[0]->items;
    struct map_span *spans = parts[MAP_SPANS]->view.data;
    float *values = parts[MAP_VALUES]->view.data;

    for (int64_t i = 0; i < count; i++)
        index_move((char *)parts[MAP_KEYS]->view.data + i * key_size,
                   (const char *)labels->keys.data + labels->positions[i] * key_size, key_size);
    for (int64_t row = 0; row < rows; row++) {
        spans[row] = (struct map_span){0, row * count, count};
        for (int64_t i = 0; i < count; i++)
            values[row * count + i] = scores[row * width + labels->positions[i]];
    }
    return tensor_own_strings(parts[MAP_KEYS]);
}

const struct op op_zip_map = {
    ML_UNARY("ZipMap", 1), .dtypes = DTYPE_BIT(FRL_FLOAT32), .params_size = sizeof(struct key_list),
    .parse = zip_parse,    .evaluate = zip_evaluate,
};
