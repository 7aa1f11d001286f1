/* From a stream's headers and bytes to calls. A client that streams faster than it is answered is
 * held back by HTTP/2's flow control, and not refused. */
#include <stdlib.h>
#include <string.h>

#include "serve/fronts/grpc/grpc.h"
#include "serve/routes.h"

enum {
    /* A stream has as many calls as replies like its last would fit in so many bytes. */
    REPLY_BYTES_OF_A_STREAM = 4 << 20,
    FIRST_CALLS_OF_A_STREAM = 2,
    MOST_CALLS_OF_A_STREAM = 32,
    /* A small call's memory is outside the budget, as a connection's is, so their number is
     * bounded.
     */
    MOST_EXTRA_CALLS = 4096
};

static bool has_gone(const struct exchange *exchange)
{
    return ((const struct call *)exchange)->has_gone;
}

static void suspend(struct exchange *exchange)
{
    ((struct call *)exchange)->stage = SUSPENDED;
}

static const struct front unary_front = {.name = "grpc",
                                         .codec = {message_read, message_write},
                                         .has_gone = has_gone,
                                         .suspend = suspend,
                                         .resume = loop_take_answered};
static const struct front stream_front = {.name = "grpc",
                                          .codec = {message_read, message_write_streamed},
                                          .has_gone = has_gone,
                                          .suspend = suspend,
                                          .resume = loop_take_answered};

static bool streams(const struct stream *stream)
{
    return stream->method && stream->method->streams;
}

static struct call *receiving_call(const struct stream *stream)
{
    return stream->last && stream->last->stage == RECEIVING ? stream->last : NULL;
}

void call_free(struct call *call)
{
    exchange_end(&call->exchange);
    buffer_free(&call->id);
    call->loop->grpc->extra_calls -= call->is_extra;
    memory_free(call);
}

static void reset(struct stream *stream, uint32_t code)
{
    stream->is_deaf = true;
    nghttp2_submit_rst_stream(stream->connection->session, 0, stream->id, code);
}

static void end_if_failed(struct call *call)
{
    if (!call->exchange.reply.status)
        return;
    exchange_conclude(&call->exchange);
    call_answer(call, true);
}

/* The call is yet to be looked at with end_if_failed. NULL resets the stream. */
static struct call *begin_call(struct stream *stream)
{
    struct connection *connection = stream->connection;
    struct call *call = NULL;

    if (MEMORY_NEW(call, 1) != FRL_OK) {
        reset(stream, NGHTTP2_INTERNAL_ERROR);
        return NULL;
    }
    struct exchange *exchange = &call->exchange;

    exchange_begin(exchange, connection->server, streams(stream) ? &stream_front : &unary_front,
                   connection->client.peer);
    exchange->route = stream->method ? route_named(stream->method->route) : NULL;
    exchange->latest = stream->deadline;
    exchange->encoding = stream->encoding;
    exchange_set_id(exchange, (frl_string){stream->request_id, strlen(stream->request_id)});
    call->loop = connection->loop;
    call->stream = stream;
    call->is_extra = connection->call_count++ > 0;
    *(stream->last ? &stream->last->next : &stream->first) = call;
    stream->last = call;
    stream->call_count++;
    patience_begin(&stream->patience, connection->server);
    if (call->is_extra && call->loop->grpc->extra_calls++ >= MOST_EXTRA_CALLS)
        reply_error(exchange, HTTP_UNAVAILABLE, "the server has too many calls open");
    else if (!stream->is_grpc)
        reply_error(exchange, HTTP_UNSUPPORTED_TYPE, "this port takes application/grpc");
    else if (!stream->method)
        reply_error(exchange, HTTP_NOT_IMPLEMENTED, "this server has no method %s", stream->path);
    exchange_admit(exchange, stream->is_trusted, connection->client.is_surplus);
    return call;
}

static void fail(struct stream *stream, unsigned status, const char *message)
{
    struct call *call = receiving_call(stream) ? receiving_call(stream) : begin_call(stream);

    if (call && !call->exchange.reply.status)
        reply_error(&call->exchange, status, "%s", message);
    if (call)
        end_if_failed(call);
}

/* There was no room for the message just now, so the rest of it is dropped and the stream goes on.
 */
static bool has_passing_failure(const struct stream *stream, const struct exchange *exchange)
{
    return streams(stream) && exchange->reply.status == HTTP_UNAVAILABLE;
}

static void dispatch(struct stream *stream, struct call *call)
{
    struct exchange *exchange = &call->exchange;

    exchange_end_body(exchange);
    if (!exchange->reply.status)
        method_read(stream->method, call);
    /* A reply is compressed if its request was. */
    if (route_has(exchange->route, ROUTE_INFERS))
        exchange->accepted_encoding = exchange->encoding;
    if (exchange->reply.status && !has_passing_failure(stream, exchange))
        end_if_failed(call);
    else if (exchange_answer(exchange))
        call_answer(call, false);
}

static void read_prefix(struct stream *stream, struct exchange *exchange)
{
    const unsigned char *prefix = stream->prefix;

    stream->missing =
        (size_t)prefix[1] << 24 | (size_t)prefix[2] << 16 | (size_t)prefix[3] << 8 | prefix[4];
    if (prefix[0] > 1 || (prefix[0] && exchange->encoding == IDENTITY))
        reply_error(exchange, HTTP_BAD_REQUEST,
                    "a message is marked as compressed, with no grpc-encoding");
    if (!prefix[0])
        exchange->encoding = IDENTITY;
    exchange_check_size(exchange, stream->missing);
}

/* Returns the bytes that it has taken. */
static size_t feed_call(struct stream *stream, struct call *call, const char *data, size_t size)
{
    const bool is_prefix = stream->prefix_size < PREFIX_BYTES;
    const size_t taken = (size_t)min64(
        (int64_t)size, (int64_t)(is_prefix ? PREFIX_BYTES - stream->prefix_size : stream->missing));

    if (is_prefix) {
        memcpy(stream->prefix + stream->prefix_size, data, taken);
        stream->prefix_size += taken;
        if (stream->prefix_size == PREFIX_BYTES)
            read_prefix(stream, &call->exchange);
    } else {
        exchange_take(&call->exchange, data, taken);
        patience_credit(&stream->patience, stream->connection->server, taken);
        stream->missing -= taken;
    }
    if (!has_passing_failure(stream, &call->exchange))
        end_if_failed(call);
    if (stream->is_deaf || stream->prefix_size < PREFIX_BYTES || stream->missing > 0)
        return taken;
    stream->prefix_size = 0;
    stream->has_message = true;
    if (streams(stream))
        dispatch(stream, call);
    return taken;
}

/* One with no call is never held back, as only the end of a call lets it go on. */
static bool is_held_back(const struct stream *stream)
{
    const struct server *server = stream->connection->server;
    const int64_t most = stream->last_reply_bytes
                             ? clamp64(REPLY_BYTES_OF_A_STREAM / (int64_t)stream->last_reply_bytes,
                                       1, MOST_CALLS_OF_A_STREAM)
                             : FIRST_CALLS_OF_A_STREAM;

    return stream->call_count >= most ||
           (stream->call_count > 0 &&
            (server->queue.length >= server->options.queue / 2 ||
             stream->connection->loop->grpc->extra_calls >= MOST_EXTRA_CALLS / 2 ||
             server->body_bytes >= server->options.max_body_mebibytes << 20));
}

/* Returns the bytes that it has taken. */
static size_t feed(struct stream *stream, const char *data, size_t size)
{
    size_t done = 0;

    while (done < size && !stream->is_deaf) {
        struct call *call = receiving_call(stream);

        if (!streams(stream) && stream->has_message)
            fail(stream, HTTP_BAD_REQUEST, "this method takes one message");
        else if (call)
            done += feed_call(stream, call, data + done, size - done);
        else if (is_held_back(stream))
            break;
        else if ((call = begin_call(stream)))
            end_if_failed(call);
    }
    done = stream->is_deaf ? size : done;
    nghttp2_session_consume_stream(stream->connection->session, stream->id, done);
    return done;
}

static void end_input(struct stream *stream)
{
    struct call *call = receiving_call(stream);

    if (call && !streams(stream) && stream->has_message)
        dispatch(stream, call);
    else if (call)
        fail(stream, HTTP_BAD_REQUEST, "the stream ends before its message does");
    stream->is_deaf = true;
    stream_offer(stream);
}

void stream_catch_up(struct stream *stream)
{
    struct buffer *backlog = &stream->backlog;

    if (backlog->size == 0)
        return;
    stream->caught_up +=
        feed(stream, backlog->data + stream->caught_up, backlog->size - stream->caught_up);
    if (stream->caught_up < backlog->size && stream->caught_up > backlog->size / 2) {
        memmove(backlog->data, backlog->data + stream->caught_up,
                backlog->size -= stream->caught_up);
        stream->caught_up = 0;
    }
    if (stream->caught_up < backlog->size)
        return;
    buffer_free(backlog);
    stream->caught_up = 0;
    if (stream->has_input_ended)
        end_input(stream);
}

static int take_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                     size_t size, void *connection)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);

    nghttp2_session_consume_connection(session, size);
    if (!stream)
        return 0;
    const size_t done = stream->backlog.size > 0 ? 0 : feed(stream, (const char *)data, size);

    {
        BUDGET_SCOPE(stream->connection->server->budget);

        buffer_add(&stream->backlog, data + done, size - done);
    }
    if (stream->backlog.has_failed && !stream->is_deaf) {
        fail_for_room(stream->connection->server);
        fail(stream, HTTP_UNAVAILABLE, frl_last_error());
    }
    return 0;
}

static int begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct connection *connection = context;
    struct stream *stream = NULL;

    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (MEMORY_NEW(stream, 1) != FRL_OK)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    stream->connection = connection;
    stream->id = frame->hd.stream_id;
    stream->is_trusted = server_trusts(connection->server, NULL);
    stream->deadline = NO_DEADLINE;
    patience_begin(&stream->patience, connection->server);
    stream->next = connection->streams;
    stream->link = &connection->streams;
    if (stream->next)
        stream->next->link = &stream->next;
    connection->streams = stream;
    return nghttp2_session_set_stream_user_data(session, stream->id, stream);
}

/* As "100m". One that cannot be read is no deadline. */
static int64_t deadline_of(const char *text)
{
    static const char units[] = "numSMH";
    static const double seconds[] = {1e-9, 1e-6, 1e-3, 1, 60, 3600};
    char *end = NULL;
    const double count = (double)strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;

    return unit ? deadline_after(count * seconds[unit - units]) : NO_DEADLINE;
}

/* nghttp2 ends both with a NUL. */
static int take_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *key,
                       size_t key_length, const uint8_t *bytes, size_t length, uint8_t flags,
                       void *connection)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    const frl_string name = {(const char *)key, key_length};
    const char *value = (const char *)bytes;

    if (!stream || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (json_token_is(name, ":path")) {
        stream->method = method_find(value);
        if (!stream->method)
            text_append(stream->path, sizeof stream->path, "%s", value);
    } else if (json_token_is(name, "content-type")) {
        stream->is_grpc = strncmp(value, "application/grpc", strlen("application/grpc")) == 0;
    } else if (json_token_is(name, "grpc-encoding")) {
        stream->encoding = encoding_named(value, length);
    } else if (json_token_is(name, "grpc-timeout")) {
        stream->deadline = deadline_of(value);
    } else if (json_token_is(name, "authorization")) {
        stream->is_trusted = server_trusts(stream->connection->server, value);
    } else if (json_token_is(name, "x-request-id")) {
        text_append(stream->request_id, sizeof stream->request_id, "%s", value);
    }
    return 0;
}

/* A stream of messages that may go on makes no call before its first, so that it is not in flight
 * while it is idle. */
static void begin_input(struct stream *stream)
{
    const bool may_go_on = streams(stream) && stream->is_grpc && stream->is_trusted &&
                           !stream->connection->client.is_surplus &&
                           stream->encoding != UNKNOWN_ENCODING;
    struct call *call = may_go_on ? NULL : begin_call(stream);

    stream->has_headers_in = true;
    if (call)
        end_if_failed(call);
    else
        stream_offer(stream);
}

static int take_frame(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (!stream->has_headers_in)
        begin_input(stream);
    stream->has_input_ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (stream->has_input_ended && stream->backlog.size == 0)
        end_input(stream);
    return 0;
}

/* A client that is still sending after the status is told that it may stop. */
static int note_sent(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    if (frame->hd.type == NGHTTP2_HEADERS && frame->hd.flags & NGHTTP2_FLAG_END_STREAM &&
        nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0)
        nghttp2_submit_rst_stream(session, 0, frame->hd.stream_id, NGHTTP2_NO_ERROR);
    return 0;
}

void stream_free(struct stream *stream)
{
    struct connection *connection = stream->connection;

    for (struct call *call = stream->first, *next = NULL; call; call = next) {
        next = call->next;
        call->stream = NULL;
        call->has_gone = true;
        if (call->stage != SUSPENDED)
            call_free(call);
    }
    connection->call_count -= stream->call_count;
    *stream->link = stream->next;
    if (stream->next)
        stream->next->link = stream->link;
    nghttp2_session_set_stream_user_data(connection->session, stream->id, NULL);
    if (!connection->streams)
        patience_begin(&connection->client.patience, connection->server);
    buffer_free(&stream->backlog);
    memory_free(stream);
}

static int close_stream(nghttp2_session *session, int32_t id, uint32_t code, void *connection)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);

    if (stream)
        stream_free(stream);
    return 0;
}

void stream_tend(struct stream *stream)
{
    struct server *server = stream->connection->server;
    const bool is_owing =
        !stream->has_headers_in || (stream->first && stream->first->stage != SUSPENDED);
    const bool is_between_calls =
        stream->has_headers_in && !stream->is_deaf && !receiving_call(stream);

    if (!is_owing) {
        patience_begin(&stream->patience, server);
    } else if (patience_is_over(&stream->patience, server)) {
        reset(stream, NGHTTP2_CANCEL);
        stream_free(stream);
        return;
    }
    if (is_between_calls && server->refuses)
        fail(stream, HTTP_UNAVAILABLE, "the server is shutting down");
    else if (stream->has_headers_in && !stream->is_deaf && clock_now() > stream->deadline)
        fail(stream, HTTP_TIMEOUT, "the stream's deadline has passed");
}

void streams_set_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, take_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, take_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, note_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, close_stream);
}
