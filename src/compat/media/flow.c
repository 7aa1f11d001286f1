/* A parcel's way through a channel, and the waits at both ends. */
#include "compat/media/flow.h"

#include <stdio.h>
#include <string.h>

enum {
    /* Programs read a packet after they have released it, which the hardware's ring allows. */
    MOST_SPENT_PARCELS = 1024
};

frl_status channel_set_state(enum channel_kind kind, int32_t number, enum channel_state state,
                             int64_t allowance)
{
    FRL_AUTO(channel) *channel = NULL;

    FRL_TRY(channel_find(kind, number, &channel));
    {
        LOCK_SCOPE(&channels);
        channel->state = channel->state == CHANNEL_CLOSED ? CHANNEL_CLOSED : state;
        channel->allowance = allowance;
    }
    channel_announce(channel);
    return FRL_OK;
}

bool channel_has_room(const struct channel *channel)
{
    return channel->held.count + channel->ready.count + channel->lent.count < MOST_PARCELS &&
           channel->ready.bytes + channel->lent.bytes <= channel->buffer_bytes;
}

static frl_status try_admit(struct channel *channel, bool needs_room)
{
    LOCK_SCOPE(&channels);

    if (channel->state == CHANNEL_CLOSED)
        return MEDIA_MISSING;
    if (channel->state != CHANNEL_STARTED || channel->allowance == 0)
        return MEDIA_NOT_PERMITTED;
    return !needs_room || channel_has_room(channel) ? FRL_OK : MEDIA_FULL;
}

static frl_status explain(frl_status status)
{
    FRL_CHECK(status != MEDIA_MISSING, status, "the channel has been destroyed");
    FRL_CHECK(status != MEDIA_NOT_PERMITTED, status,
              "the channel is not started, or has had the pictures that it was started for");
    FRL_CHECK(status != MEDIA_FULL, status, "the channel is full. Get and release its results");
    FRL_CHECK(status != MEDIA_EMPTY, status, "the channel has no result");
    return status;
}

frl_status channel_admit(struct channel *channel, struct parcel *parcel, int32_t milliseconds)
{
    int64_t deadline = 0;

    FRL_TRY(deadline_of(milliseconds, &deadline));
    if (parcel && channel->mailbox) {
        FRL_TRY(ACL_MEDIA.create_letter(&parcel->letter));
        FRL_TRY(ACL_MEDIA.await_letters(channel->mailbox, MOST_PARCELS, CALLBACK_PATIENCE_SECONDS));
    }
    for (bool in_time = milliseconds != 0;;) {
        const uint32_t seen = channel->changes;
        const frl_status status = try_admit(channel, parcel);

        if (status != MEDIA_FULL || !in_time)
            return explain(status);
        in_time = word_wait(&channel->changes, seen, deadline);
    }
}

void channel_hold(struct channel *channel, struct parcel *parcel)
{
    LOCK_SCOPE(&channels);

    parcel->channel = channel;
    parcel->sequence = channel->sends++;
    channel->allowance -= channel->allowance > 0;
    parcels_push(&channel->held, object_retain(parcel));
}

void channel_withdraw(struct parcel *parcel)
{
    {
        LOCK_SCOPE(&channels);
        parcels_remove(&parcel->channel->held, parcel);
        parcel->channel->sends--;
    }
    object_drop(parcel);
}

/* Makes what is due ready, or gives it for the mailbox. */
static struct parcels move_on(struct channel *channel, struct parcel *parcel)
{
    LOCK_SCOPE(&channels);
    struct parcels due = {0};

    parcel->is_done = true;
    channel->pictures += parcel->picture_bytes > 0;
    channel->failures += parcel->status != FRL_OK;
    for (struct parcel *each = channel->held.first, *next = NULL;
         each && (each->is_done || !channel->keeps_sent_order); each = next) {
        next = each->next;
        if (!each->is_done)
            continue;
        parcels_push(channel->mailbox ? &due : &channel->ready,
                     parcels_remove(&channel->held, each));
        channel->news++;
    }
    return due;
}

void channel_finish(struct parcel *parcel, frl_status status)
{
    struct channel *channel = parcel->channel;

    parcel->status = status;
    if (status != FRL_OK)
        snprintf(parcel->cause, sizeof parcel->cause, "%s", frl_last_error());
    surface_release(&parcel->target);
    for (struct parcels due = move_on(channel, parcel); due.first;) {
        FRL_AUTO(parcel) *each = parcels_remove(&due, due.first);
        FRL_AUTO(letter) *letter = FRL_MOVE(each->letter);

        ACL_MEDIA.post(channel->mailbox, letter, channel->callback, each);
    }
    channel_announce(channel);
}

/* Sets `is_over` if there is nothing more to wait for. */
static frl_status try_take(struct channel *channel, struct parcel **out, bool *is_over)
{
    LOCK_SCOPE(&channels);

    *is_over = channel->state >= CHANNEL_STOPPED || channel->ready.first;
    if (channel->state == CHANNEL_CLOSED)
        return MEDIA_MISSING;
    *out = parcels_remove(&channel->ready, channel->ready.first);
    if (*out && (*out)->packet)
        parcels_push(&channel->lent, object_retain(*out));
    return *out ? FRL_OK : MEDIA_EMPTY;
}

frl_status channel_take(struct channel *channel, int32_t milliseconds, void *record_address)
{
    struct parcel *parcel = NULL;
    int64_t deadline = 0;

    FRL_TRY(deadline_of(milliseconds, &deadline));
    for (bool in_time = milliseconds != 0, is_over = false;;) {
        const uint32_t seen = channel->changes;
        const frl_status status = try_take(channel, &parcel, &is_over);

        if (status == FRL_OK)
            break;
        if (is_over || !in_time)
            return explain(status);
        in_time = word_wait(&channel->changes, seen, deadline);
    }
    memcpy(record_address, &parcel, sizeof parcel);
    channel_announce(channel);
    return FRL_OK;
}

static bool spend(struct channel *channel, const void *packet, struct parcels *expired)
{
    LOCK_SCOPE(&channels);
    struct parcels *spent = &channel->spent;
    struct parcel *parcel = channel->lent.first;

    while (parcel && parcel->packet != packet)
        parcel = parcel->next;
    if (!parcel)
        return false;
    parcels_push(spent, parcels_remove(&channel->lent, parcel));
    while (spent->first != parcel &&
           (spent->count > MOST_SPENT_PARCELS || spent->bytes > channel->buffer_bytes))
        parcels_push(expired, parcels_remove(spent, spent->first));
    return true;
}

frl_status channel_take_back(struct channel *channel, const void *packet)
{
    SCOPED_PARCELS expired = {0};

    FRL_CHECK(spend(channel, packet, &expired), FRL_INVALID_ARGUMENT,
              "the packet at %p has been released, or is not from this channel", packet);
    channel_announce(channel);
    return FRL_OK;
}
