/* The public operations, blocking or queued. Whatever goes wrong on this rank, its peers are told.
 */
#include <stdio.h>
#include <time.h>

#include "api/stream.h"
#include "api/tensor_handle.h"
#include "base/sync.h"
#include "comm/exchange.h"
#include "comm/request.h"

static frl_status comm_pin(frl_comm handle, struct comm **out)
{
    FRL_TRY(handle_pin(&comm_kind, handle.id, out));
    FRL_CHECK((*out)->generation == process_generation(), FRL_DEVICE_UNAVAILABLE,
              "the communicator was inherited through fork. Release it, and join with another id");
    const struct transport *transport = (*out)->transport;

    FRL_CHECK(!transport->is_bound || pthread_equal(transport->thread, pthread_self()),
              FRL_UNSUPPORTED, "this thread cannot use the communicator: " BOUND_MPI_ADVICE);
    return FRL_OK;
}

static bool try_use(struct comm *comm)
{
    return !atomic_exchange_explicit(&comm->in_use, true, memory_order_acquire);
}

static void end_use(struct comm **comm)
{
    atomic_store_explicit(&(*comm)->in_use, false, memory_order_release);
}

/* After try_use has succeeded. */
#define USE_SCOPE(used) __attribute__((cleanup(end_use), unused)) struct comm *in_use_ = (used)

static frl_status check_usable(struct comm *comm)
{
    const frl_status broken = comm->broken ? comm->broken : comm->abandoned;

    if (!comm->broken && broken)
        comm_break(comm, FRL_FAIL(broken, "an operation could not be queued behind others"));
    FRL_CHECK(!comm->released, FRL_STALE_HANDLE, "the communicator has been released");
    FRL_CHECK(!broken, broken, "the communicator is broken: %s", comm->breakage);
    return FRL_OK;
}

/* Passes this thread's last error on to the peers, and keeps it. */
static frl_status refuse(struct comm *comm, const struct collective *collective, frl_status status)
{
    struct saved_error error;

    error_save(&error);
    comm_refuse(comm, collective, error.message);
    return error_restore(&error, status);
}

static frl_status resolve_and_execute(struct comm *comm, const struct request *request)
{
    FRL_PINNED(tensor) *send = NULL;
    FRL_PINNED(tensor) *receive = NULL;
    struct collective collective = {.traffic = comm->traffic};
    frl_status status =
        request->send.id ? handle_pin(&tensor_kind, request->send.id, &send) : FRL_OK;

    request_outline(comm, request, &collective);
    if (status == FRL_OK && request->receive.id)
        status = handle_pin(&tensor_kind, request->receive.id, &receive);
    if (status == FRL_OK)
        status = request_resolve(comm, request, send, receive, &collective);
    return status == FRL_OK ? comm_execute(comm, &collective) : refuse(comm, &collective, status);
}

static frl_status run_now(struct comm *comm, const struct request *request)
{
    FRL_CHECK(comm->queued == 0 && try_use(comm), FRL_BUSY,
              "the communicator has another operation under way");
    USE_SCOPE(comm);
    FRL_TRY(check_usable(comm));
    return resolve_and_execute(comm, request);
}

struct collective_job {
    struct job job;
    struct comm *comm;
    struct tensor *send, *receive;
    struct collective collective;
    char refusal[REASON_BYTES]; /* if its arguments were bad */
    struct traffic traffic[];
};

static frl_status job_execute(struct job *job, frl_status pending)
{
    struct collective_job *own = (struct collective_job *)job;
    struct comm *comm = own->comm;

    /* Only a job on another stream can be in the way. */
    while (!try_use(comm))
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    USE_SCOPE(comm);
    frl_status status = check_usable(comm);

    if (status == FRL_OK && (*own->refusal || pending != FRL_OK))
        status = comm_refuse(comm, &own->collective,
                             *own->refusal ? own->refusal : "a job before it on its stream failed");
    else if (status == FRL_OK)
        status = comm_execute(comm, &own->collective);
    FRL_TRY(status, "%s", collective_name(own->collective.kind));
    return FRL_OK;
}

static void job_destroy(struct object *object)
{
    struct collective_job *job = (struct collective_job *)object;

    job->comm->queued--;
    object_drop(job->comm);
    object_drop(job->send);
    object_drop(job->receive);
    memory_free(job);
}

/* With jobs ahead of it, a refusal would come out of turn: the next of them breaks the group
 * instead. */
static frl_status refuse_unqueued(struct comm *comm, const struct request *request,
                                  frl_status status)
{
    struct collective collective = {.traffic = comm->traffic};

    if (comm->queued > 0 || !try_use(comm)) {
        comm->abandoned = status;
        /* Unless they have all just ended. */
        if (!try_use(comm))
            return status;
    }
    USE_SCOPE(comm);
    if (comm->broken || comm->abandoned)
        return comm_break(comm, status);
    request_outline(comm, request, &collective);
    return refuse(comm, &collective, status);
}

static frl_status queue(struct comm *comm, const struct request *request, frl_stream stream)
{
    if (comm->transport->is_bound)
        return refuse_unqueued(
            comm, request, FRL_FAIL(FRL_UNSUPPORTED, "no stream can be used: " BOUND_MPI_ADVICE));
    struct collective_job *job =
        memory_zeroed(1, sizeof *job + (size_t)comm->transport->size * sizeof *job->traffic);

    if (!job)
        return refuse_unqueued(comm, request, FRL_OUT_OF_MEMORY);
    job_init(&job->job, job_execute, job_destroy);
    job->comm = object_retain(comm);
    comm->queued++;
    job->collective.traffic = job->traffic;
    request_outline(comm, request, &job->collective);
    frl_status status =
        request->send.id ? handle_retain(&tensor_kind, request->send.id, &job->send) : FRL_OK;

    if (status == FRL_OK && request->receive.id)
        status = handle_retain(&tensor_kind, request->receive.id, &job->receive);
    if (status == FRL_OK)
        status = request_resolve(comm, request, job->send, job->receive, &job->collective);
    if (status != FRL_OK)
        snprintf(job->refusal, sizeof job->refusal, "%s", frl_last_error());
    frl_status submitted = stream_submit(stream, &job->job);

    return submitted == FRL_OK ? status : refuse_unqueued(comm, request, submitted);
}

static frl_status call(frl_comm handle, frl_stream stream, const struct request *request)
{
    FRL_PINNED(comm) *comm = NULL;

    FRL_TRY(comm_pin(handle, &comm));
    FRL_TRY(stream.id ? queue(comm, request, stream) : run_now(comm, request), "%s",
            collective_name(request->kind));
    return FRL_OK;
}

frl_status frl_comm_refuse(frl_comm handle, const char *reason)
{
    FRL_PINNED(comm) *comm = NULL;

    FRL_TRY(comm_pin(handle, &comm));
    FRL_CHECK(comm->queued == 0 && try_use(comm), FRL_BUSY,
              "the communicator has another operation under way");
    USE_SCOPE(comm);
    struct collective collective = {.traffic = comm->traffic};

    FRL_TRY(check_usable(comm));
    request_outline(comm, &(struct request){COLLECTIVE_BARRIER}, &collective);
    return comm_refuse(comm, &collective, reason ? reason : "it gave no reason");
}

/* A rank that a caller names. -1 would mean none, so what is negative becomes too large. */
static int named(int32_t rank)
{
    return rank < 0 ? INT32_MAX : rank;
}

frl_status frl_comm_barrier(frl_comm comm, frl_stream stream)
{
    return call(comm, stream, &(struct request){COLLECTIVE_BARRIER, .root = -1});
}

frl_status frl_comm_broadcast(frl_comm comm, frl_tensor tensor, int32_t root, frl_stream stream)
{
    return call(comm, stream,
                &(struct request){COLLECTIVE_BROADCAST, tensor, tensor, .root = root});
}

frl_status frl_comm_scatter(frl_comm comm, frl_tensor send, frl_tensor receive, int32_t root,
                            frl_stream stream)
{
    return call(comm, stream, &(struct request){COLLECTIVE_SCATTER, send, receive, .root = root});
}

frl_status frl_comm_all_gather(frl_comm comm, frl_tensor send, frl_tensor receive,
                               frl_stream stream)
{
    return call(comm, stream, &(struct request){COLLECTIVE_ALL_GATHER, send, receive, .root = -1});
}

frl_status frl_comm_all_gather_v(frl_comm comm, frl_tensor send, frl_tensor receive,
                                 const uint64_t *counts, const uint64_t *displacements,
                                 frl_stream stream)
{
    return call(comm, stream,
                &(struct request){.kind = COLLECTIVE_ALL_GATHER_V,
                                  .send = send,
                                  .receive = receive,
                                  .receive_counts = counts,
                                  .receive_displacements = displacements,
                                  .root = -1});
}

frl_status frl_comm_all_reduce(frl_comm comm, frl_tensor send, frl_tensor receive,
                               frl_reduction reduction, frl_stream stream)
{
    return call(comm, stream,
                &(struct request){COLLECTIVE_ALL_REDUCE, send, receive, .reduction = reduction,
                                  .root = -1});
}

frl_status frl_comm_reduce(frl_comm comm, frl_tensor send, frl_tensor receive,
                           frl_reduction reduction, int32_t root, frl_stream stream)
{
    return call(
        comm, stream,
        &(struct request){COLLECTIVE_REDUCE, send, receive, .reduction = reduction, .root = root});
}

frl_status frl_comm_reduce_scatter(frl_comm comm, frl_tensor send, frl_tensor receive,
                                   frl_reduction reduction, frl_stream stream)
{
    return call(comm, stream,
                &(struct request){COLLECTIVE_REDUCE_SCATTER, send, receive, .reduction = reduction,
                                  .root = -1});
}

frl_status frl_comm_reduce_scatter_v(frl_comm comm, frl_tensor send, const uint64_t *counts,
                                     const uint64_t *displacements, frl_tensor receive,
                                     frl_reduction reduction, frl_stream stream)
{
    return call(comm, stream,
                &(struct request){.kind = COLLECTIVE_REDUCE_SCATTER_V,
                                  .send = send,
                                  .receive = receive,
                                  .send_counts = counts,
                                  .send_displacements = displacements,
                                  .reduction = reduction,
                                  .root = -1});
}

frl_status frl_comm_all_to_all(frl_comm comm, frl_tensor send, frl_tensor receive,
                               frl_stream stream)
{
    return call(comm, stream, &(struct request){COLLECTIVE_ALL_TO_ALL, send, receive, .root = -1});
}

frl_status frl_comm_all_to_all_v(frl_comm comm, frl_tensor send, const uint64_t *send_counts,
                                 const uint64_t *send_displacements, frl_tensor receive,
                                 const uint64_t *receive_counts,
                                 const uint64_t *receive_displacements, frl_stream stream)
{
    return call(comm, stream,
                &(struct request){.kind = COLLECTIVE_ALL_TO_ALL_V,
                                  .send = send,
                                  .receive = receive,
                                  .send_counts = send_counts,
                                  .send_displacements = send_displacements,
                                  .receive_counts = receive_counts,
                                  .receive_displacements = receive_displacements,
                                  .root = -1});
}

frl_status frl_comm_send(frl_comm comm, frl_tensor tensor, int32_t destination, frl_stream stream)
{
    return call(
        comm, stream,
        &(struct request){COLLECTIVE_PAIRWISE, tensor, .root = named(destination), .source = -1});
}

frl_status frl_comm_receive(frl_comm comm, frl_tensor tensor, int32_t source, frl_stream stream)
{
    return call(comm, stream,
                &(struct request){COLLECTIVE_PAIRWISE, .receive = tensor, .root = -1,
                                  .source = named(source)});
}

frl_status frl_comm_send_receive(frl_comm comm, frl_tensor send, int32_t destination,
                                 frl_tensor receive, int32_t source, frl_stream stream)
{
    return call(comm, stream,
                &(struct request){COLLECTIVE_PAIRWISE, send, receive, .root = named(destination),
                                  .source = named(source)});
}
