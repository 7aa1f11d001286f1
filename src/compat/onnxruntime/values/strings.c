/* Tensors of strings. An element points at characters of the value's own, or of the core's. */
#include <string.h>

#include "compat/onnxruntime/values/value.h"

static frl_string *elements_of(const struct value *value)
{
    return value->info.data;
}

static frl_status strings_pin(const OrtValue *value, struct value **out)
{
    FRL_TRY(ort_tensor_pin(value, out));
    FRL_CHECK((*out)->info.kind == FRL_KIND_STRING, FRL_INVALID_ARGUMENT,
              "the tensor holds %s, and not strings", frl_dtype_name((*out)->info.dtype));
    return FRL_OK;
}

static frl_status element_pin(const OrtValue *value, size_t index, struct value **out)
{
    FRL_TRY(strings_pin(value, out));
    FRL_CHECK(index < (*out)->info.count, FRL_INVALID_ARGUMENT,
              "there is no element %zu: the tensor has %zu", index, (*out)->info.count);
    return FRL_OK;
}

frl_status ort_string_set(struct value *value, size_t index, frl_string text)
{
    char *copy = NULL;

    FRL_TRY(ort_copy_text(text, &copy));
    elements_of(value)[index] = (frl_string){copy, text.length};
    memory_free(value->texts[index]);
    value->texts[index] = copy;
    return FRL_OK;
}

CALL(FillStringTensor, OrtValue *value, const char *const *texts, size_t count)
{
    FRL_PINNED(value) *own = NULL;

    ORT_TRY(strings_pin(value, &own));
    ORT_CHECK(count == own->info.count, "the tensor has %zu elements, and %zu strings were given",
              own->info.count, count);
    for (size_t i = 0; i < count; i++) {
        ORT_CHECK(texts && texts[i], "string %zu is NULL", i);
        ORT_TRY(ort_string_set(own, i, string_of(texts[i])));
    }
    return NULL;
}

CALL(FillStringTensorElement, OrtValue *value, const char *text, size_t index)
{
    FRL_PINNED(value) *own = NULL;

    ORT_TRY(element_pin(value, index, &own));
    ORT_REQUIRE(text);
    return REPORT(ort_string_set(own, index, string_of(text)));
}

CALL(GetResizedStringTensorElementBuffer, OrtValue *value, size_t index, size_t length, char **out)
{
    FRL_PINNED(value) *own = NULL;

    ORT_TRY(element_pin(value, index, &own));
    ORT_REQUIRE(out);
    ORT_TRY(ort_string_set(own, index, (frl_string){NULL, length}));
    *out = own->texts[index];
    return NULL;
}

static size_t total_length(const struct value *value)
{
    size_t total = 0;

    for (size_t i = 0; i < value->info.count; i++)
        total += elements_of(value)[i].length;
    return total;
}

CALL(GetStringTensorDataLength, const OrtValue *value, size_t *out)
{
    FRL_PINNED(value) *own = NULL;

    ORT_TRY(strings_pin(value, &own));
    ORT_REQUIRE(out);
    *out = total_length(own);
    return NULL;
}

CALL(GetStringTensorElementLength, const OrtValue *value, size_t index, size_t *out)
{
    FRL_PINNED(value) *own = NULL;

    ORT_TRY(element_pin(value, index, &own));
    ORT_REQUIRE(out);
    *out = elements_of(own)[index].length;
    return NULL;
}

static frl_status check_room(const void *buffer, size_t capacity, size_t needed)
{
    FRL_CHECK(needed <= (buffer ? capacity : 0), FRL_INVALID_ARGUMENT,
              "the text needs %zu bytes, and the buffer has %zu", needed, buffer ? capacity : 0);
    return FRL_OK;
}

CALL(GetStringTensorContent, const OrtValue *value, void *buffer, size_t capacity, size_t *offsets,
     size_t count)
{
    FRL_PINNED(value) *own = NULL;

    ORT_TRY(strings_pin(value, &own));
    ORT_CHECK(count == own->info.count && (offsets || count == 0),
              "the tensor has %zu elements, and there is room for %zu offsets", own->info.count,
              offsets ? count : 0);
    ORT_TRY(check_room(buffer, capacity, total_length(own)));
    for (size_t i = 0, offset = 0; i < count; i++) {
        const frl_string text = elements_of(own)[i];

        offsets[i] = offset;
        if (text.length > 0)
            memcpy((char *)buffer + offset, text.data, text.length);
        offset += text.length;
    }
    return NULL;
}

CALL(GetStringTensorElement, const OrtValue *value, size_t capacity, size_t index, void *buffer)
{
    FRL_PINNED(value) *own = NULL;

    ORT_TRY(element_pin(value, index, &own));
    const frl_string text = elements_of(own)[index];

    ORT_TRY(check_room(buffer, capacity, text.length));
    if (text.length > 0)
        memcpy(buffer, text.data, text.length);
    return NULL;
}
