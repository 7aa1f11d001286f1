/* A server's reply is mostly numbers, so those do not go through printf. */
#include "base/buffer.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
    FIRST_CAPACITY = 512,
    /* A larger one is not left to the heap, which would keep it from the system when it is freed.
     */
    LARGEST_REUSED = 1 << 20,
    LONGEST_NUMBER = 32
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

/* JSON allows all but the first as they are. Some readers of a log take them to end a line. */
static bool is_control(uint32_t character)
{
    return character < ' ' || (character >= 0x7F && character < 0xA0) || character == 0x2028 ||
           character == 0x2029;
}

void buffer_add_string(struct buffer *buffer, const char *text, size_t length)
{
    BUFFER_ADD(buffer, "\"");
    for (size_t at = 0, step = 0; at < length; at += step ? step : 1) {
        uint32_t character = 0;

        step = utf8_decode(text + at, length - at, &character);
        if (step == 0 || is_control(character))
            buffer_print(buffer, "\\u%04x", step ? character : 0xFFFD);
        else if (character == '"' || character == '\\')
            buffer_add(buffer, (char[]){'\\', text[at]}, 2);
        else
            buffer_add(buffer, text + at, step);
    }
    BUFFER_ADD(buffer, "\"");
}

void buffer_add_field(struct buffer *buffer, const char *before, const char *text)
{
    buffer_add(buffer, before, strlen(before));
    buffer_add_string(buffer, text, strlen(text));
}

/* Writes backwards from `end`, and returns the start. */
static char *write_digits(uint64_t number, char *end)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

void buffer_add_integer(struct buffer *buffer, int64_t number)
{
    char text[LONGEST_NUMBER], *end = text + sizeof text;
    char *start = write_digits(number < 0 ? -(uint64_t)number : (uint64_t)number, end);

    if (number < 0)
        *--start = '-';
    buffer_add(buffer, start, (size_t)(end - start));
}

void buffer_add_shape(struct buffer *buffer, const int64_t *shape, size_t rank)
{
    BUFFER_ADD(buffer, "[");
    for (size_t axis = 0; axis < rank; axis++) {
        buffer_add(buffer, ",", axis > 0);
        buffer_add_integer(buffer, shape[axis]);
    }
    BUFFER_ADD(buffer, "]");
}

void buffer_add_double(struct buffer *buffer, double number)
{
    if (isfinite(number))
        buffer_print(buffer, number == 0 ? "%.1f" : "%.17g", number);
    else
        buffer_add_field(buffer, "", isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
}

void buffer_add_float(struct buffer *buffer, float number)
{
    static const double tens[] = {1,   1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7, 1e8,
                                  1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16};
    const float size = fabsf(number);
    char text[LONGEST_NUMBER], *end = text + sizeof text;

    /* Here nine digits, which always suffice, need no exponent. */
    if (!(size >= 1e-7F && size < 1e7F)) {
        if (size > 0 && isfinite(size))
            buffer_print(buffer, "%.9g", number);
        else
            buffer_add_double(buffer, number);
        return;
    }
    /* A little under half the way to the nearer neighbour. */
    const double tolerance = 0.499 * (size - nextafterf(size, 0));
    int decimals = 0;
    uint64_t digits = 0;

    while (size * tens[decimals + 1] < 1e6)
        decimals++;
    do {
        decimals++;
        digits = (uint64_t)llrint(size * tens[decimals]);
    } while (fabs((double)digits - size * tens[decimals]) > tolerance * tens[decimals]);
    for (; decimals > 1 && digits % 10 == 0; decimals--)
        digits /= 10;
    char *start = end;

    for (; decimals > 0; decimals--, digits /= 10)
        *--start = (char)('0' + digits % 10);
    *--start = '.';
    start = write_digits(digits, start);
    if (number < 0)
        *--start = '-';
    buffer_add(buffer, start, (size_t)(end - start));
}
