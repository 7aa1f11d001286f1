/* gRPC's methods, as the routes that HTTP has too. */
#include <string.h>

#include "serve/fronts/grpc/grpc.h"
#include "serve/protocol/protobuf.h"
#include "serve/protocol/schema.h"
#include "serve/routes.h"

#define SERVICE "/inference.GRPCInferenceService/"

enum {
    /* Of ModelInferRequest. */
    ID_FIELD = 3,
    RAW_INPUTS_FIELD = 7,
    /* They are gone through on the loop's thread. */
    MOST_FIELDS = 1 << 18,
    NOT_SERVING = 2
};

static const struct method methods[] = {
    {SERVICE "ModelInfer", "infer", .name = 1, .version = 2},
    {SERVICE "ModelStreamInfer", "infer", .streams = true, .name = 1, .version = 2},
    {SERVICE "ServerLive", "live"},
    {SERVICE "ServerReady", "ready"},
    {SERVICE "ModelReady", "model_ready", .name = 1, .version = 2},
    {SERVICE "ServerMetadata", "server", .schema = server_metadata_schema},
    {SERVICE "ModelMetadata", "model", .name = 1, .version = 2, .schema = model_metadata_schema},
    {SERVICE "ModelConfig", "config", .name = 1, .version = 2, .schema = config_reply_schema,
     .is_first_field = true},
    {SERVICE "ModelStatistics", "model_statistics", .name = 1, .version = 2,
     .schema = statistics_schema},
    {SERVICE "RepositoryIndex", "index", .only_ready = 2, .schema = repository_index_schema,
     .is_first_field = true},
    {SERVICE "RepositoryModelLoad", "load", .name = 2, .parameters = 3},
    {SERVICE "RepositoryModelUnload", "unload", .name = 2},
    {"/grpc.health.v1.Health/Check", "ready", .refusal = NOT_SERVING},
};

const struct method *method_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (strcmp(methods[i].path, path) == 0)
            return &methods[i];
    }
    return NULL;
}

/* `out` has room for NAME_MAX. */
static frl_status copy_name(const struct protobuf_field *field, char *out)
{
    const frl_string name = field->bytes;

    FRL_CHECK(field->type == WIRE_BYTES && name.length <= NAME_MAX &&
                  !memchr(name.data, 0, name.length),
              FRL_INVALID_ARGUMENT, "a name must be text of up to %d bytes, with no NUL", NAME_MAX);
    *(char *)mempcpy(out, name.data, name.length) = '\0';
    return FRL_OK;
}

static frl_status read_fields(const struct method *method, struct call *call)
{
    struct exchange *exchange = &call->exchange;
    const bool infers = route_has(exchange->route, ROUTE_INFERS);
    frl_string message = {exchange->body.data, exchange->body.size};
    struct protobuf_field field;

    exchange->parsed_bytes = message.length;
    for (int count = 0; message.length > 0; count++) {
        FRL_CHECK(count < MOST_FIELDS, FRL_INVALID_ARGUMENT, "the message has over %d fields",
                  MOST_FIELDS);
        FRL_TRY(protobuf_next(&message, &field));
        if (field.number == (uint64_t)method->name)
            FRL_TRY(copy_name(&field, exchange->model_name));
        if (field.number == (uint64_t)method->version)
            FRL_TRY(copy_name(&field, exchange->version_name));
        if (field.number == (uint64_t)method->only_ready)
            exchange->wants_only_ready = field.value != 0;
        exchange->has_parameters |= field.number == (uint64_t)method->parameters;
        if (infers && field.number == ID_FIELD)
            exchange_set_id(exchange, field.bytes);
        if (method->streams && field.number == ID_FIELD && !call->id.data)
            buffer_add(&call->id, field.bytes.data,
                       (size_t)min64((int64_t)field.bytes.length, SMALL_BODY_BYTES));
        if (infers && field.number == RAW_INPUTS_FIELD)
            exchange->parsed_bytes -= field.bytes.length;
    }
    return FRL_OK;
}

void method_read(const struct method *method, struct call *call)
{
    struct exchange *exchange = &call->exchange;
    const frl_status status = read_fields(method, call);

    if (status != FRL_OK)
        reply_failure(exchange, status);
    if (method->schema == statistics_schema && !*exchange->model_name)
        exchange->route = route_named("statistics");
    if (!route_has(exchange->route, ROUTE_INFERS))
        buffer_free(&exchange->body);
}

static frl_status translate(const struct method *method, const struct buffer *json,
                            struct buffer *out)
{
    const json_t *value = NULL;
    json_error_t error;
    REGION_SCOPE(tree);

    FRL_TRY(json_parse((frl_string){json->data, json->size}, &tree, &error, &value));
    if (method->is_first_field)
        field_encode(method->schema, value, out);
    else
        schema_encode(method->schema, value, out);
    return FRL_OK;
}

void method_write(const struct method *method, struct call *call)
{
    struct exchange *exchange = &call->exchange;
    struct reply *reply = &exchange->reply;
    const bool is_good = reply->status == HTTP_OK;
    struct buffer message = {0};

    if (method->streams && !is_good) {
        message_write_streamed_error(reply_message(reply),
                                     (frl_string){call->id.data, call->id.size}, &message);
    } else if (route_has(exchange->route, ROUTE_IS_PROBE)) {
        protobuf_add_integer(&message, 1, is_good ? 1 : method->refusal);
    } else if (method->schema && is_good) {
        BUDGET_SCOPE(reply->body.size > SMALL_BODY_BYTES ? exchange->server->budget : NULL);

        if (translate(method, &reply->body, &message) != FRL_OK)
            message.has_failed = true;
    } else {
        return;
    }
    buffer_free(&reply->body);
    *reply = (struct reply){HTTP_OK, message};
    if (message.has_failed)
        reply_failure(exchange, fail_for_room(exchange->server));
}

int grpc_status_of(unsigned http_status)
{
    static const unsigned statuses[][2] = {{HTTP_OK, 0},
                                           {HTTP_CLIENT_GONE, 1},       /* CANCELLED */
                                           {HTTP_BAD_REQUEST, 3},       /* INVALID_ARGUMENT */
                                           {HTTP_TIMEOUT, 4},           /* DEADLINE_EXCEEDED */
                                           {HTTP_NOT_FOUND, 5},         /* NOT_FOUND */
                                           {HTTP_FORBIDDEN, 7},         /* PERMISSION_DENIED */
                                           {HTTP_TOO_LARGE, 8},         /* RESOURCE_EXHAUSTED */
                                           {HTTP_NOT_IMPLEMENTED, 12},  /* UNIMPLEMENTED */
                                           {HTTP_UNSUPPORTED_TYPE, 12}, /* the same */
                                           {HTTP_UNAVAILABLE, 14},      /* UNAVAILABLE */
                                           {HTTP_UNAUTHORIZED, 16}};    /* UNAUTHENTICATED */
    const int internal = 13;

    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        if (statuses[i][0] == http_status)
            return (int)statuses[i][1];
    }
    return internal;
}
