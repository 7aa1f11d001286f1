/* JSON's tokens, and calling Jansson. */
#include "serve/protocol/json.h"

#include <setjmp.h>
#include <stdlib.h>

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)

/* Jansson reads past the end of a string for which it lacked memory. So it allocates from a region,
 * and a failure jumps out of it. Its other users, such as a model's load, get malloc as before. */
static _Thread_local struct parsing {
    struct region *region; /* NULL outside json_build */
    jmp_buf escape;
} parsing;

static void *allocate(size_t bytes)
{
    if (!parsing.region)
        return malloc(bytes);
    void *block = region_alloc(parsing.region, 1, bytes);

    if (!block)
        longjmp(parsing.escape, 1);
    return block;
}

static void release(void *block)
{
    if (!parsing.region)
        free(block);
}

void json_set_up(void)
{
    json_object_seed(0);
    json_set_alloc_funcs(allocate, release);
}

frl_status json_build(struct region *region, frl_status (*build)(void *context), void *context)
{
    parsing.region = region;
    if (setjmp(parsing.escape)) {
        parsing.region = NULL;
        return FRL_OUT_OF_MEMORY;
    }
    const frl_status status = build(context);

    parsing.region = NULL;
    return status;
}

struct loading {
    frl_string text;
    json_error_t *error;
    const json_t **out;
};

static frl_status load(void *context)
{
    const struct loading *loading = context;

    *loading->out =
        json_loadb(loading->text.data, loading->text.length,
                   JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, loading->error);
    return FRL_OK;
}

frl_status json_parse(frl_string text, struct region *region, json_error_t *error,
                      const json_t **out)
{
    return json_build(region, load, &(struct loading){text, error, out});
}

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static bool is_mark(char c)
{
    return c == ',' || c == '[' || c == ']' || c == '{' || c == '}' || c == ':';
}

frl_string json_next_token(frl_string *rest)
{
    const char *start = rest->data, *end = start + rest->length;

    while (start < end && is_space(*start))
        start++;
    const char *at = start + (start < end);

    if (start < end && *start == '"') {
        while (at < end && *at != '"')
            at += *at == '\\' && at + 1 < end ? 2 : 1;
        at += at < end;
    } else if (start < end && !is_mark(*start)) {
        while (at < end && !is_mark(*at) && !is_space(*at) && *at != '"')
            at++;
    }
    *rest = (frl_string){at, (size_t)(end - at)};
    return (frl_string){start, (size_t)(at - start)};
}

static bool skip_one_of(frl_string *rest, char one, char other)
{
    const bool is_there = rest->length > 0 && (*rest->data == one || *rest->data == other);

    *rest = (frl_string){rest->data + is_there, rest->length - is_there};
    return is_there;
}

static bool skip_digits(frl_string *rest)
{
    size_t count = 0;

    while (count < rest->length && rest->data[count] >= '0' && rest->data[count] <= '9')
        count++;
    *rest = (frl_string){rest->data + count, rest->length - count};
    return count > 0;
}

enum json_number json_number_kind(frl_string token)
{
    frl_string rest = token;

    skip_one_of(&rest, '-', '-');
    if (json_token_is(token, "NaN") || json_token_is(rest, "Infinity"))
        return NON_FINITE;
    if (!skip_one_of(&rest, '0', '0') && !skip_digits(&rest))
        return NOT_A_NUMBER;
    if (rest.length == 0)
        return WHOLE_NUMBER;
    if (skip_one_of(&rest, '.', '.') && !skip_digits(&rest))
        return NOT_A_NUMBER;
    if (skip_one_of(&rest, 'e', 'E')) {
        skip_one_of(&rest, '+', '-');
        if (!skip_digits(&rest))
            return NOT_A_NUMBER;
    }
    return rest.length == 0 ? REAL_NUMBER : NOT_A_NUMBER;
}

static bool needs_no_decoding(frl_string token)
{
    uint32_t character = 0;

    for (size_t at = 1, step = 0; at < token.length; at += step) {
        step = utf8_decode(token.data + at, token.length - at, &character);
        if (step == 0 || character < ' ' || character == '\\')
            return false;
    }
    return character == '"';
}

frl_status json_unquote(frl_string token, struct region *region, frl_string *out)
{
    REGION_SCOPE(scratch);
    const json_t *string = NULL;
    json_error_t error;

    REQUIRE(token.length > 0 && *token.data == '"', "it is no string");
    if (needs_no_decoding(token)) {
        *out = (frl_string){token.data + 1, token.length - 2};
        return FRL_OK;
    }
    FRL_TRY(json_parse(token, &scratch, &error, &string));
    REQUIRE(string, "%s", error.text);
    out->length = json_string_length(string);
    return region_string(region, json_string_value(string), out->length, &out->data);
}
