/* The thread and its queue. */
#include "video/worker.h"

#include <stdio.h>
#include <string.h>

static const double poll_seconds = 0.05;

static void announce(struct worker *worker)
{
    worker->changes++;
    word_wake_all(&worker->changes);
}

static void set_flag(struct worker *worker, bool *flag)
{
    {
        LOCK_SCOPE(worker);
        *flag = true;
    }
    announce(worker);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    JOURNAL_SCOPE(&worker->journal);

    /* No caller reads these before it has seen `has_ended`. */
    worker->status = worker->work(worker);
    error_save(&worker->error);
    set_flag(worker, &worker->has_ended);
    return NULL;
}

/* What can be waited for. Each is tried under the lock, and tells whether the wait is over. */
typedef bool (*attempt)(struct worker *worker, void **item);

static bool try_push(struct worker *worker, void **item)
{
    if (worker->has_ended || worker->is_closed)
        return true;
    if (worker->pushed - worker->popped == QUEUE_FRAMES)
        return false;
    worker->queue[worker->pushed++ % QUEUE_FRAMES] = object_retain(FRL_MOVE(*item));
    return true;
}

static bool try_pop(struct worker *worker, void **item)
{
    if (worker->pushed == worker->popped)
        return worker->has_ended || worker->is_closed;
    *item = worker->queue[worker->popped++ % QUEUE_FRAMES];
    return true;
}

static bool is_open(struct worker *worker, void **item)
{
    *item = worker->is_open ? worker : NULL;
    return worker->is_open || worker->has_ended;
}

static bool has_ended(struct worker *worker, void **item)
{
    return worker->has_ended;
}

static bool under_lock(struct worker *worker, attempt try, void **item)
{
    LOCK_SCOPE(worker);

    return try(worker, item);
}

static frl_status wait_for(struct worker *worker, attempt try, void **item, bool is_caller)
{
    const bool polls = is_caller && worker->should_stop;

    for (int64_t next_poll = polls ? deadline_after(poll_seconds) : NO_DEADLINE;;) {
        const uint32_t seen = worker->changes;

        FRL_CHECK(!worker->released, is_caller ? FRL_STALE_HANDLE : FRL_CANCELLED,
                  "the handle was released during the call");
        if (under_lock(worker, try, item))
            break;
        if (word_wait(&worker->changes, seen, next_poll))
            continue;
        FRL_CHECK(!worker->should_stop(worker->should_stop_context), FRL_CANCELLED,
                  "the call was cancelled");
        next_poll = deadline_after(poll_seconds);
    }
    announce(worker);
    return FRL_OK;
}

static void deliver_news(struct worker *worker)
{
    char notice[sizeof worker->info.notice] = "";

    {
        LOCK_SCOPE(worker);
        if (worker->has_news)
            memcpy(notice, worker->info.notice, sizeof notice);
        worker->has_news = false;
    }
    if (*notice)
        log_notice(FRL_LOG_WARNING, "%s", notice);
}

frl_status worker_start(struct worker *worker, const char *name)
{
    void *opened = NULL;

    worker->generation = process_generation();
    FRL_TRY(thread_start(name, worker_main, worker, &worker->thread));
    worker->has_thread = true;
    FRL_TRY(wait_for(worker, is_open, &opened, true));
    return opened ? FRL_OK : error_restore(&worker->error, worker->status);
}

void worker_release(struct object *object)
{
    struct worker *worker = (struct worker *)object;

    worker->released = true;
    announce(worker);
}

bool worker_stop(struct worker *worker)
{
    if (worker->has_thread && worker->generation != process_generation())
        return false;
    worker_release(&worker->object);
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    while (worker->popped < worker->pushed)
        object_drop(worker->queue[worker->popped++ % QUEUE_FRAMES]);
    return true;
}

frl_status worker_pin(const struct handle_kind *kind, uint64_t id, void *worker_address)
{
    const struct worker *worker = NULL;

    FRL_TRY(handle_pin(kind, id, worker_address));
    memcpy(&worker, worker_address, sizeof(void *));
    FRL_CHECK(worker->generation == process_generation(), FRL_DEVICE_UNAVAILABLE,
              "the %s was inherited through fork, and its thread was not. Release it, and open "
              "another",
              kind->name);
    return FRL_OK;
}

frl_status worker_get_info(const struct handle_kind *kind, uint64_t id, frl_video_info *out)
{
    FRL_PINNED(worker) *worker = NULL;
    frl_video_info info;

    FRL_TRY(worker_pin(kind, id, &worker));
    {
        LOCK_SCOPE(worker);
        info = worker->info;
    }
    return sized_write(&info, sizeof info, out);
}

frl_status worker_take(struct worker *worker, void *object_address)
{
    void *item = NULL;

    FRL_TRY(wait_for(worker, try_pop, &item, true));
    memcpy(object_address, &item, sizeof item);
    deliver_news(worker);
    return item ? FRL_OK : error_restore(&worker->error, worker->status);
}

frl_status worker_give(struct worker *worker, void *object)
{
    FRL_TRY(wait_for(worker, try_push, &object, true));
    deliver_news(worker);
    if (object && under_lock(worker, has_ended, NULL))
        FRL_TRY(error_restore(&worker->error, worker->status));
    FRL_CHECK(!object, FRL_INVALID_ARGUMENT, "the writer has been finished");
    return FRL_OK;
}

frl_status worker_close(struct worker *worker)
{
    set_flag(worker, &worker->is_closed);
    FRL_TRY(wait_for(worker, has_ended, NULL, true));
    deliver_news(worker);
    return error_restore(&worker->error, worker->status);
}

void worker_opened(struct worker *worker)
{
    {
        LOCK_SCOPE(worker);
        worker->has_news = false;
    }
    set_flag(worker, &worker->is_open);
}

frl_status worker_produce(struct worker *worker, void *object)
{
    return wait_for(worker, try_push, &object, false);
}

frl_status worker_consume(struct worker *worker, void *object_address)
{
    void *item = NULL;

    FRL_TRY(wait_for(worker, try_pop, &item, false));
    memcpy(object_address, &item, sizeof item);
    return FRL_OK;
}

frl_status worker_sleep(struct worker *worker, double seconds)
{
    const int64_t end = deadline_after(seconds);

    for (uint32_t seen = worker->changes; !worker->released; seen = worker->changes) {
        if (!word_wait(&worker->changes, seen, end))
            return FRL_OK;
    }
    return FRL_FAIL(FRL_CANCELLED, "the handle was released");
}

void worker_notice(struct worker *worker, const char *format, ...)
{
    char raw[sizeof worker->info.notice], text[sizeof raw];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape(raw, text, sizeof text);
    LOCK_SCOPE(worker);

    /* One that nobody has seen yet is not replaced. */
    if (!worker->has_news)
        worker->info.notice[0] = '\0';
    text_append(worker->info.notice, sizeof text, "%s%s", worker->has_news ? ". Also, " : "", text);
    worker->has_news = true;
}

void worker_uses(struct worker *worker, const AVCodec *codec, enum AVHWDeviceType hardware)
{
    const char *name = av_hwdevice_get_type_name(hardware);
    LOCK_SCOPE(worker);

    snprintf(worker->info.codec, sizeof worker->info.codec, "%s", codec->name);
    snprintf(worker->info.hwaccel, sizeof worker->info.hwaccel, "%s", name ? name : "");
}
