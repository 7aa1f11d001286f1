/* Writing an inference's reply. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "serve/protocol.h"

/* A copy of the elements as another type. */
static frl_status convert(const struct array *array, frl_dtype dtype, frl_tensor *out, void **data)
{
    SCOPED_TENSOR source = {0};

    FRL_TRY(frl_tensor_wrap(array->dtype, array->shape, array->rank, (void *)array->data, &source));
    FRL_TRY(frl_tensor_convert(source, dtype, out));
    return frl_tensor_data(*out, data);
}

static void write_element(struct buffer *out, frl_dtype dtype, const void *data, size_t i)
{
    if (dtype == FRL_FLOAT32)
        buffer_add_float(out, ((const float *)data)[i]);
    else if (dtype == FRL_FLOAT64)
        buffer_add_double(out, ((const double *)data)[i]);
    else if (dtype == FRL_INT64)
        buffer_add_integer(out, ((const int64_t *)data)[i]);
    else if (dtype == FRL_UINT64)
        buffer_print(out, "%" PRIu64, ((const uint64_t *)data)[i]);
    else if (dtype == FRL_BOOL)
        buffer_print(out, "%s", ((const uint8_t *)data)[i] ? "true" : "false");
    else
        buffer_add_string(out, ((const frl_string *)data)[i].data,
                          ((const frl_string *)data)[i].length);
}

static frl_status write_data(struct buffer *out, const struct array *array)
{
    SCOPED_TENSOR wide = {0};
    frl_dtype dtype = array->dtype;
    void *data = (void *)array->data;

    if (dtype == FRL_FLOAT16 || dtype == FRL_BFLOAT16)
        dtype = FRL_FLOAT32;
    else if (dtype != FRL_FLOAT32 && dtype != FRL_BOOL && frl_dtype_size(dtype) < sizeof(int64_t))
        dtype = FRL_INT64;
    if (dtype != array->dtype)
        FRL_TRY(convert(array, dtype, &wide, &data));
    BUFFER_ADD(out, ",\"data\":[");
    for (size_t i = 0; i < array->count; i++) {
        buffer_add(out, ",", i > 0);
        write_element(out, dtype, data, i);
    }
    BUFFER_ADD(out, "]");
    return FRL_OK;
}

static void write_bytes(struct buffer *out, const struct array *array)
{
    const frl_string *strings = array->data;

    if (array->dtype != FRL_STRING)
        buffer_add(out, array->data, array->count * frl_dtype_size(array->dtype));
    for (size_t i = 0; array->dtype == FRL_STRING && i < array->count; i++) {
        buffer_add(out, &(uint32_t){(uint32_t)strings[i].length}, sizeof(uint32_t));
        buffer_add(out, strings[i].data, strings[i].length);
    }
}

struct score {
    double value;
    int64_t index;
};

static int best_first(const void *left, const void *right)
{
    const struct score *a = left, *b = right;
    const double x = isnan(a->value) ? -INFINITY : a->value,
                 y = isnan(b->value) ? -INFINITY : b->value;

    return x != y ? (x < y) - (x > y) : (a->index > b->index) - (a->index < b->index);
}

/* Replaces the last axis by its best, as strings "value:index". */
static frl_status classify(struct array *array, int64_t classes, struct region *region)
{
    SCOPED_TENSOR wide = {0};
    struct score *scores = NULL;
    frl_string *strings = NULL;
    void *values = NULL;
    char text[400];

    FRL_CHECK(array->dtype != FRL_STRING && array->rank > 0 && array->count > 0,
              FRL_INVALID_ARGUMENT, "only a list of numbers has a classification");
    const int64_t length = array->shape[array->rank - 1], rows = (int64_t)array->count / length;

    classes = min64(classes, length);
    FRL_TRY(convert(array, FRL_FLOAT64, &wide, &values));
    FRL_TRY(REGION_NEW(region, scores, length));
    FRL_TRY(REGION_NEW(region, strings, rows * classes));
    array->dtype = FRL_STRING;
    array->shape[array->rank - 1] = classes;
    array->count = (size_t)(rows * classes);
    array->data = strings;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < length; i++)
            scores[i] = (struct score){((double *)values)[row * length + i], i};
        qsort(scores, (size_t)length, sizeof *scores, best_first);
        for (int64_t i = 0; i < classes; i++, strings++) {
            strings->length = (size_t)snprintf(text, sizeof text, "%f:%" PRId64, scores[i].value,
                                               scores[i].index);
            FRL_TRY(region_string(region, text, strings->length, &strings->data));
        }
    }
    return FRL_OK;
}

static frl_status write_output(struct array array, const struct wanted_output *wanted,
                               struct buffer *out, struct buffer *binary)
{
    REGION_SCOPE(scratch);
    const size_t before = binary->size;

    if (wanted->classes)
        FRL_TRY(classify(&array, wanted->classes, &scratch));
    buffer_add_field(out, ",\"datatype\":", datatype_name(array.dtype));
    BUFFER_ADD(out, ",\"shape\":");
    buffer_add_shape(out, array.shape, array.rank);
    if (!wanted->is_binary)
        return write_data(out, &array);
    write_bytes(binary, &array);
    buffer_print(out, ",\"parameters\":{\"binary_data_size\":%zu}", binary->size - before);
    return FRL_OK;
}

frl_status response_write(const struct response *response, struct buffer *out, size_t *json_bytes)
{
    __attribute__((cleanup(buffer_free))) struct buffer binary = {0};
    const struct inference *inference = response->inference;
    bool has_binary = false, is_first = true;

    buffer_add_field(out, "{\"model_name\":", response->model);
    buffer_add_field(out, ",\"model_version\":", response->version);
    if (inference->id.data) {
        BUFFER_ADD(out, ",\"id\":");
        buffer_add_string(out, inference->id.data, inference->id.length);
    }
    BUFFER_ADD(out, ",\"outputs\":[");
    for (size_t i = 0; i < inference->output_count; i++) {
        const struct wanted_output *wanted = &inference->outputs[i];
        const char *name = response->signature->outputs[wanted->index].name;

        if (response->outputs[i].dtype == FRL_UNDEFINED)
            continue;
        buffer_add_field(out, is_first ? "{\"name\":" : ",{\"name\":", name);
        FRL_TRY(write_output(response->outputs[i], wanted, out, &binary), "output \"%s\"", name);
        BUFFER_ADD(out, "}");
        has_binary |= wanted->is_binary;
        is_first = false;
    }
    BUFFER_ADD(out, "]}");
    *json_bytes = has_binary ? out->size : 0;
    buffer_add(out, binary.data, binary.size);
    return out->has_failed || binary.has_failed ? FRL_OUT_OF_MEMORY : FRL_OK;
}
