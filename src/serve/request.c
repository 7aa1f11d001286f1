/* Reading an inference request. Its sizes are checked against its data before anything is
 * allocated by them. */
#include <string.h>

#include "serve/protocol.h"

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

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && json_string_length(value) == strlen(text) &&
           strcmp(json_string_value(value), text) == 0;
}

static frl_status find_port(const json_t *item, const struct ports *ports, const char *kind,
                            size_t *out)
{
    const json_t *name = member(item, "name");

    REQUIRE(json_is_string(name), "each %s must be an object with a \"name\"", kind);
    const frl_value_info *port =
        ports_find(ports, json_string_value(name), json_string_length(name));

    if (port) {
        *out = (size_t)(port - ports->items);
        return FRL_OK;
    }
    char names[512] = "";

    for (size_t i = 0; i < ports->count; i++)
        text_append(names, sizeof names, "%s\"%s\"", i ? ", " : "", ports->items[i].name);
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "the model has no %s \"%.200s\". It has %s", kind,
                    json_string_value(name), names);
}

static frl_status read_shape(const json_t *dims, struct array *out)
{
    REQUIRE(json_is_array(dims), "it needs a \"shape\", such as [1,3]");
    REQUIRE(json_array_size(dims) <= MOST_AXES, "it has more than %d axes", MOST_AXES);
    out->count = 1;
    for (out->rank = 0; out->rank < json_array_size(dims); out->rank++) {
        const json_t *dim = json_array_get(dims, out->rank);

        out->shape[out->rank] = json_is_integer(dim) ? json_integer_value(dim) : -1;
        REQUIRE(out->shape[out->rank] >= 0, "its shape must be whole numbers, 0 or more");
        REQUIRE(!__builtin_mul_overflow(out->count, out->shape[out->rank], &out->count),
                "its shape is too large");
    }
    return FRL_OK;
}

static frl_status read_tensor(struct reading *reading, const json_t *item,
                              const frl_value_info *port, frl_tensor *out)
{
    const char *datatype = port_datatype(port);
    const json_t *data = member(item, "data"), *parameters = NULL;
    struct array array = {port->dtype};
    int64_t bytes = -1;

    REQUIRE(!out->id, "it is given twice");
    REQUIRE(datatype, "the protocol cannot carry its type");
    REQUIRE(is_text(member(item, "datatype"), datatype), "its \"datatype\" must be \"%s\"",
            datatype);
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
    size_t index = 0;

    REQUIRE(json_is_array(list), "the request needs \"inputs\", a list");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);

        FRL_TRY(find_port(item, &signature->inputs, "input", &index));
        FRL_TRY(
            read_tensor(reading, item, &signature->inputs.items[index], &inference->inputs[index]),
            "input \"%s\"", signature->inputs.items[index].name);
    }
    for (size_t i = 0; i < signature->inputs.count; i++) {
        if (inference->inputs[i].id)
            continue;
        REQUIRE(signature->inputs.items[i].optional, "the input \"%s\" is missing",
                signature->inputs.items[i].name);
        FRL_TRY(frl_tensor_create_absent(&inference->inputs[i]));
    }
    REQUIRE(reading->binary_bytes == 0, "%zu bytes of the body belong to no input",
            reading->binary_bytes);
    return FRL_OK;
}

static frl_status read_outputs(struct reading *reading, const json_t *list, bool is_binary)
{
    const struct signature *signature = reading->signature;
    struct inference *inference = reading->inference;
    const size_t listed = json_array_size(list);
    bool *is_wanted = NULL;

    REQUIRE(!list || json_is_array(list), "\"outputs\" must be a list");
    REQUIRE(listed <= signature->outputs.count, "%zu outputs are asked for, and the model has %zu",
            listed, signature->outputs.count);
    inference->output_count = listed ? listed : signature->outputs.count;
    FRL_TRY(REGION_NEW(&inference->region, inference->outputs, inference->output_count));
    FRL_TRY(REGION_NEW(&inference->region, is_wanted, signature->outputs.count));
    for (size_t i = 0; i < inference->output_count; i++) {
        struct wanted_output *wanted = &inference->outputs[i];
        const json_t *item = json_array_get(list, i), *parameters = NULL;

        *wanted = (struct wanted_output){i, 0, is_binary};
        if (!item)
            continue;
        FRL_TRY(find_port(item, &signature->outputs, "output", &wanted->index));
        REQUIRE(!is_wanted[wanted->index], "the output \"%s\" is asked for twice",
                signature->outputs.items[wanted->index].name);
        is_wanted[wanted->index] = true;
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
    FRL_TRY(read_raw_tensor(reading, inputs->items, reading->inference->inputs),
            "the body as the input \"%s\"", inputs->items->name);
    return read_outputs(reading, NULL, true);
}

static frl_status read_json(struct reading *reading)
{
    const struct signature *signature = reading->signature;
    struct inference *out = reading->inference;
    const json_t *request = NULL, *parameters = NULL;
    int64_t microseconds = 0;
    bool is_binary = false;
    REGION_SCOPE(tree);

    FRL_TRY(json_read(reading->json, signature->inputs.count + signature->outputs.count, &tree,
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
    FRL_TRY(read_inputs(reading, member(request, "inputs")));
    return read_outputs(reading, member(request, "outputs"), is_binary);
}

frl_status inference_read(const struct signature *signature, const char *body, size_t size,
                          size_t json_bytes, struct inference *out)
{
    REQUIRE(json_bytes <= size,
            "Inference-Header-Content-Length is %zu, but the body has %zu bytes", json_bytes, size);
    REQUIRE(size > 0, "the body is empty. Send JSON, as in {\"inputs\": [...]}");
    struct reading reading = {
        signature, out, {body, json_bytes}, body + json_bytes, size - json_bytes};

    FRL_TRY(REGION_NEW(&out->region, out->inputs, signature->inputs.count));
    out->input_count = signature->inputs.count;
    return json_bytes > 0 ? read_json(&reading) : read_raw(&reading);
}

void inference_free(struct inference *inference)
{
    for (size_t i = 0; i < inference->input_count; i++)
        frl_tensor_release(inference->inputs[i]);
    region_free(&inference->region);
    *inference = (struct inference){0};
}
