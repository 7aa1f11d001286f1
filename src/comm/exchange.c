/* Moving a collective's data in rounds: a piece to each peer, and then a piece from each. No rank
 * can then wait for one that waits for it. The first round's pieces go with the envelopes. */
#include <string.h>
#include <time.h>

#include "base/sync.h"
#include "comm/exchange.h"

enum {
    /* From here on, among more than two ranks, each reduces one block and passes that on. */
    SHARED_REDUCTION_BYTES = 16 << 10,
    /* From here on, a span is worth two more messages, which ask whether to copy it only once. */
    LARGE_BYTES = 128 << 10,
    /* Of a large span at a time, so that the ranks keep hearing from one another. */
    STRETCH_BYTES = 512 << 10,
    QUICK_POLLS = 2000
};

static struct span cut(struct span span, size_t offset, size_t most)
{
    if (offset >= span.bytes)
        return (struct span){NULL, 0};
    return (struct span){span.data + offset,
                         span.bytes - offset < most ? span.bytes - offset : most};
}

static struct span piece_of(const struct comm *comm, struct span span, size_t offset)
{
    return cut(span, offset, comm->transport->payload_bytes);
}

static frl_status post_pieces(struct comm *comm, const struct collective *c, size_t offset)
{
    for (int peer = 0; peer < c->size; peer++) {
        const struct span piece = piece_of(comm, c->traffic[peer].out, offset);
        char *room = NULL;

        if (!c->traffic[peer].takes_part || piece.bytes == 0)
            continue;
        FRL_TRY(comm_reserve(comm, peer, &room));
        memcpy(room + ENVELOPE_BYTES, piece.data, piece.bytes);
        comm->transport->calls->post(comm->transport, peer, ENVELOPE_BYTES + piece.bytes);
    }
    return FRL_OK;
}

/* With `has_come`, comm->messages hold a message from each peer already, with data or without. */
static frl_status take_pieces(struct comm *comm, const struct collective *c, size_t offset,
                              bool has_come)
{
    const struct traffic *own = &c->traffic[c->rank];
    const struct span source = piece_of(comm, own->out, offset),
                      result = piece_of(comm, own->in, offset);
    const bool reduces = collective_reduces(c->kind);

    /* While the peers' pieces are on their way. */
    if (!reduces && result.bytes > 0 && source.bytes > 0 && source.data != result.data)
        memcpy(result.data, source.data, result.bytes);
    for (int peer = 0; peer < c->size; peer++) {
        const struct span piece = piece_of(comm, c->traffic[peer].in, offset);

        if (!c->traffic[peer].takes_part || piece.bytes == 0)
            continue;
        if (!has_come) {
            FRL_TRY(comm_peek(comm, peer));
            comm->messages[peer] += ENVELOPE_BYTES;
        }
        if (!reduces)
            memcpy(piece.data, comm->messages[peer], piece.bytes);
    }
    comm->messages[c->rank] = source.data;
    if (reduces && result.bytes > 0)
        combine(c->dtype, c->reduction, comm->messages, c->size, result.data, result.bytes);
    for (int peer = 0; peer < c->size; peer++) {
        if (c->traffic[peer].takes_part && (has_come || offset < c->traffic[peer].in.bytes))
            comm->transport->calls->consume(comm->transport, peer);
    }
    return FRL_OK;
}

/* At least 1, so that there is a round for the envelopes. */
static size_t longest_span(const struct collective *c)
{
    size_t longest = 1;

    for (int peer = 0; peer < c->size; peer++) {
        const struct traffic *traffic = &c->traffic[peer];

        longest = traffic->out.bytes > longest ? traffic->out.bytes : longest;
        longest = traffic->in.bytes > longest ? traffic->in.bytes : longest;
    }
    return longest;
}

/* `call` is the collective that the ranks have yet to agree on, if any. */
static frl_status move_pieces(struct comm *comm, const struct collective *c, size_t longest,
                              const struct collective *call)
{
    for (size_t offset = 0; offset < longest; offset += comm->transport->payload_bytes) {
        const bool is_first = offset == 0 && call;

        if (comm->released)
            return comm_break(comm, FRL_FAIL(FRL_STALE_HANDLE,
                                             "the communicator was released during the operation"));
        FRL_TRY(is_first ? comm_agree(comm, call, c->traffic) : post_pieces(comm, c, offset));
        FRL_TRY(take_pieces(comm, c, offset, is_first));
    }
    return FRL_OK;
}

/* Keeps `most` bytes from `offset` on, of the large spans or else of the others. Gives their sum.
 */
static size_t select_part(const struct collective *c, bool large, size_t offset, size_t most,
                          struct traffic *part)
{
    size_t bytes = 0;

    for (int peer = 0; peer < c->size; peer++) {
        const struct traffic *whole = &c->traffic[peer];

        part[peer] = (struct traffic){.takes_part = whole->takes_part};
        if ((whole->out.bytes >= LARGE_BYTES) == large)
            part[peer].out = cut(whole->out, offset, most);
        if ((whole->in.bytes >= LARGE_BYTES) == large)
            part[peer].in = cut(whole->in, offset, most);
        bytes += part[peer].out.bytes + part[peer].in.bytes;
    }
    return bytes;
}

/* Both ends of a span know its size, and so whether it is large. The others go first. Ranks that
 * share cores would time one another, and pay for each further message with a switch. */
static frl_status move(struct comm *comm, const struct collective *c, bool has_agreed)
{
    const size_t longest = longest_span(c);

    if (longest < LARGE_BYTES || collective_reduces(c->kind) || !comm->transport->calls->read ||
        comm->transport->is_crowded)
        return move_pieces(comm, c, longest, has_agreed ? NULL : c);
    const int doublings = 63 - __builtin_clzll(longest / LARGE_BYTES);
    struct ways *ways = &comm->ways[min64(doublings, SIZE_CLASSES - 1)];
    struct collective part = *c;

    part.traffic = comm->part;
    select_part(c, false, 0, LARGE_BYTES, part.traffic);
    FRL_TRY(move_pieces(comm, &part, longest_span(&part), has_agreed ? NULL : c));
    for (size_t offset = 0; offset < longest; offset += STRETCH_BYTES) {
        const size_t bytes = select_part(c, true, offset, STRETCH_BYTES, part.traffic);
        const int64_t start = clock_now();

        FRL_TRY(comm_move_directly(comm, part.traffic, !ways->prefers_rings));
        FRL_TRY(move_pieces(comm, &part, longest_span(&part), NULL));
        /* A short last stretch would time only the messages. */
        if (bytes >= LARGE_BYTES)
            ways_record(ways, (float)(clock_now() - start) / (float)bytes);
    }
    return FRL_OK;
}

static struct span block_of(struct span span, const struct collective *c, int rank)
{
    const size_t block = (size_t)round_up(ceil_div((int64_t)span.bytes, c->size), MEMORY_ALIGNMENT);
    const size_t first = block * (size_t)rank < span.bytes ? block * (size_t)rank : span.bytes;

    return (struct span){span.data + first,
                         span.bytes - first < block ? span.bytes - first : block};
}

/* A reduce-scatter and then an all-gather. Both rewrite the collective's spans. */
static frl_status share_reduction(struct comm *comm, const struct collective *c)
{
    const struct traffic whole = c->traffic[c->rank];
    const struct span own = block_of(whole.in, c, c->rank);
    struct collective gather = *c;

    for (int peer = 0; peer < c->size; peer++)
        c->traffic[peer] = (struct traffic){block_of(whole.out, c, peer), own, peer != c->rank};
    FRL_TRY(move(comm, c, false));
    for (int peer = 0; peer < c->size; peer++)
        c->traffic[peer] = (struct traffic){own, block_of(whole.in, c, peer), peer != c->rank};
    gather.kind = COLLECTIVE_ALL_GATHER_V;
    return move(comm, &gather, true);
}

static void begin(struct comm *comm, const struct collective *c)
{
    comm->current = c->kind == COLLECTIVE_PAIRWISE ? 0 : ++comm->collectives;
}

static frl_status end(struct comm *comm, const struct collective *c, frl_status status)
{
    struct transport *transport = comm->transport;

    if (comm->broken)
        return status;
    transport->calls->finished(transport, comm->collectives);
    for (int peer = 0; status == FRL_OK && transport->calls->is_flushed && peer < transport->size;
         peer++)
        FRL_TRY(c->traffic[peer].takes_part
                    ? comm_wait_for(comm, peer, AWAIT_FLUSH, &(void *){NULL})
                    : FRL_OK);
    return status;
}

frl_status comm_exchange(struct comm *comm, const struct collective *c)
{
    const bool shares = c->kind == COLLECTIVE_ALL_REDUCE && c->size > 2 &&
                        c->traffic[c->rank].in.bytes >= SHARED_REDUCTION_BYTES;

    begin(comm, c);
    return end(comm, c, shares ? share_reduction(comm, c) : move(comm, c, false));
}

frl_status comm_await_link(struct comm *comm)
{
    const struct device_link_calls *links = comm->device->accelerator->links;
    struct patience patience = {0};

    for (bool done = false;; patience.polls++) {
        frl_status status = links->poll(comm->link, &done);

        if (status == FRL_OK && done)
            return FRL_OK;
        if (status == FRL_OK && patience.polls > QUICK_POLLS) {
            status = comm_check(comm, -1, &patience);
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        }
        if (status != FRL_OK)
            return comm_break(comm, status);
    }
}

static frl_status exchange_on_device(struct comm *comm, const struct collective *c)
{
    FRL_TRY(comm_agree(comm, c, NULL));
    for (int peer = 0; peer < c->size; peer++) {
        if (c->traffic[peer].takes_part)
            comm->transport->calls->consume(comm->transport, peer);
    }
    frl_status status = comm->device->accelerator->links->start(comm->link, c);

    /* All ranks find a type unsupported alike. */
    if (status != FRL_OK)
        return status == FRL_UNSUPPORTED ? status : comm_break(comm, status);
    return comm_await_link(comm);
}

frl_status comm_execute(struct comm *comm, const struct collective *c)
{
    if (!comm->link || c->kind == COLLECTIVE_BARRIER)
        return comm_exchange(comm, c);
    begin(comm, c);
    return end(comm, c, exchange_on_device(comm, c));
}
