/* A stream's replies, in the order of its requests, and then its status. */
#include <stdio.h>
#include <string.h>

#include "serve/fronts/grpc/grpc.h"

enum {
    /* Of an error's message, once encoded. Clients refuse trailers of more than 8 KiB. */
    MOST_MESSAGE_BYTES = 4096
};

struct headers {
    nghttp2_nv items[8];
    size_t count;
    char status[8], id[32], message[MOST_MESSAGE_BYTES];
};

static void add(struct headers *headers, const char *name, const char *value)
{
    if (value)
        headers->items[headers->count++] =
            (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

static void add_opening(struct headers *headers, const struct stream *stream)
{
    add(headers, ":status", stream->is_grpc ? "200" : "415");
    add(headers, "content-type", "application/grpc");
    add(headers, "grpc-accept-encoding", "identity,gzip,deflate");
    if (stream->encoding == GZIP || stream->encoding == DEFLATE)
        add(headers, "grpc-encoding", encoding_name(stream->encoding));
}

/* `failure` is NULL for success. */
static void add_status(struct headers *headers, const struct call *failure)
{
    char *end = headers->message;

    if (!failure) {
        add(headers, "grpc-status", "0");
        return;
    }
    for (const char *at = reply_message(&failure->exchange.reply);
         *at && end + sizeof "%XX" < headers->message + MOST_MESSAGE_BYTES; at++) {
        const bool is_plain = *at != '%' && *at <= '~' &&
                              (*at > ' ' || (*at == ' ' && at[1] && end > headers->message));

        end += snprintf(end, sizeof "%XX", is_plain ? "%c" : "%%%02X", (unsigned char)*at);
    }
    *end = '\0';
    snprintf(headers->status, sizeof headers->status, "%d",
             grpc_status_of(failure->exchange.reply.status));
    add(headers, "grpc-status", headers->status);
    add(headers, "grpc-message", headers->message);
    add(headers, "x-request-id",
        exchange_own_id(&failure->exchange, headers->id, sizeof headers->id));
}

/* The drain then waits for the connection's output instead. */
static void drop_first(struct stream *stream)
{
    struct connection *connection = stream->connection;
    struct call *call = stream->first;

    if (call->exchange.is_in_flight && !connection->is_in_flight) {
        call->exchange.is_in_flight = false;
        connection->is_in_flight = true;
    }
    stream->first = call->next;
    stream->last = stream->first ? stream->last : NULL;
    stream->call_count--;
    stream->sent = 0;
    connection->call_count--;
    connection->has_room |= stream->backlog.size > 0;
    patience_begin(&stream->patience, connection->server);
    call_free(call);
}

/* Returns the bytes that it has copied. */
static size_t copy_reply(struct stream *stream, uint8_t *out, size_t room)
{
    const struct reply *reply = &stream->first->exchange.reply;
    const size_t size = reply->body.size;
    const uint8_t prefix[PREFIX_BYTES] = {reply->encoding != IDENTITY, (uint8_t)(size >> 24),
                                          (uint8_t)(size >> 16), (uint8_t)(size >> 8),
                                          (uint8_t)size};
    size_t done = 0;

    while (done < room && stream->sent < PREFIX_BYTES)
        out[done++] = prefix[stream->sent++];
    const size_t piece =
        (size_t)min64((int64_t)(room - done), (int64_t)(PREFIX_BYTES + size - stream->sent));

    if (piece > 0)
        memcpy(out + done, reply->body.data + stream->sent - PREFIX_BYTES, piece);
    stream->sent += piece;
    patience_credit(&stream->patience, stream->connection->server, piece);
    if (stream->sent == PREFIX_BYTES + size)
        drop_first(stream);
    return done + piece;
}

static ssize_t give_data(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                         uint32_t *flags, nghttp2_data_source *source, void *connection)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    struct headers trailers;
    size_t done = 0;

    while (stream && done < room && stream->first && stream->first->stage == ANSWERED)
        done += copy_reply(stream, out + done, room - done);
    if (!stream || (stream->first ? stream->first->stage != ENDS_STREAM : !stream->is_deaf))
        return done > 0 ? (ssize_t)done : NGHTTP2_ERR_DEFERRED;
    trailers.count = 0;
    add_status(&trailers, stream->first);
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return nghttp2_submit_trailer(session, id, trailers.items, trailers.count) == 0
               ? (ssize_t)done
               : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

void stream_offer(struct stream *stream)
{
    nghttp2_session *session = stream->connection->session;
    const struct call *first = stream->first;
    const bool is_only_status = first && first->stage == ENDS_STREAM;
    struct headers headers;

    if (stream->has_headers_out) {
        nghttp2_session_resume_data(session, stream->id);
        return;
    }
    if (first && first->stage < ANSWERED)
        return;
    stream->has_headers_out = true;
    headers.count = 0;
    add_opening(&headers, stream);
    if (is_only_status)
        add_status(&headers, first);
    if (nghttp2_submit_response(
            session, stream->id, headers.items, headers.count,
            is_only_status ? NULL : &(nghttp2_data_provider){.read_callback = give_data}) != 0)
        nghttp2_submit_rst_stream(session, 0, stream->id, NGHTTP2_INTERNAL_ERROR);
}

void call_answer(struct call *call, bool ends_stream)
{
    struct stream *stream = call->stream;

    if (!ends_stream)
        method_write(stream->method, call);
    stream->last_reply_bytes = call->exchange.reply.body.size + 1;
    call->stage = call->exchange.reply.status == HTTP_OK ? ANSWERED : ENDS_STREAM;
    stream->is_deaf |= call->stage == ENDS_STREAM;
    if (call == stream->first)
        patience_begin(&stream->patience, stream->connection->server);
    stream_offer(stream);
}
