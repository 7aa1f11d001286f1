/* Printing for people and for programs, with other people's text kept harmless in both. */
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

/* The bytes of the printable UTF-8 character at `text`, or 0. */
static size_t printable_length(const char *text, size_t available)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = 2U + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);

    if (bytes[0] < 0x80)
        return bytes[0] >= 0x20 && bytes[0] != 0x7F;
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4 || length > available)
        return 0;
    /* The second byte tells control characters, overlong forms, surrogates and values too large. */
    unsigned lowest = bytes[0] == 0xC2 || bytes[0] == 0xE0 ? 0xA0 : bytes[0] == 0xF0 ? 0x90 : 0x80;
    unsigned highest = bytes[0] == 0xED ? 0x9F : bytes[0] == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 2; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
    }
    return bytes[1] >= lowest && bytes[1] <= highest ? length : 0;
}

void print_text(FILE *stream, const char *text, size_t length, int width)
{
    for (size_t at = 0, step = 0; at < length; at += step ? step : 1) {
        step = printable_length(text + at, length - at);
        fwrite(text + at, 1, step, stream);
        width -= step ? 1 : fprintf(stream, "\\x%02x", (unsigned char)text[at]);
    }
    fprintf(stream, "%*s", width > 0 ? width : 0, "");
}

void print_name(const char *name, int width)
{
    print_text(stdout, name, strlen(name), width);
}

void notice(const char *format, ...)
{
    char message[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    flockfile(stderr);
    /* Over a progress bar, which is then drawn again. */
    fputs(isatty(STDERR_FILENO) ? "\r\033[Kferrule: " : "ferrule: ", stderr);
    print_text(stderr, message, strlen(message), 0);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void write_json_text(FILE *stream, const char *text, size_t length)
{
    fputc('"', stream);
    for (size_t at = 0, step = 0; at < length; at += step ? step : 1) {
        unsigned char byte = (unsigned char)text[at];

        step = printable_length(text + at, length - at);
        if (byte == '"' || byte == '\\')
            fputc('\\', stream);
        fwrite(text + at, 1, step, stream);
        if (step == 0)
            fprintf(stream, "\\u%04x", byte < 0x80 ? byte : 0xFFFD);
    }
    fputc('"', stream);
}

void print_json_field(const char *before, const char *text)
{
    fputs(before, stdout);
    write_json_text(stdout, text, strlen(text));
}

void write_json_number(FILE *stream, double number)
{
    if (isnan(number))
        fputs("\"NaN\"", stream);
    else if (isinf(number))
        fputs(number > 0 ? "\"Infinity\"" : "\"-Infinity\"", stream);
    else
        fprintf(stream, number == trunc(number) ? "%.17g" : "%.9g", number);
}

void print_shape(const int64_t *shape, size_t rank)
{
    putchar('[');
    for (size_t axis = 0; axis < rank; axis++)
        printf("%s%" PRId64, axis ? "," : "", shape[axis]);
    putchar(']');
}
