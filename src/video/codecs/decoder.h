/* From a stream's packets to frames in host memory, in software or on a device. */
#ifndef FRL_VIDEO_CODECS_DECODER_H
#define FRL_VIDEO_CODECS_DECODER_H

#include "video/codecs/hardware.h"
#include "video/packet_list.h"

/* All zeros is closed. */
struct decoder {
    AVCodecContext *context;
    AVCodecParameters *parameters;
    AVRational time_base;
    int threads;
    struct hardware hardware; /* with `is_auto` while it may yet fall back on software */
    /* Why it has gone to software. Its owner clears this. */
    char fallback[768];

    /* Those before `unsent` are kept, back to a key frame, for software to begin with. */
    struct packet_list packets;
    struct listed_packet *unsent;
    bool is_draining, has_drained;
    int64_t given_since_key, last_given_pts, to_skip;
};

frl_status decoder_open(struct decoder *decoder, const AVCodecParameters *parameters,
                        AVRational time_base, const struct hardware *hardware, int threads);
void decoder_close(struct decoder *decoder);

/* Takes the packet over. NULL says that no more will come. */
void decoder_feed(struct decoder *decoder, struct listed_packet *packet);

/* Takes packets again after the end. */
void decoder_restart(struct decoder *decoder);

enum decoded {
    DECODED_FRAME,
    DECODER_IS_HUNGRY,
    DECODER_HAS_ENDED
};

/* What cannot be decoded counts as damage in the journal, and is passed over. */
frl_status decoder_next(struct decoder *decoder, AVFrame *frame, enum decoded *out);

#endif
