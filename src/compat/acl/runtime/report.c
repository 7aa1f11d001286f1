/* Callbacks, which a stream or a mailbox hands to the program's own thread. */
#include <sys/syscall.h>
#include <unistd.h>

#include "compat/acl/runtime/stream.h"

/* How long a blocking callback waits for a thread that is in no other callback. */
#define PATIENCE_SECONDS 10.0

/* The same, for callbacks that are left when their stream or subscription goes. */
#define PARTING_PATIENCE_SECONDS 1.0

/* Patience is spent in slices, so that a pause of the whole process takes only one. */
#define PATIENCE_SLICES 10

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

/* To the board it is a stream, though it has none of the core's. */
struct mailbox {
    struct acl_stream stream;
    _Atomic bool is_attended; /* its thread is inside aclrtProcessReport */
};

static struct mailbox *as_mailbox(const struct acl_stream *stream)
{
    return stream->core.id ? NULL : (struct mailbox *)stream;
}

/* Under the lock of its address. Each report on it holds a reference to itself and to its stream.
 */
static struct {
    struct report *first, *last;
    struct report *running;
    struct acl_stream *subscribed;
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

static bool is_in_callback(uint64_t thread)
{
    LOCK_SCOPE(&board);
    const struct report *report = board.running;

    while (report && report->thread != thread)
        report = report->next;
    return report;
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
    if (state == REPORT_TAKEN) {
        report->next = board.running;
        board.running = report;
    }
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

/* Returns how many callbacks over `most` are left when its patience ends. */
static int await_served(const struct acl_stream *stream, int most, double patience)
{
    int64_t deadline = deadline_after(patience / PATIENCE_SLICES);
    int slices = 0;

    most += serving && serving->job.stream == stream;
    for (uint32_t seen = board.changes; stream->unserved > most && !stream->is_abandoned;
         seen = board.changes) {
        const bool is_busy = !serving && (is_in_callback(subscriber_of(stream)) ||
                                          (as_mailbox(stream) && as_mailbox(stream)->is_attended));
        const int before = stream->unserved;

        if (slices == PATIENCE_SLICES && !is_busy)
            return before - most;
        const bool in_time = word_wait(&board.changes, seen, deadline);
        const bool has_come = is_busy || stream->unserved < before;

        slices = has_come ? 0 : slices + !in_time;
        if (has_come || !in_time)
            deadline = deadline_after(patience / PATIENCE_SLICES);
    }
    return 0;
}

aclError acl_await_reports(const struct acl_stream *stream)
{
    const int left = await_served(stream, 0, PARTING_PATIENCE_SECONDS);

    ACL_CHECK(left <= 0, ACL_ERROR_WAIT_CALLBACK_TIMEOUT,
              "%d callback(s) are dropped: their thread has not called aclrtProcessReport", left);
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
        const bool is_busy = state == REPORT_TAKEN || is_in_callback(report->thread);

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

/* Marks this thread's mailboxes, and tells whether it has any subscription. */
static bool attend(bool is_present)
{
    LOCK_SCOPE(&board);
    bool is_subscribed = false;

    for (const struct acl_stream *each = board.subscribed; each; each = each->next_subscribed) {
        if (!is_this_thread(each->subscriber))
            continue;
        is_subscribed = true;
        if (as_mailbox(each))
            as_mailbox(each)->is_attended = is_present;
    }
    return is_subscribed;
}

static void mark_over(struct report *report)
{
    LOCK_SCOPE(&board);
    struct report **link = &board.running;

    while (*link != report)
        link = &(*link)->next;
    *link = report->next;
    report->state = REPORT_OVER;
}

static void serve(struct report *report)
{
    const struct report *outer = serving;

    serving = report;
    report->function(report->argument);
    serving = outer;
    mark_over(report);
    put_away(report);
}

/* Programs wait before they subscribe the thread, so that is no error. Losing the last
 * subscription is one, or a wait without limit would outlast aclFinalize. */
static aclError serve_one(int64_t deadline)
{
    for (bool in_time = true;;) {
        const uint32_t seen = board.changes;
        const bool is_subscribed = attend(true);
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

aclError aclrtProcessReport(int32_t milliseconds)
{
    ACL_CHECK(milliseconds == -1 || milliseconds > 0, ACL_ERROR_INVALID_PARAM,
              "a timeout cannot be %" PRId32, milliseconds);
    const aclError error =
        serve_one(deadline_after(milliseconds < 0 ? FRL_FOREVER : milliseconds * 1e-3));

    attend(false);
    return error;
}

/* Its argument is an object, to which it holds a reference. */
struct letter {
    struct report report;
};

frl_status acl_open_mailbox(uint64_t thread, struct mailbox **out)
{
    FRL_TRY(MEMORY_NEW(*out, 1));
    object_init(&(*out)->stream.object, object_free);
    subscribe(&(*out)->stream, thread);
    announce();
    return FRL_OK;
}

void acl_close_mailbox(struct mailbox *mailbox)
{
    mailbox->stream.is_abandoned = true;
    acl_unsubscribe(&mailbox->stream);
}

static void letter_destroy(struct object *object)
{
    object_drop(((struct report *)object)->argument);
    memory_free(object);
}

frl_status acl_create_letter(struct letter **out)
{
    FRL_TRY(MEMORY_NEW(*out, 1));
    object_init(&(*out)->report.job.object, letter_destroy);
    return FRL_OK;
}

void acl_post(struct mailbox *mailbox, struct letter *letter, aclrtCallback function, void *object)
{
    letter->report.job.stream = &mailbox->stream;
    letter->report.function = function;
    letter->report.argument = object_retain(object);
    post(&letter->report);
    announce();
}

frl_status acl_await_letters(struct mailbox *mailbox, int most, double patience)
{
    if (is_this_thread(subscriber_of(&mailbox->stream))) {
        for (struct report *report = NULL;
             most == 0 && (report = take(&mailbox->stream, REPORT_TAKEN));)
            serve(report);
        return FRL_OK;
    }
    const int left = await_served(&mailbox->stream, most, patience);

    FRL_CHECK(left <= 0, FRL_TIMEOUT,
              "%d callback(s) have not run: the channel's thread has not called aclrtProcessReport",
              left + most);
    return FRL_OK;
}
