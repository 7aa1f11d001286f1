/* A request's way in and out, the same for every front: the token, the limits on bodies, errors. */
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "serve/exchange.h"
#include "serve/log.h"
#include "serve/routes.h"
#include "serve/server.h"

enum {
    /* All bodies together may be as large as this many of the largest. The rest of the budget is
     * then left for reading and answering them. */
    BUFFERED_BODIES = 16
};

void reply_error(struct exchange *exchange, unsigned status, const char *format, ...)
{
    char message[ERROR_CAPACITY];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    buffer_free(&exchange->reply.body);
    exchange->reply = (struct reply){status};
    buffer_add(&exchange->reply.body, message, strlen(message) + 1);
}

const char *reply_message(const struct reply *reply)
{
    return reply->body.data ? reply->body.data : "the server is out of memory";
}

/* The block that was refused is larger than all there is, or a limit refused it while nothing else
 * held memory that it would give back. */
static bool can_never_fit(const struct exchange *exchange)
{
    const struct server *server = exchange->server;
    const struct refusal refusal = memory_take_refusal();

    if (!route_has(exchange->route, ROUTE_INFERS))
        return false;
    if (refusal.limit == 0)
        return refusal.bytes / (uint64_t)getpagesize() > (uint64_t)sysconf(_SC_PHYS_PAGES);
    if (refusal.bytes > refusal.limit)
        return true;
    /* What other sequences hold will come back. */
    const bool is_own =
        exchange->version &&
        refusal.limit == (uint64_t)exchange->version->settings->limits.memory_mebibytes << 20;
    const int64_t passing =
        is_own && exchange->served->sequence_count == 0
            ? 0
            : server->sequences.bytes - (exchange->sequence ? exchange->sequence->bytes : 0);

    return (is_own ? exchange->ran_alone
                   : exchange->came_alone && exchange->number == server->arrivals) &&
           (int64_t)(refusal.in_use + refusal.bytes - refusal.limit) > passing;
}

void reply_failure(struct exchange *exchange, frl_status status)
{
    const bool is_clients =
        status == FRL_INVALID_ARGUMENT || status == FRL_UNSUPPORTED || status == FRL_BAD_MODEL;

    if (status == FRL_OUT_OF_MEMORY && can_never_fit(exchange))
        reply_error(exchange, HTTP_TOO_LARGE, "the request is too large even alone: %s",
                    frl_last_error());
    else
        reply_error(exchange,
                    is_clients                                               ? HTTP_BAD_REQUEST
                    : status == FRL_TIMEOUT                                  ? HTTP_TIMEOUT
                    : status == FRL_OUT_OF_MEMORY || status == FRL_CANCELLED ? HTTP_UNAVAILABLE
                                                                             : HTTP_INTERNAL_ERROR,
                    "%s", frl_last_error());
}

frl_status fail_for_room(const struct server *server)
{
    return FRL_FAIL(FRL_OUT_OF_MEMORY,
                    "the server is out of memory for this request. Requests and unread replies may "
                    "hold %" PRId64 " MiB in all (--max-buffered)",
                    server->options.max_buffered_mebibytes);
}

void exchange_begin(struct exchange *exchange, struct server *server, const struct front *front,
                    const char *peer)
{
    exchange->server = server;
    exchange->front = front;
    exchange->latest = NO_DEADLINE;
    memcpy(exchange->peer, peer, sizeof exchange->peer);
}

/* Its time does not depend on where they differ. */
bool server_trusts(const struct server *server, const char *credentials)
{
    static const char scheme[] = "Bearer ";
    const char *token = server->options.token;

    if (!token || !credentials || strncasecmp(credentials, scheme, strlen(scheme)) != 0)
        return !token;
    const char *given = credentials + strlen(scheme) + strspn(credentials + strlen(scheme), " ");
    const size_t length = strlen(given), token_length = strlen(token);
    size_t difference = length ^ token_length;

    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(given[i] ^ token[i % token_length]);
    return difference == 0;
}

void exchange_admit(struct exchange *exchange, bool is_trusted, bool is_surplus)
{
    struct server *server = exchange->server;

    exchange->arrived = clock_now();
    if (route_has(exchange->route, ROUTE_IS_PUBLIC))
        return;
    exchange->number = ++server->arrivals;
    if (!is_trusted)
        reply_error(exchange, HTTP_UNAUTHORIZED,
                    "this server needs \"Authorization: Bearer TOKEN\"");
    else if (is_surplus)
        reply_error(exchange, HTTP_UNAVAILABLE,
                    "this server has its %" PRId64 " connections (--max-connections)",
                    server->options.max_connections);
    else if (!exchange->reply.status && exchange->encoding == UNKNOWN_ENCODING)
        reply_error(exchange, HTTP_UNSUPPORTED_TYPE, "a body may be compressed by gzip or deflate");
    if (exchange->reply.status)
        return;
    /* In this order, so that the drain either waits for it or it is refused. */
    exchange->came_alone = server->in_flight++ == 0 && !server->is_loading;
    exchange->is_in_flight = !server->refuses;
    if (exchange->is_in_flight)
        return;
    server->in_flight--;
    reply_error(exchange, HTTP_UNAVAILABLE, "the server is shutting down");
}

void exchange_check_size(struct exchange *exchange, size_t size)
{
    const int64_t most = exchange->server->options.max_body_mebibytes;

    if (exchange->reply.status)
        return;
    if (size > (size_t)most << 20)
        reply_error(exchange, HTTP_TOO_LARGE,
                    "the body is over this server's limit of %" PRId64 " MiB (--max-body)", most);
    else if (size > MOST_JSON_BYTES && exchange->parsed_bytes > MOST_JSON_BYTES)
        reply_error(exchange, HTTP_TOO_LARGE, "the JSON is over %d MiB. Send binary tensors",
                    MOST_JSON_BYTES >> 20);
}

static void drop_body(struct exchange *exchange)
{
    inference_free(&exchange->inference);
    inflater_free(FRL_MOVE(exchange->inflater));
    buffer_free(&exchange->body);
    exchange->server->body_bytes -= (int64_t)exchange->counted_bytes;
    exchange->counted_bytes = 0;
}

static frl_status take_piece(struct exchange *exchange, frl_string *input, bool *has_more)
{
    *has_more = false;
    if (exchange->encoding == IDENTITY) {
        buffer_add(&exchange->body, input->data, input->length);
        return exchange->body.has_failed ? FRL_OUT_OF_MEMORY : FRL_OK;
    }
    if (!exchange->inflater)
        FRL_TRY(inflater_create(&exchange->inflater));
    return inflater_step(exchange->inflater, input, &exchange->body, has_more);
}

/* After an error the rest is dropped. A public route takes no body, as one without a token must not
 * use up the others' room. */
void exchange_take(struct exchange *exchange, const char *data, size_t size)
{
    struct server *server = exchange->server;
    frl_string input = {data, size};
    bool has_more = size > 0 && !route_has(exchange->route, ROUTE_IS_PUBLIC);
    BUDGET_SCOPE(server->budget);

    exchange_check_size(exchange, exchange->sent_bytes += size);
    while (has_more && !exchange->reply.status) {
        const frl_status status = take_piece(exchange, &input, &has_more);

        server->body_bytes += (int64_t)(exchange->body.size - exchange->counted_bytes);
        exchange->counted_bytes = exchange->body.size;
        exchange_check_size(exchange, exchange->body.size);
        if (status != FRL_OK)
            reply_failure(exchange, status == FRL_OUT_OF_MEMORY ? fail_for_room(server) : status);
        else if (server->body_bytes > BUFFERED_BODIES * server->options.max_body_mebibytes << 20)
            reply_error(exchange, HTTP_UNAVAILABLE, "the server has no room for another body now");
    }
    if (exchange->reply.status)
        drop_body(exchange);
}

void exchange_end_body(struct exchange *exchange)
{
    if (exchange->inflater && !inflater_has_ended(exchange->inflater))
        reply_error(exchange, HTTP_BAD_REQUEST, "the compressed body is cut short");
    inflater_free(FRL_MOVE(exchange->inflater));
    exchange->arrived = clock_now();
}

bool exchange_answer(struct exchange *exchange)
{
    if (!exchange->reply.status)
        route_answer(exchange);
    if (exchange->reply.status) {
        exchange_conclude(exchange);
        return true;
    }
    exchange->front->suspend(exchange);
    exchange->route->submit(exchange);
    return false;
}

void exchange_set_id(struct exchange *exchange, frl_string id)
{
    size_t length = (size_t)min64((int64_t)id.length, ID_BYTES);

    while (length > 0 && length < id.length && (id.data[length] & 0xC0) == 0x80)
        length--;
    if (length > 0)
        *(char *)mempcpy(exchange->id, id.data, length) = '\0';
}

const char *exchange_own_id(const struct exchange *exchange, char *out, size_t capacity)
{
    if (exchange->reply.status == HTTP_OK || *exchange->id || !exchange->number)
        return NULL;
    snprintf(out, capacity, "%" PRIu64, exchange->number);
    return out;
}

frl_status exchange_parse(struct exchange *exchange, const struct signature *signature)
{
    const struct body body = {exchange->body.data, exchange->body.size, exchange->parsed_bytes};
    BUDGET_SCOPE(body.size > SMALL_BODY_BYTES ? exchange->server->budget : NULL);

    inference_free(&exchange->inference);
    const frl_status status = exchange->front->codec.read(signature, body, &exchange->inference);

    exchange_set_id(exchange, exchange->inference.id);
    return status == FRL_OUT_OF_MEMORY ? fail_for_room(exchange->server) : status;
}

bool exchange_read_question(struct exchange *exchange)
{
    const frl_string body = {exchange->body.data, exchange->body.size};
    const json_t *question = NULL;
    BUDGET_SCOPE(NULL);
    REGION_SCOPE(tree);

    if (body.length == 0)
        return true;
    if (body.length > SMALL_BODY_BYTES || json_read(body, 0, &tree, &question) != FRL_OK)
        return false;
    exchange->wants_only_ready = json_is_true(json_object_get(question, "ready"));
    exchange->has_parameters = json_object_size(json_object_get(question, "parameters")) > 0;
    return true;
}

static void compress_reply(struct exchange *exchange)
{
    struct reply *reply = &exchange->reply;
    BUDGET_SCOPE(reply->body.size > SMALL_BUFFER_BYTES ? exchange->server->budget : NULL);

    /* Without the memory for it, the reply goes as it is. */
    if (buffer_compress(&reply->body, exchange->accepted_encoding) == FRL_OK)
        reply->encoding = exchange->accepted_encoding;
}

void exchange_conclude(struct exchange *exchange)
{
    struct reply *reply = &exchange->reply;

    if (exchange->is_concluded)
        return;
    exchange->is_concluded = true;
    if (reply->status == HTTP_OK && reply->body.has_failed)
        reply_failure(exchange, fail_for_room(exchange->server));
    /* For its id. */
    if (!exchange->is_read && route_has(exchange->route, ROUTE_INFERS) &&
        exchange->parsed_bytes <= SMALL_BODY_BYTES)
        exchange_parse(exchange, NULL);
    drop_body(exchange);
    if (reply->status == HTTP_OK && reply->body.size > 0 && exchange->accepted_encoding != IDENTITY)
        compress_reply(exchange);
    const int64_t nanoseconds = clock_now() - exchange->arrived;

    metrics_count(exchange, nanoseconds);
    log_request(exchange, nanoseconds);
    sequence_leave(exchange);
    object_drop(FRL_MOVE(exchange->version));
}

void exchange_resume(struct exchange *exchange)
{
    /* Here, so that no front's thread spends its time on compressing, or on freeing a model. */
    exchange_conclude(exchange);
    exchange->front->resume(exchange);
}

void exchange_end(struct exchange *exchange)
{
    if (!exchange->reply.status)
        reply_error(exchange, HTTP_CLIENT_GONE, "the request was broken off, or came too slowly");
    exchange_conclude(exchange);
    buffer_free(&exchange->reply.body);
    object_drop(exchange->served);
    exchange->server->in_flight -= exchange->is_in_flight;
}
