/* Printing for people and for programs, with other people's text kept harmless in both. */
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "cli/print.h"

static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character < 0xA0);
}

static void print_text(FILE *stream, const char *text, size_t length, int width)
{
    for (size_t at = 0, step = 0; at < length; at += step ? step : 1) {
        uint32_t character = 0;

        step = utf8_decode(text + at, length - at, &character);
        step = is_control(character) ? 0 : step;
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
    char raw[4096], message[sizeof raw];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_hide_secrets(raw, message, sizeof message);
    fflush(stdout);
    flockfile(stderr);
    /* Over a progress bar, which is then drawn again. */
    fputs(isatty(STDERR_FILENO) ? "\r\033[Kferrule: " : "ferrule: ", stderr);
    print_text(stderr, message, strlen(message), 0);
    fputc('\n', stderr);
    funlockfile(stderr);
}

static void write_bytes(void *stream, const char *bytes, size_t count)
{
    fwrite(bytes, 1, count, stream);
}

static struct json_sink sink_of(FILE *stream)
{
    return (struct json_sink){write_bytes, stream};
}

void write_json_text(FILE *stream, const char *text, size_t length)
{
    json_write_string(sink_of(stream), text, length);
}

void print_json_field(const char *before, const char *text)
{
    fputs(before, stdout);
    write_json_text(stdout, text, strlen(text));
}

void write_json_number(FILE *stream, double number)
{
    if (isfinite(number))
        fprintf(stream, number == trunc(number) ? "%.17g" : "%.9g", number);
    else
        json_write_double(sink_of(stream), number);
}

void print_shape(const int64_t *shape, size_t rank)
{
    json_write_shape(sink_of(stdout), shape, rank);
}
