/* Decoding the protobuf wire format. */
#include "formats/wire.h"

#include <string.h>

#include "base/arithmetic.h"

enum wire_type {
    VARINT = 0,
    FIXED64 = 1,
    LENGTH_DELIMITED = 2,
    FIXED32 = 5
};

static frl_status malformed(const struct wire *wire)
{
    return FRL_FAIL(FRL_BAD_MODEL,
                    "it is damaged or not a model: the encoding is invalid near byte %" PRIu64,
                    wire->position);
}

static frl_status check_room(const struct wire *wire, uint64_t count)
{
    if (count <= wire_size(wire))
        return FRL_OK;
    FRL_CHECK(wire->end != wire->file->source->size, FRL_BAD_MODEL,
              "it is truncated, or not a model: it ends at byte %" PRIu64 ", %" PRIu64
              " bytes short of the end of a field",
              wire->end, count - wire_size(wire));
    return malformed(wire);
}

frl_status wire_bytes(struct wire *wire, size_t count, void *out)
{
    struct wire_file *file = wire->file;
    uint64_t position = wire->position;

    FRL_TRY(check_room(wire, count));
    wire->position += count;
    file->bytes_read += count;
    if (count == 0 || count > WIRE_WINDOW)
        return source_read(file->source, position, count, out);
    if (position < file->window_start ||
        position + count > file->window_start + file->window_size) {
        size_t size = (size_t)min64(WIRE_WINDOW, (int64_t)(file->source->size - position));

        file->window_size = 0;
        FRL_TRY(source_read(file->source, position, size, file->window));
        file->window_start = position;
        file->window_size = size;
    }
    memcpy(out, file->window + (position - file->window_start), count);
    return FRL_OK;
}

frl_status wire_varint(struct wire *wire, int64_t *out)
{
    uint64_t value = 0;

    for (int shift = 0; shift < 64; shift += 7) {
        unsigned char byte = 0;

        FRL_TRY(wire_bytes(wire, 1, &byte));
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            *out = (int64_t)value;
            return FRL_OK;
        }
    }
    return malformed(wire);
}

frl_status wire_field(struct wire *message, struct wire_field *out)
{
    int64_t tag = 0;
    int64_t length = 0;

    FRL_TRY(wire_varint(message, &tag));
    *out = (struct wire_field){.number = (uint64_t)tag >> 3, .body = *message};
    if (out->number == 0)
        return malformed(message);
    switch (tag & 7) {
    case VARINT:
        FRL_TRY(wire_varint(message, &out->value));
        break;
    case FIXED64:
        length = 8;
        break;
    case FIXED32:
        length = 4;
        break;
    case LENGTH_DELIMITED:
        FRL_TRY(wire_varint(message, &length));
        out->body.position = message->position;
        break;
    default:
        return malformed(message);
    }
    FRL_TRY(check_room(message, (uint64_t)length));
    message->position += (uint64_t)length;
    out->body.end = message->position;
    return FRL_OK;
}

frl_status wire_string(struct wire wire, struct region *region, frl_string *out)
{
    size_t length = wire_size(&wire);
    char *text = NULL;

    FRL_TRY(REGION_NEW(region, text, length + 1));
    *out = (frl_string){text, length};
    return wire_bytes(&wire, length, text);
}

frl_status wire_name(struct wire wire, struct region *region, const char **out)
{
    frl_string text = {0};

    FRL_TRY(wire_string(wire, region, &text));
    *out = text.data;
    return strlen(text.data) == text.length ? FRL_OK : malformed(&wire);
}
