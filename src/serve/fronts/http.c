/* The HTTP front, on libmicrohttpd. */
#include <errno.h>
#include <math.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "serve/fronts/fronts.h"
#include "serve/routes.h"

static const char json_length_header[] = "Inference-Header-Content-Length";

struct http_exchange {
    struct exchange exchange;
    struct MHD_Connection *connection;
    struct client *client;
};

static bool has_gone(const struct exchange *exchange)
{
    struct pollfd wanted = {((const struct http_exchange *)exchange)->client->socket, POLLRDHUP};

    return poll(&wanted, 1, 0) > 0;
}

static void suspend(struct exchange *exchange)
{
    MHD_suspend_connection(((struct http_exchange *)exchange)->connection);
}

static void resume(struct exchange *exchange)
{
    MHD_resume_connection(((struct http_exchange *)exchange)->connection);
}

static const struct front front = {.name = "http",
                                   .codec = {request_read, response_write},
                                   .has_gone = has_gone,
                                   .suspend = suspend,
                                   .resume = resume};

/* A session that gets no certificate fails its handshake. */
static struct client *open_client(struct server *server, struct MHD_Connection *connection)
{
    struct fronts *fronts = server->fronts;
    struct client *client = NULL;

    if (MEMORY_NEW(client, 1) != FRL_OK)
        return NULL;
    client_open(client, server,
                MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    if (server->options.tls_certificate)
        tls_adopt(
            server,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
            client);
    PTHREAD_LOCK_SCOPE(&fronts->lock);

    client->next = fronts->clients;
    client->link = &fronts->clients;
    if (client->next)
        client->next->link = &client->next;
    return fronts->clients = client;
}

static void notify(void *context, struct MHD_Connection *connection, void **slot,
                   enum MHD_ConnectionNotificationCode event)
{
    struct server *server = context;
    struct client *client = *slot;

    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *slot = open_client(server, connection);
    if (event != MHD_CONNECTION_NOTIFY_CLOSED || !client)
        return;
    {
        PTHREAD_LOCK_SCOPE(&server->fronts->lock);

        *client->link = client->next;
        if (client->next)
            client->next->link = client->link;
    }
    client_close(client, server);
    memory_free(client);
}

void http_cut_off_slow(struct server *server)
{
    PTHREAD_LOCK_SCOPE(&server->fronts->lock);

    /* A socket is closed only after its client has left the list. */
    for (struct client *client = server->fronts->clients; client; client = client->next) {
        if (patience_is_over(&client->patience, server))
            shutdown(client->socket, SHUT_RDWR);
    }
}

static const char *header(const struct http_exchange *own, const char *name)
{
    return MHD_lookup_connection_value(own->connection, MHD_HEADER_KIND, name);
}

static void admit(struct http_exchange *own, const char *method, const char *path)
{
    struct exchange *exchange = &own->exchange;
    const char *length = header(own, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *json_length = header(own, json_length_header);
    const char *encoding = header(own, MHD_HTTP_HEADER_CONTENT_ENCODING);
    const char *accepted = header(own, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    const char *id = header(own, "X-Request-Id");
    const size_t most_digits = 18, digits = json_length ? strspn(json_length, "0123456789") : 0;

    route_find(exchange, method, path);
    exchange_set_id(exchange, (frl_string){id, id ? strlen(id) : 0});
    exchange->parsed_bytes = json_length ? strtoull(json_length, NULL, 10) : SIZE_MAX;
    exchange->encoding = encoding ? encoding_named(encoding, strlen(encoding)) : IDENTITY;
    if (accepted && !route_has(exchange->route, ROUTE_IS_PUBLIC))
        exchange->accepted_encoding = encoding_accepted(accepted);
    if (json_length && (digits == 0 || digits > most_digits || json_length[digits]))
        reply_error(exchange, HTTP_BAD_REQUEST, "%s is not a length", json_length_header);
    exchange_admit(exchange,
                   server_trusts(exchange->server, header(own, MHD_HTTP_HEADER_AUTHORIZATION)),
                   own->client->is_surplus);
    if (length)
        exchange_check_size(exchange, strtoull(length, NULL, 10));
}

static void wrap_error(struct reply *reply)
{
    struct buffer json = {0};

    buffer_add_field(&json, "{\"error\":", reply_message(reply));
    BUFFER_ADD(&json, "}");
    buffer_free(&reply->body);
    reply->body = json;
}

static enum MHD_Result send_reply(struct http_exchange *own)
{
    struct exchange *exchange = &own->exchange;
    struct reply *reply = &exchange->reply;
    char length[32], id[32];

    exchange_conclude(exchange);
    if (reply->status != HTTP_OK)
        wrap_error(reply);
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
        {MHD_HTTP_HEADER_CONTENT_ENCODING, reply->encoding ? encoding_name(reply->encoding) : NULL},
        {"X-Request-Id", exchange_own_id(exchange, id, sizeof id)},
        {MHD_HTTP_HEADER_ALLOW, reply->allow},
        {MHD_HTTP_HEADER_RETRY_AFTER, reply->status == HTTP_UNAVAILABLE ? "1" : NULL},
        {MHD_HTTP_HEADER_WWW_AUTHENTICATE, reply->status == HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {MHD_HTTP_HEADER_CONNECTION,
         exchange->server->is_draining || own->client->is_surplus ? "close" : NULL}};

    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    }
    patience_begin(&own->client->patience, exchange->server);
    patience_credit(&own->client->patience, exchange->server, reply->body.size);
    const enum MHD_Result result = MHD_queue_response(own->connection, reply->status, response);

    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result begin(struct server *server, struct MHD_Connection *connection,
                             const char *method, const char *path, void **slot)
{
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct http_exchange *own = NULL;

    if (!client || MEMORY_NEW(own, 1) != FRL_OK)
        return MHD_NO;
    exchange_begin(&own->exchange, server, &front, client->peer);
    own->connection = connection;
    own->client = client;
    *slot = own;
    patience_begin(&client->patience, server);
    admit(own, method, path);
    /* A client that asks first is spared the sending. */
    return own->exchange.reply.status && header(own, MHD_HTTP_HEADER_EXPECT) ? send_reply(own)
                                                                             : MHD_YES;
}

/* After an error the rest of the body is still read, since a client that is sending sees no reply.
 */
static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *http_version, const char *data,
                              size_t *size, void **slot)
{
    struct http_exchange *own = *slot;

    if (!own)
        return begin(server, connection, method, path, slot);
    struct exchange *exchange = &own->exchange;

    if (*size > 0) {
        exchange_take(exchange, data, *size);
        if (exchange->body.size > 0)
            patience_credit(&own->client->patience, server, *size);
        *size = 0;
        return MHD_YES;
    }
    if (exchange->reply.status)
        return send_reply(own);
    patience_excuse(&own->client->patience);
    exchange_end_body(exchange);
    if (exchange->parsed_bytes == SIZE_MAX)
        exchange->parsed_bytes = exchange->body.size;
    return exchange_answer(exchange) ? send_reply(own) : MHD_YES;
}

static void complete(void *server, struct MHD_Connection *connection, void **slot,
                     enum MHD_RequestTerminationCode reason)
{
    struct http_exchange *own = FRL_MOVE(*slot);

    if (!own)
        return;
    patience_begin(&own->client->patience, server);
    exchange_end(&own->exchange);
    memory_free(own);
}

/* It is never called, as each session is given its own credentials; but libmicrohttpd does not
 * start without a certificate or this. */
static int refuse_certificate(void)
{
    return -1;
}

frl_status http_start(struct server *server, int listener)
{
    const struct serve_options *options = &server->options;
    const unsigned threads = (unsigned)options->workers;
    const bool has_tls = options->tls_certificate != NULL;

    /* clang-format off */
    server->fronts->daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | (has_tls ? MHD_USE_TLS : 0),
        0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_THREAD_POOL_SIZE, threads > 1 ? threads : 0,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)options->max_connections + SURPLUS_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)ceil(options->idle_timeout),
        MHD_OPTION_NOTIFY_CONNECTION, notify, server,
        MHD_OPTION_NOTIFY_COMPLETED, complete, server,
        has_tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, refuse_certificate,
        MHD_OPTION_END);
    /* clang-format on */
    FRL_CHECK(server->fronts->daemon || !has_tls ||
                  MHD_is_feature_supported(MHD_FEATURE_TLS) == MHD_YES,
              FRL_UNSUPPORTED, "the installed libmicrohttpd was built without TLS");
    return server->fronts->daemon ? FRL_OK
                                  : error_from_errno(errno, "the HTTP server did not start");
}

void http_stop(struct server *server)
{
    if (server->fronts->daemon)
        MHD_stop_daemon(server->fronts->daemon);
}
