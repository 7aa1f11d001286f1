/* The server's requests, replies and settings meet failing allocations, Jansson's and zlib's among
 * them. */
#include <string.h>

#include "serve/models/settings.h"
#include "serve/protocol/codec.h"
#include "serve/protocol/compression.h"
#include "support/fault_sweep.h"
#include "support/harness.h"

static struct port ports[] = {{{.name = "words", .dtype = FRL_STRING, .rank = -1}},
                              {{.name = "halves", .dtype = FRL_FLOAT16, .rank = -1}}};

struct echo {
    struct codec codec;
    struct body body;
    size_t port_count;
    const char *expected; /* somewhere in the reply */
    struct buffer reply;
};

static frl_status answer(void *context)
{
    __attribute__((cleanup(inference_free))) struct inference inference = {0};
    struct echo *echo = context;
    struct array outputs[COUNT_OF(ports)];
    struct signature signature = {{ports, echo->port_count}};
    const struct response response = {"m", "1", &signature, &inference, outputs};
    REGION_SCOPE(region);

    buffer_free(&echo->reply);
    FRL_TRY(ports_index(&signature.inputs, &region));
    signature.outputs = signature.inputs;
    FRL_TRY(echo->codec.read(&signature, echo->body, &inference));
    for (size_t i = 0; i < inference.output_count; i++)
        FRL_TRY(array_of_tensor(inference.inputs[inference.outputs[i].index], &outputs[i]));
    FRL_TRY(response_classify(&response, &region));
    return echo->codec.write(&response, &echo->reply, &(size_t){0});
}

static void check_reply(void *context)
{
    struct echo *echo = context;

    CHECK(memmem(echo->reply.data, echo->reply.size, echo->expected, strlen(echo->expected)));
    buffer_free(&echo->reply);
}

static int64_t sweep(struct echo echo)
{
    return sweep_faults(&(struct fault_trial){NULL, answer, NULL, check_reply, &echo},
                        FAULT_ALLOCATION);
}

static void each_allocation_for_a_request_may_fail(void)
{
    static const char json[] =
        "{\"id\": \"an id that is longer than Jansson's first buffer\","
        " \"parameters\": {\"a\": NaN},"
        " \"inputs\": [{\"name\": \"words\", \"datatype\": \"BYTES\", \"shape\": [2],"
        "               \"d\\u0061ta\": [\"a\\n\", \"b\"]},"
        "              {\"name\": \"halves\", \"datatype\": \"FP16\", \"shape\": [1, 2],"
        "               \"data\": [[\"-Infinit\\u0079\", 2]]}],"
        " \"outputs\": [{\"name\": \"halves\", \"parameters\": {\"classification\": 2}},"
        "               {\"name\": \"words\", \"parameters\": {\"binary_data\": true}}]}";

    static const char message[] = "\x2A\x19\x0A\x05words\x12\x05"
                                  "BYTES\x18\x01\x2A\x07\x42\x05typed";
    const struct codec http = {request_read, response_write};
    const struct codec grpc = {message_read, message_write_streamed};

    json_set_up();
    CHECK(sweep((struct echo){
              http, {json, strlen(json), strlen(json)}, 2, "[\"2.000000:1\",\"-inf:0\"]"}) > 10);
    CHECK(sweep((struct echo){http, {"raw words", strlen("raw words")}, 1, "raw words"}) > 2);
    CHECK(sweep((struct echo){grpc, {message, strlen(message)}, 1, "typed"}) > 2);
}

/* These attempts check their own results, and keep nothing. */
static void keep_nothing(void *context)
{
}

static frl_status read_settings(void *context)
{
    FRL_AUTO(settings) *settings = NULL;

    FRL_TRY(settings_load(NULL, &(struct limits){0}, &settings));
    FRL_TRY(settings_parse(settings, context));
    CHECK(settings->most_rows == 8 && json_object_size(settings->ignored) == 2);
    return FRL_OK;
}

static void each_allocation_for_settings_may_fail(void)
{
    char text[8000] = "max_batch_size: 8 instance_group {} parameters {key: 'a' value {}}";

    for (int i = 0; i < 200; i++)
        text_append(text, sizeof text, " input {name: 'a' dims: [1, 2]}");
    json_set_up();
    CHECK(sweep_faults(&(struct fault_trial){NULL, read_settings, NULL, keep_nothing, text},
                       FAULT_ALLOCATION) > 3);
}

static frl_status compress_and_expand(void *context)
{
    __attribute__((cleanup(buffer_free))) struct buffer packed = {0}, plain = {0};
    struct inflater *inflater = NULL;
    frl_status status = FRL_OK;
    enum {
        LINES = 10000
    };

    for (int i = 0; i < LINES; i++)
        buffer_print(&packed, "%7d\n", i);
    FRL_TRY(packed.has_failed ? FRL_OUT_OF_MEMORY : buffer_compress(&packed, GZIP));
    FRL_TRY(inflater_create(&inflater));
    frl_string input = {packed.data, packed.size};

    for (bool has_more = true; has_more && status == FRL_OK;)
        status = inflater_step(inflater, &input, &plain, &has_more);
    inflater_free(inflater);
    CHECK(status != FRL_OK ||
          (plain.size == (size_t)8 * LINES && memmem(plain.data, plain.size, "9999\n", 5)));
    return status;
}

static void each_allocation_for_compression_may_fail(void)
{
    CHECK(sweep_faults(&(struct fault_trial){NULL, compress_and_expand, NULL, keep_nothing},
                       FAULT_ALLOCATION) > 10);
}

RUN_CASES(CASE(each_allocation_for_a_request_may_fail), CASE(each_allocation_for_settings_may_fail),
          CASE(each_allocation_for_compression_may_fail))
