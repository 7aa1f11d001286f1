/* From frames in host memory to packets, in software or on a device. */
#ifndef FRL_VIDEO_CODECS_ENCODER_H
#define FRL_VIDEO_CODECS_ENCODER_H

#include "video/codecs/hardware.h"

struct encoding {
    enum AVCodecID id;
    const AVCodec *named; /* NULL: whichever suits the hardware */
    const char *settings;
    int width, height, threads;
    AVRational pixel_aspect, time_base, frame_rate;
    enum AVColorSpace colour_space;
    enum AVColorPrimaries primaries;
    enum AVColorTransferCharacteristic transfer;
    enum AVPixelFormat jpeg_format; /* 0 is 4:2:0 */
    bool is_deep;                   /* the frames have more than 8 bits */
    bool global_header; /* the container wants the parameter sets apart from the packets */
    bool keeps_order;   /* no frame is coded after a later one */
};

/* Changes `time_base`, and if need be `frame_rate`, to what the codec can count in. Where it or the
 * container counts in frames, they come at `steady_rate`. */
void encoding_fit_clock(struct encoding *encoding, AVRational steady_rate, bool counts_frames);

/* All zeros is closed. */
struct encoder {
    AVCodecContext *context;
    struct hardware hardware;
    enum AVPixelFormat format; /* of the frames to send */
    bool wants_key;            /* for the frames that are sent while it is set */
};

/* `hardware` is not auto. It closes what was open. */
frl_status encoder_open(struct encoder *encoder, const struct encoding *encoding,
                        const struct hardware *hardware);
void encoder_close(struct encoder *encoder);

/* NULL says that no more will come. Take all the packets before the next. */
frl_status encoder_send(struct encoder *encoder, AVFrame *frame);
frl_status encoder_receive(struct encoder *encoder, AVPacket *packet, bool *has_come);

#endif
