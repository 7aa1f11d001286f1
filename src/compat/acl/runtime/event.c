/* Events. */
#include "compat/acl/runtime/stream.h"

struct acl_event {
    struct object object;
    frl_event core;
    bool starts_complete;
    _Atomic bool is_recorded;
    struct acl_job *probe; /* of the latest record; under the lock of the event's address */
};

/* Fails a stream that has waited for a record behind a failure. */
struct relay {
    struct acl_job job;
    struct acl_job *probe;
};

static void event_destroy(struct object *object)
{
    object_drop(((struct acl_event *)object)->probe);
    memory_free(object);
}

static struct acl_job *latest_probe(struct acl_event *event)
{
    LOCK_SCOPE(event);

    return object_retain(event->probe);
}

static struct acl_job *exchange_probe(struct acl_event *event, struct acl_job *probe)
{
    LOCK_SCOPE(event);
    struct acl_job *previous = event->probe;

    event->probe = probe;
    return previous;
}

static void event_released(struct object *object)
{
    frl_event_release(((struct acl_event *)object)->core);
}

static const struct handle_kind event_kind = {
    .name = "event", .tag = TAG_ACL_EVENT, .released = event_released};

static aclError create(aclrtEvent *out, bool starts_complete)
{
    FRL_AUTO(acl_event) *event = NULL;
    uint64_t id = 0;

    ACL_CHECK(out, ACL_ERROR_INVALID_PARAM, "`event` is NULL");
    ACL_TRY_CORE(MEMORY_NEW(event, 1));
    object_init(&event->object, event_destroy);
    event->starts_complete = starts_complete;
    ACL_TRY_CORE(frl_event_create(&event->core));
    const frl_status status = handle_create(&event_kind, event, &id);

    if (status != FRL_OK)
        event_released(&event->object);
    ACL_TRY_CORE(status);
    *out = pointer_of(id);
    return ACL_SUCCESS;
}

aclError aclrtCreateEvent(aclrtEvent *event)
{
    return create(event, false);
}

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag)
{
    return create(event, false);
}

aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flag)
{
    return create(event, true);
}

aclError aclrtDestroyEvent(aclrtEvent event)
{
    return acl_release(&event_kind, event);
}

void acl_release_events(void)
{
    acl_release_all(&event_kind);
}

static aclError pin_with_stream(aclrtEvent event, aclrtStream stream, struct acl_event **own,
                                struct acl_stream **queue)
{
    ACL_TRY(acl_pin(&event_kind, event, own));
    return acl_stream_retain(stream, queue);
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)
{
    FRL_PINNED(acl_event) *own = NULL;
    FRL_AUTO(acl_stream) *queue = NULL;
    FRL_AUTO(acl_job) *probe = NULL;

    ACL_TRY(pin_with_stream(event, stream, &own, &queue));
    ACL_TRY(acl_submit_probe(queue, &probe));
    ACL_TRY_CORE(frl_event_record(own->core, queue->core));
    object_drop(exchange_probe(own, FRL_MOVE(probe)));
    own->is_recorded = true;
    return ACL_SUCCESS;
}

/* The waits that are queued keep their record, so this need not be queued behind them. */
aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream)
{
    FRL_PINNED(acl_event) *own = NULL;
    FRL_AUTO(acl_stream) *queue = NULL;

    ACL_TRY(pin_with_stream(event, stream, &own, &queue));
    object_drop(exchange_probe(own, NULL));
    own->is_recorded = false;
    return ACL_SUCCESS;
}

static aclError relay_execute(struct acl_job *job)
{
    return acl_check_probe(((struct relay *)job)->probe);
}

static void relay_destroy(struct object *object)
{
    object_drop(((struct relay *)object)->probe);
    memory_free(object);
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)
{
    FRL_PINNED(acl_event) *own = NULL;
    FRL_AUTO(acl_stream) *queue = NULL;
    FRL_AUTO(relay) *relay = NULL;

    ACL_TRY(pin_with_stream(event, stream, &own, &queue));
    ACL_TRY_CORE(MEMORY_NEW(relay, 1));
    object_init(&relay->job.object, relay_destroy);
    relay->job.execute = relay_execute;
    relay->probe = latest_probe(own);
    ACL_TRY_CORE(frl_stream_wait_event(queue->core, own->core));
    return acl_submit(queue, &relay->job);
}

aclError aclrtSynchronizeEvent(aclrtEvent event)
{
    FRL_PINNED(acl_event) *own = NULL;

    ACL_TRY(acl_pin(&event_kind, event, &own));
    FRL_AUTO(acl_job) *probe = latest_probe(own);

    ACL_TRY_CORE(frl_event_wait(own->core, FRL_FOREVER));
    return acl_check_probe(probe);
}

static aclError query(aclrtEvent event, bool *is_complete)
{
    FRL_PINNED(acl_event) *own = NULL;

    ACL_TRY(acl_pin(&event_kind, event, &own));
    FRL_AUTO(acl_job) *probe = latest_probe(own);
    const frl_status status = frl_event_query(own->core);

    *is_complete = status == FRL_OK && (own->is_recorded || own->starts_complete);
    if (status == FRL_NOT_READY)
        return ACL_SUCCESS;
    ACL_TRY_CORE(status);
    return acl_check_probe(probe);
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status)
{
    bool is_complete = false;

    ACL_REQUIRE(status);
    ACL_TRY(query(event, &is_complete));
    *status =
        is_complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
    return ACL_SUCCESS;
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status)
{
    bool is_complete = false;

    ACL_REQUIRE(status);
    ACL_TRY(query(event, &is_complete));
    *status = is_complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
    return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float *milliseconds, aclrtEvent start, aclrtEvent end)
{
    FRL_PINNED(acl_event) *first = NULL;
    FRL_PINNED(acl_event) *last = NULL;
    double seconds = 0;

    ACL_REQUIRE(milliseconds);
    ACL_TRY(acl_pin(&event_kind, start, &first));
    ACL_TRY(acl_pin(&event_kind, end, &last));
    if (frl_event_elapsed(first->core, last->core, &seconds) != FRL_OK)
        return acl_note(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID);
    ACL_CHECK(seconds >= 0, ACL_ERROR_RT_EVENT_TIMESTAMP_REVERSAL,
              "`end` was reached before `start`");
    *milliseconds = (float)(seconds * 1e3);
    return ACL_SUCCESS;
}
