/* libFuzzer's entry for the server's readers of requests. Each input is tried as gRPC's message and
 * as HTTP's body, and what is taken is written back as a reply. In a body a NUL ends the JSON, and
 * binary tensors follow. A NUL that comes first begins a raw request, whose next two bytes choose
 * the model's input. */
#include <stdlib.h>
#include <string.h>

#include "serve/protocol/codec.h"
#include "serve/protocol/protobuf.h"

#define PORT(text, type)                                              \
    {                                                                 \
        .name = (text), .dtype = (type), .rank = -1, .optional = true \
    }

static const frl_value_info ports[] = {PORT("BOOL", FRL_BOOL),     PORT("UINT8", FRL_UINT8),
                                       PORT("INT16", FRL_INT16),   PORT("UINT64", FRL_UINT64),
                                       PORT("INT64", FRL_INT64),   PORT("FP16", FRL_FLOAT16),
                                       PORT("BF16", FRL_BFLOAT16), PORT("FP32", FRL_FLOAT32),
                                       PORT("FP64", FRL_FLOAT64),  PORT("BYTES", FRL_STRING)};

static const struct codec json = {request_read, response_write};
static const struct codec protobuf = {message_read, message_write_streamed};

static void check_reply(const struct codec *codec, frl_string reply)
{
    __attribute__((cleanup(json_decrefp))) json_t *parsed =
        codec == &json
            ? json_loadb(reply.data, reply.length, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL)
            : NULL;
    frl_string inner = {0};

    if (codec == &json ? !parsed
                       : protobuf_find(&reply, 2, &inner) != FRL_OK || reply.length > 0 ||
                             protobuf_find(&inner, 99, &reply) != FRL_OK)
        abort();
}

static void echo(const struct codec *codec, const struct signature *signature,
                 const struct inference *inference)
{
    __attribute__((cleanup(buffer_free))) struct buffer reply = {0};
    struct array arrays[COUNT_OF(ports)];
    frl_tensor aligned[COUNT_OF(ports)] = {0};
    const struct response response = {"m", "1", signature, inference, arrays};
    size_t json_bytes = 0;
    REGION_SCOPE(classes);

    for (size_t i = 0; i < inference->output_count; i++) {
        const frl_tensor input = inference->inputs[inference->outputs[i].index];

        if (array_of_tensor(input, &arrays[i]) != FRL_OK)
            abort();
        if (frl_tensor_convert(input, arrays[i].dtype, &aligned[i]) == FRL_OK)
            array_of_tensor(aligned[i], &arrays[i]);
    }
    if (response_classify(&response, &classes) == FRL_OK &&
        codec->write(&response, &reply, &json_bytes) == FRL_OK)
        check_reply(codec, (frl_string){reply.data, json_bytes ? json_bytes : reply.size});
    for (size_t i = 0; i < inference->output_count; i++)
        frl_tensor_release(aligned[i]);
}

/* Jansson is the judge of what is JSON, but for the numbers that it cannot hold. */
static void check_is_json(const char *text, size_t size)
{
    json_error_t error;
    __attribute__((cleanup(json_decrefp))) json_t *parsed =
        json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);

    if (!parsed && json_error_code(&error) != json_error_numeric_overflow && *text != '\xEF' &&
        !memmem(text, size, "NaN", strlen("NaN")) &&
        !memmem(text, size, "Infinity", strlen("Infinity")))
        abort();
}

static void serve(const struct codec *codec, const frl_value_info *infos, size_t count,
                  struct body body)
{
    struct port items[COUNT_OF(ports)] = {0};
    struct signature signature = {{items, count}};
    struct inference inference = {0};
    REGION_SCOPE(region);

    for (size_t i = 0; i < count; i++)
        items[i].info = infos[i];
    if (ports_index(&signature.inputs, &region) != FRL_OK)
        abort();
    signature.outputs = signature.inputs;
    const frl_status status = codec->read(&signature, body, &inference);

    if (status == FRL_INTERNAL)
        abort();
    if (status == FRL_OK && body.parsed_bytes > 0)
        check_is_json(body.data, body.parsed_bytes);
    if (status == FRL_OK)
        echo(codec, &signature, &inference);
    inference_free(&inference);
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    json_set_up();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int64_t sizes[] = {-1, 0, 1, 3};
    const char *text = (const char *)data;

    if (size >= 3 && data[0] == 0) {
        const int64_t shape[] = {sizes[data[2] & 3], sizes[data[2] >> 2 & 3],
                                 sizes[data[2] >> 4 & 3]};
        frl_value_info port = ports[data[1] % COUNT_OF(ports)];

        port.rank = data[1] / (int)COUNT_OF(ports) % 5 - 1;
        port.shape = shape;
        serve(&json, &port, 1, (struct body){text + 3, size - 3});
    } else {
        serve(&json, ports, COUNT_OF(ports),
              (struct body){text, size, size ? strnlen(text, size) : 0});
        serve(&protobuf, ports, COUNT_OF(ports), (struct body){text, size});
    }
    if (frl_live_handles() != 0)
        abort();
    return 0;
}
