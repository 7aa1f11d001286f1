/* Sequences: requests that share a state inside the server. */
#ifndef FRL_SERVE_SEQUENCE_H
#define FRL_SERVE_SEQUENCE_H

#include "serve/exchange.h"

struct served;
struct server;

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

#endif
