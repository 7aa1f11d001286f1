/* The packets of a file, a pipe or a network stream. */
#ifndef FRL_VIDEO_INPUT_H
#define FRL_VIDEO_INPUT_H

#include <sys/stat.h>

#include "video/journal.h"

/* The owner sets the first three, and the rest to zero. */
struct input {
    const char *name;
    double timeout_seconds;
    const _Atomic bool *released;

    AVFormatContext *format;
    AVStream *video;
    struct stat file; /* zeros for a URL */
    bool is_network;
    bool is_live; /* a new connection does not begin where the first did */

    AVIOContext *pipe;
    int descriptor; /* of `pipe` */
    int64_t deadline, position;
    bool has_stalled;
    int64_t packets, given_packets;
};

/* Opens it; or opens it again, to go on after the packets that were given. */
frl_status input_open(struct input *input);
void input_close(struct input *input);

/* A failure of a network input may be mended by input_open. Damage counts in the journal. */
frl_status input_read(struct input *input, AVPacket *packet, bool *has_ended);

#endif
