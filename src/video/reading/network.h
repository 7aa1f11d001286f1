/* The connections of one input: whom they trust, and how they have fared. */
#ifndef FRL_VIDEO_READING_NETWORK_H
#define FRL_VIDEO_READING_NETWORK_H

#include "video/journal.h"

/* The owner sets the first two. */
struct network {
    const char *ca_file; /* NULL: the system's authorities */
    bool insecure;
    bool prefers_udp; /* for RTSP */

    /* Why the latest of the things that were to be fetched did not open; empty if it did. */
    char failure[ERROR_CAPACITY / 2];
    _Atomic int64_t received; /* bytes, of the input itself and not of what it names */
    int (*read_plainly)(void *connection, uint8_t *bytes, int capacity);
    __typeof__(((AVFormatContext *)0)->io_open) open_plainly;
    bool is_url;
};

/* Before avformat_open_input, which is to get `options`. It holds for all that `format` opens,
 * which must be on this thread. */
frl_status network_prepare(struct network *network, AVFormatContext *format, bool is_url,
                           AVDictionary **options);

/* Fails if the input has wanted a connection whose certificate FFmpeg cannot check. `format` is
 * NULL if it did not open. */
frl_status network_check_trust(const AVFormatContext *format);

#endif
