/* The latest packets of video that a live playlist has given. A new connection begins some segments
 * before the playlist's end, and finds by these where to go on. */
#ifndef FRL_VIDEO_READING_TRAIL_H
#define FRL_VIDEO_READING_TRAIL_H

#include "video/ffmpeg.h"

enum {
    /* More than the three segments by which a new reader is behind. */
    TRAIL_PACKETS = 4096
};

/* All zeros is empty. */
struct trail {
    uint64_t marks[TRAIL_PACKETS];
    uint64_t count;
    int64_t last_dts;
};

/* By its contents too, since a sender that starts again repeats its times. */
static inline uint64_t trail_mark(const AVPacket *packet)
{
    return hash_bytes(packet->data, (size_t)packet->size) ^ (uint64_t)packet->dts;
}

static inline void trail_add(struct trail *trail, const AVPacket *packet)
{
    trail->marks[trail->count++ % TRAIL_PACKETS] = trail_mark(packet);
    trail->last_dts = packet->dts;
}

static inline bool trail_has(const struct trail *trail, const AVPacket *packet)
{
    const uint64_t mark = trail_mark(packet);

    for (uint64_t i = 0; i < trail->count && i < TRAIL_PACKETS; i++) {
        if (trail->marks[i] == mark)
            return true;
    }
    return false;
}

#endif
