/* Reading an inference request from JSON. Its sizes are checked against its data before anything is
 * allocated by them. */
#include <stdio.h>
#include <string.h>

#include "serve/protocol/codec.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)

struct reading {
    const struct signature *signature;
    struct inference *inference;
    frl_string json;
    const char *binary; /* what is left of it */
    size_t binary_bytes;
};

/* NULL if it is absent or null. */
static const json_t *member(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

static frl_status read_count(const json_t *parameters, const char *key, int64_t *out)
{
    const json_t *value = member(parameters, key);

    REQUIRE(!value || (json_is_integer(value) && json_integer_value(value) >= 0),
            "\"%s\" must be a whole number, 0 or more", key);
    *out = value ? json_integer_value(value) : *out;
    return FRL_OK;
}

static frl_status read_flag(const json_t *parameters, const char *key, bool *out)
{
    const json_t *value = member(parameters, key);

    REQUIRE(!value || json_is_boolean(value), "\"%s\" must be true or false", key);
    *out = value ? json_is_true(value) : *out;
    return FRL_OK;
}

static frl_status read_parameters(const json_t *object, const json_t **out)
{
    *out = member(object, "parameters");
    REQUIRE(!*out || json_is_object(*out), "\"parameters\" must be an object");
    REQUIRE(!member(*out, "shared_memory_region"),
            "this server has no shared memory. Send binary tensors");
    return FRL_OK;
}

static frl_status read_name(const json_t *item, const char *kind, frl_string *out)
{
    *out = json_text(member(item, "name"));
    REQUIRE(out->data, "each %s must be an object with a \"name\"", kind);
    return FRL_OK;
}

static frl_status read_shape(const json_t *dims, struct array *out)
{
    REQUIRE(json_is_array(dims), "it needs a \"shape\", such as [1,3]");
    for (size_t axis = 0; axis < json_array_size(dims); axis++) {
        const json_t *dim = json_array_get(dims, axis);

        FRL_TRY(array_add_axis(out, json_is_integer(dim) ? json_integer_value(dim) : -1));
    }
    return FRL_OK;
}

static frl_status read_tensor(struct reading *reading, const json_t *item, const struct port *port,
                              frl_tensor *out)
{
    const json_t *data = member(item, "data"), *parameters = NULL;
    struct array array = {port->info.dtype, .count = 1};
    int64_t bytes = -1;

    FRL_TRY(inference_check_input(port, json_text(member(item, "datatype")), *out));
    FRL_TRY(read_shape(member(item, "shape"), &array));
    FRL_TRY(read_parameters(item, &parameters));
    FRL_TRY(read_count(parameters, "binary_data_size", &bytes));
    REQUIRE((data != NULL) != (bytes >= 0), "it needs either \"data\" or a \"binary_data_size\"");
    if (data) {
        const size_t offset = (size_t)json_integer_value(data);

        FRL_CHECK(offset > 0 && offset < reading->json.length, FRL_INTERNAL,
                  "its data were not found");
        return tensor_from_json(
            &array, (frl_string){reading->json.data + offset, reading->json.length - offset},
            &reading->inference->region, out);
    }
    REQUIRE((size_t)bytes <= reading->binary_bytes,
            "its binary_data_size is %" PRId64 ", but only %zu bytes of the body are left. Is "
            "Inference-Header-Content-Length right?",
            bytes, reading->binary_bytes);
    FRL_TRY(tensor_from_bytes(&array, reading->binary, (size_t)bytes, &reading->inference->region,
                              out));
    reading->binary += bytes;
    reading->binary_bytes -= (size_t)bytes;
    return FRL_OK;
}

static frl_status read_inputs(struct reading *reading, const json_t *list)
{
    const struct signature *signature = reading->signature;
    struct inference *inference = reading->inference;
    struct port *port = NULL;
    frl_string name;

    REQUIRE(json_is_array(list), "the request needs \"inputs\", a list");
    FRL_TRY(inference_begin_inputs(inference, signature));
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);

        FRL_TRY(read_name(item, "input", &name));
        FRL_TRY(ports_require(&signature->inputs, name, "input", &port));
        FRL_TRY(
            read_tensor(reading, item, port, &inference->inputs[port - signature->inputs.items]),
            "input \"%s\"", port->info.name);
    }
    FRL_TRY(inference_end_inputs(inference, signature));
    REQUIRE(reading->binary_bytes == 0, "%zu bytes of the body belong to no input",
            reading->binary_bytes);
    return FRL_OK;
}

static frl_status read_outputs(struct reading *reading, const json_t *list, bool is_binary)
{
    struct inference *inference = reading->inference;

    REQUIRE(!list || json_is_array(list), "\"outputs\" must be a list");
    FRL_TRY(
        inference_begin_outputs(inference, reading->signature, json_array_size(list), is_binary));
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct wanted_output *wanted = &inference->outputs[i];
        const json_t *item = json_array_get(list, i), *parameters = NULL;
        frl_string name;

        FRL_TRY(read_name(item, "output", &name));
        FRL_TRY(inference_want_output(inference, reading->signature, i, name));
        FRL_TRY(read_parameters(item, &parameters));
        FRL_TRY(read_flag(parameters, "binary_data", &wanted->is_binary));
        FRL_TRY(read_count(parameters, "classification", &wanted->classes));
    }
    return FRL_OK;
}

/* One axis that varies takes its size from the number of `elements`. Of two, the first is a batch
 * of one, if it is the shape's first. An unknown shape is a list. */
static frl_status deduce_shape(const frl_value_info *port, size_t elements, struct array *out)
{
    int64_t *open = NULL;

    *out = (struct array){port->dtype, port->rank < 0 ? 1 : (size_t)port->rank, .count = 1};
    for (size_t axis = 0; axis < out->rank; axis++) {
        const int64_t size = port->rank < 0 ? -1 : port->shape[axis];

        REQUIRE(size >= 0 || !open || open == out->shape,
                "its shape varies along too many axes to follow from a length");
        out->shape[axis] = size < 0 ? 1 : size;
        open = size < 0 ? &out->shape[axis] : open;
        REQUIRE(!__builtin_mul_overflow(out->count, out->shape[axis], &out->count),
                "its shape is too large");
    }
    if (open && out->count > 0 && elements % out->count == 0) {
        *open = (int64_t)(elements / out->count);
        out->count = elements;
    }
    REQUIRE(out->count == elements, "its shape takes %s%zu elements, and the body is %zu",
            open ? "a multiple of " : "", out->count, elements);
    return FRL_OK;
}

/* The body is the elements; or one string, with no length before it. */
static frl_status read_raw_tensor(struct reading *reading, const frl_value_info *port,
                                  frl_tensor *out)
{
    struct region *region = &reading->inference->region;
    const size_t size = reading->binary_bytes, element = frl_dtype_size(port->dtype);
    frl_string *string = NULL;
    struct array array;

    REQUIRE(port_datatype(port), "the protocol cannot carry its type");
    if (port->dtype != FRL_STRING) {
        REQUIRE(size % element == 0, "%zu bytes are no whole number of %s", size,
                port_datatype(port));
        FRL_TRY(deduce_shape(port, size / element, &array));
        return tensor_from_bytes(&array, reading->binary, size, region, out);
    }
    FRL_TRY(deduce_shape(port, 1, &array));
    FRL_TRY(REGION_NEW(region, string, 1));
    *string = (frl_string){reading->binary, size};
    return frl_tensor_wrap(FRL_STRING, array.shape, array.rank, string, out);
}

static frl_status read_raw(struct reading *reading)
{
    const struct ports *inputs = &reading->signature->inputs;

    REQUIRE(inputs->count == 1, "a body with no JSON is one input, and the model has %zu",
            inputs->count);
    FRL_TRY(inference_begin_inputs(reading->inference, reading->signature));
    FRL_TRY(read_raw_tensor(reading, &inputs->items->info, reading->inference->inputs),
            "the body as the input \"%s\"", inputs->items->info.name);
    FRL_TRY(inference_end_inputs(reading->inference, reading->signature));
    return read_outputs(reading, NULL, true);
}

/* An id from 2^63 on has become a string already. */
static frl_status read_mark(const json_t *parameters, struct inference *out)
{
    const json_t *id = member(parameters, "sequence_id");
    char digits[24] = "";
    int64_t number = 0;

    FRL_TRY(read_flag(parameters, "sequence_start", &out->mark.starts));
    FRL_TRY(read_flag(parameters, "sequence_end", &out->mark.ends));
    if (json_is_string(id))
        return inference_set_sequence(out, json_text(id));
    FRL_TRY(read_count(parameters, "sequence_id", &number));
    if (number)
        snprintf(digits, sizeof digits, "%" PRId64, number);
    return inference_set_sequence(out, (frl_string){digits, strlen(digits)});
}

static frl_status read_json(struct reading *reading)
{
    const struct signature *signature = reading->signature;
    struct inference *out = reading->inference;
    const json_t *request = NULL, *parameters = NULL;
    int64_t microseconds = 0;
    bool is_binary = false;
    REGION_SCOPE(tree);

    FRL_TRY(json_read(reading->json,
                      signature ? signature->inputs.count + signature->outputs.count : 0, &tree,
                      &request));
    const json_t *id = member(request, "id");

    REQUIRE(!id || json_is_string(id), "\"id\" must be a string");
    out->id.length = json_string_length(id);
    if (id)
        FRL_TRY(region_string(&out->region, json_string_value(id), out->id.length, &out->id.data));
    FRL_TRY(read_parameters(request, &parameters));
    FRL_TRY(read_flag(parameters, "binary_data_output", &is_binary));
    FRL_TRY(read_count(parameters, "timeout", &microseconds));
    out->timeout = (double)microseconds * 1e-6;
    FRL_TRY(read_mark(parameters, out));
    if (!signature)
        return FRL_OK;
    FRL_TRY(read_inputs(reading, member(request, "inputs")));
    return read_outputs(reading, member(request, "outputs"), is_binary);
}

frl_status request_read(const struct signature *signature, struct body body, struct inference *out)
{
    const size_t json_bytes = body.parsed_bytes;

    REQUIRE(json_bytes <= body.size,
            "Inference-Header-Content-Length is %zu, but the body has %zu bytes", json_bytes,
            body.size);
    REQUIRE(body.size > 0, "the body is empty. Send JSON, as in {\"inputs\": [...]}");
    struct reading reading = {.signature = signature,
                              .inference = out,
                              .json = {body.data, json_bytes},
                              .binary = body.data + json_bytes,
                              .binary_bytes = body.size - json_bytes};

    return json_bytes > 0 ? read_json(&reading) : signature ? read_raw(&reading) : FRL_OK;
}
