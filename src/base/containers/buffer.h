/* A growing array of bytes. */
#ifndef FRL_BASE_CONTAINERS_BUFFER_H
#define FRL_BASE_CONTAINERS_BUFFER_H

#include "base/containers/json_writer.h"
#include "base/memory.h"

enum {
    /* No budget pays for a buffer up to this size, so that a server's errors, health and small
     * requests get through when its budget is used up. The number of connections bounds them. */
    SMALL_BUFFER_BYTES = 32 << 10
};

/* All zeros is empty. Once memory has run out, adding does nothing and `has_failed` stays set. */
struct buffer {
    char *data;
    size_t size, capacity;
    bool has_failed;
};

void buffer_free(struct buffer *buffer);

/* Room for `bytes` more, which a caller that fills it counts into `size`; or NULL. */
char *buffer_reserve(struct buffer *buffer, size_t bytes);

void buffer_add(struct buffer *buffer, const void *data, size_t bytes);
void buffer_print(struct buffer *buffer, const char *format, ...) FRL_PRINTF(2, 3);

#define BUFFER_ADD(buffer, literal) buffer_add(buffer, "" literal, sizeof(literal) - 1)

struct json_sink buffer_sink(struct buffer *buffer);

/* `before`, and then the text as a JSON string. */
void buffer_add_field(struct buffer *buffer, const char *before, const char *text);

#endif
