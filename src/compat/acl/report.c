/* Callbacks, which a stream hands to the program's own thread. */
#include <sys/syscall.h>
#include <unistd.h>

#include "compat/acl/layer.h"

/* How long a blocking callback waits for a thread that is in no other callback. */
#define PATIENCE_SECONDS 10.0

/* The same, for callbacks that are left when their stream or subscription goes. */
#define PARTING_PATIENCE_SECONDS 1.0

enum report_state {
    REPORT_POSTED,
    REPORT_TAKEN,
    REPORT_OVER
};

struct report {
    struct acl_job job;
    aclrtCallback function;
    void *argument;
    bool blocks;
    /* Under the board's lock. */
    uint64_t thread;
    enum report_state state;
    struct report *next;
};

/* Under the lock of its address. Each report on it holds a reference to itself and to its stream.
 */
static struct {
    struct report *first, *last;
    struct acl_stream *subscribed;
    _Atomic int running;
    _Atomic uint32_t changes; /* all waiting is on this word */
} board;

static _Thread_local const struct report *serving;
static _Thread_local bool was_subscribed;

static void announce(void)
{
    board.changes++;
    word_wake_all(&board.changes);
}

static bool is_this_thread(uint64_t thread)
{
    return thread == (uintptr_t)pthread_self() || thread == (uint64_t)syscall(SYS_gettid);
}

aclError acl_check_may_wait(const struct acl_stream *stream)
{
    ACL_CHECK(!serving || !serving->blocks || serving->job.stream != stream || stream->is_abandoned,
              ACL_ERROR_RT_FAILURE, "a blocking callback cannot wait for its own stream");
    return ACL_SUCCESS;
}

static bool subscribe(struct acl_stream *stream, uint64_t thread)
{
    LOCK_SCOPE(&board);

    if (stream->subscriber || stream->is_abandoned)
        return false;
    stream->subscriber = thread;
    stream->next_subscribed = board.subscribed;
    board.subscribed = object_retain(stream);
    return true;
}

aclError aclrtSubscribeReport(uint64_t threadId, aclrtStream stream)
{
    FRL_AUTO(acl_stream) *own = NULL;

    ACL_CHECK(threadId, ACL_ERROR_INVALID_PARAM, "0 is no thread's id");
    ACL_TRY(acl_stream_retain(stream, &own));
    ACL_CHECK(subscribe(own, threadId), ACL_ERROR_RT_STREAM_SUBSCRIBE,
              "the stream has a thread for its callbacks already");
    announce();
    return ACL_SUCCESS;
}

/* Takes the first report of `stream`, or of this thread if that is NULL. */
static struct report *take(const struct acl_stream *stream, enum report_state state)
{
    LOCK_SCOPE(&board);
    struct report *before = NULL, *report = board.first;

    for (; report && !(stream ? report->job.stream == stream : is_this_thread(report->thread));
         report = report->next)
        before = report;
    if (!report)
        return NULL;
    *(before ? &before->next : &board.first) = report->next;
    board.last = report->next ? board.last : before;
    report->state = state;
    return report;
}

static void put_away(struct report *report)
{
    report->job.stream->unserved--;
    announce();
    object_drop(report->job.stream);
    object_drop(report);
}

static void drop_reports(const struct acl_stream *stream)
{
    for (struct report *report = NULL; (report = take(stream, REPORT_OVER));)
        put_away(report);
    announce();
}

static struct acl_stream *unlink_subscription(struct acl_stream *stream)
{
    LOCK_SCOPE(&board);
    struct acl_stream **link = &board.subscribed;

    if (!stream->subscriber)
        return NULL;
    while (*link != stream)
        link = &(*link)->next_subscribed;
    *link = stream->next_subscribed;
    stream->subscriber = 0;
    return stream;
}

void acl_unsubscribe(struct acl_stream *stream)
{
    object_drop(unlink_subscription(stream));
    drop_reports(stream);
}

static uint64_t subscriber_of(const struct acl_stream *stream)
{
    LOCK_SCOPE(&board);

    return stream->subscriber;
}

aclError acl_await_reports(const struct acl_stream *stream)
{
    const int own = serving && serving->job.stream == stream;
    int64_t deadline = deadline_after(PARTING_PATIENCE_SECONDS);

    for (uint32_t seen = board.changes; stream->unserved > own && !stream->is_abandoned;
         seen = board.changes) {
        const bool is_busy = !serving && board.running > 0;
        const int before = stream->unserved;

        ACL_CHECK(word_wait(&board.changes, seen, is_busy ? NO_DEADLINE : deadline),
                  ACL_ERROR_WAIT_CALLBACK_TIMEOUT,
                  "%d callback(s) are dropped: their thread has not called aclrtProcessReport",
                  before - own);
        if (is_busy || stream->unserved < before)
            deadline = deadline_after(PARTING_PATIENCE_SECONDS);
    }
    return ACL_SUCCESS;
}

aclError aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream)
{
    FRL_AUTO(acl_stream) *own = NULL;

    ACL_TRY(acl_stream_retain(stream, &own));
    ACL_CHECK(threadId && subscriber_of(own) == threadId, ACL_ERROR_RT_STREAM_SUBSCRIBE,
              "that thread is not subscribed to the stream");
    const aclError error = acl_await_reports(own);

    acl_unsubscribe(own);
    return error;
}

static bool post(struct report *report)
{
    LOCK_SCOPE(&board);

    report->thread = report->job.stream->subscriber;
    if (!report->thread)
        return false;
    object_retain(report->job.stream);
    report->job.stream->unserved++;
    *(board.first ? &board.last->next : &board.first) = object_retain(report);
    board.last = report;
    return true;
}

static enum report_state state_of(const struct report *report)
{
    LOCK_SCOPE(&board);

    return report->state;
}

static aclError hand_over(struct acl_job *job)
{
    struct report *report = (struct report *)job;
    int64_t deadline = deadline_after(PATIENCE_SECONDS);

    /* After one callback has waited in vain, those behind it do not. */
    if (job->earlier_error == ACL_ERROR_WAIT_CALLBACK_TIMEOUT || !post(report))
        return ACL_SUCCESS;
    announce();
    for (uint32_t seen = board.changes; report->blocks && !job->stream->is_abandoned;
         seen = board.changes) {
        const enum report_state state = state_of(report);
        const bool is_busy = state == REPORT_TAKEN || board.running > 0;

        if (state == REPORT_OVER)
            break;
        if (!word_wait(&board.changes, seen, is_busy ? NO_DEADLINE : deadline) &&
            state_of(report) == REPORT_POSTED) {
            drop_reports(job->stream);
            return ACL_FAIL(ACL_ERROR_WAIT_CALLBACK_TIMEOUT,
                            "the subscribed thread has not called aclrtProcessReport for %d s",
                            (int)PATIENCE_SECONDS);
        }
        deadline = is_busy ? deadline_after(PATIENCE_SECONDS) : deadline;
    }
    return ACL_SUCCESS;
}

aclError aclrtLaunchCallback(aclrtCallback fn, void *userData, aclrtCallbackBlockType blockType,
                             aclrtStream stream)
{
    FRL_AUTO(acl_stream) *own = NULL;
    FRL_AUTO(report) *report = NULL;

    ACL_REQUIRE(fn);
    ACL_CHECK((unsigned)blockType <= ACL_CALLBACK_BLOCK, ACL_ERROR_INVALID_PARAM,
              "there is no block type %d", blockType);
    ACL_TRY(acl_stream_retain(stream, &own));
    ACL_CHECK(subscriber_of(own), ACL_ERROR_RT_STREAM_NO_CB_REG,
              "the stream has no thread for its callbacks. Call aclrtSubscribeReport first");
    ACL_TRY_CORE(MEMORY_NEW(report, 1));
    *report = (struct report){{.execute = hand_over, .outlasts_failure = true},
                              fn,
                              userData,
                              blockType == ACL_CALLBACK_BLOCK};
    object_init(&report->job.object, object_free);
    return acl_submit(own, &report->job);
}

static bool this_thread_is_subscribed(void)
{
    LOCK_SCOPE(&board);
    const struct acl_stream *stream = board.subscribed;

    while (stream && !is_this_thread(stream->subscriber))
        stream = stream->next_subscribed;
    return stream;
}

static void mark_over(struct report *report)
{
    LOCK_SCOPE(&board);

    report->state = REPORT_OVER;
}

static void serve(struct report *report)
{
    const struct report *outer = serving;

    serving = report;
    board.running++;
    report->function(report->argument);
    board.running--;
    serving = outer;
    mark_over(report);
    put_away(report);
}

/* Programs call it before they subscribe the thread, so that is no error. Losing the last
 * subscription is one, or a wait without limit would outlast aclFinalize. */
aclError aclrtProcessReport(int32_t milliseconds)
{
    ACL_CHECK(milliseconds == -1 || milliseconds > 0, ACL_ERROR_INVALID_PARAM,
              "a timeout cannot be %" PRId32, milliseconds);
    const int64_t deadline = deadline_after(milliseconds < 0 ? FRL_FOREVER : milliseconds * 1e-3);

    for (bool in_time = true;;) {
        const uint32_t seen = board.changes;
        const bool is_subscribed = this_thread_is_subscribed();
        struct report *report = take(NULL, REPORT_TAKEN);

        was_subscribed |= is_subscribed || report;
        if (report) {
            serve(report);
            return ACL_SUCCESS;
        }
        if (was_subscribed && !is_subscribed) {
            was_subscribed = false;
            return ACL_ERROR_RT_THREAD_SUBSCRIBE;
        }
        if (!in_time)
            return ACL_ERROR_RT_REPORT_TIMEOUT;
        in_time = word_wait(&board.changes, seen, deadline);
    }
}
