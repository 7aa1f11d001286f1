/* The plain jobs of a stream: copies and callbacks. */
#include "api/stream.h"
#include "api/tensor_handle.h"

struct copy_job {
    struct job job;
    struct tensor *source;
    struct tensor *destination;
};

static frl_status copy_execute(struct job *job, frl_status pending)
{
    const struct copy_job *copy = (const struct copy_job *)job;

    return pending == FRL_OK ? tensor_assign(copy->destination, copy->source) : FRL_OK;
}

static void copy_destroy(struct object *object)
{
    object_drop(((struct copy_job *)object)->source);
    object_drop(((struct copy_job *)object)->destination);
    memory_free(object);
}

frl_status frl_stream_copy(frl_stream stream, frl_tensor source, frl_tensor destination)
{
    FRL_AUTO(copy_job) *copy = NULL;

    FRL_TRY(MEMORY_NEW(copy, 1));
    job_init(&copy->job, copy_execute, copy_destroy);
    FRL_TRY(handle_retain(&tensor_kind, source.id, &copy->source));
    FRL_TRY(handle_retain(&tensor_kind, destination.id, &copy->destination));
    FRL_TRY(tensor_check_writable(copy->destination, copy->source));
    return stream_submit(stream, &FRL_MOVE(copy)->job);
}

struct call_job {
    struct job job;
    void (*callback)(void *context, frl_status status);
    void *context;
};

static frl_status call_execute(struct job *job, frl_status pending)
{
    const struct call_job *call = (const struct call_job *)job;

    call->callback(call->context, pending);
    return FRL_OK;
}

frl_status frl_stream_call(frl_stream stream, void (*callback)(void *context, frl_status status),
                           void *context)
{
    struct call_job *call = NULL;

    FRL_REQUIRE(callback);
    FRL_TRY(MEMORY_NEW(call, 1));
    job_init(&call->job, call_execute, object_free);
    call->callback = callback;
    call->context = context;
    return stream_submit(stream, &call->job);
}
