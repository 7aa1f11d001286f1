/* Writing an inference's reply as JSON, with any binary tensors after it. */
#include "serve/protocol/codec.h"

static void write_element(struct buffer *out, const struct array *array, size_t i)
{
    if (array->dtype == FRL_STRING) {
        const frl_string *string = (const frl_string *)array->data + i;

        json_write_string(buffer_sink(out), string->data, string->length);
        return;
    }
    const struct number number = array_number(array, (int64_t)i);

    if (array->dtype == FRL_BOOL)
        buffer_print(out, "%s", number.integer ? "true" : "false");
    else if (array->dtype == FRL_FLOAT64)
        json_write_double(buffer_sink(out), number.real);
    else if (number.kind == NUMBER_REAL)
        json_write_float(buffer_sink(out), (float)number.real);
    else if (number.kind == NUMBER_SIGNED)
        json_write_integer(buffer_sink(out), number.integer);
    else
        buffer_print(out, "%" PRIu64, number.natural);
}

static void write_data(struct buffer *out, const struct array *array)
{
    BUFFER_ADD(out, ",\"data\":[");
    for (size_t i = 0; i < array->count && !out->has_failed; i++) {
        buffer_add(out, ",", i > 0);
        write_element(out, array, i);
    }
    BUFFER_ADD(out, "]");
}

static void write_output(struct buffer *out, const struct array *array, bool is_binary)
{
    buffer_add_field(out, ",\"datatype\":", datatype_name(array->dtype));
    BUFFER_ADD(out, ",\"shape\":");
    json_write_shape(buffer_sink(out), array->shape, array->rank);
    if (is_binary)
        buffer_print(out, ",\"parameters\":{\"binary_data_size\":%zu}", array_binary_size(array));
    else
        write_data(out, array);
    BUFFER_ADD(out, "}");
}

frl_status response_write(const struct response *response, struct buffer *out, size_t *json_bytes)
{
    const struct inference *inference = response->inference;
    bool has_binary = false, is_first = true;
    size_t binary_bytes = 0;

    buffer_add_field(out, "{\"model_name\":", response->model);
    buffer_add_field(out, ",\"model_version\":", response->version);
    if (inference->id.data) {
        BUFFER_ADD(out, ",\"id\":");
        json_write_string(buffer_sink(out), inference->id.data, inference->id.length);
    }
    BUFFER_ADD(out, ",\"outputs\":[");
    for (size_t i = 0; i < inference->output_count; i++) {
        const struct wanted_output *wanted = &inference->outputs[i];
        const char *name = response->signature->outputs.items[wanted->index].info.name;
        const struct array *array = &response->outputs[i];

        if (array->dtype == FRL_UNDEFINED)
            continue;
        buffer_add_field(out, is_first ? "{\"name\":" : ",{\"name\":", name);
        write_output(out, array, wanted->is_binary);
        binary_bytes += wanted->is_binary ? array_binary_size(array) : 0;
        has_binary |= wanted->is_binary;
        is_first = false;
    }
    BUFFER_ADD(out, "]}");
    *json_bytes = has_binary ? out->size : 0;
    buffer_reserve(out, binary_bytes);
    for (size_t i = 0; i < inference->output_count; i++) {
        if (inference->outputs[i].is_binary && response->outputs[i].dtype != FRL_UNDEFINED)
            array_write_binary(&response->outputs[i], out);
    }
    return out->has_failed ? FRL_OUT_OF_MEMORY : FRL_OK;
}
