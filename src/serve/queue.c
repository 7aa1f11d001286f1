/* The bounded queue of inferences, and the workers that take them from it, alone or in batches. */
#include <time.h>

#include "serve/server.h"

static bool is_batching(const struct server *server)
{
    return server->options.max_batch > 1;
}

/* These need the queue's lock. `previous` is NULL for the first. */
static struct exchange *take_after(struct queue *queue, struct exchange *previous)
{
    struct exchange **link = previous ? &previous->next : &queue->first;
    struct exchange *exchange = *link;

    *link = FRL_MOVE(exchange->next);
    queue->last = *link ? queue->last : previous;
    queue->length--;
    return exchange;
}

static void insert_after(struct queue *queue, struct exchange *previous, struct exchange *exchange)
{
    struct exchange **link = previous ? &previous->next : &queue->first;

    exchange->next = *link;
    *link = exchange;
    queue->last = exchange->next ? queue->last : exchange;
    queue->length++;
}

/* Moves the requests that `accepts`, in order, to the end of a list; and returns its new end. */
static struct exchange **take_all(struct queue *queue, bool (*accepts)(struct exchange *, void *),
                                  void *context, struct exchange **end)
{
    for (struct exchange *previous = NULL, *each = queue->first; each;
         each = previous ? previous->next : queue->first) {
        if (accepts(each, context)) {
            *end = take_after(queue, previous);
            end = &each->next;
        } else {
            previous = each;
        }
    }
    return end;
}

struct batch {
    const struct exchange *first;
    int64_t room; /* in rows */
};

static bool joins(struct exchange *exchange, void *context)
{
    struct batch *batch = context;
    const bool fits = exchange->rows > 0 && exchange->rows <= batch->room &&
                      can_share_a_batch(batch->first, exchange);

    batch->room -= fits ? exchange->rows : 0;
    return fits;
}

/* Large requests can share a batch only once they have been read. NULL if there is none. */
static struct exchange *take_unread(struct queue *queue)
{
    for (struct exchange *previous = NULL, *each = queue->first; each;
         previous = each, each = each->next) {
        if (!each->is_read)
            return take_after(queue, previous);
    }
    return NULL;
}

/* It lets go of the lock meanwhile, and then puts the request back in its place. */
static void read_unlocked(struct queue *queue, struct exchange *exchange)
{
    struct exchange *previous = NULL;

    pthread_mutex_unlock(&queue->lock);
    const bool is_good = !exchange_is_in_vain(exchange) && exchange_read(exchange);

    if (!is_good)
        exchange_resume(exchange);
    pthread_mutex_lock(&queue->lock);
    if (!is_good)
        return;
    for (struct exchange *each = queue->first; each && each->arrived < exchange->arrived;
         each = each->next)
        previous = each;
    insert_after(queue, previous, exchange);
    pthread_cond_broadcast(&queue->changed);
}

/* Meanwhile the other workers take nothing, or each would end up with one request. So it does not
 * wait once a request has come that cannot join. */
static void gather(struct server *server, struct exchange *first)
{
    struct queue *queue = &server->queue;
    struct batch batch = {first, server->options.max_batch - first->rows};
    const int64_t end =
        min64(first->arrived + (int64_t)(server->options.batch_wait * 1e9), first->deadline);
    const struct timespec until = {end / 1000000000, end % 1000000000};

    queue->is_gathering = true;
    for (struct exchange **tail = &first->next;;) {
        tail = take_all(queue, joins, &batch, tail);
        if (batch.room == 0 || clock_now() >= end)
            break;
        struct exchange *unread = take_unread(queue);

        if (unread)
            read_unlocked(queue, unread);
        else if (queue->first)
            break;
        else
            pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &until);
    }
    queue->is_gathering = false;
    pthread_cond_broadcast(&queue->changed);
}

/* A list of requests; NULL when the queue is closed. */
static struct exchange *take_work(struct server *server)
{
    struct queue *queue = &server->queue;
    MUTEX_SCOPE(&queue->lock);

    for (;;) {
        while (queue->is_gathering || (!queue->first && !queue->is_closed))
            pthread_cond_wait(&queue->changed, &queue->lock);
        if (!queue->first)
            return NULL;
        struct exchange *unread = is_batching(server) ? take_unread(queue) : NULL;

        queue->running++;
        if (!unread)
            break;
        read_unlocked(queue, unread);
        queue->running--;
    }
    struct exchange *first = take_after(queue, NULL);

    if (first->rows > 0 && first->rows < server->options.max_batch)
        gather(server, first);
    return first;
}

static void wake(struct server *server)
{
    if (is_batching(server))
        pthread_cond_broadcast(&server->queue.changed);
    else
        pthread_cond_signal(&server->queue.changed);
}

static void resume_all(struct exchange *list)
{
    while (list) {
        struct exchange *exchange = list;

        list = FRL_MOVE(exchange->next);
        exchange_resume(exchange);
    }
}

static void *work(void *argument)
{
    struct server *server = argument;

    for (struct exchange *list = NULL; (list = take_work(server));) {
        if (!list->is_read && !exchange_is_in_vain(list))
            exchange_read(list);
        execute(list);
        server->queue.running--;
        resume_all(list);
    }
    return NULL;
}

frl_status queue_start(struct server *server)
{
    struct queue *queue = &server->queue;

    FRL_TRY(MEMORY_NEW(queue->workers, server->options.workers));
    for (; queue->worker_count < server->options.workers; queue->worker_count++)
        FRL_TRY(thread_start("ferrule-serve", work, server, &queue->workers[queue->worker_count]));
    return FRL_OK;
}

void queue_stop(struct server *server)
{
    struct queue *queue = &server->queue;

    {
        MUTEX_SCOPE(&queue->lock);
        queue->is_closed = true;
        pthread_cond_broadcast(&queue->changed);
    }
    while (queue->worker_count > 0)
        pthread_join(queue->workers[--queue->worker_count], NULL);
    memory_free(queue->workers);
}

static bool try_to_queue(struct exchange *exchange)
{
    const struct serve_options *options = &exchange->server->options;
    struct queue *queue = &exchange->server->queue;
    MUTEX_SCOPE(&queue->lock);

    /* A request that an idle worker is about to take does not wait. */
    if (queue->length + queue->running >= options->queue + options->workers)
        return false;
    insert_after(queue, queue->last, exchange);
    return true;
}

void queue_submit(struct exchange *exchange)
{
    struct server *server = exchange->server;

    if (try_to_queue(exchange)) {
        wake(server);
        return;
    }
    reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                "the queue is full, with %" PRId64 " requests (--queue)", server->options.queue);
    exchange_resume(exchange);
}

static bool is_in_vain(struct exchange *exchange, void *unused)
{
    return exchange_is_in_vain(exchange);
}

void queue_sweep(struct server *server)
{
    struct exchange *answered = NULL;

    {
        MUTEX_SCOPE(&server->queue.lock);
        take_all(&server->queue, is_in_vain, NULL, &answered);
    }
    resume_all(answered);
}
