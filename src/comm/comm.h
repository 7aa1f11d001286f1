/* A communicator, how it finds its launcher, and how it waits. */
#ifndef FRL_COMM_COMM_H
#define FRL_COMM_COMM_H

#include "api/device.h"
#include "backend/collective.h"
#include "comm/transport.h"

/* How the two ways to move large spans have fared. All zeros has tried neither. */
struct ways {
    float costs[2]; /* in nanoseconds a byte: directly, and through the rings */
    bool prefers_rings;
    int streak; /* stretches since the way changed */
    float term; /* the streak after which the other is tried */
};

enum {
    SIZE_CLASSES = 12
};

struct comm {
    struct object object;
    struct transport *transport;
    frl_comm_options options;
    struct device *device; /* NULL unless it has an accelerator */
    uint32_t generation;
    _Atomic bool released, in_use;
    _Atomic int64_t queued;
    _Atomic frl_status broken;
    _Atomic frl_status abandoned; /* the next operation is to break it */

    /* For whoever has `in_use`. */
    struct device_link *link;
    char breakage[REASON_BYTES];
    uint64_t collectives;           /* begun so far */
    uint64_t current;               /* the number of the one under way; 0 for a pairwise call */
    struct ways ways[SIZE_CLASSES]; /* by the longest span, in powers of two */
    /* By rank. */
    struct traffic *traffic;
    struct traffic *part; /* what is being moved of a large collective */
    const char **messages;
    uint64_t *unread; /* envelopes of the calls that this rank refused */
};

extern const struct handle_kind comm_kind;

/* ---- launcher.c ---- */

struct launch {
    const char *name;    /* NULL if there is no launcher */
    int64_t least_count; /* of the processes that it has started */
    bool serves_mpi;     /* one kind of MPI or another */
};

struct launch launch_find(void);

/* Fails if this process would work alone, as would each of the others that it was started with. */
frl_status launch_check(struct launch launch, int group_size);

/* ---- wait.c ---- */

/* Marks it broken with this thread's last error, and tells the peers. Returns `status`. */
frl_status comm_break(struct comm *comm, frl_status status);

/* The state of one wait. All zeros starts it. */
struct patience {
    int64_t polls, since, checked;
};

/* Fails if waiting should end: the handle is released, time is up, the caller stops, or a rank is
 * gone. */
frl_status comm_check(struct comm *comm, int peer, struct patience *patience);

enum awaited {
    AWAIT_MESSAGE,
    AWAIT_ROOM,
    AWAIT_FLUSH
};

frl_status comm_wait_for(struct comm *comm, int peer, enum awaited awaited, void **out);

static inline frl_status comm_reserve(struct comm *comm, int peer, char **out)
{
    void *room = comm->transport->calls->reserve(comm->transport, peer);

    FRL_TRY(room ? FRL_OK : comm_wait_for(comm, peer, AWAIT_ROOM, &room));
    *out = room;
    return FRL_OK;
}

/* Into comm->messages[peer]. */
static inline frl_status comm_peek(struct comm *comm, int peer)
{
    void *message = (void *)comm->transport->calls->peek(comm->transport, peer);

    FRL_TRY(message ? FRL_OK : comm_wait_for(comm, peer, AWAIT_MESSAGE, &message));
    comm->messages[peer] = message;
    return FRL_OK;
}

#endif
