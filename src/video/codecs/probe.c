/* Finding out what works on this machine, by trying it. */
#include <stdio.h>
#include <string.h>

#include "video/codecs/decoder.h"
#include "video/codecs/encoder.h"

enum {
    /* Above every device's smallest size. */
    PROBE_SIDE = 256
};

static const enum AVCodecID common_codecs[] = {AV_CODEC_ID_H264,  AV_CODEC_ID_HEVC,
                                               AV_CODEC_ID_VP9,   AV_CODEC_ID_AV1,
                                               AV_CODEC_ID_MJPEG, AV_CODEC_ID_PNG};

static frl_status open_encoder(struct encoder *encoder, enum AVCodecID id,
                               const struct hardware *hardware)
{
    /* SVT-AV1 prints by itself. */
    const AVCodec *quiet = id == AV_CODEC_ID_AV1 && !hardware->type
                               ? avcodec_find_encoder_by_name("libaom-av1")
                               : NULL;
    const struct encoding encoding = {.id = id,
                                      .named = quiet,
                                      .width = PROBE_SIDE,
                                      .height = PROBE_SIDE,
                                      .threads = 1,
                                      .pixel_aspect = {1, 1},
                                      .time_base = {1, 25},
                                      .frame_rate = {25, 1},
                                      .colour_space = AVCOL_SPC_SMPTE170M,
                                      .primaries = AVCOL_PRI_UNSPECIFIED,
                                      .transfer = AVCOL_TRC_UNSPECIFIED};

    return encoder_open(encoder, &encoding, hardware);
}

/* One flat frame, through an encoder that is open. */
static frl_status encode_sample(struct encoder *encoder, AVPacket *packet)
{
    SCOPED_FRAME frame = NULL;
    bool has_come = false;

    AV_NEW(frame, av_frame_alloc());
    frame->width = frame->height = PROBE_SIDE;
    frame->format = encoder->format;
    frame->pts = 0;
    AV_TRY(av_frame_get_buffer(frame, 0), "making a frame");
    for (int i = 0; frame->buf[i]; i++)
        memset(frame->buf[i]->data, 128, (size_t)frame->buf[i]->size);
    FRL_TRY(encoder_send(encoder, frame));
    FRL_TRY(encoder_receive(encoder, packet, &has_come));
    if (!has_come) {
        FRL_TRY(encoder_send(encoder, NULL));
        FRL_TRY(encoder_receive(encoder, packet, &has_come));
    }
    FRL_CHECK(has_come, FRL_UNSUPPORTED, "the encoder gave nothing");
    return FRL_OK;
}

/* A device shows whether it takes a codec only at the first frame, so it is given one. */
static frl_status probe_decoder(enum AVCodecID id, const struct hardware *hardware)
{
    __attribute__((cleanup(encoder_close))) struct encoder encoder = {0};
    __attribute__((cleanup(decoder_close))) struct decoder decoder = {0};
    __attribute__((cleanup(avcodec_parameters_free))) AVCodecParameters *parameters = NULL;
    SCOPED_LISTED_PACKET sample = NULL;
    SCOPED_FRAME frame = NULL;
    enum decoded result = DECODER_HAS_ENDED;

    AV_NEW(parameters, avcodec_parameters_alloc());
    parameters->codec_type = AVMEDIA_TYPE_VIDEO;
    parameters->codec_id = id;
    parameters->width = parameters->height = PROBE_SIDE;
    FRL_TRY(decoder_open(&decoder, parameters, (AVRational){1, 25}, hardware, 1));
    if (!hardware->type)
        return FRL_OK;
    AV_NEW(frame, av_frame_alloc());
    FRL_TRY(listed_packet_create(&sample));
    FRL_TRY(open_encoder(&encoder, id, &(struct hardware){0}), "it cannot be tried");
    FRL_TRY(encode_sample(&encoder, sample->packet), "it cannot be tried");
    decoder_feed(&decoder, FRL_MOVE(sample));
    decoder_feed(&decoder, NULL);
    FRL_TRY(decoder_next(&decoder, frame, &result));
    FRL_CHECK(result == DECODED_FRAME, FRL_UNSUPPORTED, "the decoder gave nothing");
    return FRL_OK;
}

static frl_status probe_encoder(enum AVCodecID id, const struct hardware *hardware)
{
    __attribute__((cleanup(encoder_close))) struct encoder encoder = {0};
    SCOPED_PACKET sample = NULL;

    AV_NEW(sample, av_packet_alloc());
    FRL_TRY(open_encoder(&encoder, id, hardware));
    return hardware->type ? encode_sample(&encoder, sample) : FRL_OK;
}

static frl_status probe(enum AVCodecID id, bool encodes, const struct hardware *hardware)
{
    struct journal journal = {0};
    JOURNAL_SCOPE(&journal);

    return encodes ? probe_encoder(id, hardware) : probe_decoder(id, hardware);
}

frl_status hardware_blame(const struct hardware *hardware, enum AVCodecID id, bool encodes)
{
    char cause[ERROR_CAPACITY], working[256] = "";
    const AVCodec *software = hardware_find_codec(id, encodes, AV_HWDEVICE_TYPE_NONE);

    snprintf(cause, sizeof cause, "%s", frl_last_error());
    for (struct hardware each = {0}; (each.type = av_hwdevice_iterate_types(each.type));) {
        if (each.type != hardware->type && hardware_find_codec(id, encodes, each.type) &&
            probe(id, encodes, &each) == FRL_OK)
            text_append(working, sizeof working, "hwaccel %s; ",
                        av_hwdevice_get_type_name(each.type));
    }
    if (software)
        text_append(working, sizeof working, "software (%s), by hwaccel none or auto%s%s",
                    software->name, encodes ? " with the codec " : "",
                    encodes ? avcodec_get_name(id) : "");
    return FRL_FAIL(FRL_DEVICE_UNAVAILABLE, "%s %s on %s%s%s failed: %s. What works here: %s",
                    encodes ? "encoding" : "decoding", avcodec_get_name(id),
                    av_hwdevice_get_type_name(hardware->type), *hardware->device ? ":" : "",
                    hardware->device, cause, *working ? working : "nothing for this codec");
}

struct listener {
    void (*visit)(void *context, const frl_video_codec_info *codec);
    void *context;
};

static void tell(struct listener listener, frl_video_codec_info info, frl_status status)
{
    char reason[ERROR_CAPACITY];

    snprintf(reason, sizeof reason, "%s", frl_last_error());
    info.size = sizeof info;
    info.hwaccel = info.hwaccel ? info.hwaccel : "";
    info.reason = status == FRL_OK ? NULL : reason;
    listener.visit(listener.context, &info);
}

static frl_status probe_device(const struct hardware *hardware, AVBufferRef **device)
{
    struct journal journal = {0};
    JOURNAL_SCOPE(&journal);

    return hardware_open_device(hardware, device);
}

static void list_codecs(const struct hardware *hardware, struct listener listener)
{
    const char *type = av_hwdevice_get_type_name(hardware->type);
    /* It stays open meanwhile, so that its driver is not started anew for each codec. */
    SCOPED_BUFFER device = NULL;

    for (size_t i = 0; i < 2 * COUNT_OF(common_codecs); i++) {
        const enum AVCodecID id = common_codecs[i % COUNT_OF(common_codecs)];
        const bool encodes = i >= COUNT_OF(common_codecs);
        const AVCodec *codec = hardware_find_codec(id, encodes, hardware->type);

        if (!codec)
            continue;
        if (hardware->type && !device && probe_device(hardware, &device) != FRL_OK) {
            tell(listener, (frl_video_codec_info){0, type, "", ""}, FRL_DEVICE_UNAVAILABLE);
            return;
        }
        tell(listener,
             (frl_video_codec_info){.size = 0,
                                    .hwaccel = type,
                                    .codec = avcodec_get_name(id),
                                    .name = codec->name,
                                    .encodes = encodes},
             probe(id, encodes, hardware));
    }
}

frl_status frl_video_list_codecs(void (*visit)(void *context, const frl_video_codec_info *codec),
                                 void *context)
{
    struct hardware each = {0};

    FRL_REQUIRE(visit);
    do
        list_codecs(&each, (struct listener){visit, context});
    while ((each.type = av_hwdevice_iterate_types(each.type)));
    return FRL_OK;
}
