/* Reading and writing numbers. */
#include "ops/math/number_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/text.h"

enum {
    /* Enough for the largest double in plain notation. */
    LONGEST_NUMBER = 400,
    /* With no more digits than that, a larger exponent gives the same infinity or zero. */
    LARGEST_EXPONENT = 9999,
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Returns whether it was a minus. */
static bool take_sign(const char **cursor)
{
    char sign = **cursor;

    *cursor += sign == '+' || sign == '-';
    return sign == '-';
}

static bool take_exponent(const char **cursor, int64_t *out)
{
    bool negative = take_sign(cursor);
    bool has_digits = is_digit(**cursor);
    int64_t magnitude = 0;

    for (; is_digit(**cursor); ++*cursor)
        magnitude = min64(magnitude * 10 + (**cursor - '0'), LARGEST_EXPONENT);
    *out = negative ? -magnitude : magnitude;
    return has_digits;
}

/* strtod gets the digits and an exponent but no point, as the locale decides what a point is. */
static bool parse_magnitude(const char *cursor, struct parsed_number *out)
{
    char digits[LONGEST_NUMBER + 16] = "";
    size_t count = 0;
    int64_t decimals = 0, exponent = 0;
    uint64_t whole = 0;
    bool overflows = false;

    for (; is_digit(*cursor); cursor++) {
        digits[count++] = *cursor;
        overflows |= __builtin_mul_overflow(whole, 10U, &whole);
        overflows |= __builtin_add_overflow(whole, *cursor - '0', &whole);
    }
    out->is_integer = !overflows && *cursor == '\0';
    out->integer = (int64_t)whole;
    if (*cursor == '.') {
        for (cursor++; is_digit(*cursor); cursor++, decimals++)
            digits[count++] = *cursor;
    }
    if (*cursor == 'e') {
        cursor++;
        if (!take_exponent(&cursor, &exponent))
            return false;
    }
    text_append(digits, sizeof digits, "e%" PRId64, exponent - decimals);
    out->real = strtod(digits, NULL);
    return count > 0 && *cursor == '\0';
}

frl_status number_from_text(frl_string text, struct parsed_number *out)
{
    char lower[LONGEST_NUMBER + 1] = "";
    const char *cursor = lower;

    while (text.length > 0 && text.data[text.length - 1] == ' ')
        text.length--;
    FRL_CHECK(text.length <= LONGEST_NUMBER, FRL_INVALID_ARGUMENT,
              "a string of %zu bytes is too long to be a number", text.length);
    for (size_t i = 0; i < text.length; i++) {
        char character = text.data[i];

        lower[i] = (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
    }
    cursor += strspn(cursor, " ");
    bool negative = take_sign(&cursor);
    bool infinite = strcmp(cursor, "inf") == 0 || strcmp(cursor, "infinity") == 0;

    *out = (struct parsed_number){.real = infinite ? INFINITY : NAN};
    FRL_CHECK(strlen(lower) == text.length &&
                  (infinite || strcmp(cursor, "nan") == 0 || parse_magnitude(cursor, out)),
              FRL_INVALID_ARGUMENT, "\"%.*s\" is not a number", (int)text.length,
              text.length ? text.data : "");
    if (negative) {
        out->real = -out->real;
        out->integer = (int64_t)(0 - (uint64_t)out->integer);
    }
    return FRL_OK;
}

/* The locale's point may be any characters. */
static size_t write_real(double value, enum float_form form, char *text, size_t capacity)
{
    if (!isfinite(value) && form == EIGHT_DIGITS)
        return (size_t)snprintf(text, capacity, "%s",
                                isnan(value) ? "NaN"
                                : value > 0  ? "INF"
                                             : "-INF");
    snprintf(text, capacity, form == EIGHT_DIGITS ? "%.8g" : "%f", value);
    char *point = text + strspn(text, "-+0123456789e");

    if (*point && isfinite(value)) {
        const char *rest = point + strcspn(point, "0123456789");

        *point = '.';
        memmove(point + 1, rest, strlen(rest) + 1);
    }
    return strlen(text);
}

static size_t write_integer(uint64_t magnitude, bool is_negative, char *text)
{
    size_t length = is_negative + 1;

    for (uint64_t rest = magnitude; rest >= 10; rest /= 10)
        length++;
    text[0] = '-';
    for (size_t i = length; i > is_negative; i--, magnitude /= 10)
        text[i - 1] = (char)('0' + magnitude % 10);
    return length;
}

frl_status number_to_text(const struct view *numbers, int64_t index, enum float_form form,
                          struct region *region, frl_string *out)
{
    const frl_dtype dtype = numbers->dtype;
    char text[LONGEST_NUMBER];

    if (dtype_class(dtype) == CLASS_FLOAT) {
        out->length = write_real(element_get(dtype, numbers->data, index), form, text, sizeof text);
    } else {
        const int64_t value = element_get_int(dtype, numbers->data, index);
        const bool is_negative = value < 0 && dtype_class(dtype) == CLASS_SIGNED;

        out->length =
            write_integer(is_negative ? 0 - (uint64_t)value : (uint64_t)value, is_negative, text);
    }
    return region_string(region, text, out->length, &out->data);
}
