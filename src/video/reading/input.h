/* The packets of a file, a pipe or a network stream. */
#ifndef FRL_VIDEO_READING_INPUT_H
#define FRL_VIDEO_READING_INPUT_H

#include <sys/stat.h>

#include "video/packet_list.h"
#include "video/pixels/picture.h"
#include "video/reading/network.h"
#include "video/reading/trail.h"

/* The owner sets the first four, and the rest to zero. */
struct input {
    const char *name;
    double timeout_seconds;
    const _Atomic bool *released;
    struct network network;

    AVFormatContext *format;
    AVStream *video;
    struct stat file; /* zeros for a URL */
    bool is_network;
    bool is_playlist, is_hls;
    bool is_live; /* a new connection does not begin where the first did */
    bool has_gap; /* the latest connection did not go on where the one before had stopped */

    AVIOContext *pipe;
    int descriptor; /* of `pipe` */
    int64_t deadline, position;
    bool has_stalled;
    double video_seconds;           /* of this connection's packets */
    struct orientation orientation; /* the container's */
    int64_t packets, given_packets;
    struct packet_list ahead; /* read, and not yet given */
    struct trail trail;
};

/* ---- input.c: one connection ---- */

/* A live playlist is joined that many segments before its end. */
frl_status input_connect(struct input *input, int segments_back);
void input_close(struct input *input);

/* The connection's next packet, into an empty one. Damage counts in the journal. */
frl_status input_receive(struct input *input, AVPacket *packet, bool *has_ended);

/* Whether the connection has failed, though it may still give the packets that came before. */
bool input_is_failing(const struct input *input);

/* ---- resume.c: one connection after another ---- */

/* Opens it; or opens it again, to go on after the packets that were given. */
frl_status input_open(struct input *input);

/* Sets `*out`, which is the caller's to free, or leaves it NULL at the end. A failure of a network
 * input may be mended by input_open. */
frl_status input_read(struct input *input, struct listed_packet **out);

#endif
