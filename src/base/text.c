/* Bounded strings and UTF-8. */
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_append(char *buffer, size_t capacity, const char *format, ...)
{
    size_t used = strlen(buffer);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(buffer + used, capacity - used, format, arguments);
    va_end(arguments);
}

static size_t encoded_length(uint32_t code_point)
{
    if (code_point > 0x10FFFF || (code_point >= 0xD800 && code_point <= 0xDFFF))
        return 0;
    return 1U + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
}

size_t utf8_decode(const char *text, size_t available, uint32_t *code_point)
{
    const unsigned char *bytes = (const unsigned char *)text;

    if (available == 0)
        return 0;
    if (bytes[0] < 0x80) {
        *code_point = bytes[0];
        return 1;
    }
    size_t length = 1U + (bytes[0] >= 0xC0) + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    if (length == 1 || length > available || bytes[0] >= 0xF8)
        return 0;
    uint32_t value = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3FU);
    }
    *code_point = value;
    return encoded_length(value) == length ? length : 0;
}

size_t utf8_encode(uint32_t code_point, char *out)
{
    static const unsigned char lead[] = {0, 0x00, 0xC0, 0xE0, 0xF0};
    size_t length = encoded_length(code_point);

    for (size_t i = length; i-- > 1; code_point >>= 6)
        out[i] = (char)(0x80 | (code_point & 0x3F));
    if (length > 0)
        out[0] = (char)(lead[length] | code_point);
    return length;
}

void text_escape(const char *text, char *out, size_t capacity)
{
    enum {
        LONGEST_PIECE = 4
    };
    size_t remaining = strlen(text);
    size_t used = 0;

    while (remaining > 0 && used + LONGEST_PIECE < capacity) {
        uint32_t code_point = 0;
        size_t length = utf8_decode(text, remaining, &code_point);

        if (length == 0 || code_point < 0x20 || (code_point >= 0x7F && code_point < 0xA0)) {
            used += (size_t)snprintf(out + used, capacity - used, "\\x%02x", (unsigned char)*text);
            length = 1;
        } else {
            memcpy(out + used, text, length);
            used += length;
        }
        text += length;
        remaining -= length;
    }
    out[used] = '\0';
}
