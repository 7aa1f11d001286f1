/* The server's requests and replies meet failing allocations, Jansson's among them. */
#include <string.h>

#include "serve/protocol.h"
#include "support/fault_sweep.h"
#include "support/harness.h"

static const frl_value_info ports[] = {{.name = "words", .dtype = FRL_STRING, .rank = -1},
                                       {.name = "halves", .dtype = FRL_FLOAT16, .rank = -1}};

struct echo {
    const char *body;
    size_t json_bytes, port_count;
    const char *expected; /* somewhere in the reply */
    struct buffer reply;
};

static frl_status answer(void *context)
{
    __attribute__((cleanup(inference_free))) struct inference inference = {0};
    struct echo *echo = context;
    struct array outputs[COUNT_OF(ports)];
    struct signature signature;
    REGION_SCOPE(region);

    buffer_free(&echo->reply);
    FRL_TRY(ports_index(ports, echo->port_count, &region, &signature.inputs));
    signature.outputs = signature.inputs;
    FRL_TRY(
        inference_read(&signature, echo->body, strlen(echo->body), echo->json_bytes, &inference));
    for (size_t i = 0; i < inference.output_count; i++)
        FRL_TRY(array_of_tensor(inference.inputs[inference.outputs[i].index], &outputs[i]));
    return response_write(&(struct response){"m", "1", &signature, &inference, outputs},
                          &echo->reply, &(size_t){0});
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

    json_set_up();
    CHECK(sweep((struct echo){json, strlen(json), 2, "[\"2.000000:1\",\"-inf:0\"]"}) > 10);
    CHECK(sweep((struct echo){"raw words", 0, 1, "raw words"}) > 2);
}

RUN_CASES(CASE(each_allocation_for_a_request_may_fail))
