/* Printing for people and for programs, with other people's text kept harmless in both. */
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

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

void write_json_text(FILE *stream, const char *text, size_t length)
{
    fputc('"', stream);
    for (size_t at = 0, step = 0; at < length; at += step ? step : 1) {
        uint32_t character = 0;

        step = utf8_decode(text + at, length - at, &character);
        if (step == 0 || is_control(character))
            fprintf(stream, "\\u%04" PRIx32, step ? character : 0xFFFD);
        else if (character == '"' || character == '\\')
            fprintf(stream, "\\%c", text[at]);
        else
            fwrite(text + at, 1, step, stream);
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
