/* The protobuf wire format, read in place from a source: a field that is skipped is never read. */
#ifndef FRL_FORMATS_WIRE_H
#define FRL_FORMATS_WIRE_H

#include <ferrule/tensor.h>

#include "base/containers/region.h"
#include "base/files/file.h"

enum {
    WIRE_WINDOW = 16 << 10
};

struct wire_file {
    const struct source *source;
    uint64_t bytes_read; /* what is read again counts again */
    uint64_t window_start;
    size_t window_size;
    unsigned char window[WIRE_WINDOW];
};

/* A range of the file, which reading consumes. Copy it to read it again. */
struct wire {
    struct wire_file *file;
    uint64_t position;
    uint64_t end;
};

/* `body` holds a scalar's own bytes too, so a repeated field reads alike, packed or not. */
struct wire_field {
    uint64_t number;
    int64_t value; /* of a varint; else 0 */
    struct wire body;
};

static inline bool wire_more(const struct wire *wire)
{
    return wire->position < wire->end;
}

static inline uint64_t wire_size(const struct wire *wire)
{
    return wire->end - wire->position;
}

frl_status wire_field(struct wire *message, struct wire_field *out);
frl_status wire_varint(struct wire *wire, int64_t *out);
frl_status wire_bytes(struct wire *wire, size_t count, void *out);

/* All that is left, terminated, in `region`. */
frl_status wire_string(struct wire wire, struct region *region, frl_string *out);

/* The same, for text that must not hold a NUL. */
frl_status wire_name(struct wire wire, struct region *region, const char **out);

#endif
