/* The front's threads. The first also accepts connections, and gives each to the loop with the
 * fewest.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "serve/fronts/grpc/grpc.h"

enum {
    MOST_EVENTS = 64,
    TENDING_MILLISECONDS = 50
};

/* It is rung under the lock, so that the loop outlives the ringing. */
static void ring_if_empty(struct loop *loop)
{
    if (!loop->answered && !loop->accepted)
        eventfd_write(loop->bell, 1);
}

void loop_take_answered(struct exchange *exchange)
{
    struct call *call = (struct call *)exchange;
    struct loop *loop = call->loop;
    PTHREAD_LOCK_SCOPE(&loop->lock);

    ring_if_empty(loop);
    call->next_answered = loop->answered;
    loop->answered = call;
}

static void listen_for(struct loop *loop, uint32_t events)
{
    loop->is_listening = events != 0;
    epoll_ctl(loop->poller, EPOLL_CTL_MOD, loop->grpc->listener,
              &(struct epoll_event){events, {loop->grpc}});
}

static void accept_one(struct loop *loop)
{
    struct grpc *grpc = loop->grpc;
    const int socket = accept4(grpc->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct loop *idlest = loop;

    /* For lack of descriptors or memory: it would be reported again at once. */
    if (socket < 0 && errno != EAGAIN && errno != ECONNABORTED)
        listen_for(loop, 0);
    for (size_t i = 0; i < grpc->loop_count; i++) {
        if (grpc->loops[i].connection_count < idlest->connection_count)
            idlest = &grpc->loops[i];
    }
    struct connection *connection = socket >= 0 ? connection_open(idlest, socket) : NULL;

    if (!connection)
        return;
    PTHREAD_LOCK_SCOPE(&idlest->lock);

    ring_if_empty(idlest);
    connection->next = idlest->accepted;
    idlest->accepted = connection;
}

/* Each is written to once in a round, however many of its calls were answered. */
static void mark(struct loop *loop, struct connection *connection)
{
    if (connection->is_marked)
        return;
    connection->next_marked = loop->marked;
    loop->marked = connection;
    connection->is_marked = true;
}

static void empty_inbox(struct loop *loop)
{
    struct call *answered = NULL;
    struct connection *accepted = NULL;

    {
        PTHREAD_LOCK_SCOPE(&loop->lock);

        eventfd_read(loop->bell, &(eventfd_t){0});
        answered = FRL_MOVE(loop->answered);
        accepted = FRL_MOVE(loop->accepted);
    }
    for (struct call *next = NULL; answered; answered = next) {
        next = answered->next_answered;
        if (!answered->stream) {
            call_free(answered);
            continue;
        }
        mark(loop, answered->stream->connection);
        call_answer(answered, false);
    }
    for (struct connection *next = NULL; accepted; accepted = next) {
        next = accepted->next;
        accepted->next = loop->connections;
        accepted->link = &loop->connections;
        if (accepted->next)
            accepted->next->link = &accepted->next;
        loop->connections = accepted;
        mark(loop, accepted);
    }
}

static void free_if_closed(struct connection *connection)
{
    if (connection->phase != CLOSED)
        return;
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
    connection_free(connection);
}

/* Connections are freed only at its end, so no event is left that points to one. */
static void make_round(struct loop *loop, int milliseconds)
{
    struct epoll_event events[MOST_EVENTS];
    const int count = epoll_wait(loop->poller, events, MOST_EVENTS, milliseconds);

    for (int i = 0; i < count; i++) {
        void *subject = events[i].data.ptr;

        if (subject == loop) {
            empty_inbox(loop);
        } else if (subject == loop->grpc) {
            accept_one(loop);
        } else {
            struct connection *connection = subject;

            if (events[i].events != EPOLLOUT || connection->phase == SHAKING_HANDS)
                connection_read(connection);
            connection_write(connection);
            if (connection->phase == CLOSED)
                mark(loop, connection);
        }
    }
    for (struct connection *connection = NULL; (connection = loop->marked);) {
        loop->marked = connection->next_marked;
        connection->is_marked = false;
        connection_write(connection);
        free_if_closed(connection);
    }
}

static void *run(void *argument)
{
    struct loop *loop = argument;
    int64_t next_tending = 0;

    for (bool stops = false; !stops || loop->connections;) {
        make_round(loop, stops ? 1 : TENDING_MILLISECONDS);
        stops = loop->grpc->stops;
        if (clock_now() < next_tending && !stops)
            continue;
        next_tending = deadline_after(TENDING_MILLISECONDS * 1e-3);
        if (loop == loop->grpc->loops && loop->is_listening == stops)
            listen_for(loop, stops ? 0 : EPOLLIN);
        for (struct connection *each = loop->connections, *next = NULL; each; each = next) {
            next = each->next;
            connection_tend(each);
            free_if_closed(each);
        }
    }
    return NULL;
}

static frl_status open_loop(struct grpc *grpc, struct loop *loop)
{
    *loop = (struct loop){grpc, .poller = epoll_create1(EPOLL_CLOEXEC),
                          .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    grpc->loop_count++;
    if (loop->poller < 0 || loop->bell < 0 ||
        epoll_ctl(loop->poller, EPOLL_CTL_ADD, loop->bell,
                  &(struct epoll_event){EPOLLIN, {loop}}) != 0 ||
        (loop == grpc->loops && epoll_ctl(loop->poller, EPOLL_CTL_ADD, grpc->listener,
                                          &(struct epoll_event){EPOLLIN, {grpc}}) != 0))
        return error_from_errno(errno, "the gRPC server did not start");
    loop->is_listening = true;
    return FRL_OK;
}

frl_status grpc_start(struct server *server, int listener)
{
    struct grpc *grpc = memory_zeroed(1, sizeof *grpc);

    if (!grpc) {
        close(listener);
        return FRL_OUT_OF_MEMORY;
    }
    server->fronts->grpc = grpc;
    grpc->server = server;
    grpc->listener = listener;
    FRL_CHECK(nghttp2_session_callbacks_new(&grpc->callbacks) == 0 &&
                  nghttp2_option_new(&grpc->options) == 0,
              FRL_OUT_OF_MEMORY, "out of memory");
    streams_set_callbacks(grpc->callbacks);
    nghttp2_option_set_no_auto_window_update(grpc->options, 1);
    nghttp2_option_set_no_closed_streams(grpc->options, 1);
    FRL_TRY(MEMORY_NEW(grpc->loops, server->options.workers));
    for (int64_t i = 0; i < server->options.workers; i++)
        FRL_TRY(open_loop(grpc, &grpc->loops[i]));
    /* The first is the last, so that no connection comes before all can be served. */
    for (size_t i = grpc->loop_count; i-- > 0;) {
        FRL_TRY(thread_start("ferrule-grpc", run, &grpc->loops[i], &grpc->loops[i].thread));
        grpc->loops[i].has_thread = true;
    }
    return FRL_OK;
}

static void close_loop(struct loop *loop)
{
    for (struct connection *next = NULL; loop->accepted; loop->accepted = next) {
        next = loop->accepted->next;
        connection_free(loop->accepted);
    }
    if (loop->poller >= 0)
        close(loop->poller);
    if (loop->bell >= 0)
        close(loop->bell);
}

void grpc_stop(struct server *server)
{
    struct grpc *grpc = server->fronts->grpc;

    if (!grpc)
        return;
    grpc->stops = true;
    for (size_t i = 0; i < grpc->loop_count; i++)
        eventfd_write(grpc->loops[i].bell, 1);
    for (size_t i = 0; i < grpc->loop_count; i++) {
        if (grpc->loops[i].has_thread)
            pthread_join(grpc->loops[i].thread, NULL);
    }
    for (size_t i = 0; i < grpc->loop_count; i++)
        close_loop(&grpc->loops[i]);
    close(grpc->listener);
    nghttp2_session_callbacks_del(grpc->callbacks);
    nghttp2_option_del(grpc->options);
    memory_free(grpc->loops);
    memory_free(grpc);
}
