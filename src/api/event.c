/* Events. Each record is a mark of its own, so recording again disturbs no one who waits. */
#include "api/stream.h"
#include "base/handle.h"
#include "base/sync.h"

struct mark {
    struct object object;
    frl_stream stream;
    uint32_t generation;
    _Atomic int64_t reached_at; /* 0 until then */
};

struct event {
    struct object object;
    struct mark *mark; /* under the lock of the event's address */
    _Atomic bool released;
    /* Raised when a mark is reached, and at the release; all waiting is on this word. */
    _Atomic uint32_t changes;
};

/* Reaches a mark, or waits for it. */
struct event_job {
    struct job job;
    struct event *event;
    struct mark *mark;
};

static void announce(struct event *event)
{
    event->changes++;
    word_wake_all(&event->changes);
}

static void event_released(struct object *object)
{
    ((struct event *)object)->released = true;
    announce((struct event *)object);
}

static const struct handle_kind event_kind = {
    .name = "event", .tag = TAG_EVENT, .released = event_released};

static void event_destroy(struct object *object)
{
    object_drop(((struct event *)object)->mark);
    memory_free(object);
}

frl_status frl_event_create(frl_event *out)
{
    FRL_AUTO(event) *event = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(MEMORY_NEW(event, 1));
    object_init(&event->object, event_destroy);
    return handle_create(&event_kind, event, &out->id);
}

frl_status frl_event_release(frl_event event)
{
    return handle_release(&event_kind, event.id);
}

static struct mark *current_mark(struct event *event)
{
    LOCK_SCOPE(event);

    return object_retain(event->mark);
}

static struct mark *exchange_mark(struct event *event, struct mark *mark)
{
    LOCK_SCOPE(event);
    struct mark *previous = event->mark;

    event->mark = mark;
    return previous;
}

static void event_job_destroy(struct object *object)
{
    object_drop(((struct event_job *)object)->event);
    object_drop(((struct event_job *)object)->mark);
    memory_free(object);
}

static frl_status submit(frl_stream stream, frl_status (*execute)(struct job *, frl_status),
                         struct event *event, struct mark *mark)
{
    struct event_job *job = NULL;

    FRL_TRY(MEMORY_NEW(job, 1));
    job_init(&job->job, execute, event_job_destroy);
    job->event = object_retain(event);
    job->mark = object_retain(mark);
    return stream_submit(stream, &job->job);
}

static frl_status reach(struct job *job, frl_status pending)
{
    ((struct event_job *)job)->mark->reached_at = clock_now();
    announce(((struct event_job *)job)->event);
    return FRL_OK;
}

frl_status frl_event_record(frl_event event, frl_stream stream)
{
    FRL_PINNED(event) *own = NULL;
    FRL_AUTO(mark) *mark = NULL;

    FRL_TRY(handle_pin(&event_kind, event.id, &own));
    FRL_TRY(MEMORY_NEW(mark, 1));
    object_init(&mark->object, object_free);
    mark->stream = stream;
    mark->generation = process_generation();
    FRL_TRY(submit(stream, reach, own, mark));
    object_drop(exchange_mark(own, FRL_MOVE(mark)));
    return FRL_OK;
}

enum patience {
    UNTIL_RELEASED,
    UNTIL_REACHED
};

static frl_status await_mark(struct event *event, const struct mark *mark, int64_t deadline,
                             enum patience patience)
{
    for (bool in_time = true;;) {
        uint32_t seen = event->changes;

        if (!mark || mark->reached_at != 0)
            return FRL_OK;
        FRL_CHECK(
            mark->generation == process_generation(), FRL_DEVICE_UNAVAILABLE,
            "the event was recorded before a fork, on a stream that this process does not have");
        FRL_CHECK(!stream_is_current(mark->stream), FRL_BUSY,
                  "a callback cannot wait for a later event of its own stream");
        FRL_CHECK(patience == UNTIL_REACHED || !event->released, FRL_STALE_HANDLE,
                  "the event was released while it was being waited for");
        FRL_CHECK(in_time, FRL_NOT_READY, "the event has not been reached yet");
        in_time = word_wait(&event->changes, seen, deadline);
    }
}

static frl_status hold_back(struct job *job, frl_status pending)
{
    const struct event_job *wait = (const struct event_job *)job;

    return await_mark(wait->event, wait->mark, NO_DEADLINE, UNTIL_REACHED);
}

frl_status frl_stream_wait_event(frl_stream stream, frl_event event)
{
    FRL_PINNED(event) *own = NULL;

    FRL_TRY(handle_pin(&event_kind, event.id, &own));
    FRL_AUTO(mark) *mark = current_mark(own);
    return submit(stream, hold_back, own, mark);
}

/* `reached_at` is left alone if the event was never recorded. */
static frl_status await_event(frl_event handle, int64_t deadline, int64_t *reached_at)
{
    FRL_PINNED(event) *event = NULL;

    FRL_TRY(handle_pin(&event_kind, handle.id, &event));
    FRL_AUTO(mark) *mark = current_mark(event);
    frl_status status = await_mark(event, mark, deadline, UNTIL_RELEASED);
    if (mark && reached_at)
        *reached_at = mark->reached_at;
    return status;
}

frl_status frl_event_wait(frl_event event, double timeout_seconds)
{
    FRL_TRY(check_timeout(timeout_seconds));
    return await_event(event, deadline_after(timeout_seconds), NULL);
}

frl_status frl_event_query(frl_event event)
{
    return await_event(event, 0, NULL);
}

frl_status frl_event_elapsed(frl_event start, frl_event end, double *seconds)
{
    int64_t start_time = 0;
    int64_t end_time = 0;

    FRL_REQUIRE(seconds);
    FRL_TRY(await_event(start, 0, &start_time));
    FRL_TRY(await_event(end, 0, &end_time));
    FRL_CHECK(start_time && end_time, FRL_INVALID_ARGUMENT,
              "an event that was never recorded has no time");
    *seconds = (double)(end_time - start_time) * 1e-9;
    return FRL_OK;
}
