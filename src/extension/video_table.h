/* What the video library exports for the drop-ins: rasters, and codecs that work a packet at a time
 * on the calling thread. The table's name holds the version, as the core's does. */
#ifndef FRL_EXTENSION_VIDEO_TABLE_H
#define FRL_EXTENSION_VIDEO_TABLE_H

#include "extension/raster.h"

enum codec {
    CODEC_H264,
    CODEC_H265,
    CODEC_JPEG,
    CODEC_PNG
};

static inline bool codec_is_still(enum codec codec)
{
    return codec == CODEC_JPEG || codec == CODEC_PNG;
}

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct still_header {
    int width, height, components;
    int x_shift, y_shift; /* as in a raster; -1 if no raster is so sampled */
    bool has_palette, has_alpha;
};

/* These are objects. One thread at a time may use each, and a forked child not even drop it. */
struct packet_decoder;
struct packet_encoder;

/* What became of the packet that was given with `ticket`. With a failure, frl_last_error() has the
 * cause. A sound packet may have no picture: it holds parameters alone, or a second field. */
typedef void (*packet_outcome)(void *ticket, frl_status status, const struct raster *picture);

/* Of video. It never delays or reorders a picture. */
struct packet_encoding {
    enum codec codec;
    const char *profile; /* as its standard names it, in lower case */
    int width, height;   /* even */
    int frame_rate, key_interval;
    /* In bit/s. The peak is that of a buffer of half a second. With no rate, the quantizer is
     * fixed. */
    int64_t mean_rate, peak_rate;
    int quantizer;
};

struct packet {
    struct bytes bytes; /* good until the encoder's next call */
    bool is_key;        /* it then begins with the parameter sets */
};

struct video_table {
    /* Resizes each component as OpenCV does. Colours are full-range BT.601. */
    frl_status (*draw)(const struct raster *source, const struct raster *target,
                       const struct drawing *drawing);
    frl_status (*read_header)(enum codec codec, struct bytes file, struct still_header *out);

    frl_status (*open_decoder)(enum codec codec, packet_outcome outcome,
                               struct packet_decoder **out);
    /* Takes one access unit or file. Unless it fails, the ticket comes back once, in this call or a
     * later one; pictures come in the order of display. Dropping the decoder returns none. */
    frl_status (*decode)(struct packet_decoder *decoder, struct bytes packet, void *ticket);
    /* Returns every ticket. Another stream may follow. */
    void (*drain)(struct packet_decoder *decoder);

    /* For JPEG, only `codec` counts. */
    frl_status (*open_encoder)(const struct packet_encoding *encoding, struct packet_encoder **out);
    /* Video is resized to its encoding's size. `quality` is a JPEG's, from 1 to 100. */
    frl_status (*encode)(struct packet_encoder *encoder, const struct raster *picture,
                         bool wants_key, int quality, struct packet *out);
};

#define VIDEO_PASTE(major, minor, patch) frl_private_video_##major##_##minor##_##patch
#define VIDEO_NAME(major, minor, patch) VIDEO_PASTE(major, minor, patch)
#define VIDEO_TABLE VIDEO_NAME(FRL_VERSION_MAJOR, FRL_VERSION_MINOR, FRL_VERSION_PATCH)

FRL_API extern const struct video_table VIDEO_TABLE;

#endif
