/* Protobuf's wire format, for messages in memory. */
#ifndef FRL_SERVE_PROTOBUF_H
#define FRL_SERVE_PROTOBUF_H

#include "extension/extension.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};

/* `bytes` holds a scalar's own bytes too, so a repeated field reads alike, packed or not. */
struct protobuf_field {
    uint64_t number;
    enum wire_type type;
    uint64_t value; /* of a varint; else 0 */
    frl_string bytes;
};

/* Each takes one off the front. */
frl_status protobuf_next(frl_string *message, struct protobuf_field *out);
frl_status protobuf_next_varint(frl_string *rest, uint64_t *out);

/* Takes fields off the front, through the next of that number, which must be of text or a message.
 * `out->data` is NULL if there is none. */
frl_status protobuf_find(frl_string *message, uint64_t number, frl_string *out);

/* As a field of text must be. */
bool is_utf8(frl_string text);

void protobuf_add_integer(struct buffer *out, int number, int64_t value);
void protobuf_add_float(struct buffer *out, int number, float value);
void protobuf_add_bytes(struct buffer *out, int number, const char *data, size_t size);

/* Bytes that are not UTF-8, which a reader would refuse, are escaped. */
void protobuf_add_text(struct buffer *out, int number, const char *text);

/* Around a field whose length is not known before it is written. */
size_t protobuf_open(struct buffer *out, int number);
void protobuf_close(struct buffer *out, size_t opened);

#endif
