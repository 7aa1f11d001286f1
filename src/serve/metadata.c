/* What the server says of itself and its models. */
#include "serve/server.h"

static struct buffer *begin(struct exchange *exchange)
{
    exchange->reply.status = MHD_HTTP_OK;
    return &exchange->reply.body;
}

void describe_life(struct exchange *exchange)
{
    BUFFER_ADD(begin(exchange), "{\"live\":true}");
}

static bool serves_something(struct server *server)
{
    struct repository *repository = &server->repository;
    MUTEX_SCOPE(&repository->lock);

    for (size_t i = 0; i < repository->models.count; i++) {
        if (repository->models.items[i]->version)
            return true;
    }
    return repository->models.count == 0 || server->options.allow_load;
}

void describe_readiness(struct exchange *exchange)
{
    struct server *server = exchange->server;
    const char *obstacle = server->is_draining         ? "the server is shutting down"
                           : !server->has_started      ? "the models are being loaded"
                           : !serves_something(server) ? "no model could be loaded"
                                                       : NULL;

    /* The protocol's text asks for the first key, and KServe's client for the second. */
    if (obstacle)
        reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", obstacle);
    else
        BUFFER_ADD(begin(exchange), "{\"live\":true,\"ready\":true}");
}

void describe_model_readiness(struct exchange *exchange)
{
    struct buffer *out = begin(exchange);

    buffer_add_field(out, "{\"name\":", exchange->served->name);
    BUFFER_ADD(out, ",\"ready\":true}");
}

void describe_server(struct exchange *exchange)
{
    struct buffer *out = begin(exchange);

    buffer_add_field(out, "{\"name\":\"ferrule\",\"version\":", frl_version());
    BUFFER_ADD(out, ",\"extensions\":[\"binary_tensor_data\",\"classification\","
                    "\"model_configuration\",\"model_repository\"]}");
}

/* In the protocol's words, or in those of Triton's configuration. */
static void describe_ports(struct buffer *out, const struct ports *ports, bool as_config)
{
    BUFFER_ADD(out, "[");
    for (size_t i = 0; i < ports->count; i++) {
        const frl_value_info *port = &ports->items[i];
        const char *datatype = port_datatype(port) ? port_datatype(port) : "INVALID";

        buffer_add_field(out, i ? ",{\"name\":" : "{\"name\":", port->name);
        if (as_config)
            buffer_print(
                out,
                ",\"data_type\":\"TYPE_%s\",\"format\":\"FORMAT_NONE\",\"optional\":%s,\"dims\":",
                port->dtype == FRL_STRING && port_datatype(port) ? "STRING" : datatype,
                port->optional ? "true" : "false");
        else
            buffer_print(out, ",\"datatype\":\"%s\",\"shape\":", datatype);
        buffer_add_shape(out, port->rank < 0 ? &port->rank : port->shape,
                         port->rank < 0 ? 1 : (size_t)port->rank);
        BUFFER_ADD(out, "}");
    }
    BUFFER_ADD(out, "]");
}

static void describe(struct exchange *exchange, bool as_config)
{
    const struct version *version = exchange->version;
    const struct signature *signature = &version->signature;
    struct buffer *out = begin(exchange);

    buffer_add_field(out, "{\"name\":", exchange->served->name);
    buffer_add_field(out, ",\"platform\":", version->platform);
    /* To Triton's clients, 0 says that the shapes include the batch. */
    if (as_config)
        BUFFER_ADD(out, ",\"max_batch_size\":0,\"input\":");
    else
        buffer_print(out, ",\"versions\":[\"%s\"],\"inputs\":", version->name);
    describe_ports(out, &signature->inputs, as_config);
    buffer_print(out, ",\"output%s\":", as_config ? "" : "s");
    describe_ports(out, &signature->outputs, as_config);
    BUFFER_ADD(out, "}");
}

void describe_model(struct exchange *exchange)
{
    describe(exchange, false);
}

void describe_config(struct exchange *exchange)
{
    describe(exchange, true);
}

void describe_repository(struct exchange *exchange)
{
    struct repository *repository = &exchange->server->repository;
    const json_t *question = NULL;
    REGION_SCOPE(tree);

    if (!exchange_read_question(exchange, &tree, &question)) {
        reply_error(exchange, MHD_HTTP_BAD_REQUEST,
                    "the body must be empty, or as {\"ready\": true}");
        return;
    }
    const bool only_ready = json_is_true(json_object_get(question, "ready"));
    struct buffer *out = begin(exchange);
    MUTEX_SCOPE(&repository->lock);

    BUFFER_ADD(out, "[");
    for (size_t i = 0; i < repository->models.count; i++) {
        const struct served *served = repository->models.items[i];

        if (only_ready && !served->version)
            continue;
        buffer_add_field(out, out->size > 1 ? ",{\"name\":" : "{\"name\":", served->name);
        if (served->version)
            buffer_add_field(out, ",\"version\":", served->version->name);
        buffer_add_field(out, ",\"state\":",
                         served->version      ? "READY"
                         : served->is_loading ? "LOADING"
                                              : "UNAVAILABLE");
        buffer_add_field(out, ",\"reason\":", served->reason);
        BUFFER_ADD(out, "}");
    }
    BUFFER_ADD(out, "]");
}
