/* Moving spans in one copy. A sender tells the address, and waits until the receiver has answered
 * whether it could read there. A rank that gives up meanwhile has left before its call returns, so
 * the transport can tell a reader that what it read may not be the data. */
#include <string.h>

#include "comm/comm.h"

/* The message is an address; an answer repeats it, or is NULL for no. */
static frl_status tell(struct comm *comm, int peer, const void *address)
{
    char *room = NULL;

    FRL_TRY(comm_reserve(comm, peer, &room));
    memcpy(room, &address, sizeof address);
    comm->transport->calls->post(comm->transport, peer, sizeof address);
    return FRL_OK;
}

static frl_status hear(struct comm *comm, int peer, const void **address)
{
    FRL_TRY(comm_peek(comm, peer));
    memcpy(address, comm->messages[peer], sizeof *address);
    comm->transport->calls->consume(comm->transport, peer);
    return FRL_OK;
}

/* In an all-to-all in place, only pieces that take turns leave before they are overwritten. */
static bool is_in_place(const struct traffic *traffic)
{
    return traffic->out.data == traffic->in.data;
}

static frl_status fetch(struct comm *comm, int peer, struct traffic *traffic)
{
    struct transport *transport = comm->transport;
    const void *address = NULL;

    FRL_TRY(hear(comm, peer, &address));
    if (!address || is_in_place(traffic) ||
        !transport->calls->read(transport, peer, address, traffic->in.data, traffic->in.bytes))
        return tell(comm, peer, NULL);
    traffic->in = (struct span){0};
    return tell(comm, peer, address);
}

frl_status comm_move_directly(struct comm *comm, struct traffic *traffic)
{
    const int rank = comm->transport->rank, size = comm->transport->size;
    struct traffic *own = &traffic[rank];
    const void *answer = NULL;

    for (int peer = 0; peer < size; peer++) {
        if (traffic[peer].takes_part && traffic[peer].out.bytes > 0)
            FRL_TRY(tell(comm, peer, is_in_place(&traffic[peer]) ? NULL : traffic[peer].out.data));
    }
    /* Each rank starts with its neighbour, so that not all read one process at once. */
    for (int peer = (rank + 1) % size; peer != rank; peer = (peer + 1) % size) {
        if (traffic[peer].takes_part && traffic[peer].in.bytes > 0)
            FRL_TRY(fetch(comm, peer, &traffic[peer]));
    }
    /* While the answers are on their way. */
    if (own->in.bytes > 0 && own->out.bytes > 0 && !is_in_place(own))
        memcpy(own->in.data, own->out.data, own->in.bytes);
    *own = (struct traffic){0};
    for (int peer = 0; peer < size; peer++) {
        if (!traffic[peer].takes_part || traffic[peer].out.bytes == 0)
            continue;
        FRL_TRY(hear(comm, peer, &answer));
        if (answer)
            traffic[peer].out = (struct span){0};
    }
    return FRL_OK;
}
