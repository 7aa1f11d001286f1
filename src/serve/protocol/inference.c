/* What is checked of a request, whatever its form. */
#include <string.h>

#include "serve/protocol/inference.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)

frl_status inference_set_sequence(struct inference *inference, frl_string id)
{
    REQUIRE(id.length <= LONGEST_SEQUENCE_ID && !(id.length && memchr(id.data, 0, id.length)),
            "\"sequence_id\" may have up to %d bytes, and no NUL", LONGEST_SEQUENCE_ID);
    *inference->mark.id = '\0';
    if (id.length > 0)
        *(char *)mempcpy(inference->mark.id, id.data, id.length) = '\0';
    return FRL_OK;
}

frl_status inference_begin_inputs(struct inference *inference, const struct signature *signature)
{
    FRL_TRY(REGION_NEW(&inference->region, inference->inputs, signature->inputs.count));
    inference->input_count = signature->inputs.count;
    return FRL_OK;
}

frl_status inference_check_input(const struct port *port, frl_string datatype, frl_tensor so_far)
{
    const char *own = port_datatype(&port->info);

    REQUIRE(!so_far.id, "it is given twice");
    REQUIRE(own, "the protocol cannot carry its type");
    REQUIRE(json_token_is(datatype, own), "its \"datatype\" must be \"%s\"", own);
    return FRL_OK;
}

/* `*rows` is that of the inputs before it, or 0. */
static frl_status check_settings(const struct port *port, frl_tensor tensor, int64_t most_rows,
                                 int64_t *rows)
{
    struct array array;

    if (!port->listing && most_rows == 0)
        return FRL_OK;
    FRL_TRY(array_of_tensor(tensor, &array));
    if (port->listing)
        FRL_TRY(shape_check_fits(&port->info, &array));
    if (most_rows == 0)
        return FRL_OK;
    REQUIRE(array.rank > 0 && array.shape[0] >= 1 && array.shape[0] <= most_rows,
            "its batch has %" PRId64 " rows, and the model takes 1 to %" PRId64,
            array.rank ? array.shape[0] : 0, most_rows);
    REQUIRE(*rows == 0 || *rows == array.shape[0],
            "its batch has %" PRId64 " rows, and another input's has %" PRId64, array.shape[0],
            *rows);
    *rows = array.shape[0];
    return FRL_OK;
}

frl_status inference_end_inputs(struct inference *inference, const struct signature *signature)
{
    int64_t rows = 0;

    for (size_t i = 0; i < signature->inputs.count; i++) {
        const struct port *port = &signature->inputs.items[i];

        if (inference->inputs[i].id) {
            FRL_TRY(check_settings(port, inference->inputs[i], signature->most_rows, &rows),
                    "input \"%s\"", port->info.name);
            continue;
        }
        REQUIRE(port->info.optional, "the input \"%s\" is missing", port->info.name);
        FRL_TRY(frl_tensor_create_absent(&inference->inputs[i]));
    }
    return FRL_OK;
}

frl_status inference_begin_outputs(struct inference *inference, const struct signature *signature,
                                   size_t listed, bool is_binary)
{
    REQUIRE(listed <= signature->outputs.count, "%zu outputs are asked for, and the model has %zu",
            listed, signature->outputs.count);
    inference->output_count = listed ? listed : signature->outputs.count;
    FRL_TRY(REGION_NEW(&inference->region, inference->outputs, inference->output_count));
    for (size_t i = 0; i < inference->output_count; i++)
        inference->outputs[i] = (struct wanted_output){i, 0, is_binary};
    return REGION_NEW(&inference->region, inference->is_wanted, signature->outputs.count);
}

frl_status inference_want_output(struct inference *inference, const struct signature *signature,
                                 size_t place, frl_string name)
{
    struct port *port = NULL;

    FRL_TRY(ports_require(&signature->outputs, name, "output", &port));
    const size_t index = (size_t)(port - signature->outputs.items);

    REQUIRE(!inference->is_wanted[index], "the output \"%s\" is asked for twice", port->info.name);
    inference->is_wanted[index] = true;
    inference->outputs[place].index = index;
    return FRL_OK;
}

void inference_free(struct inference *inference)
{
    for (size_t i = 0; i < inference->input_count; i++)
        frl_tensor_release(inference->inputs[i]);
    region_free(&inference->region);
    *inference = (struct inference){0};
}
