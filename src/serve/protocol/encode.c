/* Writing the server's own JSON as a protobuf message. */
#include "serve/protocol/protobuf.h"
#include "serve/protocol/schema.h"

static void encode_value(const struct field *field, int number, const json_t *value,
                         struct buffer *out)
{
    const frl_string text = json_text(value);

    if (field->type == FIELD_MESSAGE) {
        const size_t opened = protobuf_open(out, number);

        schema_encode(field->message, value, out);
        protobuf_close(out, opened);
    } else if (field->type == FIELD_TEXT) {
        protobuf_add_bytes(out, number, text.data, text.length);
    } else if (field->type == FIELD_FLOAT) {
        protobuf_add_float(out, number, (float)json_number_value(value));
    } else if (field->type != FIELD_WORD) {
        protobuf_add_integer(out, number, json_is_true(value) ? 1 : json_integer_value(value));
    }
    for (int i = 0; field->words && field->words[i]; i++) {
        if (json_token_is(text, field->words[i]))
            protobuf_add_integer(out, number, i);
    }
}

void field_encode(const struct field *field, const json_t *value, struct buffer *out)
{
    const char *key = NULL;
    const json_t *item = NULL;

    if (value && field->form == ONE)
        encode_value(field, field->number, value, out);
    for (size_t i = 0; field->form == MANY && i < json_array_size(value); i++)
        encode_value(field, field->number, json_array_get(value, i), out);
    if (field->form != BY_NAME)
        return;
    json_object_foreach ((json_t *)value, key, item) {
        const size_t opened = protobuf_open(out, field->number);

        protobuf_add_text(out, 1, key);
        encode_value(field, 2, item, out);
        protobuf_close(out, opened);
    }
}

void schema_encode(const struct field *schema, const json_t *object, struct buffer *out)
{
    for (const struct field *field = schema; field->name; field++)
        field_encode(field, json_object_get(object, field->name), out);
}
