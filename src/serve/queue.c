/* The bounded queue of inferences, and the workers that take them from it, alone or in batches. */
#include <time.h>

#include "serve/execute.h"
#include "serve/queue.h"
#include "serve/server.h"

/* These need the queue's lock. `previous` is NULL for the first. */
static struct exchange *take_after(struct queue *queue, struct exchange *previous)
{
    struct exchange **link = previous ? &previous->next : &queue->first;
    struct exchange *exchange = *link;

    *link = FRL_MOVE(exchange->next);
    queue->last = *link ? queue->last : previous;
    queue->length--;
    exchange->version->waiting--;
    return exchange;
}

static void insert_after(struct queue *queue, struct exchange *previous, struct exchange *exchange)
{
    struct exchange **link = previous ? &previous->next : &queue->first;

    exchange->next = *link;
    *link = exchange;
    queue->last = exchange->next ? queue->last : exchange;
    queue->length++;
    exchange->version->waiting++;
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

struct gathering {
    const struct exchange *first;
    bool is_told_to_wait;
    int64_t requests, rows;
    int64_t longest, lengths; /* the second is summed over the rows */
    int64_t end;              /* of the wait */
};

/* A wait leaves each request half of its time. */
static int64_t latest_start(const struct exchange *exchange)
{
    return exchange->arrived +
           (min64(exchange->deadline, exchange->start_deadline) - exchange->arrived) / 2;
}

/* Padding may double the work, and no more, unless the settings ask for batches at any price. */
static bool joins(struct exchange *exchange, void *context)
{
    struct gathering *batch = context;
    const int64_t rows = batch->rows + exchange->rows;
    const int64_t longest = max64(batch->longest, exchange->length);
    const int64_t lengths = batch->lengths + exchange->rows * exchange->length;

    if (exchange->rows == 0 || rows > batch->first->version->settings->limits.batch_rows ||
        !can_share_a_batch(batch->first, exchange) ||
        (!batch->is_told_to_wait && rows * longest > 2 * lengths))
        return false;
    batch->requests++;
    batch->rows = rows;
    batch->longest = longest;
    batch->lengths = lengths;
    batch->end = min64(batch->end, latest_start(exchange));
    return true;
}

/* NULL if it accepts none. */
static struct exchange *take_first(struct queue *queue, bool (*accepts)(const struct exchange *))
{
    for (struct exchange *previous = NULL, *each = queue->first; each;
         previous = each, each = each->next) {
        if (accepts(each))
            return take_after(queue, previous);
    }
    return NULL;
}

/* Large requests can share a batch only once they have been read. */
static bool is_to_be_read(const struct exchange *exchange)
{
    return !exchange->is_read && exchange->version->takes_batches;
}

static bool can_start(const struct exchange *exchange)
{
    return !exchange->sequence || !exchange->sequence->is_busy;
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

/* A wait that the settings give is kept. Otherwise it waits only for as many requests as the last
 * run had, and only as long as they are worth. Meanwhile the other workers take nothing, or each
 * would end up with one request. So it does not wait once a request has come that cannot join. */
static void gather(struct queue *queue, struct exchange *first)
{
    const struct limits *limits = &first->version->settings->limits;
    struct pace *pace = &first->version->pace;
    const bool is_told = limits->batch_wait > SHORTEST_WAIT_SECONDS;
    struct gathering batch = {.first = first,
                              .is_told_to_wait = is_told,
                              .requests = 1,
                              .rows = first->rows,
                              .longest = first->length,
                              .lengths = first->rows * first->length};
    const int64_t enough = limits->enough_rows > 0 ? limits->enough_rows : limits->batch_rows;

    batch.end = min64(limits->batch_wait > 0 ? first->arrived + (int64_t)(limits->batch_wait * 1e9)
                                             : clock_now() + pace_wait(pace, first->elements),
                      latest_start(first));
    first->was_kept_apart = !is_told && first->version->waiting > 0 && !pace_joins(pace);
    if (first->was_kept_apart)
        return;
    queue->is_gathering = true;
    for (struct exchange **tail = &first->next;;) {
        tail = take_all(queue, joins, &batch, tail);
        if (batch.rows >= min64(enough, limits->batch_rows) || clock_now() >= batch.end ||
            (!is_told && batch.requests >= pace->company) || first->server->refuses)
            break;
        struct exchange *unread = take_first(queue, is_to_be_read);

        if (unread)
            read_unlocked(queue, unread);
        else if (queue->first)
            break;
        else
            pthread_cond_timedwait(
                &queue->changed, &queue->lock,
                &(struct timespec){batch.end / 1000000000, batch.end % 1000000000});
    }
    pace->company = batch.requests;
    queue->is_gathering = false;
    if (queue->first || queue->is_closed)
        pthread_cond_broadcast(&queue->changed);
}

/* A list of requests; NULL when the queue is closed. */
static struct exchange *take_work(struct queue *queue)
{
    struct exchange *first = NULL;
    PTHREAD_LOCK_SCOPE(&queue->lock);

    while (!first) {
        struct exchange *unread = queue->is_gathering ? NULL : take_first(queue, is_to_be_read);

        if (unread) {
            queue->running++;
            read_unlocked(queue, unread);
            queue->running--;
        } else if (queue->is_gathering || !(first = take_first(queue, can_start))) {
            if (queue->is_closed)
                return NULL;
            pthread_cond_wait(&queue->changed, &queue->lock);
        }
    }
    queue->running++;
    if (first->sequence)
        first->sequence->is_busy = true;
    if (first->rows > 0 && first->rows < first->version->settings->limits.batch_rows &&
        first->version->takes_batches)
        gather(queue, first);
    return first;
}

static void release_sequence(struct queue *queue, struct sequence *sequence)
{
    PTHREAD_LOCK_SCOPE(&queue->lock);

    sequence->is_busy = false;
    /* This worker takes one, and the sequence's next request may be another. */
    if (queue->length > 1)
        pthread_cond_signal(&queue->changed);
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

    for (struct exchange *list = NULL; (list = take_work(&server->queue));) {
        if (!list->is_read && !exchange_is_in_vain(list))
            exchange_read(list);
        execute(list);
        server->queue.running--;
        if (list->sequence)
            release_sequence(&server->queue, list->sequence);
        resume_all(list);
    }
    return NULL;
}

/* The condition has its clock from the start, since pthread_cond_clockwait needs glibc 2.30. */
void queue_init(struct queue *queue)
{
    pthread_condattr_t monotonic;

    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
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
        PTHREAD_LOCK_SCOPE(&queue->lock);
        queue->is_closed = true;
        pthread_cond_broadcast(&queue->changed);
    }
    while (queue->worker_count > 0)
        pthread_join(queue->workers[--queue->worker_count], NULL);
    memory_free(queue->workers);
}

/* Sets an error if there is no room. A request that an idle worker is about to take does not wait.
 */
static bool try_to_queue(struct exchange *exchange, bool *is_gathering)
{
    const struct serve_options *options = &exchange->server->options;
    const int64_t most = exchange->version->settings->limits.most_waiting;
    struct queue *queue = &exchange->server->queue;
    PTHREAD_LOCK_SCOPE(&queue->lock);
    const int64_t idle = options->workers - queue->running;

    if (queue->length >= options->queue + idle) {
        reply_error(exchange, HTTP_UNAVAILABLE,
                    "the queue is full, with %" PRId64 " requests (--queue)", options->queue);
        return false;
    }
    if (most > 0 && exchange->version->waiting >= most + idle) {
        reply_error(exchange, HTTP_UNAVAILABLE,
                    "this model's queue is full, with %" PRId64 " requests (max_queue_size)", most);
        return false;
    }
    insert_after(queue, queue->last, exchange);
    *is_gathering = queue->is_gathering;
    return true;
}

void queue_submit(struct exchange *exchange)
{
    struct queue *queue = &exchange->server->queue;
    bool is_gathering = false;

    if (!try_to_queue(exchange, &is_gathering))
        exchange_resume(exchange);
    else if (is_gathering)
        pthread_cond_broadcast(&queue->changed);
    else
        pthread_cond_signal(&queue->changed);
}

static bool is_in_vain(struct exchange *exchange, void *unused)
{
    return exchange_is_in_vain(exchange);
}

void queue_sweep(struct server *server)
{
    struct exchange *answered = NULL;

    {
        PTHREAD_LOCK_SCOPE(&server->queue.lock);
        take_all(&server->queue, is_in_vain, NULL, &answered);
        /* A batch waits no more once no request can come. */
        if (server->refuses && server->queue.is_gathering)
            pthread_cond_broadcast(&server->queue.changed);
    }
    resume_all(answered);
}
