/* libFuzzer's entry for the server's request reader. What it takes is written back as a reply,
 * which must be JSON. A NUL ends the request's JSON, and binary tensors follow. */
#include <stdlib.h>
#include <string.h>

#include "serve/protocol.h"

#define PORT(text, type)                                              \
    {                                                                 \
        .name = (text), .dtype = (type), .rank = -1, .optional = true \
    }

static const frl_value_info ports[] = {PORT("BOOL", FRL_BOOL),     PORT("UINT8", FRL_UINT8),
                                       PORT("INT16", FRL_INT16),   PORT("UINT64", FRL_UINT64),
                                       PORT("INT64", FRL_INT64),   PORT("FP16", FRL_FLOAT16),
                                       PORT("BF16", FRL_BFLOAT16), PORT("FP32", FRL_FLOAT32),
                                       PORT("FP64", FRL_FLOAT64),  PORT("BYTES", FRL_STRING)};

static const struct signature signature = {ports, ports, COUNT_OF(ports), COUNT_OF(ports)};

static void echo(const struct inference *inference)
{
    __attribute__((cleanup(buffer_free))) struct buffer reply = {0};
    struct array arrays[COUNT_OF(ports)];
    frl_tensor aligned[COUNT_OF(ports)] = {0};
    size_t json_bytes = 0;

    for (size_t i = 0; i < inference->output_count; i++) {
        const frl_tensor input = inference->inputs[inference->outputs[i].index];

        if (array_of_tensor(input, &arrays[i]) != FRL_OK)
            abort();
        if (frl_tensor_convert(input, arrays[i].dtype, &aligned[i]) == FRL_OK)
            array_of_tensor(aligned[i], &arrays[i]);
    }
    if (response_write(&(struct response){"m", "1", &signature, inference, arrays}, &reply,
                       &json_bytes) == FRL_OK) {
        SCOPED_JSON parsed = json_loadb(reply.data, json_bytes ? json_bytes : reply.size,
                                        JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);

        if (!parsed)
            abort();
    }
    for (size_t i = 0; i < inference->output_count; i++)
        frl_tensor_release(aligned[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct inference inference = {0};

    if (inference_read(&signature, (const char *)data, size,
                       size ? strnlen((const char *)data, size) : 0, &inference) == FRL_OK)
        echo(&inference);
    inference_free(&inference);
    if (frl_live_handles() != 0)
        abort();
    return 0;
}
