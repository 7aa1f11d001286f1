/* Between libmicrohttpd and the routes: listening, the token, bodies and replies. */
#include <errno.h>
#include <math.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "serve/server.h"

enum {
    /* Beyond the limit, this many connections are taken in to be told so. */
    SURPLUS_CONNECTIONS = 64,
    /* All bodies together may be as large as this many of the largest. The rest of the budget is
     * then left for reading and answering them. */
    BUFFERED_BODIES = 16
};

static const char json_length_header[] = "Inference-Header-Content-Length";

void reply_error(struct exchange *exchange, unsigned status, const char *format, ...)
{
    char message[ERROR_CAPACITY];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    buffer_free(&exchange->reply.body);
    exchange->reply = (struct reply){status};
    buffer_add_field(&exchange->reply.body, "{\"error\":", message);
    BUFFER_ADD(&exchange->reply.body, "}");
}

void reply_failure(struct exchange *exchange, frl_status status)
{
    const bool is_clients =
        status == FRL_INVALID_ARGUMENT || status == FRL_UNSUPPORTED || status == FRL_BAD_MODEL;

    reply_error(exchange,
                is_clients              ? MHD_HTTP_BAD_REQUEST
                : status == FRL_TIMEOUT ? MHD_HTTP_GATEWAY_TIMEOUT
                : status == FRL_OUT_OF_MEMORY || status == FRL_CANCELLED
                    ? MHD_HTTP_SERVICE_UNAVAILABLE
                    : MHD_HTTP_INTERNAL_SERVER_ERROR,
                "%s", frl_last_error());
}

frl_status fail_for_room(const struct server *server)
{
    return FRL_FAIL(FRL_OUT_OF_MEMORY,
                    "the server is out of memory for this request. Requests and unread replies may "
                    "hold %" PRId64 " MiB in all (--max-buffered)",
                    server->options.max_buffered_mebibytes);
}

bool exchange_read_question(const struct exchange *exchange, struct region *region,
                            const json_t **out)
{
    const frl_string body = {exchange->body.data, exchange->body.size};
    BUDGET_SCOPE(NULL);

    return body.length == 0 ||
           (body.length <= SMALL_BODY_BYTES && json_read(body, 0, region, out) == FRL_OK);
}

static void let_go(struct exchange *exchange)
{
    inference_free(&exchange->inference);
    buffer_free(&exchange->body);
    exchange->server->body_bytes -= (int64_t)exchange->counted_bytes;
    exchange->counted_bytes = 0;
    object_drop(FRL_MOVE(exchange->version));
}

void exchange_resume(struct exchange *exchange)
{
    /* Here, so that no HTTP thread spends its time on freeing a model. */
    let_go(exchange);
    MHD_resume_connection(exchange->connection);
}

static const char *header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

/* Its time does not depend on where they differ. */
static bool has_token(const char *credentials, const char *token)
{
    static const char scheme[] = "Bearer ";

    if (!credentials || strncasecmp(credentials, scheme, strlen(scheme)) != 0)
        return false;
    const char *given = credentials + strlen(scheme) + strspn(credentials + strlen(scheme), " ");
    const size_t length = strlen(given), token_length = strlen(token);
    size_t difference = length ^ token_length;

    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(given[i] ^ token[i % token_length]);
    return difference == 0;
}

/* `size` is of the body so far, or as declared. */
static void check_size(struct exchange *exchange, size_t size)
{
    const int64_t most = exchange->server->options.max_body_mebibytes;

    if (size > (size_t)most << 20)
        reply_error(exchange, 413,
                    "the body is over this server's limit of %" PRId64 " MiB (--max-body)", most);
    else if (size > MOST_JSON_BYTES && exchange->json_bytes > MOST_JSON_BYTES)
        reply_error(exchange, 413, "the JSON is over %d MiB. Send binary tensors",
                    MOST_JSON_BYTES >> 20);
}

static void check_headers(struct exchange *exchange)
{
    const char *length = header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *json_length = header(exchange, json_length_header);
    const char *encoding = header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING);
    const size_t most_digits = 18, digits = json_length ? strspn(json_length, "0123456789") : 0;

    exchange->json_bytes = json_length ? strtoull(json_length, NULL, 10) : SIZE_MAX;
    if (json_length && (digits == 0 || digits > most_digits || json_length[digits]))
        reply_error(exchange, MHD_HTTP_BAD_REQUEST, "%s is not a length", json_length_header);
    else if (encoding && strcasecmp(encoding, "identity") != 0)
        reply_error(exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                    "this server takes no compressed bodies");
    else if (length)
        check_size(exchange, strtoull(length, NULL, 10));
}

static void admit(struct exchange *exchange, const char *method, const char *path)
{
    const struct serve_options *options = &exchange->server->options;

    route_find(exchange, method, path);
    const bool is_public = route_is_public(exchange->route);

    if (!is_public && options->token &&
        !has_token(header(exchange, MHD_HTTP_HEADER_AUTHORIZATION), options->token))
        reply_error(exchange, MHD_HTTP_UNAUTHORIZED,
                    "this server needs \"Authorization: Bearer TOKEN\"");
    else if (!is_public && client_is_surplus(exchange->client))
        reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "this server has its %" PRId64 " connections (--max-connections)",
                    options->max_connections);
    else if (!exchange->reply.status)
        check_headers(exchange);
    if (is_public || exchange->reply.status)
        return;
    /* In this order, so that the drain either waits for it or it is refused. */
    exchange->server->in_flight++;
    exchange->is_in_flight = !exchange->server->refuses;
    if (exchange->is_in_flight)
        return;
    exchange->server->in_flight--;
    reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is shutting down");
}

/* After an error the rest is read and dropped, since a client that is sending sees no reply. */
static void take_bytes(struct exchange *exchange, const char *data, size_t size)
{
    struct server *server = exchange->server;

    if (!exchange->reply.status)
        check_size(exchange, exchange->body.size + size);
    /* A public route takes no body, and one without a token must not use up the others' room. */
    if (exchange->reply.status || route_is_public(exchange->route)) {
        let_go(exchange);
        return;
    }
    BUDGET_SCOPE(server->budget);

    client_credit(exchange->client, server, size);
    buffer_add(&exchange->body, data, size);
    exchange->counted_bytes += size;
    server->body_bytes += (int64_t)size;
    if (exchange->body.has_failed)
        reply_failure(exchange, fail_for_room(server));
    else if (server->body_bytes > BUFFERED_BODIES * server->options.max_body_mebibytes << 20)
        reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "the server has no room for another body now");
    if (exchange->reply.status)
        let_go(exchange);
}

static enum MHD_Result send_reply(struct exchange *exchange)
{
    struct reply *reply = &exchange->reply;
    char length[32];

    /* Nothing of the request is kept while its reply is read. */
    let_go(exchange);
    if (reply->body.has_failed)
        reply_failure(exchange, fail_for_room(exchange->server));
    struct MHD_Response *response =
        reply->body.has_failed ? NULL
                               : MHD_create_response_from_buffer(reply->body.size, reply->body.data,
                                                                 MHD_RESPMEM_PERSISTENT);

    if (!response)
        return MHD_NO;
    snprintf(length, sizeof length, "%zu", reply->json_bytes);
    const char *const headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, reply->content_type ? reply->content_type
                                       : reply->json_bytes ? "application/octet-stream"
                                       : reply->body.size  ? "application/json"
                                                           : NULL},
        {json_length_header, reply->json_bytes ? length : NULL},
        {MHD_HTTP_HEADER_ALLOW, reply->allow},
        {MHD_HTTP_HEADER_RETRY_AFTER, reply->status == MHD_HTTP_SERVICE_UNAVAILABLE ? "1" : NULL},
        {MHD_HTTP_HEADER_WWW_AUTHENTICATE,
         reply->status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {MHD_HTTP_HEADER_CONNECTION,
         exchange->server->is_draining || client_is_surplus(exchange->client) ? "close" : NULL}};

    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    }
    metrics_count(exchange);
    client_expect(exchange->client, exchange->server);
    client_credit(exchange->client, exchange->server, reply->body.size);
    const enum MHD_Result result =
        MHD_queue_response(exchange->connection, reply->status, response);

    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result begin(struct server *server, struct MHD_Connection *connection,
                             const char *method, const char *path, void **slot)
{
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct exchange *exchange = NULL;

    if (!client || MEMORY_NEW(exchange, 1) != FRL_OK)
        return MHD_NO;
    exchange->server = server;
    exchange->connection = connection;
    exchange->client = client;
    *slot = exchange;
    client_expect(client, server);
    admit(exchange, method, path);
    /* A client that asks first is spared the sending. */
    return exchange->reply.status && header(exchange, MHD_HTTP_HEADER_EXPECT) ? send_reply(exchange)
                                                                              : MHD_YES;
}

static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *http_version, const char *data,
                              size_t *size, void **slot)
{
    struct exchange *exchange = *slot;

    if (!exchange)
        return begin(server, connection, method, path, slot);
    if (*size > 0) {
        take_bytes(exchange, data, *size);
        *size = 0;
        return MHD_YES;
    }
    if (exchange->reply.status)
        return send_reply(exchange);
    client_excuse(exchange->client);
    exchange->arrived = clock_now();
    if (exchange->json_bytes == SIZE_MAX)
        exchange->json_bytes = exchange->body.size;
    return route_answer(exchange) ? send_reply(exchange) : MHD_YES;
}

static void complete(void *context, struct MHD_Connection *connection, void **slot,
                     enum MHD_RequestTerminationCode reason)
{
    struct exchange *exchange = FRL_MOVE(*slot);
    struct server *server = context;

    if (!exchange)
        return;
    client_expect(exchange->client, server);
    let_go(exchange);
    buffer_free(&exchange->reply.body);
    object_drop(exchange->served);
    server->in_flight -= exchange->is_in_flight;
    memory_free(exchange);
}

/* Returns a socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *address)
{
    const int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (listener < 0 ||
        (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         bind(listener, address->ai_addr, address->ai_addrlen) == 0 &&
         listen(listener, SOMAXCONN) == 0))
        return listener;
    const int code = errno;

    close(listener);
    errno = code;
    return -1;
}

static frl_status open_listener(const struct serve_options *options, int *out)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses = NULL;
    char port[NI_MAXSERV];

    snprintf(port, sizeof port, "%" PRId64, options->port);
    int code = getaddrinfo(options->host, port, &hints, &addresses);

    FRL_CHECK(code == 0, FRL_INVALID_ARGUMENT, "cannot listen on %s: %s", options->host,
              gai_strerror(code));
    *out = -1;
    for (const struct addrinfo *each = addresses; each && *out < 0; each = each->ai_next) {
        *out = listen_at(each);
        code = errno;
    }
    freeaddrinfo(addresses);
    return *out >= 0 ? FRL_OK
                     : error_from_errno(code, "cannot listen on %s, port %s", options->host, port);
}

static void announce(const struct serve_options *options, int listener)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "", url[sizeof host + sizeof port + 16];

    getsockname(listener, (struct sockaddr *)&address, &length);
    getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(url, sizeof url, address.ss_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s",
             host, port);
    if (!options->token && strncmp(host, "127.", 4) != 0 && strcmp(host, "::1") != 0)
        log_notice(FRL_LOG_WARNING, "anyone who can reach %s can use it. --token-file sets a token",
                   url);
    options->listening(url, options->context);
}

frl_status http_start(struct server *server)
{
    const struct serve_options *options = &server->options;
    const unsigned threads = (unsigned)options->workers;
    int listener = -1;

    FRL_TRY(open_listener(options, &listener));
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_THREAD_POOL_SIZE, threads > 1 ? threads : 0,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)options->max_connections + SURPLUS_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)ceil(options->idle_timeout),
        MHD_OPTION_NOTIFY_CONNECTION, client_notify, server,
        MHD_OPTION_NOTIFY_COMPLETED, complete, server,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon)
        return error_from_errno(errno, "the HTTP server did not start");
    announce(options, listener);
    return FRL_OK;
}
