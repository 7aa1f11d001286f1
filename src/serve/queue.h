/* The queue of inference requests, and the workers that take from it. */
#ifndef FRL_SERVE_QUEUE_H
#define FRL_SERVE_QUEUE_H

#include "serve/exchange.h"

struct server;

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct exchange *first, *last;
    _Atomic int64_t length, running;
    bool is_gathering, is_closed;
    pthread_t *workers;
    int64_t worker_count;
};

void queue_init(struct queue *queue);
frl_status queue_start(struct server *server);
void queue_stop(struct server *server);

/* Takes a suspended exchange, and resumes it when it has its reply. */
void queue_submit(struct exchange *exchange);

/* Answers those that wait in vain. */
void queue_sweep(struct server *server);

#endif
