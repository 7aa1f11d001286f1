/* A connection's bytes, between its socket, TLS and nghttp2; and its end. */
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "serve/fronts/grpc/grpc.h"

enum {
    MOST_STREAMS = 256,
    STREAM_WINDOW = 1 << 20,
    CONNECTION_WINDOW = 16 << 20,
    /* At least a record of TLS, so that none is left half read where polling cannot see it. */
    PIECE_BYTES = 64 << 10,
    /* Then the other connections have their turn. */
    PIECES_PER_POLL = 16,
    WOULD_BLOCK = -2
};

static frl_status start_tls(struct connection *connection)
{
    const gnutls_datum_t protocol = {(unsigned char *)"h2", 2};

    FRL_CHECK(gnutls_init(&connection->tls, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) >=
                      0 &&
                  tls_adopt(connection->server, connection->tls, &connection->client) &&
                  gnutls_alpn_set_protocols(connection->tls, &protocol, 1, 0) >= 0,
              FRL_OUT_OF_MEMORY, "TLS did not start");
    gnutls_transport_set_int(connection->tls, connection->client.socket);
    return FRL_OK;
}

static frl_status start(struct connection *connection)
{
    const struct grpc *grpc = connection->loop->grpc;
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MOST_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW}};

    FRL_CHECK(!connection->client.is_surplus || grpc->surplus <= SURPLUS_CONNECTIONS, FRL_BUSY,
              "there are too many connections");
    FRL_CHECK(
        nghttp2_session_server_new2(&connection->session, grpc->callbacks, connection,
                                    grpc->options) == 0 &&
            nghttp2_submit_settings(connection->session, 0, settings, COUNT_OF(settings)) == 0 &&
            nghttp2_session_set_local_window_size(connection->session, 0, 0, CONNECTION_WINDOW) ==
                0,
        FRL_OUT_OF_MEMORY, "HTTP/2 did not start");
    connection->phase = connection->server->options.tls_certificate ? SHAKING_HANDS : OPEN;
    return connection->phase == OPEN ? FRL_OK : start_tls(connection);
}

struct connection *connection_open(struct loop *loop, int socket)
{
    struct connection *connection = NULL;

    if (MEMORY_NEW(connection, 1) != FRL_OK) {
        close(socket);
        return NULL;
    }
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* An idle stream has no time limit, so this is what finds that its client has vanished. */
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    connection->loop = loop;
    connection->server = loop->grpc->server;
    connection->came_in_drain = connection->server->is_draining;
    client_open(&connection->client, connection->server, socket);
    loop->connection_count++;
    loop->grpc->surplus += connection->client.is_surplus;
    if (start(connection) == FRL_OK)
        return connection;
    connection_free(connection);
    return NULL;
}

static void leave_flight(struct connection *connection)
{
    connection->server->in_flight -= connection->is_in_flight;
    connection->is_in_flight = false;
}

static void free_streams(struct connection *connection)
{
    for (struct stream *stream = connection->streams, *next = NULL; stream; stream = next) {
        next = stream->next;
        stream_free(stream);
    }
}

void connection_free(struct connection *connection)
{
    free_streams(connection);
    leave_flight(connection);
    nghttp2_session_del(connection->session);
    if (connection->tls)
        gnutls_deinit(connection->tls);
    close(connection->client.socket);
    connection->loop->connection_count--;
    connection->loop->grpc->surplus -= connection->client.is_surplus;
    client_close(&connection->client, connection->server);
    buffer_free(&connection->output);
    memory_free(connection);
}

static void poll_for(struct connection *connection, uint32_t events)
{
    if (events != connection->events &&
        epoll_ctl(connection->loop->poller, connection->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD,
                  connection->client.socket, &(struct epoll_event){events, {connection}}) != 0)
        connection->phase = CLOSED;
    connection->events = events;
}

/* A count of bytes, WOULD_BLOCK, or -1 for a failure. */
static ssize_t outcome(bool is_tls, ssize_t result)
{
    if (result >= 0)
        return result;
    if (is_tls)
        return gnutls_error_is_fatal((int)result) ? -1 : WOULD_BLOCK;
    return errno == EAGAIN || errno == EINTR ? WOULD_BLOCK : -1;
}

static void shake_hands(struct connection *connection)
{
    const int code = gnutls_handshake(connection->tls);

    if (code >= 0) {
        connection->phase = OPEN;
    } else if (!gnutls_error_is_fatal(code)) {
        poll_for(connection, gnutls_record_get_direction(connection->tls) ? EPOLLOUT : EPOLLIN);
    } else {
        if (code != GNUTLS_E_PREMATURE_TERMINATION && code != GNUTLS_E_PULL_ERROR)
            log_notice(FRL_LOG_WARNING, "the TLS handshake with %s failed: %s",
                       connection->client.peer, gnutls_strerror(code));
        gnutls_alert_send_appropriate(connection->tls, code);
        connection->phase = CLOSED;
    }
}

/* Closing with input unread would reset the connection, and lose what the client has yet to get. */
static void begin_parting(struct connection *connection)
{
    free_streams(connection);
    if (connection->tls)
        gnutls_bye(connection->tls, GNUTLS_SHUT_WR);
    shutdown(connection->client.socket, SHUT_WR);
    connection->phase = PARTING;
    connection->parting_deadline = clock_now() + PARTING_NANOSECONDS;
    patience_begin(&connection->client.patience, connection->server);
    poll_for(connection, EPOLLIN);
}

static void take(struct connection *connection, const uint8_t *data, size_t size)
{
    const ssize_t code = nghttp2_session_mem_recv(connection->session, data, size);

    if (code >= 0)
        return;
    log_notice(FRL_LOG_WARNING, "%s is cut off from the gRPC port: %s", connection->client.peer,
               nghttp2_strerror((int)code));
    connection->phase = CLOSED;
}

void connection_read(struct connection *connection)
{
    uint8_t piece[PIECE_BYTES];

    if (connection->phase == SHAKING_HANDS)
        shake_hands(connection);
    for (int i = 0;
         i < PIECES_PER_POLL && (connection->phase == OPEN || connection->phase == PARTING); i++) {
        const bool is_tls = connection->tls && connection->phase == OPEN;
        const ssize_t size =
            outcome(is_tls, is_tls ? gnutls_record_recv(connection->tls, piece, sizeof piece)
                                   : recv(connection->client.socket, piece, sizeof piece, 0));

        if (size > 0 && connection->phase == OPEN)
            take(connection, piece, (size_t)size);
        else if (size <= 0 && size != WOULD_BLOCK)
            connection->phase = CLOSED;
        if (size <= 0 || (!is_tls && (size_t)size < sizeof piece))
            break;
    }
}

/* False if there is nothing to send. Sending replies makes room for requests that were held back.
 */
static bool gather_output(struct connection *connection)
{
    struct buffer *output = &connection->output;
    const uint8_t *data = NULL;
    ssize_t size = 1;

    output->size = connection->sent = 0;
    while (output->size < PIECE_BYTES && size >= 0 && (size > 0 || connection->has_room)) {
        if (size == 0) {
            connection->has_room = false;
            for (struct stream *stream = connection->streams; stream; stream = stream->next)
                stream_catch_up(stream);
        }
        size = nghttp2_session_mem_send(connection->session, &data);
        buffer_add(output, data, (size_t)max64(size, 0));
    }
    if (size < 0 || output->has_failed)
        connection->phase = CLOSED;
    return connection->phase == OPEN && output->size > 0;
}

/* False if the socket takes no more. TLS must be given the same bytes again after that. */
static bool send_output(struct connection *connection)
{
    while (connection->sent < connection->output.size) {
        const char *data = connection->output.data + connection->sent;
        const size_t left = connection->output.size - connection->sent;
        const ssize_t size =
            outcome(connection->tls != NULL,
                    connection->tls ? gnutls_record_send(connection->tls, data, left)
                                    : send(connection->client.socket, data, left, MSG_NOSIGNAL));

        if (size < 0) {
            connection->phase = size == WOULD_BLOCK ? OPEN : CLOSED;
            return false;
        }
        connection->sent += (size_t)size;
    }
    return true;
}

void connection_write(struct connection *connection)
{
    bool is_done = false;

    if (connection->phase == SHAKING_HANDS && !connection->events)
        poll_for(connection, EPOLLIN);
    if (connection->phase != OPEN)
        return;
    if (connection->client.is_surplus && connection->streams && !connection->has_notice)
        connection->has_notice = nghttp2_submit_shutdown_notice(connection->session) == 0;
    for (int i = 0; i < PIECES_PER_POLL && !is_done && send_output(connection); i++) {
        if (i > 0 && connection->output.size >= PIECE_BYTES)
            patience_begin(&connection->client.patience, connection->server);
        is_done = !gather_output(connection);
    }
    if (connection->phase != OPEN)
        return;
    if (is_done)
        leave_flight(connection);
    /* Nothing is read from a client that does not read, so its replies cannot pile up. */
    poll_for(connection, is_done ? EPOLLIN : EPOLLOUT);
    if (is_done && !nghttp2_session_want_read(connection->session) &&
        !nghttp2_session_want_write(connection->session))
        begin_parting(connection);
}

static bool has_unsent_bytes(const struct connection *connection)
{
    int bytes = 0;

    return ioctl(connection->client.socket, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

void connection_tend(struct connection *connection)
{
    struct server *server = connection->server;
    struct patience *patience = &connection->client.patience;
    const bool is_blocked = connection->events == EPOLLOUT;

    for (struct stream *stream = connection->streams, *next = NULL; stream; stream = next) {
        next = stream->next;
        stream_tend(stream);
    }
    if (connection->streams && !is_blocked)
        patience_begin(patience, server);
    const bool is_over = patience_is_over(patience, server), stops = connection->loop->grpc->stops;

    if (connection->phase == PARTING) {
        if (is_over ||
            (clock_now() > connection->parting_deadline && !has_unsent_bytes(connection)))
            connection->phase = CLOSED;
    } else if ((connection->phase != OPEN && stops) ||
               (is_over && (connection->phase != OPEN || is_blocked))) {
        connection->phase = CLOSED;
    } else if (connection->phase == OPEN) {
        if (server->is_draining && !connection->came_in_drain && !connection->has_notice)
            connection->has_notice = nghttp2_submit_shutdown_notice(connection->session) == 0;
        /* First the last statuses, as nothing is sent after the session's end. */
        connection_write(connection);
        if (connection->phase == OPEN && (is_over || stops))
            nghttp2_session_terminate_session(connection->session, NGHTTP2_NO_ERROR);
        connection_write(connection);
    }
}
