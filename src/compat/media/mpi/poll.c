/* Version 2: waiting for several channels. A set is a channel too, and its members name it. */
#include "compat/media/mpi/poll.h"

#include "compat/media/flow.h"

#define MODULE HI_ID_SYS

struct poll {
    struct channel channel;
    int32_t last_reported; /* a descriptor: the next wait begins after it, so that none starves */
};

hi_s32 hi_mpi_sys_create_epoll(hi_s32 size, hi_s32 *epoll_fd)
{
    FRL_AUTO(poll) *poll = NULL;

    MPI_REQUIRE(epoll_fd);
    MPI_TRY(channel_create(CHANNEL_POLL, 0, sizeof *poll, &poll));
    MPI_TRY(channel_open(&poll->channel));
    *epoll_fd = poll->channel.descriptor;
    return HI_SUCCESS;
}

hi_s32 hi_mpi_sys_close_epoll(hi_s32 epoll_fd)
{
    return MPI_RESULT(channel_close(CHANNEL_POLL, epoll_fd));
}

static frl_status change_watch(int32_t poll, int32_t operation, int32_t descriptor,
                               hi_dvpp_epoll_event event)
{
    LOCK_SCOPE(&channels);
    struct channel *channel = channel_with_descriptor(descriptor);

    /* A channel leaves its set when it is destroyed, which a program's threads may race with. */
    if (!channel && operation == HI_DVPP_EPOLL_CTL_DEL && descriptor > DESCRIPTOR_BASE &&
        descriptor <= channels.last_descriptor)
        return FRL_OK;
    if (!channel || channel->kind == CHANNEL_POLL ||
        (operation != HI_DVPP_EPOLL_CTL_ADD && channel->watch.poll != poll))
        return MEDIA_MISSING;
    if (operation == HI_DVPP_EPOLL_CTL_ADD && channel_with_descriptor(channel->watch.poll))
        return MEDIA_EXISTS;
    channel->watch =
        (struct watch){operation == HI_DVPP_EPOLL_CTL_DEL ? 0 : poll, event, channel->news - 1};
    return FRL_OK;
}

hi_s32 hi_mpi_sys_ctl_epoll(hi_s32 epoll_fd, hi_s32 operation, hi_s32 fd,
                            hi_dvpp_epoll_event *event)
{
    FRL_AUTO(channel) *poll = NULL;
    const bool removes = operation == HI_DVPP_EPOLL_CTL_DEL;

    MPI_TRY(channel_find(CHANNEL_POLL, epoll_fd, &poll));
    MPI_CHECK(operation >= HI_DVPP_EPOLL_CTL_ADD && operation <= HI_DVPP_EPOLL_CTL_DEL,
              FRL_INVALID_ARGUMENT, "there is no operation %d", operation);
    if (!removes)
        MPI_REQUIRE(event);
    const frl_status status =
        change_watch(epoll_fd, operation, fd, removes ? (hi_dvpp_epoll_event){0} : *event);

    MPI_CHECK(status != MEDIA_EXISTS, status, "the descriptor %d is in a set already", fd);
    MPI_CHECK(status == FRL_OK, status, "the descriptor %d is no channel's, or not in the set", fd);
    channel_announce(poll);
    return HI_SUCCESS;
}

frl_status channel_forget_watch(enum channel_kind kind, int32_t number)
{
    FRL_AUTO(channel) *channel = NULL;

    FRL_TRY(channel_find(kind, number, &channel));
    LOCK_SCOPE(&channels);

    channel->watch.poll = 0;
    return FRL_OK;
}

/* Under the lock. */
static uint32_t take_events(struct channel *channel)
{
    struct watch *watch = &channel->watch;
    const bool takes_sends = channel->state == CHANNEL_STARTED && channel_has_room(channel);
    const uint32_t events = watch->event.events & ((channel->ready.first ? HI_DVPP_EPOLL_IN : 0U) |
                                                   (takes_sends ? HI_DVPP_EPOLL_OUT : 0U));

    if (!events || (watch->event.events & HI_DVPP_EPOLL_ET && watch->reported == channel->news))
        return 0;
    watch->reported = channel->news;
    return events;
}

/* Their number, or -1 if the set is closed. */
static int32_t gather(struct poll *poll, hi_dvpp_epoll_event *events, int32_t most)
{
    LOCK_SCOPE(&channels);
    const int32_t start = poll->last_reported;
    int32_t count = 0;

    if (poll->channel.state == CHANNEL_CLOSED)
        return -1;
    for (int lap = 0; lap < 2; lap++) {
        for (struct channel *each = channels.first; each && count < most; each = each->next) {
            const bool is_due =
                each->watch.poll == poll->channel.descriptor && (each->descriptor <= start) == lap;
            const uint32_t found = is_due ? take_events(each) : 0;

            if (!found)
                continue;
            events[count++] = (hi_dvpp_epoll_event){found, each->watch.event.data};
            poll->last_reported = each->descriptor;
        }
    }
    return count;
}

hi_s32 hi_mpi_sys_wait_epoll(hi_s32 epoll_fd, hi_dvpp_epoll_event *events, hi_s32 max_events,
                             hi_s32 timeout, hi_s32 *event_num)
{
    FRL_AUTO(poll) *poll = NULL;
    int64_t deadline = 0;

    MPI_REQUIRE(events);
    MPI_REQUIRE(event_num);
    MPI_CHECK(max_events > 0, FRL_INVALID_ARGUMENT, "there is room for %d events", max_events);
    MPI_TRY(deadline_of(timeout, &deadline));
    MPI_TRY(channel_find(CHANNEL_POLL, epoll_fd, &poll));
    for (bool in_time = timeout != 0;;) {
        const uint32_t seen = channels.changes;
        const int32_t count = gather(poll, events, max_events);

        *event_num = count > 0 ? count : 0;
        MPI_CHECK(count >= 0, MEDIA_MISSING, "the epoll set has been closed");
        if (count > 0 || !in_time)
            return HI_SUCCESS;
        in_time = word_wait(&channels.changes, seen, deadline);
    }
}
