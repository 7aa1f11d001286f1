/* A request's outline: its JSON without the tensors' data, which is what Jansson is given. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "extension/extension.h"
#include "serve/protocol/json.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)

enum {
    MOST_NESTING = 32,
    /* Outside the data, with the keys. Each takes a few hundred bytes of the tree. */
    MOST_VALUES = 1 << 16,
    VALUES_FOR_A_PORT = 32,
    /* In the request, in its list of inputs, in one of them. */
    DEPTH_OF_DATA = 3
};

/* Where the outline and its source go on alike after a replacement, to tell the place of an error.
 */
struct seam {
    size_t in_text, in_source;
};

struct outline {
    frl_string source;
    struct region *region;
    struct buffer text;
    size_t copied; /* of the source */
    LIST(struct seam) seams;
};

static void outline_free(struct outline *outline)
{
    buffer_free(&outline->text);
}

static size_t offset_of(const struct outline *outline, const char *at)
{
    return (size_t)(at - outline->source.data);
}

static void copy_up_to(struct outline *outline, const char *end)
{
    buffer_add(&outline->text, outline->source.data + outline->copied,
               offset_of(outline, end) - outline->copied);
    outline->copied = offset_of(outline, end);
}

static frl_status go_on_from(struct outline *outline, const char *at)
{
    outline->copied = offset_of(outline, at);
    return LIST_PUSH(outline->region, outline->seams,
                     (struct seam){outline->text.size, outline->copied});
}

static frl_status follow_depth(frl_string token, int *depth)
{
    *depth +=
        (*token.data == '[' || *token.data == '{') - (*token.data == ']' || *token.data == '}');
    REQUIRE(*depth <= MOST_NESTING, "the JSON nests more than %d deep", MOST_NESTING);
    return FRL_OK;
}

/* Replaces the value that begins with `first` by its offset. */
static frl_status lift_out(struct outline *outline, frl_string first, frl_string *rest)
{
    int depth = DEPTH_OF_DATA;

    for (frl_string token = first; token.length > 0; token = json_next_token(rest)) {
        FRL_TRY(follow_depth(token, &depth));
        if (depth == DEPTH_OF_DATA)
            break;
    }
    copy_up_to(outline, first.data);
    json_write_integer(buffer_sink(&outline->text), (int64_t)offset_of(outline, first.data));
    BUFFER_ADD(&outline->text, " ");
    return go_on_from(outline, rest->data);
}

/* Something must follow the token, to end the number. */
static bool is_beyond_jansson(frl_string token)
{
    const enum json_number kind = json_number_kind(token);

    errno = 0;
    if (kind == WHOLE_NUMBER)
        strtoll(token.data, NULL, 10);
    return errno == ERANGE || (kind >= REAL_NUMBER && !isfinite(strtod(token.data, NULL)));
}

static frl_status quote(struct outline *outline, frl_string token)
{
    copy_up_to(outline, token.data);
    json_write_string(buffer_sink(&outline->text), token.data, token.length);
    return go_on_from(outline, token.data + token.length);
}

/* A key that is not a good string is left for Jansson to report. */
static frl_status compare_key(struct outline *outline, frl_string key, const char *name, bool *out)
{
    frl_string text = {0};
    const frl_status status = json_unquote(key, outline->region, &text);

    *out = status == FRL_OK && json_token_is(text, name);
    return status == FRL_OUT_OF_MEMORY ? status : FRL_OK;
}

static frl_status write_outline(struct outline *outline, size_t most_values)
{
    frl_string rest = {outline->source.data + outline->copied,
                       outline->source.length - outline->copied};
    frl_string key = {0}, previous = {0};
    bool is_in_inputs = false;
    size_t values = 0;
    int depth = 0;

    for (frl_string token; depth >= 0 && (token = json_next_token(&rest)).length > 0;
         key = previous, previous = token) {
        const bool is_value = *token.data && !strchr(",:]}", *token.data);
        const bool is_member = is_value && json_token_is(previous, ":");
        bool is_data = false;

        values += is_value;
        REQUIRE(values <= most_values, "the JSON has over %zu values outside its tensors' data",
                most_values);
        if (is_member && depth == 1)
            FRL_TRY(compare_key(outline, key, "inputs", &is_in_inputs));
        if (is_member && depth == DEPTH_OF_DATA && is_in_inputs)
            FRL_TRY(compare_key(outline, key, "data", &is_data));
        if (is_data && !json_token_is(token, "null"))
            FRL_TRY(lift_out(outline, token, &rest));
        else if (is_member && rest.length > 0 && is_beyond_jansson(token))
            FRL_TRY(quote(outline, token));
        else
            FRL_TRY(follow_depth(token, &depth));
    }
    copy_up_to(outline, outline->source.data + outline->source.length);
    return outline->text.has_failed ? FRL_OUT_OF_MEMORY : FRL_OK;
}

static size_t place_in_source(const struct outline *outline, size_t place)
{
    struct seam last = {0};

    for (size_t i = 0; i < outline->seams.count && outline->seams.items[i].in_text <= place; i++)
        last = outline->seams.items[i];
    return last.in_source + place - last.in_text;
}

frl_status json_read(frl_string text, size_t ports, struct region *region, const json_t **out)
{
    __attribute__((cleanup(outline_free))) struct outline outline = {text, region};
    json_error_t error;

    if (text.length > 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0)
        FRL_TRY(go_on_from(&outline, text.data + 3));
    FRL_TRY(write_outline(&outline, MOST_VALUES + VALUES_FOR_A_PORT * ports));
    FRL_TRY(json_parse((frl_string){outline.text.data, outline.text.size}, region, &error, out));
    REQUIRE(*out, "the body is not JSON: %s, at byte %zu", error.text,
            place_in_source(&outline, (size_t)error.position));
    REQUIRE(json_is_object(*out), "the body must be a JSON object");
    return FRL_OK;
}
