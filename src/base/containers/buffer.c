/* Growing a buffer. */
#include "base/containers/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 512,
    /* A larger one is not left to the heap, which would keep it from the system when it is freed.
     */
    LARGEST_REUSED = 1 << 20
};

void buffer_free(struct buffer *buffer)
{
    memory_free(buffer->data);
    *buffer = (struct buffer){0};
}

static char *allocate(size_t bytes)
{
    if (bytes > SMALL_BUFFER_BYTES)
        return bytes > LARGEST_REUSED ? memory_alloc(bytes) : memory_alloc_passing(bytes);
    BUDGET_SCOPE(NULL);

    return memory_alloc(bytes);
}

char *buffer_reserve(struct buffer *buffer, size_t bytes)
{
    if (!buffer->has_failed && (!buffer->data || bytes > buffer->capacity - buffer->size)) {
        const size_t capacity = buffer->size + bytes + buffer->size / 2 + FIRST_CAPACITY;
        char *larger = allocate(capacity);

        buffer->has_failed = !larger;
        if (!larger)
            return NULL;
        if (buffer->data)
            memcpy(larger, buffer->data, buffer->size);
        memory_free(buffer->data);
        buffer->data = larger;
        buffer->capacity = capacity;
    }
    return buffer->has_failed ? NULL : buffer->data + buffer->size;
}

void buffer_add(struct buffer *buffer, const void *data, size_t bytes)
{
    char *room = bytes ? buffer_reserve(buffer, bytes) : NULL;

    if (room) {
        memcpy(room, data, bytes);
        buffer->size += bytes;
    }
}

void buffer_print(struct buffer *buffer, const char *format, ...)
{
    va_list arguments, again;

    va_start(arguments, format);
    va_copy(again, arguments);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    char *room = buffer_reserve(buffer, length + 1);

    if (room)
        buffer->size += (size_t)vsnprintf(room, length + 1, format, again);
    va_end(again);
    va_end(arguments);
}

static void add_bytes(void *buffer, const char *bytes, size_t count)
{
    buffer_add(buffer, bytes, count);
}

struct json_sink buffer_sink(struct buffer *buffer)
{
    return (struct json_sink){add_bytes, buffer};
}

void buffer_add_field(struct buffer *buffer, const char *before, const char *text)
{
    buffer_add(buffer, before, strlen(before));
    json_write_string(buffer_sink(buffer), text, strlen(text));
}
