/* Joining and leaving groups. */
#include "comm/comm.h"
#include "comm/exchange.h"
#include "comm/request.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "api/plugin.h"
#include "base/sized.h"
#include "base/sync.h"

static void comm_destroy(struct object *object)
{
    struct comm *comm = (struct comm *)object;
    const bool inherited = comm->generation != process_generation();
    char reason[REASON_BYTES];

    if (comm->link)
        comm->device->accelerator->links->close(comm->link);
    if (comm->transport && !inherited) {
        snprintf(reason, sizeof reason, "rank %d has released its communicator",
                 comm->transport->rank);
        comm->transport->calls->leave(comm->transport, reason);
    }
    if (comm->transport)
        comm->transport->calls->destroy(comm->transport, inherited);
    object_drop(comm->device);
    memory_free(comm->traffic);
    memory_free(comm->part);
    memory_free(comm->messages);
    memory_free(comm->unread);
    memory_free(comm);
}

static void comm_released(struct object *object)
{
    struct comm *comm = (struct comm *)object;

    comm->released = true;
    if (comm->generation == process_generation())
        comm->transport->calls->wake(comm->transport);
}

const struct handle_kind comm_kind = {
    .name = "communicator", .tag = TAG_COMM, .released = comm_released};

static frl_status comm_create(const frl_comm_options *options, struct comm **out)
{
    const double join_seconds = 120, silent_seconds = 1800;

    FRL_TRY(MEMORY_NEW(*out, 1));
    struct comm *comm = *out;
    frl_comm_options *own = &comm->options;

    object_init(&comm->object, comm_destroy);
    comm->generation = process_generation();
    FRL_TRY(sized_read(options, own, sizeof *own));
    FRL_TRY(check_timeout(own->join_timeout_seconds));
    FRL_TRY(check_timeout(own->timeout_seconds));
    own->join_timeout_seconds =
        own->join_timeout_seconds == 0 ? join_seconds : own->join_timeout_seconds;
    own->timeout_seconds = own->timeout_seconds == 0 ? silent_seconds : own->timeout_seconds;
    if (own->device.id)
        FRL_TRY(device_retain(own->device, &comm->device));
    if (comm->device && !comm->device->accelerator)
        object_drop(FRL_MOVE(comm->device));
    return FRL_OK;
}

static frl_status make_room(struct comm *comm, int size)
{
    FRL_TRY(MEMORY_NEW(comm->traffic, size));
    FRL_TRY(MEMORY_NEW(comm->part, size));
    FRL_TRY(MEMORY_NEW(comm->messages, size));
    return MEMORY_NEW(comm->unread, size);
}

/* Rank 0 broadcasts its link's id, or only a byte if it has no accelerator: so the ranks also find
 * out whether all are on the same kind of device. */
static frl_status greet(struct comm *comm)
{
    const struct backend *accelerator = comm->device ? comm->device->accelerator : NULL;
    char id[DEVICE_LINK_ID_BYTES] = {0};
    const struct span span = {id, accelerator ? sizeof id : 1};
    struct collective c = {.traffic = comm->traffic};

    request_outline(comm, &(struct request){COLLECTIVE_BROADCAST, .source = -1}, &c);
    c.dtype = FRL_UINT8;
    c.digest = span.bytes;
    c.traffic[0].in = span;
    for (int peer = 0; c.rank == 0 && peer < c.size; peer++)
        c.traffic[peer].out = span;
    if (accelerator && c.rank == 0)
        FRL_TRY(accelerator->links->create_id(accelerator, id));
    frl_status status = comm_exchange(comm, &c);

    FRL_CHECK(status != FRL_INVALID_ARGUMENT, status,
              "some ranks joined with a GPU, and some without");
    if (status != FRL_OK || !accelerator)
        return status;
    FRL_TRY(accelerator->links->join(accelerator, id, c.rank, c.size, &comm->link));
    comm->current = comm->collectives + 1;
    return comm_await_link(comm);
}

static frl_status finish_joining(struct comm *comm, frl_comm *out)
{
    const double timeout = comm->options.timeout_seconds;

    comm->options.timeout_seconds = comm->options.join_timeout_seconds;
    frl_status status = greet(comm);

    comm->options.timeout_seconds = timeout;
    if (status == FRL_OK)
        status = handle_create(&comm_kind, comm, &out->id);
    return status == FRL_OK ? FRL_OK : comm_break(comm, status);
}

frl_status frl_comm_join(const frl_comm_id *id, int32_t rank, int32_t rank_count,
                         const frl_comm_options *options, frl_comm *out)
{
    FRL_AUTO(comm) *comm = NULL;

    FRL_REQUIRE(id);
    FRL_REQUIRE(out);
    FRL_CHECK(rank_count >= 1 && rank_count <= MOST_LOCAL_RANKS, FRL_INVALID_ARGUMENT,
              "a local group has 1 to %d ranks, not %d", MOST_LOCAL_RANKS, rank_count);
    FRL_CHECK(rank >= 0 && rank < rank_count, FRL_INVALID_ARGUMENT, "a group of %d has no rank %d",
              rank_count, rank);
    FRL_TRY(comm_create(options, &comm));
    FRL_TRY(make_room(comm, rank_count));
    FRL_TRY(local_join(id, rank, rank_count, &comm->options, &comm->transport),
            "joining as rank %d of %d", rank, rank_count);
    return finish_joining(comm, out);
}

static frl_status open_mpi(struct comm *comm)
{
    char path[PATH_MAX], reason[REASON_BYTES] = "its plug-in has no entry point";

    plugin_path("libferrule_mpi.so", path, sizeof path);
    /* Global, since MPI's own components look its symbols up there. */
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);

    FRL_CHECK(library, FRL_DEVICE_UNAVAILABLE,
              "this process runs under mpirun, but Ferrule's MPI plug-in was not found (%s). "
              "Install libopenmpi-dev, and build Ferrule from source (for Python, with "
              "`pip install .`)",
              dlerror());
    mpi_open_function open_transport = (mpi_open_function)dlsym(library, "frl_private_mpi_open");

    comm->transport =
        open_transport ? open_transport(FERRULE_VERSION, comm->options.join_timeout_seconds, reason)
                       : NULL;
    dlclose(library);
    FRL_CHECK(comm->transport, FRL_DEVICE_UNAVAILABLE, "MPI: %s", reason);
    return FRL_OK;
}

frl_status frl_comm_join_world(const frl_comm_options *options, frl_comm *out)
{
    FRL_AUTO(comm) *comm = NULL;
    const struct launch launch = launch_find();
    frl_comm_id id;

    FRL_REQUIRE(out);
    if (!launch.serves_mpi) {
        FRL_TRY(launch_check(launch, 1));
        FRL_TRY(frl_comm_create_id(&id));
        return frl_comm_join(&id, 0, 1, options, out);
    }
    FRL_TRY(comm_create(options, &comm));
    FRL_TRY(open_mpi(comm));
    FRL_TRY(launch_check(launch, comm->transport->size));
    FRL_TRY(make_room(comm, comm->transport->size));
    return finish_joining(comm, out);
}

frl_status frl_comm_release(frl_comm comm)
{
    return handle_release(&comm_kind, comm.id);
}

frl_status frl_comm_get_info(frl_comm handle, frl_comm_info *out)
{
    FRL_PINNED(comm) *comm = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&comm_kind, handle.id, &comm));
    const struct transport *transport = comm->transport;
    frl_comm_info info = {.size = sizeof info,
                          .rank = transport->rank,
                          .rank_count = transport->size,
                          .transport = transport->calls->name,
                          .broken = comm->broken};

    return sized_write(&info, sizeof info, out);
}
