/* TensorProto. Elements that lie in one run of bytes stay in the file until they are needed. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/onnx/reader.h"

enum {
    TENSOR_DIMS = 1,
    TENSOR_DTYPE = 2,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S = 5,
    TENSOR_STRINGS = 6,
    TENSOR_INT64S = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES = 10,
    TENSOR_UINT64S = 11,
    TENSOR_EXTERNAL = 13,
    TENSOR_LOCATION = 14,
};
enum {
    ENTRY_KEY = 1,
    ENTRY_VALUE
};

struct tensor_fields {
    const char *name;
    int64_t dtype;
    struct shape shape;
    struct wire raw;
    uint64_t listed_bytes; /* in the typed fields */
    bool external;
    const char *location;
    uint64_t offset;
    uint64_t length; /* 0 if it is not given */
};

static bool is_typed_field(uint64_t number)
{
    return (number >= TENSOR_FLOATS && number <= TENSOR_INT64S) || number == TENSOR_DOUBLES ||
           number == TENSOR_UINT64S;
}

static frl_status read_external_entry(struct onnx_reader *reader, struct wire message,
                                      struct tensor_fields *fields)
{
    const char *key = "";
    const char *value = "";
    char *end = NULL;

    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == ENTRY_KEY || field.number == ENTRY_VALUE)
            FRL_TRY(
                wire_name(field.body, reader->scratch, field.number == ENTRY_KEY ? &key : &value));
    }
    if (strcmp(key, "location") == 0)
        fields->location = value;
    if (strcmp(key, "offset") != 0 && strcmp(key, "length") != 0)
        return FRL_OK;
    errno = 0;
    int64_t number = strtoll(value, &end, 10);
    FRL_CHECK(errno == 0 && number >= 0 && !*end, FRL_BAD_MODEL, "an external %s is \"%s\"", key,
              value);
    *(*key == 'o' ? &fields->offset : &fields->length) = (uint64_t)number;
    return FRL_OK;
}

static frl_status read_fields(struct onnx_reader *reader, struct wire message,
                              struct tensor_fields *fields)
{
    for (struct wire_field field; wire_more(&message);) {
        uint64_t start = message.position;

        FRL_TRY(wire_field(&message, &field));
        for (int64_t dim = 0; field.number == TENSOR_DIMS && wire_more(&field.body);) {
            FRL_TRY(wire_varint(&field.body, &dim));
            FRL_TRY(shape_append(&fields->shape, dim));
        }
        if (field.number == TENSOR_DTYPE)
            fields->dtype = field.value;
        else if (field.number == TENSOR_NAME)
            FRL_TRY(wire_name(field.body, reader->kept, &fields->name));
        else if (field.number == TENSOR_RAW)
            fields->raw = field.body;
        else if (field.number == TENSOR_EXTERNAL)
            FRL_TRY(read_external_entry(reader, field.body, fields));
        else if (field.number == TENSOR_LOCATION)
            fields->external = field.value == 1;
        else if (is_typed_field(field.number))
            fields->listed_bytes += message.position - start;
    }
    return FRL_OK;
}

/* Where the typed fields' values go, one after the other. */
struct sink {
    char *next;
    size_t room;
};

static frl_status sink_take(struct sink *sink, size_t bytes, void **out)
{
    FRL_CHECK(bytes <= sink->room, FRL_BAD_MODEL, "it has more elements than its shape");
    *out = sink->next;
    sink->next += bytes;
    sink->room -= bytes;
    return FRL_OK;
}

static frl_status read_typed_field(struct onnx_reader *reader, struct wire_field field,
                                   frl_dtype dtype, struct sink *sink)
{
    void *place = NULL;

    FRL_CHECK((field.number == TENSOR_STRINGS) == (dtype == FRL_STRING), FRL_BAD_MODEL,
              "its elements are not of its type");
    if (field.number == TENSOR_STRINGS) {
        FRL_TRY(sink_take(sink, sizeof(frl_string), &place));
        return wire_string(field.body, reader->kept, place);
    }
    if (field.number == TENSOR_FLOATS || field.number == TENSOR_DOUBLES) {
        FRL_TRY(sink_take(sink, wire_size(&field.body), &place));
        return wire_bytes(&field.body, wire_size(&field.body), place);
    }
    size_t size = (size_t)min64((int64_t)frl_dtype_size(dtype), sizeof(int64_t));
    for (int64_t value = 0; wire_more(&field.body);) {
        FRL_TRY(wire_varint(&field.body, &value));
        FRL_TRY(sink_take(sink, size, &place));
        memcpy(place, &value, size);
    }
    return FRL_OK;
}

static frl_status read_listed(struct onnx_reader *reader, struct wire message,
                              const struct tensor_fields *fields, struct constant *constant)
{
    const struct view *view = &constant->view;
    int64_t count = shape_count(&view->shape);
    /* An entry holds a byte's worth of 2- or 4-bit elements, and one of any other type. */
    bool packed = dtype_bits(view->dtype) <= 4;

    /* Before allocating: a small file must not claim a huge tensor. */
    FRL_CHECK((uint64_t)count / 4 <= fields->listed_bytes, FRL_BAD_MODEL,
              "it has fewer elements than its shape");
    FRL_TRY(tensor_create(view->dtype, &view->shape, &constant->tensor));
    struct sink sink = {constant->tensor->view.data,
                        packed ? constant_stored_bytes(view->dtype, count) : view_bytes(view)};
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (is_typed_field(field.number))
            FRL_TRY(read_typed_field(reader, field, view->dtype, &sink));
    }
    FRL_CHECK(sink.room == 0, FRL_BAD_MODEL, "it has fewer elements than its shape");
    if (packed)
        constant_unpack(&constant->tensor->view);
    return constant_make_resident(constant);
}

/* Once for all the tensors that name it. */
static frl_status open_data(struct onnx_reader *reader, const char *location,
                            const struct source **out)
{
    FRL_AUTO(source) *source = NULL;

    *out = map_get(&reader->data_files, location, strlen(location));
    if (*out)
        return FRL_OK;
    FRL_TRY(format_open_data(reader->file, location, &source));
    FRL_TRY(module_keep_source(reader->module, source));
    *out = source;
    return map_put(reader->scratch, &reader->data_files, location, strlen(location), source);
}

static frl_status locate_elements(struct onnx_reader *reader, const struct tensor_fields *fields,
                                  struct constant *constant)
{
    uint64_t needed = constant_stored_bytes(constant->view.dtype, shape_count(&fields->shape));
    uint64_t given = wire_size(&fields->raw);

    FRL_CHECK(constant->view.dtype != FRL_STRING, FRL_BAD_MODEL, "strings cannot be raw data");
    constant->source = reader->file->source;
    constant->offset = fields->raw.position;
    if (fields->external) {
        FRL_TRY(open_data(reader, fields->location, &constant->source));
        constant->offset = fields->offset;
        given = fields->length ? fields->length : needed;
        FRL_CHECK(fields->offset + needed <= constant->source->size, FRL_BAD_MODEL,
                  "%s is truncated: it has %" PRIu64 " bytes, and needs at least %" PRIu64,
                  constant->source->name, constant->source->size, fields->offset + needed);
    }
    FRL_CHECK(given == needed, FRL_BAD_MODEL,
              "it has %" PRIu64 " bytes of data, but %s takes %" PRIu64, given,
              view_format(&constant->view).text, needed);
    return shape_count(&fields->shape) <= SMALL_CONSTANT ? constant_make_resident(constant)
                                                         : FRL_OK;
}

static frl_status make_constant(struct onnx_reader *reader, struct wire message,
                                const struct tensor_fields *fields, struct constant **out)
{
    FRL_CHECK(dtype_is_valid(fields->dtype), fields->dtype ? FRL_UNSUPPORTED : FRL_BAD_MODEL,
              "its element type, %" PRId64 ", is unknown", fields->dtype);
    frl_dtype dtype = (frl_dtype)fields->dtype;

    FRL_CHECK(shape_check(&fields->shape) == FRL_OK, FRL_BAD_MODEL, "%s", frl_last_error());
    FRL_TRY(module_add_constant(reader->module, dtype, &fields->shape, out));
    reader->module->weight_bytes += constant_stored_bytes(dtype, shape_count(&fields->shape));
    if (fields->external || wire_more(&fields->raw))
        return locate_elements(reader, fields, *out);
    return read_listed(reader, message, fields, *out);
}

frl_status onnx_read_tensor(struct onnx_reader *reader, struct wire message, const char **name,
                            struct constant **out)
{
    struct tensor_fields fields = {.name = "", .location = ""};

    FRL_TRY(read_fields(reader, message, &fields));
    FRL_TRY(make_constant(reader, message, &fields, out), "the weight \"%s\"", fields.name);
    *name = fields.name;
    return FRL_OK;
}

frl_status onnx_read_replaced(struct onnx_reader *reader, struct wire message, const char **name,
                              struct constant **out)
{
    const struct replacements *given = reader->file->replacements;
    struct tensor_fields fields = {.name = "", .location = ""};

    if (!given || given->count == 0)
        return FRL_OK;
    FRL_TRY(read_fields(reader, message, &fields));
    const struct replacement *found = map_get(&given->by_name, fields.name, strlen(fields.name));

    if (!found)
        return FRL_OK;
    const struct view *view = &found->tensor->view;

    FRL_CHECK(
        view->dtype == fields.dtype && shape_equal(&view->shape, &fields.shape),
        FRL_INVALID_ARGUMENT, "the weight \"%s\" is %s %s, and cannot be replaced by %s",
        fields.name,
        frl_dtype_name(dtype_is_valid(fields.dtype) ? (frl_dtype)fields.dtype : FRL_UNDEFINED),
        shape_format(&fields.shape).text, view_format(view).text);
    *name = fields.name;
    reader->module->weight_bytes += constant_stored_bytes(view->dtype, shape_count(&view->shape));
    reader->file->is_replaced[found - given->items] = true;
    return module_add_tensor(reader->module, found->tensor, out);
}

frl_status onnx_read_weight(struct onnx_reader *reader, struct wire message, bool sparse,
                            const char **name, struct constant **out)
{
    struct weight {
        uint64_t position;
        const char *name;
        struct constant *constant;
    } *weight = map_get(&reader->weights, &message.position, sizeof message.position);

    if (weight) {
        *name = weight->name;
        *out = weight->constant;
        return FRL_OK;
    }
    FRL_TRY((sparse ? onnx_read_sparse : onnx_read_tensor)(reader, message, name, out));
    if (reader->call_depth == 0)
        return FRL_OK;
    FRL_TRY(REGION_NEW(reader->scratch, weight, 1));
    *weight = (struct weight){message.position, *name, *out};
    return map_put(reader->scratch, &reader->weights, &weight->position, sizeof weight->position,
                   weight);
}
