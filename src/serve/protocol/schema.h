/* Protobuf messages as tables, and as JSON in between: a model's settings are read from protobuf's
 * text form into JSON, and gRPC's replies are written from the JSON of HTTP's. */
#ifndef FRL_SERVE_SCHEMA_H
#define FRL_SERVE_SCHEMA_H

#include "extension/extension.h"
#include "serve/protocol/json.h"

/* A message is an array of these, ended by one with no name. */
struct field {
    const char *name;
    int number;
    enum field_type {
        FIELD_FLAG,
        FIELD_INTEGER,
        FIELD_COUNT, /* an integer that is not negative */
        FIELD_FLOAT,
        FIELD_TEXT,
        FIELD_WORD,
        FIELD_MESSAGE
    } type;
    enum {
        ONE,
        MANY,
        BY_NAME /* a map whose keys are text */
    } form;
    const struct field *message;
    const char *const *words; /* by their numbers, ended by NULL */
};

/* ---- schema.c ---- */

/* As much of Triton's ModelConfig as the server acts on. */
extern const struct field model_config_schema[];

extern const struct field server_metadata_schema[], model_metadata_schema[], config_reply_schema[],
    statistics_schema[], repository_index_schema[];

/* ---- encode.c ---- */

/* Members that the schema lacks are left out. */
void schema_encode(const struct field *schema, const json_t *object, struct buffer *out);
void field_encode(const struct field *field, const json_t *value, struct buffer *out);

/* ---- text_format.c ---- */

/* The object lives in `region`. Fields that the schema lacks are passed over, and their paths are
 * the keys of `*ignored`. An error begins with its line. */
frl_status text_format_read(const struct field *schema, const char *text, struct region *region,
                            json_t **out, json_t **ignored);

#endif
