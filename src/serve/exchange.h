/* An exchange is one request and its reply, whichever protocol has brought it. A front end calls
 * the functions from exchange_begin to exchange_end, in their order. */
#ifndef FRL_SERVE_EXCHANGE_H
#define FRL_SERVE_EXCHANGE_H

#include <limits.h>

#include "serve/models/version.h"
#include "serve/protocol/codec.h"
#include "serve/protocol/compression.h"

struct route;
struct sequence;
struct served;
struct server;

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

#endif
