/* Going on after a break, so that each packet that can still be had is given once. A download
 * counts its packets, and a live playlist finds its place by its trail. */
#include "video/reading/input.h"

enum {
    /* Where a new reader joins a live playlist, by RFC 8216. */
    USUAL_SEGMENTS_BACK = 3,
    MOST_SEGMENTS_BACK = 1 << 16
};

static bool is_video(const struct input *input, const struct listed_packet *item)
{
    return item->packet->stream_index == input->video->index;
}

/* Adds a packet to those ahead. */
static frl_status read_ahead(struct input *input, bool *has_ended)
{
    SCOPED_LISTED_PACKET item = NULL;

    FRL_TRY(listed_packet_create(&item));
    FRL_TRY(input_receive(input, item->packet, has_ended));
    if (!*has_ended)
        packet_list_push(&input->ahead, FRL_MOVE(item));
    return FRL_OK;
}

/* Drops what is ahead, and reads on until that is one packet of video. It is NULL at the end. */
static frl_status next_video(struct input *input, const AVPacket **out)
{
    bool has_ended = false;

    do {
        packet_list_trim(&input->ahead, NULL);
        FRL_TRY(read_ahead(input, &has_ended));
    } while (!has_ended && !is_video(input, input->ahead.first));
    *out = has_ended ? NULL : input->ahead.first->packet;
    return FRL_OK;
}

/* Joins further and further back, until the first packet is no later than the last that was given
 * or the playlist has none earlier. */
static frl_status find_overlap(struct input *input, const AVPacket **first, bool *overlaps)
{
    int64_t earliest = INT64_MAX;

    for (int back = USUAL_SEGMENTS_BACK; back < MOST_SEGMENTS_BACK; back *= 4) {
        FRL_TRY(input_connect(input, back));
        FRL_TRY(next_video(input, first));
        if (!*first || (*first)->dts >= earliest)
            break;
        earliest = (*first)->dts;
        /* Near its end, an early packet that is unknown is from a sender that has started again.
         * One that has ended since is read from its beginning. */
        const bool is_near_end = back == USUAL_SEGMENTS_BACK && input->format->duration <= 0;

        *overlaps =
            trail_has(&input->trail, *first) || (!is_near_end && earliest <= input->trail.last_dts);
        if (*overlaps || earliest <= input->trail.last_dts)
            break;
    }
    return FRL_OK;
}

static frl_status rejoin_playlist(struct input *input)
{
    const struct trail *trail = &input->trail;
    const AVPacket *packet = NULL;
    bool overlaps = false;

    FRL_TRY(find_overlap(input, &packet, &overlaps));
    input->has_gap = !overlaps;
    while (overlaps && packet && (packet->dts <= trail->last_dts || trail_has(trail, packet))) {
        if (packet->dts == trail->last_dts) {
            packet_list_trim(&input->ahead, NULL);
            break;
        }
        FRL_TRY(next_video(input, &packet));
    }
    return FRL_OK;
}

frl_status input_open(struct input *input)
{
    const int64_t errors = journal_current()->errors;

    /* A camera that agrees to one transport and then sends nothing may manage the other. */
    if (input->video && input->has_stalled && input->packets == 0)
        input->network.prefers_udp = !input->network.prefers_udp;
    input->has_gap = input->is_live;
    FRL_TRY(input->trail.count > 0 ? rejoin_playlist(input)
                                   : input_connect(input, USUAL_SEGMENTS_BACK));
    /* A live stream is joined between two key frames. */
    if (input->is_live)
        input->given_packets = 0;
    if (input->is_live || input_is_failing(input))
        journal_current()->errors = errors;
    return FRL_OK;
}

/* A demuxer hands over the packet that a failure has cut as if it were whole. A download will be
 * read again, so there a packet waits for the next one of video, and is dropped if none comes. */
static bool may_give(const struct input *input)
{
    const struct listed_packet *first = input->ahead.first;

    return first && (input->is_live || !input_is_failing(input) ||
                     (input->ahead.last != first && is_video(input, input->ahead.last)));
}

frl_status input_read(struct input *input, struct listed_packet **out)
{
    do {
        listed_packet_free(out);
        for (bool has_ended = false; !has_ended && !may_give(input);)
            FRL_TRY(read_ahead(input, &has_ended));
        *out = packet_list_pop(&input->ahead);
        if (!*out)
            return FRL_OK;
        (*out)->next = NULL;
    } while (++input->packets <= input->given_packets);
    input->given_packets = input->packets;
    if (input->is_live && input->is_playlist && is_video(input, *out))
        trail_add(&input->trail, (*out)->packet);
    if ((*out)->packet->flags & AV_PKT_FLAG_CORRUPT)
        journal_damage("a packet is incomplete");
    return FRL_OK;
}
