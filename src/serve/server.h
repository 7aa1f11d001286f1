/* The state of a server. The threads of a front end, HTTP's or gRPC's, take requests in and send
 * replies out; workers read and run all but the quickest; the watcher loads models; and the main
 * thread enforces time limits and handles signals. */
#ifndef FRL_SERVE_SERVER_H
#define FRL_SERVE_SERVER_H

#include "serve/queue.h"
#include "serve/repository.h"
#include "serve/sequence.h"
#include "serve/serve.h"

struct server {
    struct serve_options options;
    struct limits limits; /* of a model with no settings */
    struct queue queue;
    struct sequences sequences;
    _Atomic bool has_started, is_draining, refuses, is_aborting;
    _Atomic int64_t in_flight, body_bytes, client_count;
    _Atomic uint64_t arrivals; /* of requests and of loads */
    struct budget *budget;     /* pays for bodies, for what is read from them, and for replies */
    struct figures figures;    /* of the replies that are no model's */
    struct repository repository;
    struct fronts *fronts;

    /* The watcher. Its orders are under the lock of their own address. */
    pthread_t watcher;
    bool has_watcher;
    struct exchange *orders;
    _Atomic uint32_t watcher_changes;
    _Atomic bool stops_watching, is_loading;
    _Atomic frl_status start_status;
    char start_error[ERROR_CAPACITY];
};

/* Locks `mutex` to the end of the scope. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration */
#define PTHREAD_LOCK_SCOPE(mutex)                                            \
    __attribute__((cleanup(lock_release), unused)) pthread_mutex_t *mutex_ = \
        (pthread_mutex_lock(mutex), (mutex))
/* NOLINTEND(bugprone-macro-parentheses) */

frl_status fronts_start(struct server *server);

/* On the main thread, again and again: cuts off slow clients, and follows the certificate's files.
 */
void fronts_tend(struct server *server);

/* When no exchange is suspended. */
void fronts_stop(struct server *server);

#endif
