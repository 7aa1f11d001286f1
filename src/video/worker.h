/* What a reader and a writer have in common: a thread, a short queue between it and the callers,
 * and its reports. */
#ifndef FRL_VIDEO_WORKER_H
#define FRL_VIDEO_WORKER_H

#include "video/journal.h"

enum {
    /* Evens out key frames, and is little beside what a codec holds. */
    QUEUE_FRAMES = 4
};

/* The first member of its owner. The thread holds no reference, and never calls the host. */
struct worker {
    struct object object;
    struct journal journal;
    frl_status (*work)(struct worker *worker);
    bool (*should_stop)(void *context);
    void *should_stop_context;
    uint32_t generation;
    bool has_thread;
    pthread_t thread;
    _Atomic bool released;
    _Atomic uint32_t changes; /* raised after each change; all waiting is on this word */

    /* Under the lock of its address. */
    void *queue[QUEUE_FRAMES]; /* objects */
    uint64_t pushed, popped;
    bool is_open, is_closed, has_ended, has_news;
    frl_status status;
    struct saved_error error;
    frl_video_info info;
};

/* Starts the thread, and waits until `work` has called worker_opened or has failed. */
frl_status worker_start(struct worker *worker, const char *name);

/* Wakes all that wait. It fits a handle kind's `released`. */
void worker_release(struct object *object);

/* Ends the thread and empties the queue. In a forked child it returns false, and all that the
 * thread used must be left alone. */
bool worker_stop(struct worker *worker);

/* ---- For callers. Each waits as `should_stop` allows, and logs any new notice. ---- */

frl_status worker_pin(const struct handle_kind *kind, uint64_t id, void *worker_address);
frl_status worker_get_info(const struct handle_kind *kind, uint64_t id, frl_video_info *out);

/* A reference; NULL at the end. */
frl_status worker_take(struct worker *worker, void *object_address);
frl_status worker_give(struct worker *worker, void *object);

/* Gives no more, and waits for the thread's result. */
frl_status worker_close(struct worker *worker);

/* ---- For the thread. Each gives FRL_CANCELLED once the handle is released. ---- */

void worker_opened(struct worker *worker);
frl_status worker_produce(struct worker *worker, void *object);
frl_status worker_consume(struct worker *worker, void *object_address);
frl_status worker_sleep(struct worker *worker, double seconds);

void worker_notice(struct worker *worker, const char *format, ...) FRL_PRINTF(2, 3);

/* Sets the names of the codec and its hardware. */
void worker_uses(struct worker *worker, const AVCodec *codec, enum AVHWDeviceType hardware);

#endif
