/* From a call's arguments to the spans that go to and come from each rank. */
#include "comm/request.h"
#include "comm/exchange.h"

const char *collective_name(enum collective_kind kind)
{
    static const char *const names[COLLECTIVE_KIND_COUNT] = {
        "barrier",      "broadcast",  "scatter",        "all_gather",
        "all_gather_v", "all_to_all", "all_to_all_v",   "send or receive",
        "all_reduce",   "reduce",     "reduce_scatter", "reduce_scatter_v"};

    return kind < COLLECTIVE_KIND_COUNT ? names[kind] : "an unknown operation";
}

/* A tensor as a flat list; of no elements if there is none. */
struct flat {
    char *data;
    uint64_t count;
    const char *name;
};

struct resolution {
    const struct request *request;
    struct collective *collective;
    struct flat send, receive;
    size_t element;
};

static frl_status flatten(const struct comm *comm, const struct tensor *tensor, struct flat *flat,
                          frl_dtype *dtype)
{
    if (!tensor)
        return FRL_OK;
    const struct view *view = &tensor->view;
    const struct space *space = comm->device ? device_space(comm->device) : NULL;

    FRL_CHECK(tensor->kind == FRL_KIND_DENSE, FRL_INVALID_ARGUMENT,
              "%s is %s, which cannot be sent", flat->name, tensor_format(tensor).text);
    FRL_CHECK(tensor->plain, FRL_INVALID_ARGUMENT, "%s must be contiguous and aligned", flat->name);
    FRL_CHECK(space_equal(tensor->space, space), FRL_INVALID_ARGUMENT,
              "%s is not on the communicator's device, %s", flat->name,
              space ? comm->device->info.name : "cpu");
    FRL_CHECK(!*dtype || *dtype == view->dtype, FRL_INVALID_ARGUMENT,
              "`send` is %s, but `receive` is %s", frl_dtype_name(*dtype),
              frl_dtype_name(view->dtype));
    *dtype = view->dtype;
    flat->data = view->data;
    flat->count = (uint64_t)shape_count(&view->shape);
    return FRL_OK;
}

static struct span span_of(const struct resolution *r, const struct flat *flat, uint64_t first,
                           uint64_t count)
{
    return (struct span){count ? flat->data + first * r->element : NULL, count * r->element};
}

static struct span whole(const struct resolution *r, const struct flat *flat)
{
    return span_of(r, flat, 0, flat->count);
}

static frl_status check_count(const struct flat *flat, uint64_t wanted)
{
    FRL_CHECK(flat->count == wanted, FRL_INVALID_ARGUMENT,
              "%s has %" PRIu64 " elements, and needs %" PRIu64, flat->name, flat->count, wanted);
    return FRL_OK;
}

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9E3779B97F4A7C15U;
    value = (value ^ value >> 29) * 0xBF58476D1CE4E5B9U;
    return value ^ value >> 32;
}

/* Of `count` elements going from one rank to another. */
static uint64_t hash_of(int from, int to, uint64_t count)
{
    return mix(mix((uint64_t)from << 32 | (uint32_t)to) + count + 1);
}

static bool spans_meet(struct span a, struct span b)
{
    return a.bytes && b.bytes && a.data < b.data + b.bytes && b.data < a.data + a.bytes;
}

/* Equal blocks, one for each rank. */
static frl_status cut_evenly(struct resolution *r, bool sends, uint64_t count)
{
    const struct flat *flat = sends ? &r->send : &r->receive;
    struct traffic *traffic = r->collective->traffic;

    FRL_TRY(check_count(flat, count * (uint64_t)r->collective->size));
    for (int peer = 0; peer < r->collective->size; peer++)
        *(sends ? &traffic[peer].out : &traffic[peer].in) =
            span_of(r, flat, (uint64_t)peer * count, count);
    return FRL_OK;
}

static frl_status cut_by_lists(struct resolution *r, bool sends)
{
    const struct flat *flat = sends ? &r->send : &r->receive;
    const uint64_t *counts = sends ? r->request->send_counts : r->request->receive_counts;
    const uint64_t *displacements =
        sends ? r->request->send_displacements : r->request->receive_displacements;
    struct traffic *traffic = r->collective->traffic;
    uint64_t end = 0; /* of the blocks so far */

    FRL_CHECK(counts, FRL_INVALID_ARGUMENT, "the counts of %s are NULL", flat->name);
    for (int peer = 0; peer < r->collective->size; peer++) {
        const uint64_t first = displacements ? displacements[peer] : end, count = counts[peer];

        if (count == 0)
            continue;
        FRL_CHECK(count <= flat->count && first <= flat->count - count, FRL_INVALID_ARGUMENT,
                  "block %d, of %" PRIu64 " elements at %" PRIu64 ", does not fit the %" PRIu64
                  " of %s",
                  peer, count, first, flat->count, flat->name);
        *(sends ? &traffic[peer].out : &traffic[peer].in) = span_of(r, flat, first, count);
        for (int other = 0; !sends && first < end && other < peer; other++)
            FRL_CHECK(!spans_meet(traffic[other].in, traffic[peer].in), FRL_INVALID_ARGUMENT,
                      "blocks %d and %d of %s overlap", other, peer, flat->name);
        end = first + count > end ? first + count : end;
    }
    return FRL_OK;
}

/* Gives every rank, or only `peer` if that is not negative, all of a tensor. */
static void give_whole(struct resolution *r, bool sends, int peer)
{
    struct traffic *traffic = r->collective->traffic;

    for (int each = peer < 0 ? 0 : peer; each < (peer < 0 ? r->collective->size : peer + 1); each++)
        *(sends ? &traffic[each].out : &traffic[each].in) =
            whole(r, sends ? &r->send : &r->receive);
}

/* Blocks by lists on one side, and on the other this rank's block alone. */
static frl_status resolve_uneven(struct resolution *r, bool sends)
{
    struct collective *c = r->collective;
    const uint64_t *counts = sends ? r->request->send_counts : r->request->receive_counts;

    FRL_TRY(cut_by_lists(r, sends));
    FRL_TRY(check_count(sends ? &r->receive : &r->send, counts[c->rank]));
    give_whole(r, !sends, -1);
    for (int peer = 0; peer < c->size; peer++)
        c->digest += hash_of(peer, peer, counts[peer]);
    return FRL_OK;
}

/* The ranks' digests add up to 0 if each expects what the others send. */
static frl_status resolve_all_to_all_v(struct resolution *r)
{
    struct collective *c = r->collective;
    const uint64_t *sent = r->request->send_counts, *received = r->request->receive_counts;

    FRL_TRY(cut_by_lists(r, true));
    FRL_TRY(cut_by_lists(r, false));
    FRL_CHECK(sent[c->rank] == received[c->rank], FRL_INVALID_ARGUMENT,
              "it sends itself %" PRIu64 " elements, but expects %" PRIu64, sent[c->rank],
              received[c->rank]);
    for (int peer = 0; peer < c->size; peer++)
        c->digest += hash_of(c->rank, peer, sent[peer]) - hash_of(peer, c->rank, received[peer]);
    return FRL_OK;
}

static frl_status resolve_pairwise(struct resolution *r)
{
    const int destination = r->request->root, source = r->request->source;

    FRL_CHECK(destination != r->collective->rank && source != r->collective->rank,
              FRL_INVALID_ARGUMENT, "a rank cannot send to itself");
    if (destination >= 0)
        give_whole(r, true, destination);
    if (source >= 0)
        give_whole(r, false, source);
    return FRL_OK;
}

/* For the kinds with one count, which is then the digest. */
static frl_status resolve_even(struct resolution *r)
{
    struct collective *c = r->collective;
    const bool is_root = c->rank == c->root;

    c->digest = c->kind == COLLECTIVE_BROADCAST || c->kind == COLLECTIVE_SCATTER ||
                        c->kind == COLLECTIVE_REDUCE_SCATTER
                    ? r->receive.count
                    : r->send.count;
    switch (c->kind) {
    case COLLECTIVE_BROADCAST:
        give_whole(r, false, c->root);
        if (is_root)
            give_whole(r, true, -1);
        return FRL_OK;
    case COLLECTIVE_SCATTER:
        give_whole(r, false, c->root);
        return is_root ? cut_evenly(r, true, r->receive.count) : FRL_OK;
    case COLLECTIVE_ALL_GATHER:
        give_whole(r, true, -1);
        return cut_evenly(r, false, r->send.count);
    case COLLECTIVE_ALL_TO_ALL:
        FRL_CHECK(r->send.count % (uint64_t)c->size == 0, FRL_INVALID_ARGUMENT,
                  "%" PRIu64 " elements cannot be split among %d ranks", r->send.count, c->size);
        FRL_TRY(cut_evenly(r, true, r->send.count / (uint64_t)c->size));
        return cut_evenly(r, false, r->send.count / (uint64_t)c->size);
    case COLLECTIVE_REDUCE_SCATTER:
        give_whole(r, false, -1);
        return cut_evenly(r, true, r->receive.count);
    default:
        give_whole(r, true, c->root);
        if (c->kind == COLLECTIVE_REDUCE && !is_root)
            return FRL_OK;
        give_whole(r, false, -1);
        return check_count(&r->receive, r->send.count);
    }
}

static frl_status check_choices(const struct request *request, const struct collective *c)
{
    const bool has_root = c->kind == COLLECTIVE_BROADCAST || c->kind == COLLECTIVE_SCATTER ||
                          c->kind == COLLECTIVE_REDUCE;

    FRL_CHECK(c->dtype, FRL_INVALID_ARGUMENT, "no tensor was given");
    FRL_CHECK(request->root < c->size && request->source < c->size &&
                  (!has_root || request->root >= 0),
              FRL_INVALID_ARGUMENT, "it names a rank that is not among the %d", c->size);
    if (!collective_reduces(c->kind))
        return FRL_OK;
    FRL_CHECK((unsigned)c->reduction <= FRL_REDUCE_MAX, FRL_INVALID_ARGUMENT,
              "there is no reduction %d", c->reduction);
    FRL_CHECK(can_reduce(c->dtype), FRL_UNSUPPORTED, "%s cannot be reduced",
              frl_dtype_name(c->dtype));
    return FRL_OK;
}

void request_outline(const struct comm *comm, const struct request *request, struct collective *out)
{
    const bool is_pairwise = request->kind == COLLECTIVE_PAIRWISE;

    *out = (struct collective){.kind = request->kind,
                               .dtype = FRL_UNDEFINED,
                               .reduction = request->reduction,
                               .root = is_pairwise ? -1 : request->root,
                               .rank = comm->transport->rank,
                               .size = comm->transport->size,
                               .traffic = out->traffic};
    for (int peer = 0; peer < out->size; peer++)
        out->traffic[peer] = (struct traffic){
            .takes_part = peer != out->rank &&
                          (!is_pairwise || peer == request->root || peer == request->source)};
}

frl_status request_resolve(const struct comm *comm, const struct request *request,
                           const struct tensor *send, const struct tensor *receive,
                           struct collective *out)
{
    struct resolution r = {request, out, {.name = "`send`"}, {.name = "`receive`"}};
    const struct traffic *own = &out->traffic[out->rank];

    if (out->kind == COLLECTIVE_BARRIER)
        return FRL_OK;
    FRL_TRY(flatten(comm, send, &r.send, &out->dtype));
    FRL_TRY(flatten(comm, receive, &r.receive, &out->dtype));
    FRL_TRY(check_choices(request, out));
    r.element = frl_dtype_size(out->dtype);
    if (out->kind == COLLECTIVE_ALL_GATHER_V || out->kind == COLLECTIVE_REDUCE_SCATTER_V)
        FRL_TRY(resolve_uneven(&r, out->kind == COLLECTIVE_REDUCE_SCATTER_V));
    else if (out->kind == COLLECTIVE_ALL_TO_ALL_V)
        FRL_TRY(resolve_all_to_all_v(&r));
    else
        FRL_TRY(out->kind == COLLECTIVE_PAIRWISE ? resolve_pairwise(&r) : resolve_even(&r));

    const bool only_reads =
        out->rank == out->root ? out->kind == COLLECTIVE_BROADCAST : out->kind == COLLECTIVE_REDUCE;
    const bool only_writes = out->rank != out->root &&
                             (out->kind == COLLECTIVE_BROADCAST || out->kind == COLLECTIVE_SCATTER);

    FRL_CHECK(only_reads || !receive || !receive->read_only, FRL_INVALID_ARGUMENT,
              "`receive` is read-only");
    if (only_reads || only_writes || !spans_meet(whole(&r, &r.send), whole(&r, &r.receive)))
        return FRL_OK;
    bool in_place = own->out.data == own->in.data && out->kind != COLLECTIVE_ALL_TO_ALL_V &&
                    out->kind != COLLECTIVE_PAIRWISE;

    for (int peer = 0; out->kind == COLLECTIVE_REDUCE_SCATTER_V && peer < out->size; peer++)
        in_place &= peer == out->rank || !spans_meet(out->traffic[peer].out, own->in);
    FRL_CHECK(in_place, FRL_INVALID_ARGUMENT,
              "`send` and `receive` overlap, and not as an operation in place");
    return FRL_OK;
}
