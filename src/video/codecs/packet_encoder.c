/* Encoding in which each picture gives its packet at once. */
#include <signal.h>

#include "video/codecs/encoder.h"
#include "video/frame.h"
#include "video/table.h"

enum {
    SETTINGS_BYTES = 512,
    COARSEST_JPEG_SCALE = 31
};

struct packet_encoder {
    struct object object;
    struct journal journal;
    struct encoder encoder;
    bool is_jpeg;
    int64_t pictures;
    AVPacket *packet;
};

static void destroy(struct object *object)
{
    struct packet_encoder *own = (struct packet_encoder *)object;

    {
        JOURNAL_SCOPE(&own->journal);
        encoder_close(&own->encoder);
    }
    av_packet_free(&own->packet);
    memory_free(own);
}

static void write_settings(const struct packet_encoding *wanted, char text[SETTINGS_BYTES])
{
    const int64_t buffer_bits = wanted->peak_rate / 2;

    text_append(text, SETTINGS_BYTES,
                "tune=zerolatency:forced-idr=1:g=%d:profile=%s:", wanted->key_interval,
                wanted->profile);
    /* The encoders steer the buffer to half full. Starting there keeps a short clip to its rate. */
    if (wanted->mean_rate)
        text_append(text, SETTINGS_BYTES,
                    "b=%" PRId64 ":maxrate=%" PRId64 ":bufsize=%" PRId64
                    ":rc_init_occupancy=%" PRId64 ":",
                    wanted->mean_rate, wanted->peak_rate, buffer_bits, buffer_bits / 2);
    /* Without its SAO filter, x265 3.5 leaks that filter's memory. */
    if (wanted->codec == CODEC_H264)
        text_append(text, SETTINGS_BYTES, "preset=veryfast:x264-params='scenecut=0");
    else
        text_append(
            text, SETTINGS_BYTES,
            "preset=ultrafast:x265-params='log-level=none:info=0:open-gop=0:scenecut=0:sao=1");
    if (!wanted->mean_rate)
        text_append(text, SETTINGS_BYTES, ":qp=%d", wanted->quantizer);
    text_append(text, SETTINGS_BYTES, "'");
}

static frl_status open_video(struct packet_encoder *own, const struct packet_encoding *wanted)
{
    /* No other software encoder can be told to delay nothing. */
    const char *name = wanted->codec == CODEC_H264 ? "libx264" : "libx265";
    const AVCodec *codec = avcodec_find_encoder_by_name(name);
    char settings[SETTINGS_BYTES] = "";
    sigset_t all, previous;

    FRL_CHECK(codec, FRL_UNSUPPORTED, "the installed FFmpeg (%s) was built without %s",
              av_version_info(), name);
    write_settings(wanted, settings);
    const struct encoding encoding = {.id = codec->id,
                                      .named = codec,
                                      .settings = settings,
                                      .width = wanted->width,
                                      .height = wanted->height,
                                      .pixel_aspect = {0, 1},
                                      .time_base = {1, wanted->frame_rate},
                                      .frame_rate = {wanted->frame_rate, 1},
                                      .colour_space = AVCOL_SPC_UNSPECIFIED,
                                      .primaries = AVCOL_PRI_UNSPECIFIED,
                                      .transfer = AVCOL_TRC_UNSPECIFIED,
                                      .keeps_order = true};

    /* The codec's threads inherit the mask, and must take none of the host's signals. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    const frl_status status = encoder_open(&own->encoder, &encoding, &(struct hardware){0});

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return status;
}

/* Each JPEG has its own size and quality. */
static frl_status open_jpeg(struct packet_encoder *own, const struct raster *picture, int quality)
{
    /* As in libjpeg, 50 stands for the usual table, which FFmpeg has at a scale of 8. */
    const int percent = quality < 50 ? 5000 / quality : 200 - 2 * quality;
    const int scale = (int)clamp64((8 * percent + 50) / 100, 1, COARSEST_JPEG_SCALE);
    const bool is_420 = picture->y_shift > 0 || !picture->components[1].data;
    char settings[SETTINGS_BYTES] = "";

    text_append(settings, sizeof settings, "qmin=1:global_quality=%d", scale * FF_QP2LAMBDA);
    const struct encoding encoding = {.id = AV_CODEC_ID_MJPEG,
                                      .settings = settings,
                                      .width = picture->width,
                                      .height = picture->height,
                                      .threads = 1,
                                      .pixel_aspect = {1, 1},
                                      .time_base = {1, 1},
                                      .frame_rate = {1, 1},
                                      .jpeg_format = is_420             ? AV_PIX_FMT_YUVJ420P
                                                     : picture->x_shift ? AV_PIX_FMT_YUVJ422P
                                                                        : AV_PIX_FMT_YUVJ444P};

    return encoder_open(&own->encoder, &encoding, &(struct hardware){0});
}

frl_status packet_encoder_open(const struct packet_encoding *encoding, struct packet_encoder **out)
{
    FRL_AUTO(packet_encoder) *own = NULL;

    FRL_TRY(MEMORY_NEW(own, 1));
    object_init(&own->object, destroy);
    JOURNAL_SCOPE(&own->journal);

    own->is_jpeg = encoding->codec == CODEC_JPEG;
    AV_NEW(own->packet, av_packet_alloc());
    if (!own->is_jpeg)
        FRL_TRY(open_video(own, encoding));
    *out = FRL_MOVE(own);
    return FRL_OK;
}

frl_status packet_encode(struct packet_encoder *encoder, const struct raster *picture,
                         bool wants_key, int quality, struct packet *out)
{
    JOURNAL_SCOPE(&encoder->journal);
    SCOPED_FRAME frame = NULL;
    bool has_come = false;

    if (encoder->is_jpeg)
        FRL_TRY(open_jpeg(encoder, picture, quality));
    AV_NEW(frame, av_frame_alloc());
    frame->width = encoder->encoder.context->width;
    frame->height = encoder->encoder.context->height;
    frame->format = encoder->encoder.format;
    frame->pts = encoder->pictures++;
    AV_TRY(av_frame_get_buffer(frame, 0), "making a frame of %dx%d", frame->width, frame->height);
    const struct raster target = frame_raster(frame);

    FRL_TRY(raster_draw(picture, &target,
                        &(struct drawing){raster_area(picture), raster_area(&target)}));
    /* A failure may have left a packet behind. */
    while (avcodec_receive_packet(encoder->encoder.context, encoder->packet) == 0)
        continue;
    encoder->encoder.wants_key = wants_key;
    FRL_TRY(encoder_send(&encoder->encoder, frame));
    FRL_TRY(encoder_receive(&encoder->encoder, encoder->packet, &has_come));
    FRL_CHECK(has_come, FRL_UNSUPPORTED, "the encoder %s has held a picture back",
              encoder->encoder.context->codec->name);
    *out = (struct packet){{encoder->packet->data, (size_t)encoder->packet->size},
                           encoder->packet->flags & AV_PKT_FLAG_KEY};
    return FRL_OK;
}
