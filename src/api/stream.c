/* A stream is a thread and a list of jobs. A GPU's run is a job like any other: it ends when the
 * device has finished, so nothing that a stream has reported done is still in flight. */
#include "api/stream.h"

#include <stdio.h>

#include "api/device.h"
#include "base/arithmetic.h"
#include "base/log.h"
#include "base/sync.h"

struct stream {
    struct object object;
    struct device *device;
    uint32_t generation;
    pthread_t thread; /* holds a reference until it has drained a released stream */
    _Atomic uint64_t id;
    /* Raised after each change to what follows; all waiting is on this word. */
    _Atomic uint32_t changes;
    _Atomic uint32_t sleepers;

    /* Under the lock of the stream's address. */
    struct job *first;
    struct job *last;
    uint64_t submitted;
    uint64_t finished;
    bool released;
    frl_status error;
    char message[ERROR_CAPACITY];
};

static _Thread_local struct stream *current_stream;

static void announce(struct stream *stream)
{
    stream->changes++;
    if (stream->sleepers > 0)
        word_wake_all(&stream->changes);
}

/* A program that queues small jobs one by one would else pay a system call for each. */
static bool await_change(struct stream *stream, uint32_t seen, int64_t deadline)
{
    const int64_t spin_nanoseconds = 20000, until = min64(clock_now() + spin_nanoseconds, deadline);

    while (stream->changes == seen && clock_now() < until)
        cpu_relax();
    if (stream->changes != seen)
        return clock_now() < deadline;
    stream->sleepers++;
    const bool in_time = word_wait(&stream->changes, seen, deadline);

    stream->sleepers--;
    return in_time;
}

bool stream_is_current(frl_stream handle)
{
    return current_stream && current_stream->id == handle.id;
}

struct next_job {
    struct job *job;
    frl_status pending;
    bool released;
};

static struct next_job take_job(struct stream *stream)
{
    LOCK_SCOPE(stream);
    struct job *job = stream->first;

    if (job)
        stream->first = job->next;
    return (struct next_job){job, stream->error, stream->released};
}

static void keep_error(struct stream *stream, frl_status status, const char *message)
{
    LOCK_SCOPE(stream);

    if (stream->error != FRL_OK)
        return;
    stream->error = status;
    snprintf(stream->message, sizeof stream->message, "%s", message);
}

static void count_finished(struct stream *stream)
{
    LOCK_SCOPE(stream);

    stream->finished++;
}

static void *stream_main(void *argument)
{
    FRL_AUTO(stream) *stream = argument;

    current_stream = stream;
    for (;;) {
        uint32_t seen = stream->changes;
        struct next_job next = take_job(stream);

        if (!next.job && next.released)
            break;
        if (!next.job) {
            await_change(stream, seen, NO_DEADLINE);
            continue;
        }
        frl_status status = next.job->execute(next.job, next.pending);
        if (status != FRL_OK && next.pending == FRL_OK)
            keep_error(stream, status, frl_last_error());
        if (status != FRL_OK && next.released)
            log_notice(FRL_LOG_WARNING, "a job failed on a released stream: %s", frl_last_error());
        /* Before it counts as finished, so that whoever waits finds its tensors let go. */
        object_drop(next.job);
        count_finished(stream);
        announce(stream);
    }
    current_stream = NULL;
    return NULL;
}

static void stream_destroy(struct object *object)
{
    struct stream *stream = (struct stream *)object;

    /* Jobs are left only in a forked child. */
    while (stream->first) {
        struct job *job = stream->first;

        stream->first = job->next;
        object_drop(job);
    }
    object_drop(stream->device);
    memory_free(stream);
}

/* Tells whether the stream is idle. */
static bool mark_released(struct stream *stream)
{
    LOCK_SCOPE(stream);

    stream->released = true;
    return stream->finished == stream->submitted;
}

static void stream_released(struct object *object)
{
    struct stream *stream = (struct stream *)object;

    if (stream->generation != process_generation()) {
        /* The thread's reference, unless this is that very thread, forked inside a callback. */
        if (current_stream != stream)
            object_drop(stream);
        return;
    }
    bool idle = mark_released(stream);
    announce(stream);
    /* An idle thread ends at once, and is not the caller. A busy one is never waited for. */
    if (idle)
        pthread_join(stream->thread, NULL);
    else
        pthread_detach(stream->thread);
}

static const struct handle_kind stream_kind = {
    .name = "stream", .tag = TAG_STREAM, .released = stream_released};

frl_status frl_stream_create(frl_device device, frl_stream *out)
{
    FRL_AUTO(stream) *stream = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(MEMORY_NEW(stream, 1));
    object_init(&stream->object, stream_destroy);
    stream->generation = process_generation();
    FRL_TRY(device_retain(device, &stream->device));

    frl_status status =
        thread_start("ferrule-stream", stream_main, object_retain(stream), &stream->thread);
    if (status != FRL_OK) {
        object_drop(stream);
        return status;
    }
    status = handle_create(&stream_kind, stream, &out->id);
    if (status == FRL_OK)
        stream->id = out->id;
    else
        stream_released(&stream->object);
    return status;
}

frl_status frl_stream_release(frl_stream stream)
{
    return handle_release(&stream_kind, stream.id);
}

static frl_status stream_pin(frl_stream handle, struct stream **out)
{
    FRL_TRY(handle_pin(&stream_kind, handle.id, out));
    FRL_CHECK((*out)->generation == process_generation(), FRL_DEVICE_UNAVAILABLE,
              "the stream was inherited through fork, and its thread was not. Release it, and "
              "create another");
    return FRL_OK;
}

static frl_status append(struct stream *stream, struct job *job)
{
    LOCK_SCOPE(stream);

    FRL_CHECK(!stream->released, FRL_STALE_HANDLE, "the stream has been released");
    *(stream->first ? &stream->last->next : &stream->first) = job;
    stream->last = job;
    stream->submitted++;
    return FRL_OK;
}

frl_status stream_submit(frl_stream handle, struct job *job)
{
    FRL_AUTO(job) *owned = job;
    FRL_PINNED(stream) *stream = NULL;

    FRL_TRY(stream_pin(handle, &stream));
    FRL_TRY(append(stream, job));
    owned = NULL;
    announce(stream);
    return FRL_OK;
}

frl_status frl_stream_fail(frl_stream stream, frl_status status, const char *message)
{
    FRL_PINNED(stream) *own = NULL;

    FRL_REQUIRE(message);
    FRL_CHECK(status > FRL_OK && status <= FRL_PEER_FAILED && status != FRL_BUSY,
              FRL_INVALID_ARGUMENT, "a job cannot fail with the status %d", status);
    FRL_TRY(stream_pin(stream, &own));
    keep_error(own, status, message);
    return FRL_OK;
}

static uint64_t submitted_so_far(struct stream *stream)
{
    LOCK_SCOPE(stream);

    return stream->submitted;
}

/* Tells whether the wait for job number `target` is over, and then with what. */
static bool collect(struct stream *stream, uint64_t target, frl_status *out)
{
    LOCK_SCOPE(stream);

    if (stream->finished < target) {
        if (stream->released)
            *out =
                FRL_FAIL(FRL_STALE_HANDLE, "the stream was released while it was being waited for");
        return stream->released;
    }
    *out = stream->error == FRL_OK
               ? FRL_OK
               : FRL_FAIL(stream->error, "a queued job failed: %s", stream->message);
    stream->error = FRL_OK;
    return true;
}

frl_status frl_stream_wait(frl_stream handle, double timeout_seconds)
{
    const int64_t deadline = deadline_after(timeout_seconds);
    FRL_PINNED(stream) *stream = NULL;
    frl_status status = FRL_OK;

    FRL_TRY(check_timeout(timeout_seconds));
    FRL_TRY(stream_pin(handle, &stream));
    FRL_CHECK(current_stream != stream, FRL_BUSY,
              "a stream's callback cannot wait for that stream");
    uint64_t target = submitted_so_far(stream);
    for (bool in_time = true;;) {
        uint32_t seen = stream->changes;

        if (collect(stream, target, &status))
            return status;
        FRL_CHECK(in_time, FRL_NOT_READY, "the stream's jobs are not done yet");
        in_time = await_change(stream, seen, deadline);
    }
}

frl_status frl_stream_query(frl_stream stream)
{
    return frl_stream_wait(stream, 0);
}
