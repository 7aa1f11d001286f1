/* Messages through shared memory: a ring of slots for each ordered pair of ranks. A slot's number
 * shares a cache line with the start of its message, so that a short one costs a single miss. */
#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "comm/local/local.h"

enum {
    LINE = 64,
    /* A slot's number, before its message. */
    NUMBER_BYTES = 8,
    /* Pieces small enough that a ring stays in L2; and all rings together within about this much,
     * for up to 64 ranks. */
    LARGEST_PIECE = 64 << 10,
    SMALLEST_PIECE = 1 << 10,
    TOTAL_BYTES = 16 << 20
};

size_t local_lay_out(struct local *local, size_t *rings_offset)
{
    const size_t size = (size_t)local->transport.size;

    local->transport.payload_bytes = (size_t)clamp64((int64_t)(TOTAL_BYTES / (size * size * SLOTS)),
                                                     SMALLEST_PIECE, LARGEST_PIECE) /
                                     LINE * LINE;
    local->slot_bytes = local->transport.payload_bytes + LINE;
    /* Its first line counts the slots that have been freed. */
    local->ring_bytes = LINE + SLOTS * local->slot_bytes;
    *rings_offset = sizeof *local->group + size * sizeof *local->group->ranks;
    return *rings_offset + size * size * local->ring_bytes;
}

static _Atomic uint32_t *freed_of(const struct local *local, int from, int to)
{
    return (_Atomic uint32_t *)(local->rings +
                                (size_t)(from * local->transport.size + to) * local->ring_bytes);
}

/* The slot of a pair's message `index` holds index + 1 once that is posted. */
static _Atomic uint32_t *slot_of(const struct local *local, int from, int to, uint32_t index)
{
    return (_Atomic uint32_t *)((char *)freed_of(local, from, to) + LINE +
                                index % SLOTS * local->slot_bytes);
}

static void rouse(struct shared_rank *rank)
{
    if (rank->sleeps && atomic_exchange(&rank->sleeps, 0))
        syscall(SYS_futex, &rank->sleeps, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static void *reserve(struct transport *transport, int peer)
{
    struct local *local = (struct local *)transport;
    struct cursor *cursor = &local->cursors[peer];

    if (cursor->posted - cursor->freed == SLOTS)
        cursor->freed = *freed_of(local, transport->rank, peer);
    if (cursor->posted - cursor->freed == SLOTS)
        return NULL;
    return (char *)slot_of(local, transport->rank, peer, cursor->posted) + NUMBER_BYTES;
}

static void post(struct transport *transport, int peer, size_t bytes)
{
    struct local *local = (struct local *)transport;
    const uint32_t index = local->cursors[peer].posted++;

    *slot_of(local, transport->rank, peer, index) = index + 1;
    rouse(&local->group->ranks[peer]);
}

static const void *peek(struct transport *transport, int peer)
{
    const struct local *local = (struct local *)transport;
    const uint32_t index = local->cursors[peer].consumed;
    _Atomic uint32_t *slot = slot_of(local, peer, transport->rank, index);

    return *slot == index + 1 ? (char *)slot + NUMBER_BYTES : NULL;
}

/* With no fence, so it may miss a peer that is just falling asleep: a wait for room is a short one.
 */
static void consume(struct transport *transport, int peer)
{
    struct local *local = (struct local *)transport;

    atomic_store_explicit(freed_of(local, peer, transport->rank), ++local->cursors[peer].consumed,
                          memory_order_release);
    rouse(&local->group->ranks[peer]);
}

static void sleep_for(struct transport *transport, int peer, bool for_room)
{
    struct shared_rank *own = &((struct local *)transport)->group->ranks[transport->rank];
    const struct timespec longest = {.tv_nsec = for_room ? 5000000 : 100000000};

    own->sleeps = 1;
    if (for_room ? !reserve(transport, peer) : !peek(transport, peer))
        syscall(SYS_futex, &own->sleeps, FUTEX_WAIT, 1, &longest, NULL, 0);
    own->sleeps = 0;
}

static void wake(struct transport *transport)
{
    rouse(&((struct local *)transport)->group->ranks[transport->rank]);
}

static bool is_gone(const struct local *local, int rank, char *reason)
{
    const struct shared_rank *shared = &local->group->ranks[rank];
    struct flock probe = {.l_type = F_WRLCK, .l_start = rank, .l_len = 1};

    if (shared->presence == RANK_ABSENT ||
        (shared->presence == RANK_PRESENT &&
         (fcntl(local->lock.number, F_OFD_GETLK, &probe) != 0 || probe.l_type != F_UNLCK)))
        return false;
    if (shared->presence == RANK_LEFT)
        snprintf(reason, REASON_BYTES, "%.*s", REASON_BYTES - 1, shared->reason);
    else
        snprintf(reason, REASON_BYTES,
                 "rank %d has died: its process ended without releasing the communicator", rank);
    return true;
}

static bool is_in_vain(struct transport *transport, int peer, uint64_t collective, char *reason)
{
    struct local *local = (struct local *)transport;
    const uint32_t checks_per_sweep = 2;

    if (peer >= 0 && is_gone(local, peer, reason))
        return true;
    /* Most waits end before their second check, and are spared a system call for each rank. */
    if (++local->checks % checks_per_sweep != 0)
        return false;
    for (int rank = 0; rank < transport->size; rank++) {
        const struct shared_rank *shared = &local->group->ranks[rank];

        if (rank != transport->rank && shared->finished < collective &&
            is_gone(local, rank, reason) && shared->finished < collective)
            return true;
    }
    return false;
}

static void finished(struct transport *transport, uint64_t collective)
{
    atomic_store_explicit(&((struct local *)transport)->group->ranks[transport->rank].finished,
                          collective, memory_order_release);
}

static void leave(struct transport *transport, const char *reason)
{
    struct local *local = (struct local *)transport;

    if (!local->is_present)
        return;
    local->is_present = false;
    snprintf(local->group->ranks[transport->rank].reason, REASON_BYTES, "%s", reason);
    local->group->ranks[transport->rank].presence = RANK_LEFT;
    for (int rank = 0; rank < transport->size; rank++)
        rouse(&local->group->ranks[rank]);
}

/* A forked child has neither the mapping nor the descriptor. */
static void destroy(struct transport *transport, bool inherited)
{
    struct local *local = (struct local *)transport;

    if (local->group && !inherited)
        munmap(local->group, local->mapped_bytes);
    descriptor_close(&local->lock);
    memory_free(local);
}

/* By the kernel for threads too, since memory that has been freed must not fault. One refusal ends
 * the attempts: the kernel may log each. */
static bool read_memory(struct transport *transport, int peer, const void *address, void *out,
                        size_t bytes)
{
    struct local *local = (struct local *)transport;
    const struct shared_rank *shared = &local->group->ranks[peer];
    uint64_t token = 0;
    const struct iovec here[] = {{&token, sizeof token}, {out, bytes}},
                       there[] = {{shared->token_address, sizeof token}, {(void *)address, bytes}};

    if (local->cursors[peer].is_unreadable)
        return false;
    const ssize_t count = process_vm_readv(shared->process, here, 2, there, 2, 0);

    /* A change, and not a load, so that it cannot come before the copy has ended. */
    local->cursors[peer].is_unreadable =
        count != (ssize_t)(sizeof token + bytes) || token != shared->token ||
        atomic_fetch_add(&local->group->ranks[peer].presence, 0) != RANK_PRESENT;
    return !local->cursors[peer].is_unreadable;
}

const struct transport_calls local_calls = {.name = "local",
                                            .reserve = reserve,
                                            .post = post,
                                            .peek = peek,
                                            .consume = consume,
                                            .sleep = sleep_for,
                                            .wake = wake,
                                            .is_in_vain = is_in_vain,
                                            .finished = finished,
                                            .leave = leave,
                                            .destroy = destroy,
                                            .read = read_memory};
