/* Moving spans in one copy. A sender tells the address, and waits until the receiver has answered
 * whether it could read there. A rank that gives up meanwhile has left before its call returns, so
 * the transport can tell a reader that what it read may not be the data.
 *
 * Two copies through the rings are the faster while the cores trade cache lines quickly, and can
 * take several times as long when they do not. That changes as threads move, so the way is chosen
 * by timing both, and within a pair by the lower rank. */
#include <math.h>
#include <string.h>

#include "comm/exchange.h"

enum {
    /* The first finds the caches cold. */
    TRIAL_STRETCHES = 3,
    SHORTEST_TERM = 32,
    LONGEST_TERM = 1024
};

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

static bool allows(const struct comm *comm, int peer, const struct traffic *traffic, bool wants)
{
    return !is_in_place(traffic) && (wants || peer < comm->transport->rank);
}

static frl_status fetch(struct comm *comm, int peer, struct traffic *traffic, bool wants)
{
    struct transport *transport = comm->transport;
    const void *address = NULL;

    FRL_TRY(hear(comm, peer, &address));
    if (!address || !allows(comm, peer, traffic, wants) ||
        !transport->calls->read(transport, peer, address, traffic->in.data, traffic->in.bytes))
        return tell(comm, peer, NULL);
    traffic->in = (struct span){0};
    return tell(comm, peer, address);
}

frl_status comm_move_directly(struct comm *comm, struct traffic *traffic, bool wants)
{
    const int rank = comm->transport->rank, size = comm->transport->size;
    struct traffic *own = &traffic[rank];
    const void *answer = NULL;

    for (int peer = 0; peer < size; peer++) {
        if (traffic[peer].takes_part && traffic[peer].out.bytes > 0)
            FRL_TRY(
                tell(comm, peer,
                     allows(comm, peer, &traffic[peer], wants) ? traffic[peer].out.data : NULL));
    }
    /* First, which brings into the cache what the peers are about to read. */
    if (own->in.bytes > 0 && own->out.bytes > 0 && !is_in_place(own))
        memcpy(own->in.data, own->out.data, own->in.bytes);
    *own = (struct traffic){0};
    /* Each rank starts with its neighbour, so that not all read one process at once. */
    for (int peer = (rank + 1) % size; peer != rank; peer = (peer + 1) % size) {
        if (traffic[peer].takes_part && traffic[peer].in.bytes > 0)
            FRL_TRY(fetch(comm, peer, &traffic[peer], wants));
    }
    for (int peer = 0; peer < size; peer++) {
        if (!traffic[peer].takes_part || traffic[peer].out.bytes == 0)
            continue;
        FRL_TRY(hear(comm, peer, &answer));
        if (answer)
            traffic[peer].out = (struct span){0};
    }
    return FRL_OK;
}

void ways_record(struct ways *ways, float cost)
{
    /* One slow stretch is more likely an interruption than a change. */
    const float most_growth = 1.25F;
    float *own = &ways->costs[ways->prefers_rings];
    const float other = ways->costs[!ways->prefers_rings];

    *own = ways->streak > 0 ? fminf(cost, *own * most_growth) : cost;
    if (++ways->streak < TRIAL_STRETCHES)
        return;
    /* The slower way is tried again seldom enough to cost a hundredth of the time. */
    if (ways->streak == TRIAL_STRETCHES)
        ways->term =
            fminf(fmaxf(100 * TRIAL_STRETCHES * (other / *own - 1), SHORTEST_TERM), LONGEST_TERM);
    if (*own > other || (float)ways->streak > ways->term) {
        ways->prefers_rings = !ways->prefers_rings;
        ways->streak = 0;
    }
}
