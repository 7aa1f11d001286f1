/* Each call begins with an envelope to every rank that takes part. All then see the same envelopes,
 * and so come to the same verdict with no further word. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "comm/exchange.h"
#include "comm/request.h"

struct envelope {
    uint8_t kind, dtype, reduction;
    bool refuses; /* the reason then follows, in place of data */
    int32_t root;
    uint64_t digest;
    uint64_t sends, expects; /* in bytes, between these two ranks */
};

_Static_assert(sizeof(struct envelope) == ENVELOPE_BYTES, "the transports leave this much room");

static struct envelope envelope_for(const struct collective *c, int peer)
{
    return (struct envelope){.kind = (uint8_t)c->kind,
                             .dtype = (uint8_t)c->dtype,
                             .reduction = (uint8_t)c->reduction,
                             .root = c->root,
                             .digest = c->digest,
                             .sends = c->traffic[peer].out.bytes,
                             .expects = c->traffic[peer].in.bytes};
}

/* This rank's own, as if it had been sent too. */
static struct envelope envelope_from(const struct comm *comm, const struct collective *c, int peer)
{
    return peer == c->rank ? envelope_for(c, peer) : *(const struct envelope *)comm->messages[peer];
}

static frl_status post(struct comm *comm, int peer, struct envelope envelope, const void *data,
                       size_t bytes)
{
    char *room = NULL;

    FRL_TRY(comm_reserve(comm, peer, &room));
    memcpy(room, &envelope, sizeof envelope);
    if (bytes > 0)
        memcpy(room + sizeof envelope, data, bytes);
    comm->transport->calls->post(comm->transport, peer, sizeof envelope + bytes);
    return FRL_OK;
}

/* A rank that refused did not wait for the others' envelopes, which come before their next. */
static frl_status skip_unread(struct comm *comm, int peer)
{
    for (; comm->unread[peer] > 0; comm->unread[peer]--) {
        FRL_TRY(comm_peek(comm, peer));
        comm->transport->calls->consume(comm->transport, peer);
    }
    return FRL_OK;
}

frl_status comm_refuse(struct comm *comm, const struct collective *c, const char *reason)
{
    char text[REASON_BYTES];

    text_escape(reason, text, sizeof text);
    comm->current = c->kind == COLLECTIVE_PAIRWISE ? 0 : ++comm->collectives;
    for (int peer = 0; peer < c->size; peer++) {
        if (!c->traffic[peer].takes_part)
            continue;
        /* Never more than one stays unread, or the peer would find no room for its next. */
        FRL_TRY(skip_unread(comm, peer));
        FRL_TRY(post(comm, peer, (struct envelope){(uint8_t)c->kind, .refuses = true}, text,
                     strlen(text) + 1));
        comm->unread[peer]++;
    }
    comm->transport->calls->finished(comm->transport, comm->collectives);
    return FRL_OK;
}

static bool is_same_call(struct envelope a, struct envelope b)
{
    return a.kind == b.kind && a.dtype == b.dtype && a.reduction == b.reduction &&
           a.root == b.root && (a.digest == b.digest || a.kind == COLLECTIVE_ALL_TO_ALL_V);
}

struct call_text {
    char text[128];
};

static struct call_text describe(struct envelope call)
{
    static const char *const reductions[] = {"sum", "product", "min", "max"};
    const bool has_lists = call.kind == COLLECTIVE_ALL_GATHER_V ||
                           call.kind == COLLECTIVE_REDUCE_SCATTER_V ||
                           call.kind == COLLECTIVE_ALL_TO_ALL_V;
    struct call_text out = {""};

    text_append(out.text, sizeof out.text, "%s", collective_name(call.kind));
    if (call.kind == COLLECTIVE_BARRIER)
        return out;
    text_append(out.text, sizeof out.text, " of %s", frl_dtype_name(call.dtype));
    if (!has_lists && call.kind != COLLECTIVE_PAIRWISE)
        text_append(out.text, sizeof out.text, ", count %" PRIu64, call.digest);
    if (collective_reduces(call.kind))
        text_append(out.text, sizeof out.text, ", %s",
                    reductions[call.reduction % COUNT_OF(reductions)]);
    if (call.root >= 0)
        text_append(out.text, sizeof out.text, ", root %d", call.root);
    return out;
}

static bool is_party(const struct collective *c, int peer)
{
    return peer == c->rank || c->traffic[peer].takes_part;
}

/* Names the first rank that differs from the most common call. */
static frl_status blame(const struct comm *comm, const struct collective *c)
{
    int usual = 0, odd = 0, most = 0;

    for (int rank = 0; rank < c->size; rank++) {
        int count = 0;

        for (int other = 0; is_party(c, rank) && other < c->size; other++)
            count += is_party(c, other) &&
                     is_same_call(envelope_from(comm, c, rank), envelope_from(comm, c, other));
        usual = count > most ? rank : usual;
        most = count > most ? count : most;
    }
    while (!is_party(c, odd) ||
           is_same_call(envelope_from(comm, c, odd), envelope_from(comm, c, usual)))
        odd++;
    const struct call_text texts[] = {describe(envelope_from(comm, c, odd)),
                                      describe(envelope_from(comm, c, usual))};

    if (strcmp(texts[0].text, texts[1].text) == 0)
        return FRL_FAIL(FRL_INVALID_ARGUMENT,
                        "the ranks disagree: rank %d has other counts than rank %d", odd, usual);
    return FRL_FAIL(FRL_INVALID_ARGUMENT,
                    "the ranks disagree: rank %d called %s, but rank %d called %s", odd,
                    texts[0].text, usual, texts[1].text);
}

/* Writes how the amounts between this rank and a peer differ, if they do. */
static bool find_mismatch(const struct comm *comm, const struct collective *c, char *text)
{
    const uint64_t element = frl_dtype_size(c->dtype);

    for (int peer = 0; peer < c->size; peer++) {
        if (!c->traffic[peer].takes_part)
            continue;
        const struct envelope own = envelope_for(c, peer), theirs = envelope_from(comm, c, peer);
        const bool outward = own.sends != theirs.expects;

        if (!outward && own.expects == theirs.sends)
            continue;
        snprintf(text, REASON_BYTES,
                 "the ranks disagree: rank %d sends %" PRIu64
                 " elements to rank %d, which expects %" PRIu64,
                 outward ? c->rank : peer, (outward ? own : theirs).sends / element,
                 outward ? peer : c->rank, (outward ? theirs : own).expects / element);
        return true;
    }
    return false;
}

static void consume_all(struct comm *comm, const struct collective *c)
{
    for (int peer = 0; peer < c->size; peer++) {
        if (c->traffic[peer].takes_part)
            comm->transport->calls->consume(comm->transport, peer);
    }
}

/* In an all-to-all-v only the two ranks know who they are, and so tell the others. */
static frl_status share_mismatch(struct comm *comm, const struct collective *c)
{
    char own[REASON_BYTES] = "", first[REASON_BYTES] = "";

    find_mismatch(comm, c, own);
    consume_all(comm, c);
    for (int peer = 0; peer < c->size; peer++)
        FRL_TRY(peer == c->rank ? FRL_OK : post(comm, peer, (struct envelope){0}, own, sizeof own));
    for (int peer = 0; peer < c->size; peer++) {
        FRL_TRY(peer == c->rank ? FRL_OK : comm_peek(comm, peer));
        if (!*first)
            memcpy(first, peer == c->rank ? own : comm->messages[peer] + ENVELOPE_BYTES,
                   sizeof first - 1);
    }
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "%s", first);
}

static frl_status judge(struct comm *comm, const struct collective *c)
{
    const struct envelope own = envelope_for(c, c->rank);
    char mismatch[REASON_BYTES];
    uint64_t digests = c->digest;
    bool same = true, in_step = true;
    int refuser = -1;

    for (int peer = c->size; peer-- > 0;) {
        const struct envelope *theirs =
            c->traffic[peer].takes_part ? (const void *)comm->messages[peer] : NULL;

        if (!theirs)
            continue;
        refuser = theirs->refuses ? peer : refuser;
        same &= is_same_call(own, *theirs);
        in_step &= (own.kind == COLLECTIVE_PAIRWISE) == (theirs->kind == COLLECTIVE_PAIRWISE);
        digests += theirs->digest;
    }
    frl_status status = FRL_OK;

    if (refuser >= 0)
        status = FRL_FAIL(FRL_PEER_FAILED, "rank %d could not take part: %.*s", refuser,
                          REASON_BYTES, comm->messages[refuser] + ENVELOPE_BYTES);
    else if (!same)
        status = blame(comm, c);
    else if (c->kind == COLLECTIVE_ALL_TO_ALL_V && digests != 0)
        status = share_mismatch(comm, c);
    else if (c->kind == COLLECTIVE_PAIRWISE && find_mismatch(comm, c, mismatch))
        status = FRL_FAIL(FRL_INVALID_ARGUMENT, "%s", mismatch);
    if (status == FRL_OK)
        return FRL_OK;
    int partners = 0;

    for (int peer = 0; peer < c->size; peer++)
        partners += c->traffic[peer].takes_part;
    /* Then some rank has not seen this, and is waiting for one that will not come. */
    return !in_step || (c->kind == COLLECTIVE_PAIRWISE && partners > 1) ? comm_break(comm, status)
                                                                        : status;
}

frl_status comm_agree(struct comm *comm, const struct collective *c, const struct traffic *data)
{
    const size_t piece = comm->transport->payload_bytes;

    for (int peer = 0; peer < c->size; peer++) {
        const struct span out = data ? data[peer].out : (struct span){0};

        if (!c->traffic[peer].takes_part)
            continue;
        FRL_TRY(skip_unread(comm, peer));
        FRL_TRY(post(comm, peer, envelope_for(c, peer), out.data,
                     out.bytes < piece ? out.bytes : piece));
    }
    for (int peer = 0; peer < c->size; peer++)
        FRL_TRY(c->traffic[peer].takes_part ? comm_peek(comm, peer) : FRL_OK);
    frl_status status = judge(comm, c);

    /* Those who wait for this rank's envelope must get it. One that refused is not waiting. */
    for (int peer = 0; status != FRL_OK && comm->transport->calls->is_flushed && peer < c->size;
         peer++) {
        if (!comm->broken && c->traffic[peer].takes_part && !envelope_from(comm, c, peer).refuses)
            FRL_TRY(comm_wait_for(comm, peer, AWAIT_FLUSH, &(void *){NULL}));
    }
    if (status != FRL_OK && !comm->broken)
        consume_all(comm, c);
    for (int peer = 0; status == FRL_OK && peer < c->size; peer++) {
        if (c->traffic[peer].takes_part)
            comm->messages[peer] += ENVELOPE_BYTES;
    }
    return status;
}
