/* Reading an inference request. Its sizes are checked against its data before anything is
 * allocated by them. */
#include <string.h>

#include "serve/protocol.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)

struct reading {
    const struct signature *signature;
    struct inference *inference;
    const char *binary; /* what is left of it */
    size_t binary_bytes;
};

const char *datatype_name(frl_dtype dtype)
{
    static const char *const names[] = {
        [FRL_BOOL] = "BOOL",     [FRL_UINT8] = "UINT8",   [FRL_UINT16] = "UINT16",
        [FRL_UINT32] = "UINT32", [FRL_UINT64] = "UINT64", [FRL_INT8] = "INT8",
        [FRL_INT16] = "INT16",   [FRL_INT32] = "INT32",   [FRL_INT64] = "INT64",
        [FRL_FLOAT16] = "FP16",  [FRL_FLOAT32] = "FP32",  [FRL_FLOAT64] = "FP64",
        [FRL_BFLOAT16] = "BF16", [FRL_STRING] = "BYTES"};

    return (size_t)dtype < COUNT_OF(names) ? names[dtype] : NULL;
}

static bool nests_too_deep(const char *text, size_t size)
{
    bool in_string = false;
    int64_t depth = 0;

    for (size_t at = 0; at < size && depth <= MOST_NESTING; at++) {
        if (text[at] == '"')
            in_string = !in_string;
        else if (in_string)
            at += text[at] == '\\';
        else
            depth += (text[at] == '[' || text[at] == '{') - (text[at] == ']' || text[at] == '}');
    }
    return depth > MOST_NESTING;
}

frl_status json_read(const char *text, size_t size, json_t **out)
{
    const size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_error_t error;

    REQUIRE(size > 0, "the body is empty. Send JSON, as in {\"inputs\": [...]}");
    REQUIRE(!nests_too_deep(text, size), "the JSON nests more than %d deep", MOST_NESTING);
    *out = json_loadb(text + mark, size - mark, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    REQUIRE(*out, "the body is not JSON: %s, at line %d, column %d%s", error.text, error.line,
            error.column,
            strstr(error.text, "'NaN") || strstr(error.text, "'Inf") ||
                    strstr(error.text, "too big")
                ? ". Write NaN, Infinity and integers from 2^63 as strings"
                : "");
    REQUIRE(json_is_object(*out), "the body must be a JSON object");
    return FRL_OK;
}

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

static frl_status find_port(const json_t *item, const frl_value_info *ports, size_t count,
                            const char *kind, size_t *out)
{
    const json_t *name = member(item, "name");
    char names[512] = "";

    REQUIRE(json_is_string(name), "each %s must be an object with a \"name\"", kind);
    for (*out = 0; *out < count; ++*out) {
        if (is_text(name, ports[*out].name))
            return FRL_OK;
    }
    for (size_t i = 0; i < count; i++)
        text_append(names, sizeof names, "%s\"%s\"", i ? ", " : "", ports[i].name);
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
    const char *datatype = datatype_name(port->dtype);
    const json_t *data = member(item, "data"), *parameters = NULL;
    struct array array = {port->dtype};
    int64_t bytes = -1;

    REQUIRE(!out->id, "it is given twice");
    REQUIRE(datatype && port->kind != FRL_KIND_SEQUENCE && !port->key_dtype,
            "the protocol cannot carry its type");
    REQUIRE(is_text(member(item, "datatype"), datatype), "its \"datatype\" must be \"%s\"",
            datatype);
    FRL_TRY(read_shape(member(item, "shape"), &array));
    FRL_TRY(read_parameters(item, &parameters));
    FRL_TRY(read_count(parameters, "binary_data_size", &bytes));
    REQUIRE((data != NULL) != (bytes >= 0), "it needs either \"data\" or a \"binary_data_size\"");
    if (data)
        return tensor_from_json(&array, data, &reading->inference->region, out);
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
    FRL_TRY(REGION_NEW(&inference->region, inference->inputs, signature->input_count));
    inference->input_count = signature->input_count;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);

        FRL_TRY(find_port(item, signature->inputs, signature->input_count, "input", &index));
        FRL_TRY(read_tensor(reading, item, &signature->inputs[index], &inference->inputs[index]),
                "input \"%s\"", signature->inputs[index].name);
    }
    for (size_t i = 0; i < signature->input_count; i++) {
        if (inference->inputs[i].id)
            continue;
        REQUIRE(signature->inputs[i].optional, "the input \"%s\" is missing",
                signature->inputs[i].name);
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

    REQUIRE(!list || json_is_array(list), "\"outputs\" must be a list");
    REQUIRE(listed <= signature->output_count, "%zu outputs are asked for, and the model has %zu",
            listed, signature->output_count);
    inference->output_count = listed ? listed : signature->output_count;
    FRL_TRY(REGION_NEW(&inference->region, inference->outputs, inference->output_count));
    for (size_t i = 0; i < inference->output_count; i++) {
        struct wanted_output *wanted = &inference->outputs[i];
        const json_t *item = json_array_get(list, i), *parameters = NULL;

        *wanted = (struct wanted_output){i, 0, is_binary};
        if (!item)
            continue;
        FRL_TRY(
            find_port(item, signature->outputs, signature->output_count, "output", &wanted->index));
        for (size_t other = 0; other < i; other++)
            REQUIRE(inference->outputs[other].index != wanted->index,
                    "the output \"%s\" is asked for twice", signature->outputs[wanted->index].name);
        FRL_TRY(read_parameters(item, &parameters));
        FRL_TRY(read_flag(parameters, "binary_data", &wanted->is_binary));
        FRL_TRY(read_count(parameters, "classification", &wanted->classes));
    }
    return FRL_OK;
}

frl_status inference_read(const struct signature *signature, const char *body, size_t size,
                          size_t json_bytes, struct inference *out)
{
    SCOPED_JSON request = NULL;
    const json_t *parameters = NULL;
    int64_t microseconds = 0;
    bool is_binary = false;

    REQUIRE(json_bytes <= size,
            "Inference-Header-Content-Length is %zu, but the body has %zu bytes", json_bytes, size);
    FRL_TRY(json_read(body, json_bytes, &request));
    struct reading reading = {signature, out, body + json_bytes, size - json_bytes};
    const json_t *id = member(request, "id");

    REQUIRE(!id || json_is_string(id), "\"id\" must be a string");
    out->id.length = json_string_length(id);
    if (id)
        FRL_TRY(region_string(&out->region, json_string_value(id), out->id.length, &out->id.data));
    FRL_TRY(read_parameters(request, &parameters));
    FRL_TRY(read_flag(parameters, "binary_data_output", &is_binary));
    FRL_TRY(read_count(parameters, "timeout", &microseconds));
    out->timeout = (double)microseconds * 1e-6;
    FRL_TRY(read_inputs(&reading, member(request, "inputs")));
    return read_outputs(&reading, member(request, "outputs"), is_binary);
}

void inference_free(struct inference *inference)
{
    for (size_t i = 0; i < inference->input_count; i++)
        frl_tensor_release(inference->inputs[i]);
    region_free(&inference->region);
    *inference = (struct inference){0};
}
