/* The server's parts. The threads of a front, HTTP's or gRPC's, take requests in and send replies
 * out; workers read and run all but the quickest; the watcher loads models; and the main thread
 * enforces time limits and handles signals. */
#ifndef FRL_SERVE_SERVER_H
#define FRL_SERVE_SERVER_H

#include <limits.h>

#include "serve/models/scan.h"
#include "serve/models/version.h"
#include "serve/protocol/compression.h"
#include "serve/serve.h"

/* Outcomes go by HTTP's numbers in every front. */
enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_UNSUPPORTED_TYPE = 415,
    HTTP_CLIENT_GONE = 499, /* as nginx counts it */
    HTTP_INTERNAL_ERROR = 500,
    HTTP_NOT_IMPLEMENTED = 501,
    HTTP_UNAVAILABLE = 503,
    HTTP_TIMEOUT = 504,
    STATUS_COUNT = 400 /* from HTTP_OK on */
};

enum {
    REASON_BYTES = 1024,
    ID_BYTES = 128,
    PEER_BYTES = 64,
    /* A body up to this size is read outside the budget, and may be run on the front's thread. */
    SMALL_BODY_BYTES = 16 << 10
};

struct figures {
    _Atomic uint64_t replies[STATUS_COUNT];
    struct histogram durations;
    _Atomic uint64_t runs, loads, failed_loads;
};

/* The versions of a model that serve, from the highest down. It has a reference to each. */
struct lineup {
    size_t count;
    struct version *chosen; /* for a request that names none */
    struct version *items[];
};

/* A name in the repository. Reference-counted. */
struct served {
    struct object object;
    struct figures figures;
    _Atomic int64_t sequence_count;

    /* Under the repository's lock. */
    struct lineup *lineup;     /* NULL if none serves */
    char reason[REASON_BYTES]; /* why its newest files do not */
    bool is_loading, is_unloaded;

    /* The watcher's. */
    struct watch {
        uint64_t seen, settled; /* of all its files: at the last look, and when last acted on */
        uint64_t near_seen, near_settled; /* the same of its folder's */
        uint64_t failed_print, disproved_print;
        int64_t counter, absences;
        /* In looks, after a failure that may pass: from one attempt to the next, and from now. */
        int64_t retry_interval, retry_in;
        bool has_failed;
        struct settings *settings; /* the last that could be read, or NULL */
    } watch;
    char name[];
};

struct repository {
    pthread_mutex_t lock;
    struct region region;
    LIST(struct served *) models; /* by name */
};

struct reply {
    unsigned status;    /* 0 until there is one */
    struct buffer body; /* after a failure, its message and a NUL */
    size_t json_bytes;  /* 0 unless binary tensors follow */
    enum encoding encoding;
    const char *content_type, *allow;
};

struct exchange;

/* A protocol's side of an exchange. All but `suspend` are called from any thread. */
struct front {
    const char *name;
    struct codec codec;
    bool (*has_gone)(const struct exchange *exchange);
    void (*suspend)(struct exchange *exchange);
    void (*resume)(struct exchange *exchange);
};

/* One request and its reply. While it is suspended, it belongs to whoever took it from its list. */
struct exchange {
    /* The front sets these. */
    struct server *server;
    const struct front *front;
    const struct route *route;
    char model_name[NAME_MAX + 1], version_name[NAME_MAX + 1];
    char id[ID_BYTES + 1], peer[PEER_BYTES];
    size_t parsed_bytes; /* as in struct body */
    enum encoding encoding, accepted_encoding;
    int64_t latest;                        /* the client's deadline, or NO_DEADLINE */
    bool wants_only_ready, has_parameters; /* of a question to the repository */

    struct buffer body;
    struct inflater *inflater;
    size_t sent_bytes, counted_bytes;
    uint64_t number;
    int64_t arrived, deadline, start_deadline;
    struct {
        int64_t reading, waiting, running, writing;
    } nanoseconds;
    struct served *served;
    struct version *version;
    struct sequence *sequence;
    struct sequence_mark mark;
    struct inference inference;
    bool is_read, is_in_flight, came_alone, ran_alone, runs_on_front, was_kept_apart, is_concluded;
    int64_t rows;     /* along the first axis; 0 if it can join no batch */
    int64_t length;   /* of the inputs that may be padded; 0 if they may not */
    int64_t elements; /* of all inputs */
    struct reply reply;
    struct exchange *next;
};

/* The requests of one client's conversation with a model. Reference-counted. */
struct sequence {
    struct object object;
    struct server *server;
    struct served *served;
    struct version *version;
    char id[LONGEST_SEQUENCE_ID + 1];
    _Atomic bool has_begun, has_ended;
    _Atomic int64_t pending; /* requests */
    bool is_busy;            /* under the queue's lock */

    /* Of whoever has made it busy. */
    frl_predictor predictor;
    _Atomic int64_t bytes;
    bool grows;

    /* Under the table's lock. */
    int64_t last_use;
    struct sequence *replaced; /* the one of its id, which comes back if this never begins */
    struct sequence *next;
};

struct sequences {
    pthread_mutex_t lock;
    struct sequence **buckets;
    size_t bucket_count;
    _Atomic int64_t count, bytes;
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
#define MUTEX_SCOPE(mutex)                                                   \
    __attribute__((cleanup(lock_release), unused)) pthread_mutex_t *mutex_ = \
        (pthread_mutex_lock(mutex), (mutex))
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- fronts/ ---- */

frl_status fronts_start(struct server *server);

/* On the main thread, again and again: cuts off slow clients, and follows the certificate's files.
 */
void fronts_tend(struct server *server);

/* When no exchange is suspended. */
void fronts_stop(struct server *server);

/* ---- exchange.c: a front calls those up to exchange_end, in this order ---- */

/* Of one that is all zeros. */
void exchange_begin(struct exchange *exchange, struct server *server, const struct front *front,
                    const char *peer);

/* `credentials` is the Authorization header, or NULL. */
bool server_trusts(const struct server *server, const char *credentials);

/* From here on, any call may set an error as the reply, and the later ones then do no harm. */
void exchange_admit(struct exchange *exchange, bool is_trusted, bool is_surplus);

/* For a body that declares its size. */
void exchange_check_size(struct exchange *exchange, size_t size);
void exchange_take(struct exchange *exchange, const char *data, size_t size);
void exchange_end_body(struct exchange *exchange);

/* True if the reply is ready to send. Otherwise the exchange is suspended, until it is. */
bool exchange_answer(struct exchange *exchange);

/* Counts and logs an exchange that has its reply, and frees all else. It may be called again. */
void exchange_conclude(struct exchange *exchange);

/* Frees what it holds, whether it was answered or not. */
void exchange_end(struct exchange *exchange);

/* Hands a suspended exchange, which has its reply, back to its front. */
void exchange_resume(struct exchange *exchange);

/* Reads an inference's id and parameters alone; or with a signature, all of it. */
frl_status exchange_parse(struct exchange *exchange, const struct signature *signature);

void exchange_set_id(struct exchange *exchange, frl_string id);

/* The id that the log gives a failed request which brought none; NULL for any other. */
const char *exchange_own_id(const struct exchange *exchange, char *out, size_t capacity);

/* Of a route of the repository's, into its two flags. False if it is not a small JSON object. */
bool exchange_read_question(struct exchange *exchange);

void reply_error(struct exchange *exchange, unsigned status, const char *format, ...)
    FRL_PRINTF(3, 4);

/* The same for a failure of the library's, with this thread's last error. */
void reply_failure(struct exchange *exchange, frl_status status);

/* The message of a reply that is an error. */
const char *reply_message(const struct reply *reply);

/* Records why there was no memory for a request or a reply, and returns FRL_OUT_OF_MEMORY. */
frl_status fail_for_room(const struct server *server);

/* ---- routes.c ---- */

enum route_flags {
    ROUTE_POSTS = 1 << 0,
    ROUTE_IS_PUBLIC = 1 << 1, /* it needs no token */
    /* Its path comes after /v2/models/NAME, or that and /versions/VERSION. */
    ROUTE_OF_MODEL = 1 << 2,
    ROUTE_IS_PROBE = 1 << 3, /* its refusal is an answer, and no failure */
    ROUTE_INFERS = 1 << 4,
    ROUTE_UNLOADS = 1 << 5
};

struct route {
    const char *name;
    const char *path; /* a * stands for a model's name */
    unsigned flags;
    void (*answer)(struct exchange *exchange); /* sets a reply, unless `submit` is to */
    void (*submit)(struct exchange *exchange);
};

/* Sets the route and its names, or an error as the reply. */
void route_find(struct exchange *exchange, const char *method, const char *path);
const struct route *route_named(const char *name);

static inline bool route_has(const struct route *route, unsigned flag)
{
    return route && route->flags & flag;
}

/* Sets the reply, unless the route is to be submitted. */
void route_answer(struct exchange *exchange);

/* ---- metadata.c and statistics.c ---- */

void describe_life(struct exchange *exchange);
void describe_readiness(struct exchange *exchange);
void describe_model_readiness(struct exchange *exchange);
void describe_server(struct exchange *exchange);
void describe_model(struct exchange *exchange);
void describe_config(struct exchange *exchange);
void describe_repository(struct exchange *exchange);
void describe_statistics(struct exchange *exchange);

/* ---- metrics.c ---- */

void metrics_count(const struct exchange *exchange, int64_t nanoseconds);
void metrics_count_run(const struct exchange *first, int64_t rows, int64_t nanoseconds);
void metrics_write(struct exchange *exchange);

/* ---- log.c ---- */

void log_start(bool is_json);
void log_request(const struct exchange *exchange, int64_t nanoseconds);

/* Writes what waits, until the deadline if stderr is full. */
void log_flush(int64_t deadline);
void log_stop(void);

/* ---- queue.c ---- */

void queue_init(struct queue *queue);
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

/* Gives each of a list of exchanges, which can share a batch, its reply. */
void execute(struct exchange *first);

/* On a front's thread: runs a request whose model is quicker than a hand-over to a worker. If this
 * run is not, it is given up, and there is no reply. */
void execute_if_quick(struct exchange *exchange);

/* Runs a job for `first` and those after it up to `end`, and counts it. */
frl_status execute_job(struct exchange *first, struct exchange *end, struct job *job);

/* Writes the reply, from one array for each output that is wanted. */
frl_status execute_answer(struct exchange *exchange, struct array *outputs);

/* ---- batch.c ---- */

/* Sets the rows, the length and the elements of a request that has been read. */
void batch_measure(struct exchange *exchange);
bool can_share_a_batch(const struct exchange *a, const struct exchange *b);

/* Those that it leaves without a reply are to run alone. */
void batch_execute(struct exchange *first);

/* ---- pace.c ---- */

bool pace_is_quick(const struct pace *pace);
void pace_note_request(struct pace *pace, int64_t nanoseconds);
void pace_note_run(struct pace *pace, bool is_joined, int64_t elements, int64_t core_nanoseconds);

/* Whether to join requests that wait now. */
bool pace_joins(struct pace *pace);

/* The nanoseconds that more requests, like one of `elements`, are worth waiting for. */
int64_t pace_wait(const struct pace *pace, int64_t elements);

/* ---- sequence.c ---- */

frl_status sequences_start(struct server *server);

/* Ends those that have been idle too long, or all. */
void sequences_sweep(struct server *server, bool all);
void sequences_stop(struct server *server);

/* Gives an inference its sequence and that one's version, if it has one; or sets an error. */
void sequence_join(struct exchange *exchange);
void sequence_leave(struct exchange *exchange);

/* Around its run. The first sets an error and gives false if it may not run. */
bool sequence_prepare(struct exchange *exchange);
void sequence_note_run(struct exchange *exchange, bool has_run);

/* ---- repository.c ---- */

/* With the lock, or on the watcher. NULL if there is no such name. */
struct served *repository_find(const struct repository *repository, const char *name);

/* An empty `name` gives the chosen one. NULL if there is none, or no lineup. */
struct version *lineup_find(const struct lineup *lineup, const char *name);
void lineup_free(struct lineup *lineup);

/* These are the watcher's. The first adds the names that are new. */
frl_status repository_enter(struct repository *repository, const struct scan *scan);
void repository_remove(struct repository *repository, size_t index);
void repository_free(struct repository *repository);

/* ---- rollout.c ---- */

/* A model's candidates, the best first. */
struct choices {
    const struct candidate *items;
    size_t count;
};

enum occasion {
    CHANGED,
    ORDERED,
    RETRIED
};

/* Serves the best candidates that load and pass, as the settings allow. Returns the first failure.
 */
frl_status rollout(struct server *server, struct served *served, struct choices choices,
                   enum occasion occasion);
void rollout_unload(struct server *server, struct served *served);

/* For a model whose files are gone: it takes no more than its begun sequences. */
void rollout_retire(struct server *server, struct served *served);

/* Ends the probation of versions that began untried: a request has proved or disproved each. */
void rollout_review(struct server *server, struct served *served);

/* ---- watch.c ---- */

frl_status watch_start(struct server *server);
void watch_stop(struct server *server);

/* Takes a suspended order to load or unload. */
void watch_submit(struct exchange *exchange);

#endif
