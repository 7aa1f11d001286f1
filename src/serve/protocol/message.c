/* An inference's request and reply as gRPC's messages. Replies always hold raw tensors, as Triton's
 * do. */
#include <stdio.h>
#include <string.h>

#include "serve/protocol/codec.h"
#include "serve/protocol/protobuf.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)

/* The fields' numbers. */
enum {
    MODEL_NAME = 1,
    MODEL_VERSION,
    ID,
    PARAMETERS,
    INPUTS,
    OUTPUTS,
    RAW_INPUTS
};
enum {
    REPLY_OUTPUTS = 5,
    RAW_OUTPUTS
};
enum {
    NAME = 1,
    DATATYPE,
    SHAPE,
    TENSOR_PARAMETERS,
    CONTENTS
};
enum {
    OUTPUT_PARAMETERS = 2
};
enum {
    KEY = 1,
    VALUE
};
enum {
    BOOL_VALUE = 1,
    INT64_VALUE,
    STRING_VALUE,
    DOUBLE_VALUE,
    UINT64_VALUE
};
enum {
    STREAM_ERROR = 1,
    STREAM_REPLY
};

/* The value is empty if the key is not there. */
static frl_status find_parameter(frl_string message, uint64_t number, const char *key,
                                 struct protobuf_field *out)
{
    *out = (struct protobuf_field){0};
    for (frl_string entry, name, value;;) {
        FRL_TRY(protobuf_find(&message, number, &entry));
        if (!entry.data)
            return FRL_OK;
        FRL_TRY(protobuf_find(&(frl_string){entry.data, entry.length}, KEY, &name));
        FRL_TRY(protobuf_find(&entry, VALUE, &value));
        while (json_token_is(name, key) && value.length > 0)
            FRL_TRY(protobuf_next(&value, out));
    }
}

static bool is_count(const struct protobuf_field *value)
{
    return value->number == UINT64_VALUE ||
           (value->number == INT64_VALUE && value->value <= INT64_MAX);
}

static frl_status read_count(frl_string message, uint64_t number, const char *key, int64_t *out)
{
    struct protobuf_field value;

    FRL_TRY(find_parameter(message, number, key, &value));
    REQUIRE(!value.number || is_count(&value), "\"%s\" must be a whole number, 0 or more", key);
    *out = value.value > INT64_MAX ? INT64_MAX : (int64_t)value.value;
    return FRL_OK;
}

static frl_status read_flag(frl_string message, const char *key, bool *out)
{
    struct protobuf_field value;

    FRL_TRY(find_parameter(message, PARAMETERS, key, &value));
    REQUIRE(value.number <= BOOL_VALUE, "\"%s\" must be true or false", key);
    *out = value.value != 0;
    return FRL_OK;
}

static frl_status refuse_shared_memory(frl_string tensor, uint64_t number)
{
    struct protobuf_field value;

    FRL_TRY(find_parameter(tensor, number, "shared_memory_region", &value));
    REQUIRE(!value.number, "this server has no shared memory. Send raw contents");
    return FRL_OK;
}

static frl_status read_heading(frl_string message, struct inference *out)
{
    struct protobuf_field sequence;
    int64_t microseconds = 0;
    char digits[24] = "";

    FRL_TRY(protobuf_find(&(frl_string){message.data, message.length}, ID, &out->id));
    REQUIRE(is_utf8(out->id), "\"id\" must be UTF-8");
    FRL_TRY(read_count(message, PARAMETERS, "timeout", &microseconds));
    out->timeout = (double)microseconds * 1e-6;
    FRL_TRY(read_flag(message, "sequence_start", &out->mark.starts));
    FRL_TRY(read_flag(message, "sequence_end", &out->mark.ends));
    FRL_TRY(find_parameter(message, PARAMETERS, "sequence_id", &sequence));
    if (sequence.number == STRING_VALUE)
        return inference_set_sequence(out, sequence.bytes);
    REQUIRE(!sequence.number || is_count(&sequence),
            "\"sequence_id\" must be a string, or a whole number, 0 or more");
    if (sequence.value)
        snprintf(digits, sizeof digits, "%" PRIu64, sequence.value);
    return inference_set_sequence(out, (frl_string){digits, strlen(digits)});
}

/* The field of InferTensorContents that holds a type; 0 if none does. */
static uint64_t contents_field(frl_dtype dtype)
{
    static const uint8_t fields[] = {
        [FRL_BOOL] = 1,   [FRL_INT8] = 2,    [FRL_INT16] = 2,   [FRL_INT32] = 2,
        [FRL_INT64] = 3,  [FRL_UINT8] = 4,   [FRL_UINT16] = 4,  [FRL_UINT32] = 4,
        [FRL_UINT64] = 5, [FRL_FLOAT32] = 6, [FRL_FLOAT64] = 7, [FRL_STRING] = 8};

    return (size_t)dtype < COUNT_OF(fields) ? fields[dtype] : 0;
}

struct filling {
    const struct array *array;
    char *data;
    size_t room, done; /* in elements. Those beyond the room are only counted */
};

static void fill(struct filling *filling, const void *elements, size_t count)
{
    const size_t size = frl_dtype_size(filling->array->dtype);

    if (count > 0 && filling->done + count <= filling->room)
        memcpy(filling->data + filling->done * size, elements, count * size);
    filling->done += count;
}

static frl_status fill_integers(struct filling *filling, frl_string rest)
{
    const frl_dtype dtype = filling->array->dtype;
    const size_t bits = dtype == FRL_BOOL ? 1 : 8 * frl_dtype_size(dtype);
    /* It moves a signed type's range to begin at 0. */
    const uint64_t offset = *frl_dtype_name(dtype) == 'i' ? UINT64_C(1) << (bits - 1) : 0;

    for (uint64_t value = 0; rest.length > 0;) {
        FRL_TRY(protobuf_next_varint(&rest, &value));
        REQUIRE(bits == 64 || (value + offset) >> bits == 0, "element %zu is not a value of %s",
                filling->done, datatype_name(dtype));
        fill(filling, &value, 1); /* little-endian */
    }
    return FRL_OK;
}

static frl_status read_contents(const struct array *array, frl_string contents,
                                struct region *region, frl_tensor *out)
{
    const size_t size = frl_dtype_size(array->dtype);
    /* A shape that the message is too short for gets no memory. */
    struct filling filling = {array, .room = array->count <= contents.length ? array->count : 0};

    REQUIRE(contents_field(array->dtype) || array->count == 0, "%s needs raw_input_contents",
            datatype_name(array->dtype));
    FRL_TRY(REGION_NEW(region, filling.data, filling.room * size));
    for (struct protobuf_field field; contents.length > 0;) {
        FRL_TRY(protobuf_next(&contents, &field));
        REQUIRE(field.number == contents_field(array->dtype) || field.bytes.length == 0,
                "its contents are not in the field for %s", datatype_name(array->dtype));
        if (field.number != contents_field(array->dtype))
            continue;
        if (array->dtype == FRL_STRING) {
            fill(&filling, &field.bytes, 1);
        } else if (array->dtype == FRL_FLOAT32 || array->dtype == FRL_FLOAT64) {
            REQUIRE(field.bytes.length % size == 0, "its contents end within an element");
            fill(&filling, field.bytes.data, field.bytes.length / size);
        } else {
            FRL_TRY(fill_integers(&filling, field.bytes));
        }
    }
    REQUIRE(filling.done == array->count, "its shape has %zu elements, but its contents have %zu",
            array->count, filling.done);
    return frl_tensor_wrap(array->dtype, array->shape, array->rank, filling.data, out);
}

/* `raw` has no data unless the request has raw contents. */
static frl_status read_tensor(frl_string tensor, const struct port *port, frl_string raw,
                              struct region *region, frl_tensor *out)
{
    struct array array = {port->info.dtype, .count = 1};
    frl_string datatype = {0}, contents = {0};

    FRL_TRY(refuse_shared_memory(tensor, TENSOR_PARAMETERS));
    for (struct protobuf_field field; tensor.length > 0;) {
        FRL_TRY(protobuf_next(&tensor, &field));
        datatype = field.number == DATATYPE ? field.bytes : datatype;
        contents = field.number == CONTENTS ? field.bytes : contents;
        for (uint64_t size = 0; field.number == SHAPE && field.bytes.length > 0;) {
            FRL_TRY(protobuf_next_varint(&field.bytes, &size));
            FRL_TRY(array_add_axis(&array, (int64_t)size));
        }
    }
    FRL_TRY(inference_check_input(port, datatype, *out));
    REQUIRE(!raw.data || contents.length == 0, "it has both contents and raw_input_contents");
    return raw.data ? tensor_from_bytes(&array, raw.data, raw.length, region, out)
                    : read_contents(&array, contents, region, out);
}

static frl_status read_inputs(const struct signature *signature, frl_string message,
                              struct inference *out)
{
    frl_string raws = message, tensor, raw, name;
    struct port *port = NULL;

    FRL_TRY(inference_begin_inputs(out, signature));
    for (bool is_first = true, has_raw = false;; is_first = false) {
        FRL_TRY(protobuf_find(&message, INPUTS, &tensor));
        FRL_TRY(protobuf_find(&raws, RAW_INPUTS, &raw));
        has_raw |= is_first && raw.data;
        REQUIRE(!has_raw || !tensor.data == !raw.data,
                "raw_input_contents needs one entry for each input");
        if (!tensor.data)
            return inference_end_inputs(out, signature);
        FRL_TRY(protobuf_find(&(frl_string){tensor.data, tensor.length}, NAME, &name));
        FRL_TRY(ports_require(&signature->inputs, name, "input", &port));
        FRL_TRY(read_tensor(tensor, port, raw, &out->region,
                            &out->inputs[port - signature->inputs.items]),
                "input \"%s\"", port->info.name);
    }
}

static frl_status read_outputs(const struct signature *signature, frl_string message,
                               struct inference *out)
{
    frl_string tensor = message, name;
    size_t listed = 0;

    for (frl_string rest = message; tensor.data; listed += tensor.data != NULL)
        FRL_TRY(protobuf_find(&rest, OUTPUTS, &tensor));
    FRL_TRY(inference_begin_outputs(out, signature, listed, true));
    for (size_t i = 0; i < listed; i++) {
        FRL_TRY(protobuf_find(&message, OUTPUTS, &tensor));
        FRL_TRY(protobuf_find(&(frl_string){tensor.data, tensor.length}, NAME, &name));
        FRL_TRY(inference_want_output(out, signature, i, name));
        FRL_TRY(refuse_shared_memory(tensor, OUTPUT_PARAMETERS));
        FRL_TRY(read_count(tensor, OUTPUT_PARAMETERS, "classification", &out->outputs[i].classes));
    }
    return FRL_OK;
}

frl_status message_read(const struct signature *signature, struct body body, struct inference *out)
{
    const frl_string message = {body.data, body.size};

    FRL_TRY(read_heading(message, out));
    if (!signature)
        return FRL_OK;
    FRL_TRY(read_inputs(signature, message, out));
    return read_outputs(signature, message, out);
}

static void write_outputs(const struct response *response, struct buffer *out)
{
    const struct inference *inference = response->inference;
    const struct array *arrays = response->outputs;
    const size_t framing = 8;
    size_t bytes = 0;

    for (size_t i = 0; i < inference->output_count; i++) {
        if (arrays[i].dtype == FRL_UNDEFINED)
            continue;
        const size_t opened = protobuf_open(out, REPLY_OUTPUTS);

        protobuf_add_text(
            out, NAME, response->signature->outputs.items[inference->outputs[i].index].info.name);
        protobuf_add_text(out, DATATYPE, datatype_name(arrays[i].dtype));
        for (size_t axis = 0; axis < arrays[i].rank; axis++)
            protobuf_add_integer(out, SHAPE, arrays[i].shape[axis]);
        protobuf_close(out, opened);
        bytes += array_binary_size(&arrays[i]) + framing;
    }
    buffer_reserve(out, bytes);
    for (size_t i = 0; i < inference->output_count; i++) {
        if (arrays[i].dtype == FRL_UNDEFINED)
            continue;
        const size_t opened = protobuf_open(out, RAW_OUTPUTS);

        array_write_binary(&arrays[i], out);
        protobuf_close(out, opened);
    }
}

frl_status message_write(const struct response *response, struct buffer *out, size_t *json_bytes)
{
    const frl_string id = response->inference->id;

    protobuf_add_text(out, MODEL_NAME, response->model);
    protobuf_add_text(out, MODEL_VERSION, response->version);
    protobuf_add_bytes(out, ID, id.data, id.length);
    write_outputs(response, out);
    FRL_CHECK(out->size < INT32_MAX, FRL_INVALID_ARGUMENT,
              "the reply is over protobuf's limit of 2 GiB");
    return out->has_failed ? FRL_OUT_OF_MEMORY : FRL_OK;
}

/* Triton's streaming clients look for it. */
static void mark_final(struct buffer *out)
{
    const size_t entry = protobuf_open(out, PARAMETERS);

    protobuf_add_text(out, KEY, "triton_final_response");
    const size_t value = protobuf_open(out, VALUE);

    protobuf_add_integer(out, BOOL_VALUE, true);
    protobuf_close(out, value);
    protobuf_close(out, entry);
}

frl_status message_write_streamed(const struct response *response, struct buffer *out,
                                  size_t *json_bytes)
{
    const size_t opened = protobuf_open(out, STREAM_REPLY);

    mark_final(out);
    FRL_TRY(message_write(response, out, json_bytes));
    protobuf_close(out, opened);
    return FRL_OK;
}

void message_write_streamed_error(const char *error, frl_string id, struct buffer *out)
{
    protobuf_add_text(out, STREAM_ERROR, error);
    const size_t opened = protobuf_open(out, STREAM_REPLY);

    mark_final(out);
    if (is_utf8(id))
        protobuf_add_bytes(out, ID, id.data, id.length);
    protobuf_close(out, opened);
}
