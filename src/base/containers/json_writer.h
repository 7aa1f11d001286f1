/* Writing JSON's values as a stream. Jansson does not serve here: the core does not need it, it
 * refuses text that is not UTF-8, and its tree of a tensor takes some 40 times the tensor's size.
 */
#ifndef FRL_BASE_CONTAINERS_JSON_WRITER_H
#define FRL_BASE_CONTAINERS_JSON_WRITER_H

#include "base/status.h"

/* Where the text goes. Its owner notes any failure. */
struct json_sink {
    void (*write)(void *context, const char *bytes, size_t count);
    void *context;
};

/* Bytes that are not UTF-8 become U+FFFD. */
void json_write_string(struct json_sink sink, const char *text, size_t length);

void json_write_integer(struct json_sink sink, int64_t number);
void json_write_shape(struct json_sink sink, const int64_t *shape, size_t rank);

/* Each reads back as the same number. NaN and the infinities become the strings "NaN", "Infinity"
 * and "-Infinity". */
void json_write_float(struct json_sink sink, float number);
void json_write_double(struct json_sink sink, double number);

#endif
