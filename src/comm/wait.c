/* Waiting for peers: first spinning, then sleeping, and never for what cannot come. */
#include <sched.h>
#include <stdio.h>

#include "base/sync.h"
#include "comm/comm.h"

enum {
    SPINS_PER_CLOCK_READ = 256,
    /* Bridges the time that a peer takes for one piece. */
    SPIN_NANOSECONDS = 200000,
    CHECK_NANOSECONDS = 50000000
};

frl_status comm_break(struct comm *comm, frl_status status)
{
    char reason[REASON_BYTES];

    if (comm->broken != FRL_OK)
        return status;
    snprintf(comm->breakage, sizeof comm->breakage, "%s", frl_last_error());
    snprintf(reason, sizeof reason, "rank %d gave up: %s", comm->transport->rank, frl_last_error());
    comm->broken = status;
    /* A peer's failure is passed on as it came, so that all name the same rank. */
    comm->transport->calls->leave(comm->transport,
                                  status == FRL_PEER_FAILED ? comm->breakage : reason);
    if (comm->link)
        comm->device->accelerator->links->close(FRL_MOVE(comm->link));
    return status;
}

frl_status comm_check(struct comm *comm, int peer, struct patience *patience)
{
    const frl_comm_options *options = &comm->options;
    const int64_t now = clock_now();
    char reason[REASON_BYTES];

    FRL_CHECK(!comm->released, FRL_STALE_HANDLE,
              "the communicator was released during the operation");
    if (patience->since == 0)
        patience->since = patience->checked = now;
    if (now - patience->checked >= CHECK_NANOSECONDS) {
        patience->checked = now;
        FRL_CHECK(!options->should_stop || !options->should_stop(options->should_stop_context),
                  FRL_CANCELLED, "the operation was cancelled");
    }
    FRL_CHECK(!comm->transport->calls->is_in_vain(comm->transport, peer, comm->current, reason),
              FRL_PEER_FAILED, "%s", reason);
    if ((double)(now - patience->since) * 1e-9 < options->timeout_seconds)
        return FRL_OK;
    return peer < 0 ? FRL_FAIL(FRL_TIMEOUT, "the GPUs did not finish within %g seconds",
                               options->timeout_seconds)
                    : FRL_FAIL(FRL_TIMEOUT, "rank %d was silent for %g seconds", peer,
                               options->timeout_seconds);
}

static void *look(struct transport *transport, int peer, enum awaited awaited)
{
    if (awaited == AWAIT_FLUSH)
        return transport->calls->is_flushed(transport, peer) ? transport : NULL;
    return awaited == AWAIT_ROOM ? transport->calls->reserve(transport, peer)
                                 : (void *)transport->calls->peek(transport, peer);
}

static void *spin_for(struct transport *transport, int peer, enum awaited awaited)
{
    for (int64_t end = 0;;) {
        for (int spin = 0; spin < (transport->is_crowded ? 1 : SPINS_PER_CLOCK_READ); spin++) {
            void *found = look(transport, peer, awaited);

            if (found)
                return found;
            cpu_relax();
        }
        const int64_t now = clock_now();

        if (end == 0)
            end = now + SPIN_NANOSECONDS;
        if (now > end)
            return NULL;
        /* The peer may be waiting for this very core. */
        sched_yield();
    }
}

frl_status comm_wait_for(struct comm *comm, int peer, enum awaited awaited, void **out)
{
    struct transport *transport = comm->transport;
    struct patience patience = {0};

    for (*out = spin_for(transport, peer, awaited); !*out; *out = look(transport, peer, awaited)) {
        frl_status status = comm_check(comm, peer, &patience);

        /* A rank may have posted just before it left. */
        if (status == FRL_PEER_FAILED && (*out = look(transport, peer, awaited)))
            break;
        if (status != FRL_OK)
            return comm_break(comm, status);
        transport->calls->sleep(transport, peer, awaited != AWAIT_MESSAGE);
    }
    return FRL_OK;
}
