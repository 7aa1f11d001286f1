/* A request's JSON. Jansson reads all of it but the tensors' data, which elements.c reads from the
 * text straight into tensors: as a tree they would take 40 times their size or more, and Jansson
 * holds neither NaN nor an integer from 2^63 on. */
#ifndef FRL_SERVE_JSON_H
#define FRL_SERVE_JSON_H

#include <jansson.h>

#include "extension/extension.h"

/* ---- json.c ---- */

/* Once, before any thread uses Jansson. */
void json_set_up(void);

/* Calls `build`, in which Jansson allocates from `region` and never fails: for lack of memory this
 * returns at once, so `build` may hold nothing. Its values are never released by themselves. */
frl_status json_build(struct region *region, frl_status (*build)(void *context), void *context);

/* The value lives in `region`, and is never released by itself. It is NULL if the text is not JSON.
 */
frl_status json_parse(frl_string text, struct region *region, json_error_t *error,
                      const json_t **out);

/* Empty, with no data, if it is no string. */
static inline frl_string json_text(const json_t *value)
{
    return (frl_string){json_string_value(value), json_string_length(value)};
}

/* Takes a string with its quotes, a bare word or a mark off the front. Empty at the end. */
frl_string json_next_token(frl_string *rest);

static inline bool json_token_is(frl_string token, const char *text)
{
    return token.data && token.length == __builtin_strlen(text) &&
           __builtin_memcmp(token.data, text, token.length) == 0;
}

enum json_number {
    NOT_A_NUMBER,
    WHOLE_NUMBER, /* digits alone, after any sign */
    REAL_NUMBER,
    NON_FINITE /* NaN, Infinity or -Infinity, as Python writes them */
};

enum json_number json_number_kind(frl_string token);

/* The text of a string's token. It lies in the token, or else in `region`, with no terminator. */
frl_status json_unquote(frl_string token, struct region *region, frl_string *out);

/* ---- outline.c ---- */

/* The object in `text`, which is not empty. Each input's "data", unless null, is replaced by its
 * offset in the text, and is not yet checked. A member that is a number which Jansson cannot hold
 * becomes a string. More inputs and outputs, `ports`, allow a larger tree. */
frl_status json_read(frl_string text, size_t ports, struct region *region, const json_t **out);

#endif
