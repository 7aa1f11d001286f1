/* A tensor's elements, from JSON or from bytes. A value that its type cannot hold is refused. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "serve/protocol.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)

struct filling {
    const struct array *array;
    struct region *region;
    char *data; /* NULL while the nesting is only checked */
    size_t done;
};

static bool is_half(frl_dtype dtype)
{
    return dtype == FRL_FLOAT16 || dtype == FRL_BFLOAT16;
}

static bool read_real(const json_t *value, frl_dtype dtype, void *out)
{
    /* From these on, rounding gives infinity. */
    const double bound = dtype == FRL_FLOAT16    ? 65520
                         : dtype == FRL_BFLOAT16 ? 0x1.ffp127
                         : dtype == FRL_FLOAT32  ? 0x1.ffffffp127
                                                 : INFINITY;
    const char *word = json_is_string(value) ? json_string_value(value) : "";
    double number = json_number_value(value);

    if (strcmp(word, "NaN") == 0)
        number = NAN;
    else if (strcmp(word + (*word == '-'), "Infinity") == 0)
        number = *word == '-' ? -INFINITY : INFINITY;
    else if (!json_is_number(value) || fabs(number) >= bound)
        return false;
    if (dtype == FRL_FLOAT32)
        *(float *)out = (float)number;
    else
        *(double *)out = number;
    return true;
}

static bool read_huge(const char *digits, uint64_t *out)
{
    char *end = NULL;

    errno = 0;
    *out = strtoull(digits, &end, 10);
    return *digits >= '0' && *digits <= '9' && !*end && errno == 0;
}

static bool read_integer(const json_t *value, frl_dtype dtype, void *out)
{
    const size_t bytes = frl_dtype_size(dtype);
    const bool is_signed = *frl_dtype_name(dtype) == 'i';
    const int64_t most = bytes == 8 ? INT64_MAX : (INT64_C(1) << (8 * bytes - is_signed)) - 1;
    const double real = json_real_value(value);

    if (dtype == FRL_UINT64 && json_is_string(value))
        return read_huge(json_string_value(value), out);
    if (!json_is_number(value) || real != trunc(real) || fabs(real) > 0x1p53)
        return false;
    const int64_t number = json_is_real(value) ? (int64_t)real : json_integer_value(value);

    memcpy(out, &number, bytes); /* little-endian */
    return number <= most && number >= (is_signed ? -most - 1 : 0);
}

static size_t stored_size(frl_dtype dtype)
{
    return is_half(dtype) ? sizeof(double) : frl_dtype_size(dtype);
}

static frl_status read_element(struct filling *filling, const json_t *value)
{
    const frl_dtype dtype = filling->array->dtype;
    void *out = filling->data + filling->done * stored_size(dtype);
    bool fits = false;

    if (dtype == FRL_STRING) {
        frl_string *text = out;

        fits = json_is_string(value);
        text->length = json_string_length(value);
        if (fits)
            FRL_TRY(region_string(filling->region, json_string_value(value), text->length,
                                  &text->data));
    } else if (dtype == FRL_BOOL) {
        fits = json_is_boolean(value);
        *(bool *)out = json_is_true(value);
    } else if (dtype == FRL_FLOAT32 || dtype == FRL_FLOAT64 || is_half(dtype)) {
        fits = read_real(value, dtype, out);
    } else {
        fits = read_integer(value, dtype, out);
    }
    REQUIRE(fits, "element %zu is not a value of %s", filling->done, datatype_name(dtype));
    filling->done++;
    return FRL_OK;
}

static frl_status read_list(struct filling *filling, const json_t *list)
{
    for (size_t i = 0; filling->data && i < json_array_size(list); i++)
        FRL_TRY(read_element(filling, json_array_get(list, i)));
    return FRL_OK;
}

static frl_status read_nested(struct filling *filling, const json_t *list, size_t axis)
{
    const struct array *array = filling->array;

    REQUIRE(axis < array->rank && json_is_array(list) &&
                json_array_size(list) == (size_t)array->shape[axis],
            "its data are nested, but not as its shape is: they differ at axis %zu", axis);
    if (axis + 1 == array->rank)
        return read_list(filling, list);
    for (size_t i = 0; i < json_array_size(list); i++)
        FRL_TRY(read_nested(filling, json_array_get(list, i), axis + 1));
    return FRL_OK;
}

frl_status tensor_from_json(const struct array *array, const json_t *data, struct region *region,
                            frl_tensor *out)
{
    const bool is_nested = json_is_array(json_array_get(data, 0));
    struct filling filling = {array, region};
    SCOPED_TENSOR wide = {0};

    REQUIRE(json_is_array(data) || array->rank == 0, "its \"data\" must be a list");
    if (is_nested)
        FRL_TRY(read_nested(&filling, data, 0));
    REQUIRE(is_nested || !json_is_array(data) || json_array_size(data) == array->count,
            "its shape has %zu elements, but its data have %zu", array->count,
            json_array_size(data));
    filling.data = region_alloc(region, array->count, stored_size(array->dtype));
    if (!filling.data)
        return FRL_OUT_OF_MEMORY;
    FRL_TRY(is_nested             ? read_nested(&filling, data, 0)
            : json_is_array(data) ? read_list(&filling, data)
                                  : read_element(&filling, data));
    if (!is_half(array->dtype))
        return frl_tensor_wrap(array->dtype, array->shape, array->rank, filling.data, out);
    FRL_TRY(frl_tensor_wrap(FRL_FLOAT64, array->shape, array->rank, filling.data, &wide));
    return frl_tensor_convert(wide, array->dtype, out);
}

/* Each is its length in four bytes, and then its text. */
static frl_status split_strings(const struct array *array, const char *bytes, size_t size,
                                struct region *region, frl_tensor *out)
{
    frl_string *strings = NULL;
    uint32_t length = 0;

    REQUIRE(array->count <= size / sizeof length, "%zu bytes cannot hold %zu strings", size,
            array->count);
    FRL_TRY(REGION_NEW(region, strings, array->count));
    for (size_t i = 0; i < array->count; i++) {
        REQUIRE(size >= sizeof length, "its bytes end before string %zu", i);
        memcpy(&length, bytes, sizeof length);
        REQUIRE(length <= size - sizeof length, "its bytes end within string %zu", i);
        strings[i] = (frl_string){bytes + sizeof length, length};
        bytes += sizeof length + length;
        size -= sizeof length + length;
    }
    REQUIRE(size == 0, "%zu bytes follow its last string", size);
    return frl_tensor_wrap(FRL_STRING, array->shape, array->rank, strings, out);
}

frl_status tensor_from_bytes(const struct array *array, const char *bytes, size_t size,
                             struct region *region, frl_tensor *out)
{
    const size_t element = frl_dtype_size(array->dtype);

    if (array->dtype == FRL_STRING)
        return split_strings(array, bytes, size, region, out);
    REQUIRE(size % element == 0 && size / element == array->count,
            "its shape has %zu elements of %zu bytes, but its binary_data_size is %zu",
            array->count, element, size);
    for (size_t i = 0; array->dtype == FRL_BOOL && i < size; i++)
        REQUIRE((unsigned char)bytes[i] <= 1, "element %zu is not a value of BOOL", i);
    return frl_tensor_import(array->dtype, array->shape, array->rank, (void *)bytes,
                             &(frl_import_options){sizeof(frl_import_options), .read_only = true},
                             out);
}

frl_status array_of_tensor(frl_tensor tensor, struct array *out)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    FRL_TRY(frl_tensor_get_info(tensor, &info));
    *out = (struct array){0};
    if (info.kind == FRL_KIND_ABSENT)
        return FRL_OK;
    REQUIRE(info.kind != FRL_KIND_SEQUENCE && !info.key_dtype && datatype_name(info.dtype),
            "the protocol cannot carry a %s of %s. Ask for other outputs",
            info.kind == FRL_KIND_DENSE ? "tensor" : frl_tensor_kind_name(info.kind),
            frl_dtype_name(info.dtype));
    *out = (struct array){info.dtype, info.rank, .count = info.count, .data = info.data};
    for (size_t axis = 0; axis < info.rank; axis++)
        out->shape[axis] = info.shape[axis];
    return FRL_OK;
}
