/* Between tensors and maps: ZipMap, DictVectorizer and CastMap. */
#include "tensor/maps.h"

#include "ops/math/number_text.h"
#include "ops/ml/ml.h"

/* The keys that an attribute lists. */
struct key_list {
    struct view keys;
    /* Of the distinct ones, in the order that a map has them. */
    int64_t *positions;
    int64_t distinct_count;
};

static frl_status read_keys(const struct node *node, const char *stem, struct region *region,
                            struct key_list *out)
{
    FRL_TRY(ml_list(node, stem, &out->keys));
    FRL_CHECK(ml_length(&out->keys) > 0 &&
                  (out->keys.dtype == FRL_INT64 || out->keys.dtype == FRL_STRING),
              FRL_BAD_MODEL, "it needs an attribute \"%s*\" of integers or strings", stem);
    FRL_TRY(REGION_NEW(region, out->positions, ml_length(&out->keys)));
    out->distinct_count = keys_sort(&out->keys, out->positions);
    return FRL_OK;
}

static const void *key_at(const struct view *keys, int64_t position)
{
    return (const char *)keys->data + position * index_element_size(keys);
}

/* The position of a key in the list, or -1. */
static int64_t find_key(const struct key_list *list, const void *key)
{
    for (int64_t low = 0, high = list->distinct_count; low < high;) {
        const int64_t middle = (low + high) / 2;
        const int order =
            key_compare(list->keys.dtype, key, key_at(&list->keys, list->positions[middle]));

        if (order == 0)
            return list->positions[middle];
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    return -1;
}

static frl_status zip_parse(const struct node *node, struct region *region, void *params)
{
    return read_keys(node, "classlabels_", region, params);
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
                   key_at(&labels->keys, labels->positions[i]), key_size);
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

static frl_status check_map(const struct tensor *input, frl_dtype key_dtype)
{
    OP_CHECK(input->kind == FRL_KIND_MAP && tensor_key_dtype(input) == key_dtype,
             "the input must be a map from %s, not %s", frl_dtype_name(key_dtype),
             tensor_format(input).text);
    return FRL_OK;
}

static frl_status vectorizer_parse(const struct node *node, struct region *region, void *params)
{
    const struct attribute *strings = attribute_find(node, "string_vocabulary");

    return read_keys(node, strings && strings->count ? strings->name : "int64_vocabulary", region,
                     params);
}

static frl_status vectorizer_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                      struct tensor **outputs)
{
    const struct key_list *vocabulary = call->params;
    const int64_t width = ml_length(&vocabulary->keys), size = index_element_size(call->inputs);

    FRL_TRY(check_map(inputs[0], vocabulary->keys.dtype));
    FRL_TRY(tensor_create(call->inputs->dtype, &(struct shape){2, {1, width}}, &outputs[0]));
    const frl_map map = maps_entries(inputs[0], 0);
    const struct view keys = {vocabulary->keys.dtype, .data = (void *)map.keys};
    char *columns = outputs[0]->view.data;

    index_fill(columns, width, NULL, size);
    for (int64_t i = 0; i < (int64_t)map.count; i++) {
        const int64_t column = find_key(vocabulary, key_at(&keys, i));

        if (column >= 0)
            index_move(columns + column * size, (const char *)map.values + i * size, size);
    }
    /* A word that is listed twice has its value in each of its columns. */
    for (int64_t i = 0; vocabulary->distinct_count < width && i < width; i++)
        memmove(columns + i * size,
                columns + find_key(vocabulary, key_at(&vocabulary->keys, i)) * size, (size_t)size);
    return tensor_own_strings(outputs[0]);
}

const struct op op_dict_vectorizer = {
    ML_UNARY("DictVectorizer", 1),          .flags = OP_ANY_KIND,
    .params_size = sizeof(struct key_list), .parse = vectorizer_parse,
    .evaluate = vectorizer_evaluate,
};

struct cast_map_params {
    frl_dtype dtype;
    int is_sparse;
    int64_t width; /* if it is sparse */
};

static frl_status cast_map_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const targets[] = {"TO_FLOAT", "TO_STRING", "TO_INT64", NULL};
    static const frl_dtype dtypes[] = {FRL_FLOAT32, FRL_STRING, FRL_INT64};
    static const char *const forms[] = {"DENSE", "SPARSE", NULL};
    struct cast_map_params *cast = params;
    int target = 0;

    cast->width = 1;
    FRL_TRY(attribute_choice(node, "cast_to", targets, &target));
    FRL_TRY(attribute_choice(node, "map_form", forms, &cast->is_sparse));
    FRL_TRY(attribute_int(node, "max_map", &cast->width));
    FRL_CHECK(!cast->is_sparse || cast->width > 0, FRL_BAD_MODEL, "max_map must be above 0");
    cast->dtype = dtypes[target];
    return FRL_OK;
}

static frl_status cast_value(const struct view *values, int64_t index, struct region *characters,
                             const struct view *output, int64_t column)
{
    const frl_string *texts = values->data;
    struct parsed_number number = {0};

    if (output->dtype == FRL_STRING && values->dtype == FRL_STRING) {
        ((frl_string *)output->data)[column] = texts[index];
        return FRL_OK;
    }
    if (output->dtype == FRL_STRING)
        return number_to_text(values, index, SIX_DECIMALS, characters,
                              (frl_string *)output->data + column);
    if (values->dtype == FRL_STRING)
        FRL_TRY(number_from_text(texts[index], &number));
    else
        number.real = element_get(values->dtype, values->data, index);
    if (number.is_integer)
        element_set_int(output->dtype, output->data, column, number.integer);
    else
        element_set(output->dtype, output->data, column, number.real);
    return FRL_OK;
}

static frl_status cast_map_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                    struct tensor **outputs)
{
    REGION_SCOPE(characters);
    const struct cast_map_params *cast = call->params;

    FRL_TRY(check_map(inputs[0], FRL_INT64));
    const frl_map map = maps_entries(inputs[0], 0);
    const struct view values = {call->inputs->dtype, .data = (void *)map.values};
    const int64_t *keys = map.keys, width = cast->is_sparse ? cast->width : (int64_t)map.count;

    FRL_TRY(tensor_create(cast->dtype, &(struct shape){2, {1, width}}, &outputs[0]));
    const struct view *output = &outputs[0]->view;

    index_fill(output->data, width, cast->dtype == FRL_STRING ? &(frl_string){"0.f", 3} : NULL,
               index_element_size(output));
    for (int64_t i = 0; i < (int64_t)map.count; i++) {
        const int64_t column = cast->is_sparse ? keys[i] : i;

        OP_CHECK(column >= 0, "the key %" PRId64 " is negative", column);
        if (column < width)
            FRL_TRY(cast_value(&values, i, &characters, output, column), "key %" PRId64, keys[i]);
    }
    return tensor_own_strings(outputs[0]);
}

const struct op op_cast_map = {
    ML_UNARY("CastMap", 1),  .dtypes = DTYPE_BIT(FRL_FLOAT32) | DTYPE_BIT(FRL_STRING),
    .flags = OP_ANY_KIND,    .params_size = sizeof(struct cast_map_params),
    .parse = cast_map_parse, .evaluate = cast_map_evaluate,
};
