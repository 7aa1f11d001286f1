/* The names of a detector's classes, as exporters and users write them. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "video/detect/detect.h"

#define SPACE " \t\r\n"

enum {
    MOST_CLASSES = 1 << 18,
    FIRST_SURROGATE = 0xD800,
    SECOND_SURROGATE = 0xDC00,
    SURROGATE_BITS = 10
};

/* `*at` is past the backslash. Python's escapes and JSON's differ too little to tell apart. */
static uint32_t read_escape(const char **at)
{
    const char kind = *(*at)++;
    const size_t digits = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
    char number[9] = "";

    if (digits == 0)
        return strchr("bfnrt", kind) ? ' ' : (unsigned char)kind;
    for (size_t i = 0; i < digits && isxdigit((unsigned char)**at); i++)
        number[i] = *(*at)++;
    return (uint32_t)strtoul(number, NULL, 16);
}

/* Writes the quoted string at `*at` to `*to`, which it never outgrows, and moves both past it. */
static bool read_quoted(const char **at, char **to)
{
    const char quote = **at;

    if (quote != '\'' && quote != '"')
        return false;
    for (++*at; **at && **at != quote;) {
        if (**at != '\\' || !(*at)[1]) {
            *(*to)++ = *(*at)++;
            continue;
        }
        ++*at;
        uint32_t code = read_escape(at);

        if (code >= FIRST_SURROGATE && code < SECOND_SURROGATE && strncmp(*at, "\\u", 2) == 0) {
            ++*at;
            code = (1 << 16) + ((code - FIRST_SURROGATE) << SURROGATE_BITS) + read_escape(at) -
                   SECOND_SURROGATE;
        }
        *to += utf8_encode(code, *to);
    }
    *(*to)++ = '\0';
    return **at && *(*at)++;
}

/* The number before a colon, with or without quotes; or -1. */
static int64_t read_key(const char **at)
{
    char *end = NULL;

    *at += strspn(*at, "'\"");
    const int64_t key = strtoll(*at, &end, 10);
    const char *colon = end + strspn(end, "'\"" SPACE);

    if (end == *at || *colon != ':')
        return -1;
    *at = colon + 1 + strspn(colon + 1, SPACE);
    return key;
}

/* Reads {0: 'cat', 1: 'dog'} or ['cat', 'dog']. Anything else leaves `*out` as it was. */
static frl_status read_literal(const char *at, struct region *region, struct lines *out)
{
    LIST(const char *) names = {0};
    char *next = NULL;

    at += strspn(at, ":" SPACE);
    const bool has_keys = *at == '{';

    if (!has_keys && *at != '[')
        return FRL_OK;
    FRL_TRY(REGION_NEW(region, next, strlen(at) + 1));
    for (at += 1 + strspn(at + 1, SPACE); *at != (has_keys ? '}' : ']');
         at += strspn(at, "," SPACE)) {
        const int64_t index = has_keys ? read_key(&at) : (int64_t)names.count;
        const char *name = next;

        if (index < 0 || index >= MOST_CLASSES || !read_quoted(&at, &next))
            return FRL_OK;
        while ((int64_t)names.count <= index)
            FRL_TRY(LIST_PUSH(region, names, ""));
        names.items[index] = name;
    }
    *out = (struct lines){names.items, names.count};
    return FRL_OK;
}

static frl_status read_file(const char *path, struct region *region, struct lines *out)
{
    static const char key[] = "\"id2label\"";
    const char *suffix = strrchr(path, '.');
    char *text = NULL;

    if (!suffix || strcasecmp(suffix, ".json") != 0)
        return text_file_read_lines(path, region, out);
    FRL_TRY(text_file_read(path, region, &text));
    const char *member = strstr(text, key);

    return read_literal(member ? member + strlen(key) : text, region, out);
}

frl_status labels_read(const frl_detector_options *options, const char *metadata,
                       struct region *region, struct lines *out)
{
    if (options->labels_file) {
        FRL_CHECK(!options->label_count, FRL_INVALID_ARGUMENT,
                  "give `labels` or `labels_file`, and not both");
        FRL_TRY(read_file(options->labels_file, region, out));
        FRL_CHECK(out->count > 0, FRL_INVALID_ARGUMENT,
                  "%s names no class. Give one label a line, or a JSON file with id2label",
                  options->labels_file);
        return FRL_OK;
    }
    if (!options->label_count)
        return metadata ? read_literal(metadata, region, out) : FRL_OK;
    FRL_REQUIRE(options->labels);
    FRL_TRY(REGION_NEW(region, out->items, options->label_count));
    for (; out->count < options->label_count; out->count++) {
        const char *label = options->labels[out->count];

        FRL_REQUIRE(label);
        FRL_TRY(region_string(region, label, strlen(label), &out->items[out->count]));
    }
    return FRL_OK;
}

/* An empty one is a class without a name if the count needs it, and otherwise nothing. */
frl_status labels_match(struct lines *labels, const struct rows *rows)
{
    const size_t classes = (size_t)rows->class_count;
    const size_t most = classes + (rows->score_coding == SCORE_SOFTMAX);
    size_t named = 0;

    while (classes && labels->count > most && !*labels->items[labels->count - 1])
        labels->count--;
    if (!classes || !labels->count || (labels->count >= classes && labels->count <= most))
        return FRL_OK;
    for (size_t i = 0; i < labels->count; i++) {
        if (*labels->items[i])
            labels->items[named++] = labels->items[i];
    }
    labels->count = named;
    FRL_CHECK(named >= classes && named <= most, FRL_INVALID_ARGUMENT,
              "there are %zu labels, but the model has %zu classes, in the form %s", named, classes,
              rows->form->name);
    return FRL_OK;
}
