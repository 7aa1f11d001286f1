/* The server's parts. HTTP threads take requests in and send replies out; workers read and run
 * all but the quickest; the watcher loads models; and the main thread enforces time limits and
 * handles signals. */
#ifndef FRL_SERVE_SERVER_H
#define FRL_SERVE_SERVER_H

#include <limits.h>
#include <microhttpd.h>

#include "serve/scan.h"
#include "serve/version.h"

enum {
    /* As nginx counts a client that has gone. */
    HTTP_CLIENT_GONE = 499,
    FIRST_STATUS = 200,
    STATUS_COUNT = 400,
    DURATION_BUCKETS = 16,
    REASON_BYTES = 1024,
    /* A body up to this size is read outside the budget, and may be run on the HTTP thread. */
    SMALL_BODY_BYTES = 16 << 10
};

struct figures {
    _Atomic uint64_t replies[STATUS_COUNT]; /* from FIRST_STATUS on */
    _Atomic uint64_t durations[DURATION_BUCKETS + 1], nanoseconds;
    _Atomic uint64_t runs, loads, failed_loads;
};

/* A name in the repository. Reference-counted. */
struct served {
    struct object object;
    struct figures figures;

    /* Under the repository's lock. */
    struct version *version;   /* NULL if none serves */
    char reason[REASON_BYTES]; /* why its newest files do not */
    bool is_loading;

    /* The watcher's. */
    struct watch {
        uint64_t seen, settled; /* of all its files: at the last look, and when last acted on */
        uint64_t near_seen, near_settled; /* the same of its folder's */
        uint64_t print, data_print;       /* of the serving version's */
        uint64_t failed_print;
        int64_t number, counter, absences;
        /* In looks, after a failure that may pass: from one attempt to the next, and from now. */
        int64_t retry_interval, retry_in;
        bool is_unloaded, has_failed;
    } watch;
    char name[];
};

struct repository {
    pthread_mutex_t lock;
    struct region region;
    LIST(struct served *) models; /* by name */
};

struct reply {
    unsigned status; /* 0 until there is one */
    struct buffer body;
    size_t json_bytes; /* 0 unless binary tensors follow */
    const char *content_type, *allow;
};

/* One request and its reply. While it is suspended, it belongs to whoever took it from its list. */
struct exchange {
    struct server *server;
    struct MHD_Connection *connection;
    struct client *client;
    const struct route *route;
    char model_name[NAME_MAX + 1], version_name[NAME_MAX + 1];
    struct buffer body;
    size_t json_bytes, counted_bytes;
    int64_t arrived, deadline;
    struct served *served;
    struct version *version;
    struct inference inference;
    bool is_read, is_in_flight, runs_on_http_thread;
    int64_t rows; /* along the first axis, if it can join a batch; else 0 */
    struct reply reply;
    struct exchange *next;
};

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct exchange *first, *last;
    _Atomic int64_t length, running;
    bool is_gathering, is_closed;
    pthread_t *workers;
    int64_t worker_count;
};

struct server {
    struct serve_options options;
    struct MHD_Daemon *daemon;
    struct queue queue;
    _Atomic bool has_started, is_draining, refuses, is_aborting;
    _Atomic int64_t in_flight, body_bytes;
    struct budget *budget;  /* pays for bodies, for what is read from them, and for replies */
    struct figures figures; /* of the replies that are no model's */
    struct repository repository;

    /* The watcher. Its orders are under the lock of their own address. */
    pthread_t watcher;
    bool has_watcher;
    struct exchange *orders;
    _Atomic uint32_t watcher_changes;
    _Atomic bool stops_watching;
    _Atomic frl_status start_status;
    char start_error[ERROR_CAPACITY];

    pthread_mutex_t clients_lock;
    struct client *clients;
    _Atomic int64_t client_count;
};

/* Locks `mutex` to the end of the scope. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration */
#define MUTEX_SCOPE(mutex)                                                   \
    __attribute__((cleanup(lock_release), unused)) pthread_mutex_t *mutex_ = \
        (pthread_mutex_lock(mutex), (mutex))
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- clients.c ---- */

/* libmicrohttpd's notice that a connection has begun or ended. */
void client_notify(void *server, struct MHD_Connection *connection, void **client,
                   enum MHD_ConnectionNotificationCode event);
bool client_is_surplus(const struct client *client);

/* The client is to send or read something, and is cut off if that takes too long; or no longer is.
 */
void client_expect(struct client *client, const struct server *server);
void client_credit(struct client *client, const struct server *server, size_t bytes);
void client_excuse(struct client *client);

bool client_has_gone(const struct client *client);

void clients_cut_off_slow(struct server *server);

/* ---- http.c ---- */

frl_status http_start(struct server *server);

/* Sets the reply to {"error": message}. */
void reply_error(struct exchange *exchange, unsigned status, const char *format, ...)
    FRL_PRINTF(3, 4);

/* The same for a failure of the library's, with this thread's last error. */
void reply_failure(struct exchange *exchange, frl_status status);

/* Records why there was no memory for a request or a reply, and returns FRL_OUT_OF_MEMORY. */
frl_status fail_for_room(const struct server *server);

/* The body of a repository route: NULL if it is empty. False if it is not a small JSON object. */
bool exchange_read_question(const struct exchange *exchange, struct region *region,
                            const json_t **out);

/* Hands a suspended exchange, which has its reply, back to its HTTP thread. */
void exchange_resume(struct exchange *exchange);

/* ---- routes.c ---- */

/* Sets the route and its names, or an error as the reply. */
void route_find(struct exchange *exchange, const char *method, const char *path);
bool route_is_public(const struct route *route);
bool route_unloads(const struct route *route);

/* With the whole body in hand: sets the reply, or suspends the connection and returns false. */
bool route_answer(struct exchange *exchange);

/* ---- metadata.c ---- */

void describe_life(struct exchange *exchange);
void describe_readiness(struct exchange *exchange);
void describe_model_readiness(struct exchange *exchange);
void describe_server(struct exchange *exchange);
void describe_model(struct exchange *exchange);
void describe_config(struct exchange *exchange);
void describe_repository(struct exchange *exchange);

/* ---- metrics.c ---- */

void metrics_count(const struct exchange *exchange);
void metrics_write(struct exchange *exchange);

/* ---- queue.c ---- */

frl_status queue_start(struct server *server);
void queue_stop(struct server *server);

/* Takes a suspended exchange, and resumes it when it has its reply. */
void queue_submit(struct exchange *exchange);

/* Answers those that wait in vain. */
void queue_sweep(struct server *server);

/* ---- execute.c ---- */

/* Reads the body. False sets an error as the reply. */
bool exchange_read(struct exchange *exchange);

/* Whether it is past its deadline, or its client has gone. If so it sets the reply. */
bool exchange_is_in_vain(struct exchange *exchange);

bool can_share_a_batch(const struct exchange *a, const struct exchange *b);

/* Gives each of a list of exchanges, which can share a batch, its reply. */
void execute(struct exchange *first);

/* On an HTTP thread: runs a request whose model is quicker than a hand-over to a worker. If this
 * run is not, it is given up, and there is no reply. */
void execute_if_quick(struct exchange *exchange);

/* ---- repository.c ---- */

/* With the lock, or on the watcher. NULL if there is no such name. */
struct served *repository_find(const struct repository *repository, const char *name);

/* These are the watcher's. The first adds the names that are new. */
frl_status repository_enter(struct repository *repository, const struct scan *scan);
void repository_remove(struct repository *repository, size_t index);
void repository_free(struct repository *repository);

/* ---- watch.c ---- */

frl_status watch_start(struct server *server);
void watch_stop(struct server *server);

/* Takes a suspended order to load or unload. */
void watch_submit(struct exchange *exchange);

#endif
