/* Looking up categories: LabelEncoder, CategoryMapper and OneHotEncoder. */
#include <math.h>

#include "base/map.h"
#include "ops/ml/ml.h"
#include "ops/real.h"

/* Finds the position of a key in a list; the last, if it is repeated. */
struct key_index {
    struct view keys;
    int64_t *codes; /* of keys that are numbers. The map's values point into it for strings too */
    struct map map;
};

/* Equal numbers have one code, and so have all NaNs. As an integer, a float is truncated. */
static int64_t code_of(const struct view *view, int64_t position, bool as_float)
{
    int64_t code = 0;

    if (dtype_in(view->dtype, DTYPES_INDEX))
        return index_read(view, position);
    if (!as_float)
        return element_get_int(view->dtype, view->data, position);
    double value = real_get(view, position);

    value = isnan(value) ? NAN : value + 0.0;
    memcpy(&code, &value, sizeof code);
    return code;
}

static frl_string key_at(const struct key_index *index, const struct view *view, int64_t position,
                         int64_t *code)
{
    if (view->dtype == FRL_STRING)
        return ((const frl_string *)view->data)[position];
    *code = code_of(view, position, dtype_in(index->keys.dtype, DTYPES_FLOAT));
    return (frl_string){(const char *)code, sizeof *code};
}

static frl_status index_keys(struct region *region, const struct view *keys, struct key_index *out)
{
    out->keys = *keys;
    FRL_TRY(REGION_NEW(region, out->codes, ml_length(keys)));
    for (int64_t i = 0; i < ml_length(keys); i++) {
        frl_string key = key_at(out, keys, i, &out->codes[i]);

        FRL_TRY(map_put(region, &out->map, key.data, key.length, &out->codes[i]));
    }
    return FRL_OK;
}

/* -1 if the input's element is not a key. */
static int64_t find_key(const struct key_index *index, const struct view *input, int64_t position)
{
    int64_t code = 0;
    frl_string key = key_at(index, input, position, &code);
    const int64_t *found = map_get(&index->map, key.data, key.length);

    return found ? found - index->codes : -1;
}

struct mapping {
    struct key_index index;
    struct view values;
    union {
        frl_string string;
        int64_t number; /* room for any */
    } fallback;         /* of the values' type */
};

/* The input's type picks one. LabelEncoder has only the first from opset 2 on. */
struct encoder_params {
    struct mapping mappings[2];
};

static frl_status read_fallback(const struct node *node, struct mapping *mapping)
{
    frl_dtype dtype = mapping->values.dtype;
    bool is_float = dtype_in(dtype, DTYPES_FLOAT);
    const char *name = is_float ? "default_float" : "default_int64";
    struct view given;

    if (dtype == FRL_STRING) {
        name = "default_string";
        mapping->fallback.string = (frl_string){"_Unused", strlen("_Unused")};
    } else {
        element_set(dtype, &mapping->fallback, 0, is_float ? -0.0 : -1);
    }
    if (attribute_find(node, "default_tensor"))
        name = "default_tensor";
    FRL_TRY(ml_list(node, name, &given));
    if (given.dtype == FRL_UNDEFINED)
        return FRL_OK;
    FRL_CHECK(ml_length(&given) == 1 && dtype_class(given.dtype) == dtype_class(dtype),
              FRL_BAD_MODEL, "the attribute \"%s\" must be one %s", name, frl_dtype_name(dtype));
    if (dtype == FRL_STRING)
        mapping->fallback.string = *(const frl_string *)given.data;
    else
        dtype_convert(dtype, &mapping->fallback, given.dtype, given.data, 1);
    return FRL_OK;
}

static frl_status make_mapping(const struct node *node, struct region *region,
                               const struct view *keys, const struct view *values,
                               struct mapping *out)
{
    FRL_CHECK(keys->dtype != FRL_UNDEFINED && values->dtype != FRL_UNDEFINED, FRL_BAD_MODEL,
              "its keys or its values are missing");
    FRL_CHECK(ml_length(keys) == ml_length(values), FRL_BAD_MODEL,
              "it has %" PRId64 " keys and %" PRId64 " values", ml_length(keys), ml_length(values));
    out->values = *values;
    FRL_TRY(read_fallback(node, out));
    return index_keys(region, keys, &out->index);
}

static frl_status map_both_ways(const struct node *node, struct region *region,
                                const struct view *strings, const struct view *integers,
                                struct encoder_params *encoder)
{
    FRL_TRY(make_mapping(node, region, strings, integers, &encoder->mappings[0]));
    return make_mapping(node, region, integers, strings, &encoder->mappings[1]);
}

static frl_status mapper_parse(const struct node *node, struct region *region, void *params)
{
    struct view strings;
    struct view integers;

    FRL_TRY(ml_list(node, "cats_strings", &strings));
    FRL_TRY(ml_list(node, "cats_int64s", &integers));
    return map_both_ways(node, region, &strings, &integers, params);
}

static frl_status classes_parse(const struct node *node, struct region *region, void *params)
{
    struct view strings;
    int64_t *positions = NULL;

    FRL_TRY(ml_list(node, "classes_strings", &strings));
    FRL_TRY(REGION_NEW(region, positions, ml_length(&strings)));
    for (int64_t i = 0; i < ml_length(&strings); i++)
        positions[i] = i;
    return map_both_ways(node, region, &strings,
                         &(struct view){FRL_INT64, strings.shape, positions}, params);
}

static frl_status pairs_parse(const struct node *node, struct region *region, void *params)
{
    struct view keys;
    struct view values;

    FRL_TRY(ml_list(node, "keys_", &keys));
    FRL_TRY(ml_list(node, "values_", &values));
    return make_mapping(node, region, &keys, &values, ((struct encoder_params *)params)->mappings);
}

static frl_status pick_mapping(const struct op_call *call, const struct mapping **out)
{
    const struct mapping *mappings = ((const struct encoder_params *)call->params)->mappings;
    frl_dtype dtype = call->inputs[0].dtype;

    *out = &mappings[dtype_class(mappings[0].index.keys.dtype) != dtype_class(dtype)];
    OP_CHECK(dtype_class((*out)->index.keys.dtype) == dtype_class(dtype),
             "the input is %s, but the keys are %s", frl_dtype_name(dtype),
             frl_dtype_name(mappings[0].index.keys.dtype));
    return FRL_OK;
}

static frl_status encoder_shape(const struct op_call *call)
{
    const struct mapping *mapping = NULL;

    FRL_TRY(pick_mapping(call, &mapping));
    call->outputs[0] = (struct view){mapping->values.dtype, call->inputs[0].shape, NULL};
    return FRL_OK;
}

static frl_status encoder_run(const struct op_call *call)
{
    const struct mapping *mapping = NULL;
    char *output = call->outputs[0].data;
    int64_t count = shape_count(&call->inputs[0].shape);
    int64_t size = index_element_size(call->outputs);

    FRL_TRY(pick_mapping(call, &mapping));
    for (int64_t i = 0; i < count; i++) {
        int64_t found = find_key(&mapping->index, call->inputs, i);
        const char *value = found < 0 ? (const char *)&mapping->fallback
                                      : (const char *)mapping->values.data + found * size;

        index_move(output + i * size, value, size);
    }
    return FRL_OK;
}

#define ENCODER(title, opset, parser)                                                            \
    {                                                                                            \
        ML_UNARY(title, opset), .dtypes = DTYPES_NUMBER | DTYPE_BIT(FRL_STRING),                 \
                                .params_size = sizeof(struct encoder_params), .parse = (parser), \
                                .shape = encoder_shape, .run = encoder_run,                      \
    }

const struct op op_category_mapper = ENCODER("CategoryMapper", 1, mapper_parse);
const struct op op_label_encoder = ENCODER("LabelEncoder", 1, classes_parse);
const struct op op_label_encoder_2 = ENCODER("LabelEncoder", 2, pairs_parse);

struct one_hot_params {
    struct key_index index;
    bool allow_unknown;
};

static frl_status one_hot_parse(const struct node *node, struct region *region, void *params)
{
    struct one_hot_params *one_hot = params;
    struct view categories;

    one_hot->allow_unknown = true;
    FRL_TRY(attribute_bool(node, "zeros", &one_hot->allow_unknown));
    FRL_TRY(ml_list(node, "cats_", &categories));
    FRL_CHECK(ml_length(&categories) > 0 &&
                  (categories.dtype == FRL_INT64 || categories.dtype == FRL_STRING),
              FRL_BAD_MODEL, "it needs categories that are integers or strings");
    return index_keys(region, &categories, &one_hot->index);
}

static frl_status one_hot_shape(const struct op_call *call)
{
    const struct view *categories = &((const struct one_hot_params *)call->params)->index.keys;
    const struct view *input = call->inputs;

    OP_CHECK((input->dtype == FRL_STRING) == (categories->dtype == FRL_STRING),
             "the input is %s, but the categories are %s", frl_dtype_name(input->dtype),
             frl_dtype_name(categories->dtype));
    call->outputs[0] = (struct view){FRL_FLOAT32, input->shape, NULL};
    return shape_append(&call->outputs[0].shape, ml_length(categories));
}

static frl_status one_hot_run(const struct op_call *call)
{
    const struct one_hot_params *one_hot = call->params;
    const struct view *input = call->inputs;
    float *output = call->outputs[0].data;
    int64_t count = shape_count(&input->shape);

    memset(output, 0, view_bytes(call->outputs));
    for (int64_t i = 0; i < count; i++) {
        /* As an integer, NaN would pass for category 0. */
        bool missing = dtype_in(input->dtype, DTYPES_FLOAT) && isnan(real_get(input, i));
        int64_t found = missing ? -1 : find_key(&one_hot->index, input, i);

        OP_CHECK(found >= 0 || one_hot->allow_unknown,
                 "element %" PRId64 " of the input is not one of the categories", i);
        if (found >= 0)
            output[i * ml_length(&one_hot->index.keys) + found] = 1;
    }
    return FRL_OK;
}

const struct op op_one_hot_encoder = {
    ML_UNARY("OneHotEncoder", 1),
    .dtypes = ML_NUMBERS | DTYPE_BIT(FRL_STRING),
    .params_size = sizeof(struct one_hot_params),
    .parse = one_hot_parse,
    .shape = one_hot_shape,
    .run = one_hot_run,
};
