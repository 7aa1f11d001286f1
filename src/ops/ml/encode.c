/* Looking up categories: LabelEncoder, CategoryMapper and OneHotEncoder. */
#include <math.h>

#include "base/containers/map.h"
#include "ops/ml/ml.h"
#include "ops/real.h"

enum {
    /* So many elements are looked up at a time, in loops that each do one thing. */
    BATCH = 256,
    /* So few searches go past their first slot that their end is predicted. */
    FEWEST_SLOTS_PER_KEY = 4
};

struct slot {
    int64_t code;
    int64_t position; /* -1 if the slot is empty */
};

/* Finds the position of a key in a list; the last, if it is repeated. */
struct key_index {
    struct view keys;
    struct map strings; /* its values point into the keys */
    /* Numbers are hashed by the high bits of a product. */
    struct slot *slots;
    uint64_t multiplier;
    int bits;
};

/* Equal numbers have one code, and so have all NaNs. As an integer, a float is truncated. */
static void codes_of(const struct key_index *index, const struct view *view, int64_t first,
                     int64_t count, int64_t *codes)
{
    const void *elements = (const char *)view->data + first * index_element_size(view);
    double reals[BATCH];

    if (!dtype_in(view->dtype, DTYPES_FLOAT)) {
        dtype_convert(FRL_INT64, codes, view->dtype, elements, count);
        return;
    }
    dtype_convert(FRL_FLOAT64, reals, view->dtype, elements, count);
    if (dtype_in(index->keys.dtype, DTYPES_FLOAT)) {
        for (int64_t i = 0; i < count; i++)
            reals[i] = isnan(reals[i]) ? NAN : reals[i] + 0.0;
        memcpy(codes, reals, (size_t)count * sizeof *codes);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        codes[i] =
            fabs(reals[i]) < 0x1p63 ? (int64_t)reals[i] : element_get_int(FRL_FLOAT64, reals, i);
}

/* The slot that holds the code, or else the empty one in which it belongs. */
static inline struct slot *slot_of(const struct key_index *index, int64_t code)
{
    const uint64_t last = (UINT64_C(1) << index->bits) - 1;
    uint64_t hash = (uint64_t)code * index->multiplier;

    /* A product alone would crowd the keys of some regular steps. */
    hash = (hash ^ hash >> 32) * index->multiplier >> (64 - index->bits);
    /* One test for both ends, since a hit cannot be told from a miss beforehand. */
    while ((index->slots[hash].code ^ code) & ~(index->slots[hash].position >> 63))
        hash = (hash + 1) & last;
    return &index->slots[hash];
}

static frl_status index_keys(struct region *region, const struct view *keys, struct key_index *out)
{
    const int64_t count = ml_length(keys);

    out->keys = *keys;
    for (int64_t i = 0; keys->dtype == FRL_STRING && i < count; i++) {
        frl_string *key = (frl_string *)keys->data + i;

        FRL_TRY(map_put(region, &out->strings, key->data, key->length, key));
    }
    if (keys->dtype == FRL_STRING)
        return FRL_OK;
    /* Unknown to a file, which so cannot bring keys that collide. */
    out->multiplier = hash_bytes(&count, sizeof count) | 1;
    out->bits = 64 - __builtin_clzll((uint64_t)(FEWEST_SLOTS_PER_KEY * count + BATCH));
    FRL_TRY(REGION_NEW(region, out->slots, (int64_t)1 << out->bits));
    for (int64_t i = 0; i < (int64_t)1 << out->bits; i++)
        out->slots[i].position = -1;
    for (int64_t i = 0; i < count; i++) {
        int64_t code = 0;

        codes_of(out, keys, i, 1, &code);
        *slot_of(out, code) = (struct slot){code, i};
    }
    return FRL_OK;
}

/* Of at most a BATCH of the input's elements; -1 for one that is not a key. */
static void find_keys(const struct key_index *index, const struct view *input, int64_t first,
                      int64_t count, int64_t *restrict positions)
{
    if (input->dtype != FRL_STRING) {
        codes_of(index, input, first, count, positions);
        for (int64_t i = 0; i < count; i++)
            positions[i] = slot_of(index, positions[i])->position;
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const frl_string key = ((const frl_string *)input->data)[first + i];
        const frl_string *found = map_get(&index->strings, key.data, key.length);

        positions[i] = found ? found - (const frl_string *)index->keys.data : -1;
    }
}

struct mapping {
    struct key_index index;
    frl_dtype dtype;
    char *values; /* the one for what is not a key, and then one for each key */
};

/* The input's type picks one. LabelEncoder has only the first from opset 2 on. */
struct encoder_params {
    struct mapping mappings[2];
};

static frl_status read_fallback(const struct node *node, struct mapping *mapping)
{
    frl_dtype dtype = mapping->dtype;
    bool is_float = dtype_in(dtype, DTYPES_FLOAT);
    const char *name = is_float ? "default_float" : "default_int64";
    struct view given;

    if (dtype == FRL_STRING) {
        name = "default_string";
        *(frl_string *)mapping->values = (frl_string){"_Unused", strlen("_Unused")};
    } else {
        element_set(dtype, mapping->values, 0, is_float ? -0.0 : -1);
    }
    if (attribute_find(node, "default_tensor"))
        name = "default_tensor";
    FRL_TRY(ml_list(node, name, &given));
    if (given.dtype == FRL_UNDEFINED)
        return FRL_OK;
    FRL_CHECK(ml_length(&given) == 1 && dtype_class(given.dtype) == dtype_class(dtype),
              FRL_BAD_MODEL, "the attribute \"%s\" must be one %s", name, frl_dtype_name(dtype));
    if (dtype == FRL_STRING)
        *(frl_string *)mapping->values = *(const frl_string *)given.data;
    else
        dtype_convert(dtype, mapping->values, given.dtype, given.data, 1);
    return FRL_OK;
}

static frl_status make_mapping(const struct node *node, struct region *region,
                               const struct view *keys, const struct view *values,
                               struct mapping *out)
{
    int64_t *words = NULL; /* aligned for any type */

    FRL_CHECK(keys->dtype != FRL_UNDEFINED && values->dtype != FRL_UNDEFINED, FRL_BAD_MODEL,
              "its keys or its values are missing");
    FRL_CHECK(ml_length(keys) == ml_length(values), FRL_BAD_MODEL,
              "it has %" PRId64 " keys and %" PRId64 " values", ml_length(keys), ml_length(values));
    out->dtype = values->dtype;
    FRL_TRY(
        REGION_NEW(region, words, (view_bytes(values) + sizeof(frl_string)) / sizeof *words + 1));
    out->values = (char *)words;
    if (ml_length(values) > 0)
        memcpy(out->values + index_element_size(values), values->data, view_bytes(values));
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
    call->outputs[0] = (struct view){mapping->dtype, call->inputs[0].shape, NULL};
    return FRL_OK;
}

static frl_status encoder_run(const struct op_call *call)
{
    const struct mapping *mapping = NULL;
    char *output = call->outputs[0].data;
    int64_t count = shape_count(&call->inputs[0].shape);
    int64_t size = index_element_size(call->outputs);

    FRL_TRY(pick_mapping(call, &mapping));
    const char *values = mapping->values + size;

    for (int64_t first = 0; first < count; first += BATCH) {
        const int64_t length = min64(count - first, BATCH);
        int64_t found[BATCH];

        find_keys(&mapping->index, call->inputs, first, length, found);
        for (int64_t i = 0; i < length; i++)
            index_move(output + (first + i) * size, values + found[i] * size, size);
    }
    return FRL_OK;
}

#define ENCODER(title, opset, parser, ...)                                                       \
    {                                                                                            \
        ML_UNARY(title, opset), .dtypes = DTYPES_NUMBER | DTYPE_BIT(FRL_STRING),                 \
                                .params_size = sizeof(struct encoder_params), .parse = (parser), \
                                .shape = encoder_shape, .run = encoder_run, __VA_ARGS__          \
    }

const struct op op_category_mapper = ENCODER("CategoryMapper", 1, mapper_parse);
const struct op op_label_encoder = ENCODER("LabelEncoder", 1, classes_parse);
const struct op op_label_encoder_2 =
    ENCODER("LabelEncoder", 2, pairs_parse, .version_of = &op_label_encoder);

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
    for (int64_t first = 0; first < count; first += BATCH) {
        const int64_t length = min64(count - first, BATCH), width = ml_length(&one_hot->index.keys);
        int64_t found[BATCH];

        find_keys(&one_hot->index, input, first, length, found);
        /* As an integer, NaN would pass for category 0. */
        for (int64_t i = 0; dtype_in(input->dtype, DTYPES_FLOAT) && i < length; i++)
            found[i] |= -(int64_t)(isnan(real_get(input, first + i)) != 0);
        for (int64_t i = 0; !one_hot->allow_unknown && i < length; i++)
            OP_CHECK(found[i] >= 0, "element %" PRId64 " of the input is not one of the categories",
                     first + i);
        for (int64_t i = 0; i < length; i++) {
            /* A mask, and no branch: an unknown category writes a 0 in the first column. */
            const int64_t is_known = ~(found[i] >> 63);

            output[(first + i) * width + (found[i] & is_known)] = (float)-is_known;
        }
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
