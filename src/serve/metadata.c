/* What the server says of itself and its models. */
#include "serve/routes.h"
#include "serve/server.h"

static const char cannot_run[] = "it is loaded and cannot run. The log says why";

static struct buffer *begin(struct exchange *exchange)
{
    exchange->reply.status = HTTP_OK;
    return &exchange->reply.body;
}

void describe_life(struct exchange *exchange)
{
    BUFFER_ADD(begin(exchange), "{\"live\":true}");
}

/* One that is sure to fail every request is loaded, so that they are told why, and is not ready. */
static bool can_run(const struct version *version)
{
    return version && !version_is_at_fault(version, version->first_run, NULL);
}

/* Sets an error unless the models allow readiness. Those unloaded on request do not count. */
static void check_models(struct exchange *exchange)
{
    struct server *server = exchange->server;
    struct repository *repository = &server->repository;
    PTHREAD_LOCK_SCOPE(&repository->lock);
    bool has_any = repository->models.count == 0 || server->options.allow_load;

    for (size_t i = 0; i < repository->models.count && !exchange->reply.status; i++) {
        const struct served *served = repository->models.items[i];

        has_any |= served->lineup != NULL;
        if (server->options.needs_every_model && !served->is_unloaded &&
            !can_run(lineup_find(served->lineup, "")))
            reply_error(exchange, HTTP_UNAVAILABLE,
                        "some model is not ready. The repository's index says why");
    }
    if (!has_any)
        reply_error(exchange, HTTP_UNAVAILABLE, "no model could be loaded");
}

void describe_readiness(struct exchange *exchange)
{
    if (exchange->server->is_draining)
        reply_error(exchange, HTTP_UNAVAILABLE, "the server is shutting down");
    else if (!exchange->server->has_started)
        reply_error(exchange, HTTP_UNAVAILABLE, "the models are being loaded");
    else
        check_models(exchange);
    /* The protocol's text asks for the first key, and KServe's client for the second. */
    if (!exchange->reply.status)
        BUFFER_ADD(begin(exchange), "{\"live\":true,\"ready\":true}");
}

void describe_model_readiness(struct exchange *exchange)
{
    if (!can_run(exchange->version)) {
        reply_error(exchange, HTTP_UNAVAILABLE, "%s", cannot_run);
        return;
    }
    struct buffer *out = begin(exchange);

    buffer_add_field(out, "{\"name\":", exchange->served->name);
    BUFFER_ADD(out, ",\"ready\":true}");
}

void describe_server(struct exchange *exchange)
{
    struct buffer *out = begin(exchange);

    buffer_add_field(out, "{\"name\":\"ferrule\",\"version\":", frl_version());
    BUFFER_ADD(out, ",\"extensions\":[\"binary_tensor_data\",\"classification\","
                    "\"model_configuration\",\"model_repository\",\"sequence\",\"sequence(string_"
                    "id)\",\"statistics\"]}");
}

static const char *datatype_or_invalid(const frl_value_info *port)
{
    return port_datatype(port) ? port_datatype(port) : "INVALID";
}

/* A shape that is not known is [-1]. */
static void add_shape(struct buffer *out, const frl_value_info *port, bool skips_batch)
{
    if (port->rank > 0)
        json_write_shape(buffer_sink(out), port->shape + skips_batch,
                         (size_t)port->rank - skips_batch);
    else
        buffer_print(out, port->rank < 0 ? "[-1]" : "[]");
}

static void describe_ports(struct buffer *out, const char *key, const struct ports *ports)
{
    buffer_print(out, ",\"%s\":[", key);
    for (size_t i = 0; i < ports->count; i++) {
        const frl_value_info *port = &ports->items[i].info;

        buffer_add_field(out, i ? ",{\"name\":" : "{\"name\":", port->name);
        buffer_print(out, ",\"datatype\":\"%s\",\"shape\":", datatype_or_invalid(port));
        add_shape(out, port, false);
        BUFFER_ADD(out, "}");
    }
    BUFFER_ADD(out, "]");
}

static struct buffer *begin_model(struct exchange *exchange)
{
    const struct version *version = exchange->version;
    const char *platform = json_string_value(json_object_get(version->settings->tree, "platform"));
    struct buffer *out = begin(exchange);

    buffer_add_field(out, "{\"name\":", exchange->served->name);
    buffer_add_field(out, ",\"platform\":", platform && *platform ? platform : version->platform);
    return out;
}

static void describe_versions(struct buffer *out, const struct exchange *exchange)
{
    PTHREAD_LOCK_SCOPE(&exchange->server->repository.lock);
    const struct lineup *lineup = *exchange->version_name ? NULL : exchange->served->lineup;

    BUFFER_ADD(out, ",\"versions\":[");
    for (size_t i = lineup ? lineup->count : 1; i-- > 0;)
        buffer_print(out, i ? "\"%s\"," : "\"%s\"]",
                     (lineup ? lineup->items[i] : exchange->version)->name);
}

void describe_model(struct exchange *exchange)
{
    struct buffer *out = begin_model(exchange);

    describe_versions(out, exchange);
    describe_ports(out, "inputs", &exchange->version->signature.inputs);
    describe_ports(out, "outputs", &exchange->version->signature.outputs);
    BUFFER_ADD(out, "}");
}

static int add_dumped(const char *text, size_t size, void *out)
{
    buffer_add(out, text, size);
    return 0;
}

/* As the settings have it, or else as `otherwise`, unless that is NULL. */
static void repeat(struct buffer *out, const json_t *object, const char *key, const char *otherwise)
{
    const json_t *value = json_object_get(object, key);

    if (value || otherwise)
        buffer_print(out, ",\"%s\":%s", key, value ? "" : otherwise);
    if (value && json_dump_callback(value, add_dumped, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out->has_failed = true;
}

static void describe_config_ports(struct buffer *out, const char *key, const struct ports *ports,
                                  bool has_batch)
{
    buffer_print(out, ",\"%s\":[", key);
    for (size_t i = 0; i < ports->count; i++) {
        const struct port *port = &ports->items[i];
        const bool is_string = port->info.dtype == FRL_STRING && port_datatype(&port->info);

        buffer_add_field(out, i ? ",{\"name\":" : "{\"name\":", port->info.name);
        buffer_print(out, ",\"data_type\":\"TYPE_%s\",\"optional\":%s,\"dims\":",
                     is_string ? "STRING" : datatype_or_invalid(&port->info),
                     port->info.optional ? "true" : "false");
        add_shape(out, &port->info, has_batch);
        repeat(out, port->listing, "format", "\"FORMAT_NONE\"");
        repeat(out, port->listing, "reshape", NULL);
        repeat(out, port->listing, "label_filename", NULL);
        BUFFER_ADD(out, "}");
    }
    BUFFER_ADD(out, "]");
}

/* In the words of Triton's configuration, and only what is in force. To its clients, a batch size
 * of 0 says that the dims include the batch. */
void describe_config(struct exchange *exchange)
{
    static const char *const repeated[] = {"backend",          "default_model_filename",
                                           "dynamic_batching", "sequence_batching",
                                           "model_warmup",     "parameters"};
    const struct settings *settings = exchange->version->settings;
    const struct signature *signature = &exchange->version->signature;
    struct buffer *out = begin_model(exchange);

    buffer_print(out, ",\"max_batch_size\":%" PRId64, settings->most_rows);
    describe_config_ports(out, "input", &signature->inputs, settings->most_rows > 0);
    describe_config_ports(out, "output", &signature->outputs, settings->most_rows > 0);
    repeat(out, settings->tree, "version_policy", "{\"latest\":{\"num_versions\":1}}");
    for (size_t i = 0; i < COUNT_OF(repeated); i++)
        repeat(out, settings->tree, repeated[i], NULL);
    BUFFER_ADD(out, "}");
}

static void describe_state(struct buffer *out, const struct served *served,
                           const struct version *version)
{
    buffer_add_field(out, out->size > 1 ? ",{\"name\":" : "{\"name\":", served->name);
    if (version)
        buffer_add_field(out, ",\"version\":", version->name);
    buffer_add_field(out, ",\"state\":",
                     can_run(version)                 ? "READY"
                     : !version && served->is_loading ? "LOADING"
                                                      : "UNAVAILABLE");
    buffer_add_field(out, ",\"reason\":",
                     version && !can_run(version) ? cannot_run
                     : version && !version->has_passed && !*served->reason
                         ? "it has passed no run yet"
                         : served->reason);
    BUFFER_ADD(out, "}");
}

void describe_repository(struct exchange *exchange)
{
    struct repository *repository = &exchange->server->repository;

    if (!exchange_read_question(exchange)) {
        reply_error(exchange, HTTP_BAD_REQUEST, "the body must be empty, or as {\"ready\": true}");
        return;
    }
    struct buffer *out = begin(exchange);
    PTHREAD_LOCK_SCOPE(&repository->lock);

    BUFFER_ADD(out, "[");
    for (size_t i = 0; i < repository->models.count; i++) {
        const struct served *served = repository->models.items[i];

        for (size_t j = served->lineup ? served->lineup->count : 1; j-- > 0;) {
            const struct version *version = served->lineup ? served->lineup->items[j] : NULL;

            if (!exchange->wants_only_ready || can_run(version))
                describe_state(out, served, version);
        }
    }
    BUFFER_ADD(out, "]");
}
