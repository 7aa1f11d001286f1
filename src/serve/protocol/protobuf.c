/* Reading and writing protobuf's fields. */
#include "serve/protocol/protobuf.h"

#include <string.h>

#define REQUIRE(condition, reason) \
    FRL_CHECK(condition, FRL_INVALID_ARGUMENT, "the message is not valid protobuf: " reason)

enum {
    /* Readers take a length that is padded to this. */
    LENGTH_BYTES = 5
};

frl_status protobuf_next_varint(frl_string *rest, uint64_t *out)
{
    *out = 0;
    for (int shift = 0;; shift += 7) {
        REQUIRE(rest->length > 0 && shift < 64, "a number has no end");
        const unsigned char byte = (unsigned char)*rest->data;

        *rest = (frl_string){rest->data + 1, rest->length - 1};
        *out |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return FRL_OK;
    }
}

frl_status protobuf_next(frl_string *message, struct protobuf_field *out)
{
    uint64_t tag = 0, length = 0;

    FRL_TRY(protobuf_next_varint(message, &tag));
    *out = (struct protobuf_field){tag >> 3, (enum wire_type)(tag & 7), .bytes = *message};
    REQUIRE(out->number > 0, "a field has the number 0");
    if (out->type == WIRE_VARINT) {
        FRL_TRY(protobuf_next_varint(message, &out->value));
    } else if (out->type == WIRE_BYTES) {
        FRL_TRY(protobuf_next_varint(message, &length));
        out->bytes = *message;
    } else {
        REQUIRE(out->type == WIRE_FIXED32 || out->type == WIRE_FIXED64,
                "a field has no known type");
        length = out->type == WIRE_FIXED32 ? sizeof(uint32_t) : sizeof(uint64_t);
    }
    REQUIRE(length <= message->length, "it ends within a field");
    *message = (frl_string){message->data + length, message->length - length};
    out->bytes.length -= message->length;
    return FRL_OK;
}

frl_status protobuf_find(frl_string *message, uint64_t number, frl_string *out)
{
    struct protobuf_field field = {0};

    while (field.number != number && message->length > 0)
        FRL_TRY(protobuf_next(message, &field));
    REQUIRE(field.number != number || field.type == WIRE_BYTES, "a field has the wrong type");
    *out = field.number == number ? field.bytes : (frl_string){0};
    return FRL_OK;
}

static void add_varint(struct buffer *out, uint64_t value)
{
    unsigned char bytes[10], *end = bytes;

    for (; value >= 0x80; value >>= 7)
        *end++ = (unsigned char)(value | 0x80);
    *end++ = (unsigned char)value;
    buffer_add(out, bytes, (size_t)(end - bytes));
}

static void add_tag(struct buffer *out, int number, enum wire_type type)
{
    add_varint(out, (uint64_t)number << 3 | type);
}

void protobuf_add_integer(struct buffer *out, int number, int64_t value)
{
    add_tag(out, number, WIRE_VARINT);
    add_varint(out, (uint64_t)value);
}

void protobuf_add_float(struct buffer *out, int number, float value)
{
    add_tag(out, number, WIRE_FIXED32);
    buffer_add(out, &value, sizeof value);
}

void protobuf_add_bytes(struct buffer *out, int number, const char *data, size_t size)
{
    add_tag(out, number, WIRE_BYTES);
    add_varint(out, size);
    buffer_add(out, data, size);
}

bool is_utf8(frl_string text)
{
    uint32_t character = 0;

    for (size_t at = 0, step = 0; at < text.length; at += step) {
        step = utf8_decode(text.data + at, text.length - at, &character);
        if (step == 0)
            return false;
    }
    return true;
}

void protobuf_add_text(struct buffer *out, int number, const char *text)
{
    char escaped[ERROR_CAPACITY];

    if (!is_utf8((frl_string){text, strlen(text)})) {
        text_escape(text, escaped, sizeof escaped);
        text = escaped;
    }
    protobuf_add_bytes(out, number, text, strlen(text));
}

size_t protobuf_open(struct buffer *out, int number)
{
    add_tag(out, number, WIRE_BYTES);
    buffer_add(out, (char[LENGTH_BYTES]){0}, LENGTH_BYTES);
    return out->size;
}

void protobuf_close(struct buffer *out, size_t opened)
{
    size_t length = out->size - opened;

    for (size_t i = LENGTH_BYTES; i > 0 && !out->has_failed; i--, length >>= 7)
        out->data[opened - i] = (char)((length & 0x7F) | (i > 1 ? 0x80 : 0));
}
