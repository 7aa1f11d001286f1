/* Bodies in gzip and deflate, by zlib. */
#ifndef FRL_SERVE_COMPRESSION_H
#define FRL_SERVE_COMPRESSION_H

#include "extension/extension.h"

enum encoding {
    IDENTITY,
    GZIP,
    DEFLATE,
    UNKNOWN_ENCODING
};

const char *encoding_name(enum encoding encoding);
enum encoding encoding_named(const char *name, size_t length);

/* The one that an Accept-Encoding header likes best. */
enum encoding encoding_accepted(const char *header);

struct inflater;

frl_status inflater_create(struct inflater **out);
void inflater_free(struct inflater *inflater);

/* Takes bytes off the front of `input`, and adds a bounded piece of what they hold. Call it until
 * `*has_more` is false. */
frl_status inflater_step(struct inflater *inflater, frl_string *input, struct buffer *out,
                         bool *has_more);
bool inflater_has_ended(const struct inflater *inflater);

/* On failure the buffer is as it was. */
frl_status buffer_compress(struct buffer *buffer, enum encoding encoding);

#endif
