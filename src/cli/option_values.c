/* Reading the value of an option. */
#include <math.h>

#include "cli/options.h"

static int refuse(const struct option_row *row, const char *wanted, const char *text)
{
    return misuse("--%.*s takes %s, not \"%s\"", name_length(row), row->key, wanted, text);
}

int take_text(const struct option_row *row, const char *text, void *field)
{
    *(const char **)field = text;
    return 0;
}

int take_word(const struct option_row *row, const char *text, void *field)
{
    struct word_list *list = field;

    list->items[list->count++] = text;
    return 0;
}

int take_switch(const struct option_row *row, const char *text, void *field)
{
    *(bool *)field = true;
    return 0;
}

/* From 1 to `most`; or, if that is negative, from 0 to its size. */
int take_count(const struct option_row *row, const char *text, void *field)
{
    char *end = NULL, wanted[64];
    const int64_t number = strtoll(text, &end, 10), most = llabs(row->most);

    *(int64_t *)field = number;
    snprintf(wanted, sizeof wanted, "a number from %d to %" PRId64, row->most > 0, most);
    return end == text || *end || number < (row->most > 0) || number > most
               ? refuse(row, wanted, text)
               : 0;
}

int take_seconds(const struct option_row *row, const char *text, void *field)
{
    char *end = NULL;
    const double seconds = strtod(text, &end);

    /* To the library, 0 is the default. */
    *(double *)field = seconds == 0 ? 1e-9 : seconds;
    return end != text && !*end && seconds >= 0 && seconds <= MANY
               ? 0
               : refuse(row, "a number of seconds", text);
}

int take_timeout(const struct option_row *row, const char *text, void *field)
{
    *(double *)field = FRL_FOREVER;
    if (strcmp(text, "none") == 0)
        return 0;
    return strtod(text, NULL) > 0 ? take_seconds(row, text, field)
                                  : refuse(row, "a number of seconds above 0, or none", text);
}

int take_fraction(const struct option_row *row, const char *text, void *field)
{
    char *end = NULL;
    const double number = strtod(text, &end);

    /* To the library, 0 is the default. */
    *(double *)field = number == 0 ? 1e-30 : number;
    return end != text && !*end && number >= 0 && number <= 1
               ? 0
               : refuse(row, "a number from 0 to 1", text);
}

/* Brackets and spaces are allowed, as the numbers are often pasted. */
int take_channels(const struct option_row *row, const char *text, void *field)
{
    struct channel_numbers *out = field;
    const char *next = text + strspn(text, "[( ");
    int count = 0;

    for (char *end = NULL; count < 3; count++, next = end + strspn(end, ", ")) {
        const float number = strtof(next, &end);

        if (end == next || !isfinite(number))
            break;
        for (int c = count; c < 3; c++)
            out->values[c] = number;
    }
    out->is_given = (count == 1 || count == 3) && !next[strspn(next, "]) ")];
    return out->is_given ? 0 : refuse(row, "one number, or three such as 0.485,0.456,0.406", text);
}

int take_size(const struct option_row *row, const char *text, void *field)
{
    static const char *const separators[] = {"x", "X", "*", ":", ",", "\u00D7"};
    struct size *size = field;
    char *end = NULL;

    *size = (struct size){strtoll(text, &end, 10)};
    end += strspn(end, " ");
    for (size_t i = 0; i < sizeof separators / sizeof *separators && !size->height; i++) {
        if (strncmp(end, separators[i], strlen(separators[i])) == 0)
            size->height = strtoll(end + strlen(separators[i]), &end, 10);
    }
    return size->width > 0 && size->height > 0 && !*end
               ? 0
               : refuse(row, "a size such as 1920x1080", text);
}

int find_word(const char *list, char separator, const char *word)
{
    for (int position = 0; *list; position++) {
        const size_t length = (size_t)(strchrnul(list, separator) - list);

        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return position;
        list += length + (list[length] != '\0');
    }
    return -1;
}

int take_choice(const struct option_row *row, const char *text, void *field)
{
    *(int *)field = find_word(row->value, '|', text);
    return *(int *)field >= 0 ? 0 : refuse(row, row->value, text);
}
