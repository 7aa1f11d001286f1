/* Streams, their jobs and their errors. */
#include "compat/acl/runtime/stream.h"

/* How long a stream that is being dropped may take over the job that it has begun. */
#define GRACE_SECONDS 2.0

/* The status under which the core holds the failure of one of this layer's jobs. */
#define OWN_FAILURE FRL_CANCELLED

static const struct handle_kind stream_kind = {.name = "stream", .tag = TAG_ACL_STREAM};

static void stream_destroy(struct object *object)
{
    struct acl_stream *stream = (struct acl_stream *)object;

    frl_stream_release(stream->core);
    if (stream->predictor.id)
        frl_predictor_release(stream->predictor);
    object_drop(stream->device);
    memory_free(object);
}

static aclError create(const struct context *context, uint64_t *out)
{
    FRL_AUTO(acl_stream) *stream = NULL;

    ACL_TRY_CORE(MEMORY_NEW(stream, 1));
    object_init(&stream->object, stream_destroy);
    stream->context = context->serial;
    stream->device = object_retain(context->device);
    stream->device_id = context->device_id;
    ACL_TRY_CORE(frl_stream_create(context->device->core, &stream->core));
    return acl_from(handle_create(&stream_kind, stream, out));
}

aclError aclrtCreateStream(aclrtStream *stream)
{
    FRL_AUTO(context) *context = NULL;
    uint64_t id = 0;

    ACL_REQUIRE(stream);
    ACL_TRY(acl_current_context(&context));
    ACL_TRY(create(context, &id));
    *stream = pointer_of(id);
    return ACL_SUCCESS;
}

aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flag)
{
    return aclrtCreateStream(stream);
}

aclError acl_stream_retain(aclrtStream handle, struct acl_stream **out)
{
    FRL_AUTO(context) *context = NULL;
    uint64_t none = 0, made = 0;

    if (handle)
        return acl_retain(&stream_kind, handle, out);
    ACL_TRY(acl_current_context(&context));
    if (context->default_stream == 0) {
        ACL_TRY(create(context, &made));
        if (!atomic_compare_exchange_strong(&context->default_stream, &none, made))
            handle_release(&stream_kind, made);
    }
    return acl_retain(&stream_kind, pointer_of(context->default_stream), out);
}

aclError aclrtCtxGetCurrentDefaultStream(aclrtStream *stream)
{
    FRL_AUTO(acl_stream) *own = NULL;

    ACL_REQUIRE(stream);
    ACL_TRY(acl_stream_retain(NULL, &own));
    *stream = pointer_of(handle_id(own));
    return ACL_SUCCESS;
}

aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode)
{
    FRL_AUTO(acl_stream) *own = NULL;

    ACL_CHECK(mode <= ACL_STOP_ON_FAILURE, ACL_ERROR_INVALID_PARAM,
              "there is no failure mode %" PRIu64, mode);
    ACL_TRY(acl_stream_retain(stream, &own));
    own->continues = mode == ACL_CONTINUE_ON_FAILURE;
    return ACL_SUCCESS;
}

aclError acl_find_stream(aclrtStream handle, frl_stream *out)
{
    FRL_AUTO(acl_stream) *stream = NULL;

    ACL_TRY(acl_stream_retain(handle, &stream));
    *out = stream->core;
    return ACL_SUCCESS;
}

/* The core's stream holds every error, so that one of ours stops its collectives too. */
static void run_job(void *context, frl_status pending)
{
    FRL_AUTO(acl_job) *job = context;
    FRL_AUTO(acl_stream) *stream = job->stream;
    const aclError own = pending == OWN_FAILURE ? stream->error : ACL_SUCCESS;

    job->earlier_error = own ? own : acl_code_of(pending);
    if (!job->execute || stream->is_abandoned ||
        (pending != FRL_OK && !job->outlasts_failure && !stream->continues))
        return;
    const aclError error = job->execute(job);

    if (error != ACL_SUCCESS && pending == FRL_OK) {
        stream->error = error;
        frl_stream_fail(stream->core, OWN_FAILURE, frl_last_error());
    }
}

aclError acl_submit(struct acl_stream *stream, struct acl_job *job)
{
    job->stream = object_retain(stream);
    const frl_status status = frl_stream_call(stream->core, run_job, object_retain(job));

    if (status != FRL_OK) {
        object_drop(stream);
        object_drop(job);
    }
    return acl_from(status);
}

aclError acl_submit_probe(struct acl_stream *stream, struct acl_job **out)
{
    FRL_AUTO(acl_job) *probe = NULL;

    ACL_TRY_CORE(MEMORY_NEW(probe, 1));
    object_init(&probe->object, object_free);
    ACL_TRY(acl_submit(stream, probe));
    *out = FRL_MOVE(probe);
    return ACL_SUCCESS;
}

aclError acl_check_probe(const struct acl_job *probe)
{
    const aclError error = probe ? probe->earlier_error : ACL_SUCCESS;

    ACL_CHECK(error == ACL_SUCCESS, error,
              "an earlier job has failed. aclrtSynchronizeStream on its stream tells how");
    return ACL_SUCCESS;
}

/* Unlike the core's wait, this leaves the stream's error for later. */
static frl_status await_end(const struct acl_stream *stream)
{
    frl_event end = {0};

    FRL_TRY(frl_event_create(&end));
    frl_status status = frl_event_record(end, stream->core);

    if (status == FRL_OK)
        status = frl_event_wait(end, FRL_FOREVER);
    frl_event_release(end);
    return status;
}

aclError acl_run_after_queued(struct acl_stream *stream, struct acl_job *job)
{
    FRL_AUTO(acl_job) *probe = NULL;

    ACL_TRY(acl_check_may_wait(stream));
    ACL_TRY(acl_submit_probe(stream, &probe));
    ACL_TRY_CORE(await_end(stream));
    ACL_TRY(acl_check_probe(probe));
    return job->execute(job);
}

static aclError synchronize(struct acl_stream *stream, double seconds, bool *is_done)
{
    frl_status status = frl_stream_query(stream->core);

    if (status == FRL_NOT_READY && seconds != 0) {
        ACL_TRY(acl_check_may_wait(stream));
        status = frl_stream_wait(stream->core, seconds);
    }
    *is_done = status != FRL_NOT_READY;
    if (!*is_done)
        return ACL_SUCCESS;
    const aclError own =
        status == OWN_FAILURE ? atomic_exchange(&stream->error, ACL_SUCCESS) : ACL_SUCCESS;

    return own ? acl_note(own) : acl_from(status);
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds)
{
    FRL_AUTO(acl_stream) *own = NULL;
    bool is_done = false;

    ACL_CHECK(milliseconds >= -1, ACL_ERROR_RT_PARAM_INVALID, "a timeout cannot be %" PRId32,
              milliseconds);
    ACL_TRY(acl_stream_retain(stream, &own));
    ACL_TRY(synchronize(own, milliseconds < 0 ? FRL_FOREVER : milliseconds * 1e-3, &is_done));
    ACL_CHECK(is_done, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
              "the stream is not done after %" PRId32 " ms", milliseconds);
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
    return aclrtSynchronizeStreamWithTimeout(stream, -1);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus *status)
{
    FRL_AUTO(acl_stream) *own = NULL;
    bool is_done = false;

    ACL_REQUIRE(status);
    ACL_TRY(acl_stream_retain(stream, &own));
    const aclError error = synchronize(own, 0, &is_done);

    *status = is_done ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
    return error;
}

struct device_wait {
    int32_t device_id;
    aclError error;
};

static void synchronize_if_on_device(void *object, void *context)
{
    struct device_wait *wait = context;
    bool is_done = false;

    if (((struct acl_stream *)object)->device_id != wait->device_id)
        return;
    const aclError error = synchronize(object, FRL_FOREVER, &is_done);

    wait->error = wait->error ? wait->error : error;
}

aclError aclrtSynchronizeDevice(void)
{
    struct device_wait wait = {0};

    ACL_TRY(aclrtGetDevice(&wait.device_id));
    handle_visit(&stream_kind, synchronize_if_on_device, &wait);
    return wait.error;
}

static void abandon(struct acl_stream *stream)
{
    stream->is_abandoned = true;
    acl_unsubscribe(stream);
}

aclError aclrtDestroyStream(aclrtStream stream)
{
    FRL_AUTO(acl_stream) *own = NULL;
    bool is_done = false;

    ACL_TRY(acl_retain(&stream_kind, stream, &own));
    ACL_TRY(acl_check_may_wait(own));
    const aclError error = synchronize(own, FRL_FOREVER, &is_done);
    const aclError of_callbacks = acl_await_reports(own);

    abandon(own);
    ACL_TRY(acl_release(&stream_kind, stream));
    return error ? error : of_callbacks;
}

aclError aclrtDestroyStreamForce(aclrtStream stream)
{
    FRL_AUTO(acl_stream) *own = NULL;

    ACL_TRY(acl_retain(&stream_kind, stream, &own));
    ACL_TRY(acl_release(&stream_kind, stream));
    abandon(own);
    /* Wakes those who wait for it. */
    frl_stream_release(own->core);
    return ACL_SUCCESS;
}

static void destroy_if_in_context(void *object, void *context)
{
    if (((struct acl_stream *)object)->context == *(uint64_t *)context)
        aclrtDestroyStream(pointer_of(handle_id(object)));
}

void acl_finish_streams(uint64_t context)
{
    handle_visit(&stream_kind, destroy_if_in_context, &context);
}

static void abandon_each(void *object, void *context)
{
    abandon(object);
}

static void release_when_idle(void *object, void *context)
{
    const struct acl_stream *stream = object;

    frl_stream_wait(stream->core, (double)max64(*(int64_t *)context - clock_now(), 0) * 1e-9);
    frl_stream_release(stream->core);
    handle_release(&stream_kind, handle_id(object));
}

void acl_release_streams(void)
{
    int64_t deadline = deadline_after(GRACE_SECONDS);

    /* All first, since one may be waiting for another's event. */
    handle_visit(&stream_kind, abandon_each, NULL);
    handle_visit(&stream_kind, release_when_idle, &deadline);
}
