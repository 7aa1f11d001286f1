/* Bounded strings, UTF-8, and what must not be shown of other people's text. */
#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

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

/* Where the password of a URL begins, or NULL. It ends at the last @ before the next URL, since
 * people leave out the escapes that it should have. */
static const char *find_password(const char *authority, const char **end)
{
    const char *colon = authority + strcspn(authority, ":/?#[");
    const char *next_url = *colon == ':' ? strstr(colon, "://") : NULL;

    if (*colon != ':')
        return NULL;
    const size_t digits = strspn(colon + 1, "0123456789");
    const bool is_port = digits > 0 && strchr("/?#", colon[1 + digits]);

    *end = memrchr(colon, '@', next_url ? (size_t)(next_url - colon) : strlen(colon));
    return *end && !is_port ? colon + 1 : NULL;
}

/* Of the parameter whose name ends at `equals`, which has something other than a name before it. */
static bool has_secret_name(const char *equals)
{
    static const char *const parts[] = {"pass", "pwd", "secret", "token", "key", "sig", "auth"};

    for (const char *at = equals - 1; isalnum((unsigned char)*at) || strchr("-_", *at); at--) {
        for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
            if (strncasecmp(at, parts[i], strlen(parts[i])) == 0)
                return true;
        }
    }
    return false;
}

void text_hide_secrets(const char *text, char *out, size_t capacity)
{
    bool is_in_url = false;

    *out = '\0';
    for (const char *at = text; *at;) {
        const char *secret = NULL, *end = NULL;

        if (strncmp(at, "://", strlen("://")) == 0) {
            is_in_url = true;
            secret = find_password(at + strlen("://"), &end);
        } else if (is_in_url && *at == '=' && has_secret_name(at)) {
            secret = at + 1;
            end = secret + strcspn(secret, "& ");
            end -= *end == ' ' && end[-1] == ':'; /* the message's own */
        }
        if (secret) {
            text_append(out, capacity, "%.*s***", (int)(secret - text), text);
            text = end;
        }
        at = secret ? end : at + 1;
    }
    text_append(out, capacity, "%s", text);
}
