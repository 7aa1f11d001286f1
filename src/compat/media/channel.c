/* The open channels: making, finding and closing them. */
#include "compat/media/channel.h"

#include <string.h>

struct channels channels = {.last_descriptor = DESCRIPTOR_BASE};

static const struct {
    const char *name;
    int32_t numbers; /* 0 if it goes by its descriptor */
} kinds[] = {[CHANNEL_DECODER] = {"decoder", VDEC_MAX_CHN_NUM},
             [CHANNEL_PNG_DECODER] = {"PNG decoder", PNGD_MAX_CHN_NUM},
             [CHANNEL_ENCODER] = {"encoder", VENC_MAX_CHN_NUM},
             [CHANNEL_EDITOR] = {"picture channel", VPC_MAX_CHN_NUM},
             [CHANNEL_POLL] = {"epoll set"},
             [CHANNEL_OF_VERSION_1] = {"channel"}};

void channel_announce(struct channel *channel)
{
    channel->changes++;
    channels.changes++;
    word_wake_all(&channel->changes);
    word_wake_all(&channels.changes);
}

frl_status deadline_of(int32_t milliseconds, int64_t *out)
{
    FRL_CHECK(milliseconds >= -1, FRL_INVALID_ARGUMENT, "a time limit cannot be %" PRId32,
              milliseconds);
    *out = deadline_after(milliseconds < 0 ? FRL_FOREVER : milliseconds * 1e-3);
    return FRL_OK;
}

static void destroy(struct object *object)
{
    struct channel *channel = (struct channel *)object;

    /* A codec would wait for threads that a child does not have. */
    if (channel->generation == process_generation())
        object_drop(channel->engine);
    parcels_drop(&channel->held);
    parcels_drop(&channel->ready);
    parcels_drop(&channel->lent);
    parcels_drop(&channel->spent);
    if (channel->mailbox)
        ACL_MEDIA.close_mailbox(channel->mailbox);
    object_drop(channel->mailbox);
    memory_free(channel);
}

/* Under the lock. A thread with no context sees the channels of every device. */
static struct channel **link_of(enum channel_kind kind, int32_t device, int32_t number)
{
    struct channel **link = &channels.first;

    while (*link && ((*link)->kind != kind || (*link)->number != number ||
                     (kinds[kind].numbers && device >= 0 && (*link)->device != device)))
        link = &(*link)->next;
    return link;
}

/* Under the lock. */
static struct channel *unlink_at(struct channel **link)
{
    struct channel *channel = *link;

    if (channel) {
        *link = channel->next;
        channel->state = CHANNEL_CLOSED;
    }
    return channel;
}

static void see_off(struct channel *channel)
{
    if (channel->mailbox)
        ACL_MEDIA.close_mailbox(channel->mailbox);
    channel_announce(channel);
    object_drop(channel);
}

static struct channel *unlink_first(bool is_total)
{
    LOCK_SCOPE(&channels);
    struct channel **link = &channels.first;

    channels.starts = is_total ? 0 : channels.starts;
    while (*link && !is_total && (channels.starts > 0 || !kinds[(*link)->kind].numbers))
        link = &(*link)->next;
    return unlink_at(link);
}

/* Or only the numbered ones, if version 2 is not started. */
static void close_all(bool is_total)
{
    for (struct channel *channel = NULL; (channel = unlink_first(is_total));)
        see_off(channel);
}

static void finalize(void)
{
    close_all(true);
}

static frl_status check_context(void)
{
    FRL_CHECK(ACL_MEDIA.current_device() >= 0, MEDIA_NOT_READY,
              "this thread has no context. Call aclrtSetDevice or aclrtSetCurrentContext on it");
    ACL_MEDIA.call_at_finalize(finalize);
    return FRL_OK;
}

/* False if that would go below 0. */
static bool count_starts(int change)
{
    LOCK_SCOPE(&channels);

    if (channels.starts + change < 0)
        return false;
    channels.starts += change;
    return true;
}

frl_status channels_start(void)
{
    FRL_TRY(check_context());
    count_starts(1);
    return FRL_OK;
}

void channels_end(void)
{
    /* Programs end it after a start that failed, or after aclFinalize. */
    if (count_starts(-1))
        close_all(false);
}

bool channels_have(enum channel_kind kind)
{
    LOCK_SCOPE(&channels);
    const struct channel *channel = channels.first;

    while (channel && channel->kind != kind)
        channel = channel->next;
    return channel;
}

static frl_status check_number(enum channel_kind kind, int32_t number)
{
    FRL_CHECK(!kinds[kind].numbers || (number >= 0 && number < kinds[kind].numbers),
              MEDIA_BAD_NUMBER, "a %s's number is from 0 to %" PRId32 ", and not %" PRId32,
              kinds[kind].name, kinds[kind].numbers - 1, number);
    return FRL_OK;
}

struct channel *channel_with_descriptor(int32_t descriptor)
{
    struct channel *channel = channels.first;

    while (channel && channel->descriptor != descriptor)
        channel = channel->next;
    return channel;
}

/* Under the lock. A program that makes a channel for each picture goes round in weeks. */
static int32_t next_descriptor(void)
{
    int32_t *last = &channels.last_descriptor;

    do
        *last = (*last == INT32_MAX ? DESCRIPTOR_BASE : *last) + 1;
    while (channel_with_descriptor(*last));
    return *last;
}

/* Gives the channel its number if that is free, and if `enters` also its place. */
static frl_status claim(struct channel *channel, bool enters)
{
    LOCK_SCOPE(&channels);
    const int32_t numbers = kinds[channel->kind].numbers;
    int32_t number = channel->number == ANY_NUMBER ? 0 : channel->number;

    if (channels.starts == 0 && channel->kind != CHANNEL_OF_VERSION_1)
        return MEDIA_NOT_READY;
    while (numbers && *link_of(channel->kind, channel->device, number)) {
        if (channel->number != ANY_NUMBER || ++number == numbers)
            return MEDIA_EXISTS;
    }
    if (enters) {
        channel->descriptor = next_descriptor();
        channel->number = numbers ? number : channel->descriptor;
        *link_of(channel->kind, channel->device, channel->number) = object_retain(channel);
    }
    return FRL_OK;
}

static frl_status claim_or_explain(struct channel *channel, bool enters)
{
    const frl_status status = claim(channel, enters);
    const char *name = kinds[channel->kind].name;

    FRL_CHECK(status != MEDIA_NOT_READY, status, "call hi_mpi_sys_init first");
    FRL_CHECK(status == FRL_OK || channel->number != ANY_NUMBER, status, "every %s is taken", name);
    FRL_CHECK(status == FRL_OK, status, "the %s %" PRId32 " exists already", name, channel->number);
    return FRL_OK;
}

frl_status channel_create(enum channel_kind kind, int32_t number, size_t size, void *record_address)
{
    if (kind == CHANNEL_OF_VERSION_1)
        FRL_TRY(check_context());
    struct channel *channel = memory_zeroed(1, size);

    if (!channel)
        return FRL_OUT_OF_MEMORY;
    *channel = (struct channel){.kind = kind,
                                .device = (int32_t)max64(ACL_MEDIA.current_device(), 0),
                                .number = number,
                                .generation = process_generation(),
                                .allowance = -1};
    object_init(&channel->object, destroy);
    memcpy(record_address, &channel, sizeof channel);
    if (number != ANY_NUMBER || kind != CHANNEL_EDITOR)
        FRL_TRY(check_number(kind, number));
    /* Programs try one number after another, so this comes before a codec is made. */
    return claim_or_explain(channel, false);
}

frl_status channel_open(struct channel *channel)
{
    return claim_or_explain(channel, true);
}

static frl_status look_up(enum channel_kind kind, int32_t number, bool unlinks,
                          struct channel **out)
{
    const int32_t device = ACL_MEDIA.current_device();

    FRL_TRY(check_number(kind, number));
    {
        LOCK_SCOPE(&channels);
        struct channel **link = link_of(kind, device, number);

        *out = unlinks ? unlink_at(link) : object_retain(*link);
    }
    FRL_CHECK(*out || kind != CHANNEL_OF_VERSION_1, MEDIA_MISSING,
              "the channel has not been created, or has been destroyed");
    FRL_CHECK(*out, MEDIA_MISSING, "there is no %s %" PRId32, kinds[kind].name, number);
    return FRL_OK;
}

frl_status channel_find(enum channel_kind kind, int32_t number, void *record_address)
{
    struct channel *channel = NULL;

    FRL_TRY(look_up(kind, number, false, &channel));
    memcpy(record_address, &channel, sizeof channel);
    FRL_CHECK(channel->generation == process_generation(), FRL_DEVICE_UNAVAILABLE,
              "the %s was inherited through fork. Destroy it, and create another",
              kinds[kind].name);
    return FRL_OK;
}

frl_status channel_close(enum channel_kind kind, int32_t number)
{
    struct channel *channel = NULL;

    FRL_TRY(look_up(kind, number, true, &channel));
    see_off(channel);
    return FRL_OK;
}

frl_status channel_get(int32_t number, struct setting setting, void *value)
{
    FRL_AUTO(channel) *channel = NULL;

    MEDIA_REQUIRE(value);
    FRL_TRY(channel_find(setting.kind, number, &channel));
    LOCK_SCOPE(&channels);

    memcpy(value, (char *)channel + setting.offset, setting.size);
    return FRL_OK;
}

frl_status channel_set(int32_t number, struct setting setting, const void *value)
{
    FRL_AUTO(channel) *channel = NULL;

    MEDIA_REQUIRE(value);
    FRL_TRY(channel_find(setting.kind, number, &channel));
    LOCK_SCOPE(&channels);

    memcpy((char *)channel + setting.offset, value, setting.size);
    return FRL_OK;
}
