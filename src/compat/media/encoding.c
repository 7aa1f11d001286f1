/* From a picture to a parcel's packet. */
#include "compat/media/encoding.h"

#include <string.h>

#include "compat/media/flow.h"

enum {
    LEAST_BUFFER_BYTES = 2 << 20,
    /* How near its peak a variable rate may stay. */
    VARIABLE_PERCENT = 90
};

static frl_status check_range(const char *what, uint32_t value, uint32_t least, uint32_t most)
{
    FRL_CHECK(value >= least && value <= most, FRL_INVALID_ARGUMENT,
              "the %s must be from %" PRIu32 " to %" PRIu32 ", and not %" PRIu32, what, least, most,
              value);
    return FRL_OK;
}

/* The ranges are the vendor's. */
static frl_status read_request(const struct video_request *request, struct packet_encoding *out)
{
    static const char *const profiles[] = {"baseline", "main", "high"};
    const bool has_rate = request->rate_mode != RATE_BY_QUANTIZER;

    FRL_TRY(check_range("width", request->width, 128, 4096));
    FRL_TRY(check_range("height", request->height, 128, 4096));
    FRL_CHECK((request->width | request->height) % 2 == 0, FRL_INVALID_ARGUMENT,
              "video's size must be even, and not %" PRIu32 "x%" PRIu32, request->width,
              request->height);
    FRL_TRY(check_range("profile", request->profile, 0, out->codec == CODEC_H264 ? 2 : 0));
    FRL_TRY(check_range("frame rate", request->frame_rate, 1, 240));
    FRL_TRY(check_range("interval of key frames", request->key_interval, 1, 65536));
    FRL_TRY(has_rate ? check_range("bit rate in kbit/s", request->kilobits, 2, 614400)
                     : check_range("quantizer", request->quantizer, 0, 51));
    out->profile = out->codec == CODEC_H264 ? profiles[request->profile] : "main";
    out->width = (int)request->width;
    out->height = (int)request->height;
    out->frame_rate = (int)request->frame_rate;
    out->key_interval = (int)request->key_interval;
    out->peak_rate = has_rate ? request->kilobits * INT64_C(1000) : 0;
    out->mean_rate =
        out->peak_rate * (request->rate_mode == RATE_VARIABLE ? VARIABLE_PERCENT : 100) / 100;
    /* 0 would be lossless, which these profiles lack. */
    out->quantizer = has_rate ? 0 : (int)max64(request->quantizer, 1);
    return FRL_OK;
}

frl_status channel_make_encoder(struct channel *channel, enum codec codec,
                                const struct video_request *request)
{
    struct packet_encoding encoding = {codec};
    struct packet_encoder *encoder = NULL;

    if (codec != CODEC_JPEG)
        FRL_TRY(read_request(request, &encoding));
    FRL_TRY(VIDEO_TABLE.open_encoder(&encoding, &encoder));
    channel->codec = codec;
    channel->engine = encoder;
    channel->buffer_bytes = max64(channel->buffer_bytes, LEAST_BUFFER_BYTES);
    return FRL_OK;
}

static frl_status write_packet(struct bytes packet, struct span *output)
{
    uint8_t *data = NULL;

    FRL_CHECK(packet.size <= output->size, FRL_INVALID_ARGUMENT,
              "the JPEG takes %zu bytes, but the buffer has %zu", packet.size, output->size);
    FRL_TRY(span_open(output, &data));
    memcpy(data, packet.data, packet.size);
    return span_commit(output);
}

/* A packet of its own is in the host's memory, which the calls that free a device's refuse: the
 * vendor's FFmpeg plug-in hands every packet to one of those. */
static frl_status keep_packet(struct packet packet, struct span *output, struct parcel *parcel)
{
    if (output) {
        FRL_TRY(write_packet(packet.bytes, output));
        parcel->packet = output->data;
    } else {
        if (ACL_MEDIA.allocate_on_host(packet.bytes.size, &parcel->packet) != ACL_SUCCESS)
            return FRL_OUT_OF_MEMORY;
        parcel->owns_packet = true;
        memcpy(parcel->packet, packet.bytes.data, packet.bytes.size);
    }
    parcel->packet_bytes = (uint32_t)packet.bytes.size;
    parcel->is_key = packet.is_key;
    return FRL_OK;
}

frl_status channel_encode(struct channel *channel, struct surface *picture, int quality,
                          struct span *output, struct parcel *parcel, int32_t milliseconds)
{
    struct raster raster;
    struct packet packet;

    FRL_TRY(channel_admit(channel, parcel, milliseconds));
    FRL_TRY(surface_open(picture, &raster));
    MUTEX_SCOPE(&channel->working);
    frl_status status = VIDEO_TABLE.encode(
        channel->engine, &raster, atomic_exchange(&channel->wants_key, false), quality, &packet);

    if (status == FRL_OK)
        status = keep_packet(packet, output, parcel);
    if (status != FRL_OK) {
        /* The next picture must not refer to one that is lost. */
        channel->wants_key = true;
        return status;
    }
    channel_hold(channel, parcel);
    channel_finish(parcel, FRL_OK);
    return FRL_OK;
}

frl_status surface_encode_still(struct surface *picture, int quality, struct span *output,
                                uint32_t *bytes)
{
    FRL_AUTO(packet_encoder) *encoder = NULL;
    struct raster raster;
    struct packet packet;

    FRL_TRY(surface_open(picture, &raster));
    FRL_TRY(VIDEO_TABLE.open_encoder(&(struct packet_encoding){CODEC_JPEG}, &encoder));
    FRL_TRY(VIDEO_TABLE.encode(encoder, &raster, true, quality, &packet));
    FRL_TRY(write_packet(packet.bytes, output));
    *bytes = (uint32_t)packet.bytes.size;
    return FRL_OK;
}
