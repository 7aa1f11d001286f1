/* Protobuf's text format, for which there is no C library. All of it runs within json_build. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "serve/protocol/schema.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)
/* For "%.*s": enough of a token to know it by. */
#define SHOWN(token) (int)min64((int64_t)(token).length, 60), (token).data

enum {
    MOST_NESTING = 32,
    MOST_TEXT_BYTES = 4 << 20
};

struct reader {
    const struct field *schema;
    const char *rest;
    frl_string token; /* the next: a word or number, a string with its quotes, or a mark */
    int line, depth;
    char path[256]; /* of the field that is being read */
    char *scratch;  /* as long as the text */
    json_t *result, *ignored;
};

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_.+-", c));
}

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static void advance(struct reader *reader)
{
    const char *at = reader->rest;

    while (isspace((unsigned char)*at) || *at == '#') {
        reader->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
        at += *at == '#' ? strcspn(at, "\r\n") : 1;
    }
    const char *end = at + (*at != '\0');

    if (is_quote(*at)) {
        while (*end != *at && !strchr("\r\n", *end))
            end += *end == '\\' && !strchr("\r\n", end[1]) ? 2 : 1;
        end += *end == *at;
    }
    while (is_in_word(*at) ? is_in_word(*end) : !is_quote(*at) && *at && (*end & 0xC0) == 0x80)
        end++;
    reader->token = (frl_string){at, (size_t)(end - at)};
    reader->rest = end;
}

static bool accept(struct reader *reader, char mark)
{
    const bool is_there = *reader->token.data == mark;

    if (is_there)
        advance(reader);
    return is_there;
}

static frl_status unexpected(const struct reader *reader, const char *wanted)
{
    const char *joint = *reader->path ? ": " : "";

    REQUIRE(reader->token.length > 0, "%s%sexpected %s, but the file ends", reader->path, joint,
            wanted);
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "%s%sexpected %s, not `%.*s`", reader->path, joint,
                    wanted, SHOWN(reader->token));
}

/* From after its backslash. Returns the number of bytes that it gives, or 0 if it is not valid. */
static size_t read_escape(const char **at, char *out)
{
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    const char kind = **at, *letter = kind ? strchr(letters, kind) : NULL;
    const size_t most = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 3;
    char digits[9] = "";

    *at += letter || most != 3;
    if (letter) {
        *out = meanings[letter - letters];
        return 1;
    }
    const size_t count = (size_t)min64(
        (int64_t)strspn(*at, most == 3 ? "01234567" : "0123456789abcdefABCDEF"), (int64_t)most);
    const unsigned long value = strtoul(memcpy(digits, *at, count), NULL, most == 3 ? 8 : 16);

    *at += count;
    *out = (char)value;
    return most <= 3 ? count > 0 : count == most ? utf8_encode((uint32_t)value, out) : 0;
}

/* Strings side by side are one. */
static frl_status read_text(struct reader *reader, json_t **out)
{
    char *end = reader->scratch;

    if (!is_quote(*reader->token.data))
        return unexpected(reader, "text in quotes");
    for (; is_quote(*reader->token.data); advance(reader)) {
        for (const char *at = reader->token.data + 1; *at != *reader->token.data;) {
            REQUIRE(!strchr("\r\n", *at), "%s: its text has no closing quote", reader->path);
            *end = *at++;
            const size_t size = *end == '\\' ? read_escape(&at, end) : 1;

            REQUIRE(size > 0 && *end, "%s: its text has a NUL, or an escape that is not valid",
                    reader->path);
            end += size;
        }
    }
    *out = json_stringn(reader->scratch, (size_t)(end - reader->scratch));
    REQUIRE(*out, "%s: its text is not UTF-8", reader->path);
    return FRL_OK;
}

/* NULL if the token is no value of the field's. */
static json_t *scalar_of(const struct field *field, frl_string token)
{
    static const char *const flags[] = {"false", "true", "False", "True", "f", "t", "0", "1"};
    char *end = NULL;

    for (size_t i = 0; field->type == FIELD_FLAG && i < COUNT_OF(flags); i++) {
        if (json_token_is(token, flags[i]))
            return json_boolean(i % 2);
    }
    if (field->type == FIELD_FLAG || token.length == 0)
        return NULL;
    if (field->type == FIELD_FLOAT) {
        const double real = strtod(token.data, &end);

        end += end > token.data && tolower((unsigned char)*end) == 'f';
        return end == token.data + token.length ? json_real(real) : NULL;
    }
    /* One that is too large is the largest: Triton's users write 2^64 - 1 for no limit. */
    const int64_t integer = strtoll(token.data, &end, 0);
    const bool is_integer = end == token.data + token.length;

    for (int i = 0; field->words && field->words[i]; i++) {
        if (json_token_is(token, field->words[i]) || (is_integer && integer == i))
            return json_string(field->words[i]);
    }
    return is_integer && !field->words && (integer >= 0 || field->type == FIELD_INTEGER)
               ? json_integer(integer)
               : NULL;
}

static frl_status read_scalar(struct reader *reader, const struct field *field, json_t **out)
{
    static const char *const kinds[] = {[FIELD_FLAG] = "true or false",
                                        [FIELD_INTEGER] = "a whole number",
                                        [FIELD_COUNT] = "a whole number, 0 or more",
                                        [FIELD_FLOAT] = "a number",
                                        [FIELD_WORD] = "one of"};
    char wanted[256] = "";

    *out = field ? scalar_of(field, reader->token) : NULL;
    if (*out || (!field && is_in_word(*reader->token.data))) {
        advance(reader);
        return FRL_OK;
    }
    text_append(wanted, sizeof wanted, "%s", field ? kinds[field->type] : "a value");
    for (int i = 0; field && field->words && field->words[i]; i++)
        text_append(wanted, sizeof wanted, " %s", field->words[i]);
    return unexpected(reader, wanted);
}

static frl_status read_fields(struct reader *reader, const struct field *schema, char closer,
                              json_t **out);

/* With no schema, its fields are passed over. */
static frl_status read_message(struct reader *reader, const struct field *schema, json_t **out)
{
    const char closer = *reader->token.data == '<' ? '>' : '}';

    if (!accept(reader, '{') && !accept(reader, '<'))
        return unexpected(reader, "`{`");
    REQUIRE(++reader->depth <= MOST_NESTING, "it nests more than %d deep", MOST_NESTING);
    FRL_TRY(read_fields(reader, schema, closer, out));
    reader->depth--;
    advance(reader);
    return FRL_OK;
}

static frl_status read_entry(struct reader *reader, const struct field *field, json_t *map)
{
    const struct field schema[] = {
        {"key", 1, FIELD_TEXT},
        {.name = "value", .number = 2, .type = field->type, .form = ONE, .message = field->message},
        {0}};
    json_t *entry = NULL;

    FRL_TRY(read_message(reader, schema, &entry));
    const char *key = json_string_value(json_object_get(entry, "key"));
    json_t *value = json_object_get(entry, "value");

    json_object_set_new(map, key ? key : "", value ? value : json_object());
    return FRL_OK;
}

/* `field` is NULL for one that is passed over. */
static frl_status read_value(struct reader *reader, const struct field *field, json_t *object)
{
    const char first = *reader->token.data;
    json_t *value = NULL, *earlier = field ? json_object_get(object, field->name) : NULL;

    REQUIRE(!earlier || field->form != ONE, "%s is given twice", reader->path);
    if (field && field->form == BY_NAME)
        return read_entry(reader, field, earlier);
    if (field ? field->type == FIELD_MESSAGE : first == '{' || first == '<')
        FRL_TRY(read_message(reader, field ? field->message : NULL, &value));
    else if (field ? field->type == FIELD_TEXT : is_quote(first))
        FRL_TRY(read_text(reader, &value));
    else
        FRL_TRY(read_scalar(reader, field, &value));
    if (earlier)
        json_array_append_new(earlier, value);
    else if (field)
        json_object_set_new(object, field->name, value);
    return FRL_OK;
}

/* From after its name. */
static frl_status read_field(struct reader *reader, const struct field *field, json_t *object)
{
    if (field && field->form != ONE && !json_object_get(object, field->name))
        json_object_set_new(object, field->name,
                            field->form == MANY ? json_array() : json_object());
    if (!accept(reader, ':') && !(*reader->token.data && strchr("{<[", *reader->token.data)))
        return unexpected(reader, "`:` or `{`");
    if ((field && field->form == ONE) || !accept(reader, '['))
        return read_value(reader, field, object);
    while (!accept(reader, ']')) {
        FRL_TRY(read_value(reader, field, object));
        if (!accept(reader, ',') && *reader->token.data != ']')
            return unexpected(reader, "`,` or `]`");
    }
    return FRL_OK;
}

/* Up to `closer`, which is left. */
static frl_status read_fields(struct reader *reader, const struct field *schema, char closer,
                              json_t **out)
{
    const size_t path_length = strlen(reader->path);

    *out = json_object();
    while (*reader->token.data != closer) {
        const struct field *field = schema;

        if (!isalpha((unsigned char)*reader->token.data) && *reader->token.data != '_')
            return unexpected(reader, closer == '}' ? "a field's name or `}`" : "a field's name");
        while (field && field->name && !json_token_is(reader->token, field->name))
            field++;
        text_append(reader->path, sizeof reader->path, "%s%.*s", path_length ? "." : "",
                    SHOWN(reader->token));
        if (field && !field->name)
            json_object_set_new(reader->ignored, reader->path, json_true());
        advance(reader);
        FRL_TRY(read_field(reader, field && field->name ? field : NULL, *out));
        reader->path[path_length] = '\0';
        if (!accept(reader, ','))
            accept(reader, ';');
    }
    return FRL_OK;
}

static frl_status read_file(void *context)
{
    struct reader *reader = context;

    reader->ignored = json_object();
    advance(reader);
    FRL_TRY(read_fields(reader, reader->schema, '\0', &reader->result), "line %d", reader->line);
    return FRL_OK;
}

frl_status text_format_read(const struct field *schema, const char *text, struct region *region,
                            json_t **out, json_t **ignored)
{
    FRL_BUFFER(char) *scratch = NULL;

    REQUIRE(strlen(text) <= MOST_TEXT_BYTES, "it is over %d MiB", MOST_TEXT_BYTES >> 20);
    FRL_TRY(MEMORY_NEW(scratch, strlen(text) + 1));
    struct reader reader = {schema, text, .line = 1, .scratch = scratch};

    FRL_TRY(json_build(region, read_file, &reader));
    *out = reader.result;
    *ignored = reader.ignored;
    return FRL_OK;
}
