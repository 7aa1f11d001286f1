/* A server's reply is mostly numbers, so the usual ones do not go through printf. */
#include "base/containers/json_writer.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum {
    LONGEST_NUMBER = 32
};

/* JSON allows all but the first as they are. Some readers of a log take them to end a line. */
static bool is_control(uint32_t character)
{
    return character < ' ' || (character >= 0x7F && character < 0xA0) || character == 0x2028 ||
           character == 0x2029;
}

static void write_bytes(struct json_sink sink, const char *bytes, size_t count)
{
    sink.write(sink.context, bytes, count);
}

static void write_formatted(struct json_sink sink, const char *format, ...) FRL_PRINTF(2, 3);

static void write_formatted(struct json_sink sink, const char *format, ...)
{
    char text[LONGEST_NUMBER];
    va_list arguments;

    va_start(arguments, format);
    write_bytes(sink, text, (size_t)vsnprintf(text, sizeof text, format, arguments));
    va_end(arguments);
}

void json_write_string(struct json_sink sink, const char *text, size_t length)
{
    size_t written = 0;

    write_bytes(sink, "\"", 1);
    for (size_t at = 0, step = 0; at < length; at += step) {
        uint32_t character = 0;

        step = utf8_decode(text + at, length - at, &character);
        if (step > 0 && !is_control(character) && character != '"' && character != '\\')
            continue;
        write_bytes(sink, text + written, at - written);
        if (step == 0 || is_control(character))
            write_formatted(sink, "\\u%04" PRIx32, step ? character : 0xFFFD);
        else
            write_formatted(sink, "\\%c", text[at]);
        step += step == 0;
        written = at + step;
    }
    if (written < length)
        write_bytes(sink, text + written, length - written);
    write_bytes(sink, "\"", 1);
}

/* Writes backwards from `end`, and returns the start. */
static char *write_digits(uint64_t number, char *end)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

void json_write_integer(struct json_sink sink, int64_t number)
{
    char text[LONGEST_NUMBER], *end = text + sizeof text;
    char *start = write_digits(number < 0 ? -(uint64_t)number : (uint64_t)number, end);

    if (number < 0)
        *--start = '-';
    write_bytes(sink, start, (size_t)(end - start));
}

void json_write_shape(struct json_sink sink, const int64_t *shape, size_t rank)
{
    write_bytes(sink, "[", 1);
    for (size_t axis = 0; axis < rank; axis++) {
        write_bytes(sink, ",", axis > 0);
        json_write_integer(sink, shape[axis]);
    }
    write_bytes(sink, "]", 1);
}

void json_write_double(struct json_sink sink, double number)
{
    if (isfinite(number))
        write_formatted(sink, number == 0 ? "%.1f" : "%.17g", number);
    else
        write_formatted(sink, "\"%s\"",
                        isnan(number) ? "NaN"
                        : number > 0  ? "Infinity"
                                      : "-Infinity");
}

void json_write_float(struct json_sink sink, float number)
{
    static const double tens[] = {1,   1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7, 1e8,
                                  1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16};
    const float size = fabsf(number);
    char text[LONGEST_NUMBER], *end = text + sizeof text;

    /* Here nine digits, which always suffice, need no exponent. */
    if (!(size >= 1e-7F && size < 1e7F)) {
        if (size > 0 && isfinite(size))
            write_formatted(sink, "%.9g", number);
        else
            json_write_double(sink, number);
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
    write_bytes(sink, start, (size_t)(end - start));
}
