/* Encoding pictures into parcels. */
#ifndef FRL_COMPAT_MEDIA_ENCODING_H
#define FRL_COMPAT_MEDIA_ENCODING_H

#include "compat/media/channel.h"

/* Video's settings, as a program gives them. */
struct video_request {
    uint32_t profile; /* of H.264: baseline, main, high */
    uint32_t width, height, frame_rate, key_interval;
    enum {
        RATE_CONSTANT,
        RATE_VARIABLE,
        RATE_BY_QUANTIZER
    } rate_mode;
    uint32_t kilobits, quantizer;
};

/* JPEG needs no request. */
frl_status channel_make_encoder(struct channel *channel, enum codec codec,
                                const struct video_request *request);

/* `output` is optional, and `quality` for JPEG. */
frl_status channel_encode(struct channel *channel, struct surface *picture, int quality,
                          struct span *output, struct parcel *parcel, int32_t milliseconds);

/* Encodes one JPEG at once, with no channel. */
frl_status surface_encode_still(struct surface *picture, int quality, struct span *output,
                                uint32_t *bytes);

#endif
