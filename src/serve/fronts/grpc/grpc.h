/* The gRPC front, on nghttp2. A few loops each serve their share of the connections. A stream is
 * one of HTTP/2's, and a call is one message on it with its reply: an exchange like any other. All
 * of it belongs to the loop's thread, but for calls that are suspended. */
#ifndef FRL_SERVE_GRPC_H
#define FRL_SERVE_GRPC_H

#include <nghttp2/nghttp2.h>

#include "serve/fronts/fronts.h"

enum {
    /* Before each message: whether it is compressed, and its length. */
    PREFIX_BYTES = 5
};

struct grpc {
    struct server *server;
    int listener;
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    _Atomic bool stops;
    _Atomic int64_t surplus;     /* connections */
    _Atomic int64_t extra_calls; /* beyond the first of each connection */
    size_t loop_count;
    struct loop *loops;
};

struct loop {
    struct grpc *grpc;
    pthread_t thread;
    bool has_thread, is_listening;
    int poller, bell;
    struct connection *connections, *marked; /* all, and those to be written to in this round */
    _Atomic int64_t connection_count;

    /* What other threads hand it. */
    pthread_mutex_t lock;
    struct call *answered;
    struct connection *accepted;
};

struct connection {
    struct loop *loop;
    struct server *server;
    struct client client;
    gnutls_session_t tls; /* or NULL */
    nghttp2_session *session;
    enum phase {
        SHAKING_HANDS,
        OPEN,
        PARTING, /* all is sent, and it is read until the client closes it */
        CLOSED
    } phase;
    struct buffer output;
    size_t sent;     /* of the output */
    uint32_t events; /* that it is polled for */
    int64_t call_count, parting_deadline;
    bool came_in_drain, has_notice, is_marked;
    bool has_room;     /* some stream that was held back may go on */
    bool is_in_flight; /* it has replies that are not in the socket yet */
    struct stream *streams;
    struct connection *next, **link, *next_marked;
};

struct call {
    struct exchange exchange;
    struct loop *loop;
    struct stream *stream; /* NULL once that has closed */
    _Atomic bool has_gone;
    bool is_extra;
    struct buffer id; /* on a stream of messages, up to 16 KiB, for an error to repeat */
    enum {
        RECEIVING,
        SUSPENDED,
        ANSWERED,
        ENDS_STREAM /* with its error as the status */
    } stage;
    struct call *next, *next_answered;
};

struct stream {
    struct connection *connection;
    int32_t id;
    const struct method *method; /* NULL if it is not known */
    char path[128], request_id[ID_BYTES + 1];
    enum encoding encoding;
    bool is_grpc, is_trusted;
    int64_t deadline;
    struct patience patience;

    unsigned char prefix[PREFIX_BYTES];
    size_t prefix_size, missing; /* what has come of the prefix, and has not of the message */
    struct buffer backlog;       /* what came while it was held back */
    size_t caught_up;            /* of the backlog */
    bool has_headers_in, has_message, has_input_ended;
    bool is_deaf; /* it makes no more calls */

    struct call *first, *last; /* in order; only the last can be receiving */
    int64_t call_count;
    size_t sent; /* of the first's reply, with its prefix */
    bool has_headers_out;
    size_t last_reply_bytes; /* 0 before the first */
    struct stream *next, **link;
};

/* ---- methods.c ---- */

struct method {
    const char *path, *route;
    bool streams;
    /* The numbers of the request's fields, or 0. */
    int name, version, only_ready, parameters;
    /* How the route's JSON becomes the reply. */
    const struct field *schema;
    bool is_first_field; /* the JSON is that field's value, and not the whole message */
    int refusal;         /* of a probe, whose reply is 1 or this */
};

const struct method *method_find(const char *path);

/* With the whole message in hand: takes what the route needs of it. */
void method_read(const struct method *method, struct call *call);

/* Turns the reply of a concluded exchange into the method's message, if the method has one for it.
 */
void method_write(const struct method *method, struct call *call);

int grpc_status_of(unsigned http_status);

/* ---- receiving.c ---- */

void streams_set_callbacks(nghttp2_session_callbacks *callbacks);

/* Goes on with what was held back. */
void stream_catch_up(struct stream *stream);

/* Ends it if it is too slow or too old, or the server takes no more. It may be freed. */
void stream_tend(struct stream *stream);
void stream_free(struct stream *stream);

void call_free(struct call *call);

/* ---- sending.c ---- */

/* The call has its reply. If it `ends_stream`, that is an error, after which no more is read. */
void call_answer(struct call *call, bool ends_stream);

/* Lets nghttp2 know that there may be something to send. */
void stream_offer(struct stream *stream);

/* ---- connection.c ---- */

/* From any thread. It takes the socket, and closes it if it gives NULL. */
struct connection *connection_open(struct loop *loop, int socket);

/* These may leave it CLOSED, to be freed. */
void connection_read(struct connection *connection);
void connection_write(struct connection *connection);
void connection_tend(struct connection *connection);

void connection_free(struct connection *connection);

/* ---- loop.c ---- */

/* From any thread, for a call that was suspended. */
void loop_take_answered(struct exchange *exchange);

#endif
