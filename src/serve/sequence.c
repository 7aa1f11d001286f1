/* Sequences: each has a predictor, whose state carries over from request to request, and keeps the
 * version that it began on. The queue runs its requests one at a time, in their order. A request
 * that fails leaves the state as it was. */
#include <stdio.h>
#include <string.h>

#include "extension/models.h"
#include "serve/sequence.h"
#include "serve/server.h"

enum {
    MOST_BUCKETS = 1 << 16
};

frl_status sequences_start(struct server *server)
{
    struct sequences *table = &server->sequences;
    const size_t count = (size_t)min64(server->options.max_sequences, MOST_BUCKETS);

    /* NOLINTNEXTLINE(bugprone-sizeof-expression): of pointers */
    FRL_TRY(MEMORY_NEW(table->buckets, count));
    table->bucket_count = count;
    return FRL_OK;
}

static void sequence_destroy(struct object *object)
{
    struct sequence *sequence = (struct sequence *)object;

    frl_predictor_release(sequence->predictor);
    sequence->server->sequences.bytes -= sequence->bytes;
    object_drop(sequence->replaced);
    object_drop(sequence->version);
    object_drop(sequence->served);
    memory_free(sequence);
}

/* With the lock. It points to NULL if there is none. */
static struct sequence **find(struct sequences *table, const struct served *served, const char *id)
{
    struct sequence **link = &table->buckets[hash_bytes(id, strlen(id)) % table->bucket_count];

    while (*link && ((*link)->served != served || strcmp((*link)->id, id) != 0))
        link = &(*link)->next;
    return link;
}

/* With the lock. The table's reference becomes the caller's. */
static struct sequence *unlist(struct sequence **link)
{
    struct sequence *sequence = *link;

    *link = FRL_MOVE(sequence->next);
    sequence->server->sequences.count--;
    sequence->served->sequence_count--;
    return sequence;
}

/* With the lock. It takes a reference. */
static struct sequence *enlist(struct sequence **link, struct sequence *sequence)
{
    sequence->next = *link;
    sequence->server->sequences.count++;
    sequence->served->sequence_count++;
    return *link = sequence;
}

static void end(struct sequence *sequence)
{
    struct sequences *table = &sequence->server->sequences;
    FRL_AUTO(sequence) *listed = NULL;
    PTHREAD_LOCK_SCOPE(&table->lock);
    struct sequence **link = find(table, sequence->served, sequence->id);

    sequence->has_ended = true;
    listed = *link == sequence ? unlist(link) : NULL;
    if (listed && sequence->replaced && !sequence->replaced->has_ended)
        enlist(link, FRL_MOVE(sequence->replaced));
}

void sequences_sweep(struct server *server, bool all)
{
    struct sequences *table = &server->sequences;
    const int64_t now = clock_now();
    struct sequence *ended = NULL;

    {
        PTHREAD_LOCK_SCOPE(&table->lock);

        for (size_t i = 0; table->count > 0 && i < table->bucket_count; i++) {
            for (struct sequence **link = &table->buckets[i], *each = NULL; (each = *link);) {
                const double idle = (double)(now - each->last_use) * 1e-9;

                if (!all &&
                    (each->pending > 0 || idle < each->version->settings->limits.sequence_idle)) {
                    link = &each->next;
                    continue;
                }
                unlist(link)->next = ended;
                ended = each;
            }
        }
    }
    for (struct sequence *next = NULL; ended; ended = next) {
        next = ended->next;
        object_drop(ended);
    }
}

void sequences_stop(struct server *server)
{
    sequences_sweep(server, true);
    memory_free(server->sequences.buckets);
}

static void refuse_for_memory(struct exchange *exchange, unsigned status)
{
    reply_error(exchange, status, "%s over %" PRId64 " MiB (--max-sequence-memory)",
                status == HTTP_TOO_LARGE ? "this sequence holds" : "the sequences hold",
                exchange->server->options.sequence_mebibytes);
}

static void refuse_as_unknown(struct exchange *exchange)
{
    reply_error(exchange, HTTP_BAD_REQUEST,
                "the sequence \"%s\" has not begun, or has ended or been idle too long. Its first "
                "request needs the START flag, \"sequence_start\"",
                exchange->mark.id);
}

/* With the lock. It takes the place of one with its id. */
static struct sequence *begin(struct exchange *exchange, struct sequence **link)
{
    struct server *server = exchange->server;
    const int64_t most = exchange->version->settings->limits.most_sequences;
    struct sequence *sequence = NULL;

    if (!*link && server->sequences.count >= server->options.max_sequences)
        reply_error(exchange, HTTP_UNAVAILABLE,
                    "this server has its %" PRId64 " sequences (--max-sequences)",
                    server->options.max_sequences);
    else if (!*link && most > 0 && exchange->served->sequence_count >= most)
        reply_error(exchange, HTTP_UNAVAILABLE,
                    "this model has its %" PRId64 " sequences (max_sequences)", most);
    else if (!*link && server->sequences.bytes > server->options.sequence_mebibytes << 20)
        refuse_for_memory(exchange, HTTP_UNAVAILABLE);
    else if (MEMORY_NEW(sequence, 1) != FRL_OK)
        reply_failure(exchange, FRL_OUT_OF_MEMORY);
    if (!sequence)
        return NULL;
    *sequence = (struct sequence){.server = server,
                                  object_retain(exchange->served),
                                  object_retain(exchange->version),
                                  .replaced = *link ? unlist(link) : NULL};
    object_init(&sequence->object, sequence_destroy);
    memcpy(sequence->id, exchange->mark.id, sizeof sequence->id);
    return enlist(link, sequence);
}

static void enter(struct exchange *exchange, bool takes_sequences)
{
    struct sequences *table = &exchange->server->sequences;
    FRL_AUTO(version) *other = NULL;
    PTHREAD_LOCK_SCOPE(&table->lock);
    struct sequence **link = find(table, exchange->served, exchange->mark.id);
    struct sequence *sequence = !exchange->mark.starts ? *link
                                : takes_sequences      ? begin(exchange, link)
                                                       : NULL;

    if (!sequence && takes_sequences && !exchange->reply.status)
        refuse_as_unknown(exchange);
    if (!sequence)
        return;
    sequence->pending++;
    exchange->sequence = object_retain(sequence);
    other = exchange->version;
    exchange->version = object_retain(sequence->version);
}

void sequence_join(struct exchange *exchange)
{
    const bool takes_sequences = exchange->version && exchange->version->settings->sequences;

    if (!takes_sequences && exchange->served->sequence_count == 0)
        return;
    const frl_status status = exchange_parse(exchange, NULL);

    exchange->mark = exchange->inference.mark;
    if (status != FRL_OK)
        reply_failure(exchange, status);
    else if (*exchange->mark.id)
        enter(exchange, takes_sequences);
    else if (takes_sequences)
        reply_error(
            exchange, HTTP_BAD_REQUEST,
            "this model takes sequences, so a request needs a \"sequence_id\" that is not 0");
    if (exchange->sequence && *exchange->version_name &&
        strcmp(exchange->version_name, exchange->version->name) != 0)
        reply_error(exchange, HTTP_BAD_REQUEST, "this sequence began on version %s",
                    exchange->version->name);
}

void sequence_leave(struct exchange *exchange)
{
    FRL_AUTO(sequence) *sequence = FRL_MOVE(exchange->sequence);

    if (!sequence)
        return;
    if (exchange->mark.starts && !sequence->has_begun)
        end(sequence);
    PTHREAD_LOCK_SCOPE(&exchange->server->sequences.lock);

    sequence->last_use = clock_now();
    sequence->pending--;
}

/* Past the limit, those that have grown wait for others to end. Any may still make its last run. */
bool sequence_prepare(struct exchange *exchange)
{
    struct sequence *sequence = exchange->sequence;
    const int64_t most = exchange->server->options.sequence_mebibytes << 20;
    const bool may_grow = !exchange->mark.ends && (sequence->grows || !sequence->has_begun);

    if (sequence->has_ended || !(sequence->has_begun || exchange->mark.starts))
        refuse_as_unknown(exchange);
    else if (may_grow && exchange->server->sequences.bytes > most)
        refuse_for_memory(exchange, sequence->bytes > most ? HTTP_TOO_LARGE : HTTP_UNAVAILABLE);
    if (exchange->reply.status || sequence->predictor.id || sequence->version->ties.count == 0)
        return !exchange->reply.status;
    const frl_status status = version_begin_sequence(sequence->version, &sequence->predictor);

    if (status != FRL_OK)
        reply_failure(exchange, status == FRL_OUT_OF_MEMORY ? status : FRL_INTERNAL);
    return status == FRL_OK;
}

static void mark_begun(struct sequence *sequence)
{
    FRL_AUTO(sequence) *replaced = NULL;
    PTHREAD_LOCK_SCOPE(&sequence->server->sequences.lock);

    replaced = FRL_MOVE(sequence->replaced);
    sequence->has_begun = true;
}

/* Past the limit a sequence keeps no working memory between its runs. */
void sequence_note_run(struct exchange *exchange, bool has_run)
{
    struct sequence *sequence = exchange->sequence;
    struct server *server = exchange->server;
    const int64_t room =
        (server->options.sequence_mebibytes << 20) - server->sequences.bytes + sequence->bytes;
    uint64_t bytes = 0;

    if (sequence->predictor.id &&
        predictor_count_bytes(sequence->predictor, false, &bytes) == FRL_OK &&
        (int64_t)bytes > room)
        predictor_count_bytes(sequence->predictor, true, &bytes);
    sequence->grows |= sequence->has_begun && (int64_t)bytes > sequence->bytes;
    server->sequences.bytes += (int64_t)bytes - sequence->bytes;
    sequence->bytes = (int64_t)bytes;
    if (!has_run)
        return;
    if (!sequence->has_begun)
        mark_begun(sequence);
    /* The state has moved on, so the same request again would count twice. */
    if (exchange->reply.status != HTTP_OK)
        reply_error(exchange, exchange->reply.status,
                    "the sequence is ended, as its reply failed: %s",
                    reply_message(&exchange->reply));
    if (exchange->mark.ends || exchange->reply.status != HTTP_OK)
        end(sequence);
}
