/* Choosing and opening FFmpeg's devices, and the codecs that run on them. */
#ifndef FRL_VIDEO_CODECS_HARDWARE_H
#define FRL_VIDEO_CODECS_HARDWARE_H

#include "video/journal.h"

/* All zeros is software. */
struct hardware {
    bool is_auto;
    enum AVHWDeviceType type;
    char device[128]; /* which one of that type; empty for the first */
};

frl_status hardware_parse(const char *name, struct hardware *out);

/* The device type that a decoder or encoder is made for, if any. */
enum AVHWDeviceType hardware_of_codec(const AVCodec *codec);

/* NULL if this FFmpeg has none. AV_HWDEVICE_TYPE_NONE finds the best in software. */
const AVCodec *hardware_find_codec(enum AVCodecID id, bool encodes, enum AVHWDeviceType type);

/* A context for `codec`, attached to the journal, with its device open. */
frl_status hardware_prepare(const struct hardware *hardware, const AVCodec *codec,
                            AVCodecContext **out);
frl_status hardware_open_device(const struct hardware *hardware, AVBufferRef **out);

/* Calls `open` with each device type that has the codec until one succeeds, and tells whether one
 * did. If none does, `reasons` says why. */
bool hardware_try_each(enum AVCodecID id, bool encodes,
                       frl_status (*open)(void *context, const struct hardware *hardware),
                       void *context, char *reasons, size_t capacity);

/* In probe.c. Makes this thread's error that of hardware that was asked for by name: with its
 * stage, device and codec, and what would work here. */
frl_status hardware_blame(const struct hardware *hardware, enum AVCodecID id, bool encodes);

#endif
