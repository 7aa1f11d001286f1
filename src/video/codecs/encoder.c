/* Encoders, with defaults that play everywhere and look right. */
#include "video/codecs/encoder.h"

#include <math.h>
#include <string.h>

#include "video/pixels/picture.h"

enum {
    DEVICE_FRAMES = 32,
    /* Of codecs whose default is 200 kbit/s at any size. */
    GOOD_QUANTIZER = 3,
    PIXELS_PER_BIT = 8,
    MOST_MPEG4_TICKS = 65535 /* in a second */
};

/* One that `own` divides; or else the first that has room for every frame. */
static AVRational mpeg_rate(AVRational own, enum AVCodecID id)
{
    static const AVRational rates[] = {{24000, 1001}, {24, 1},  {25, 1},       {30000, 1001},
                                       {30, 1},       {50, 1},  {60000, 1001}, {60, 1},
                                       {90, 1},       {100, 1}, {120, 1},      {240, 1}};
    const size_t count = id == AV_CODEC_ID_MPEG1VIDEO ? 8 : COUNT_OF(rates);
    size_t roomy = count - 1;

    for (size_t i = 0; i < count; i++) {
        const double multiple = av_q2d(rates[i]) / av_q2d(own);

        if (fabs(multiple - round(multiple)) < 3e-4 * multiple)
            return rates[i];
        roomy = multiple > 1 && i < roomy ? i : roomy;
    }
    return rates[roomy];
}

void encoding_fit_clock(struct encoding *encoding, AVRational steady_rate, bool counts_frames)
{
    AVRational *tick = &encoding->time_base;

    if (encoding->id == AV_CODEC_ID_MPEG1VIDEO || encoding->id == AV_CODEC_ID_MPEG2VIDEO)
        *tick = av_inv_q(encoding->frame_rate = mpeg_rate(steady_rate, encoding->id));
    else if (counts_frames)
        *tick = av_inv_q(encoding->frame_rate = steady_rate);
    if (encoding->id != AV_CODEC_ID_MPEG4 || tick->den <= MOST_MPEG4_TICKS)
        return;
    *tick = counts_frames ? av_d2q(av_q2d(*tick), MOST_MPEG4_TICKS) : (AVRational){1, 60000};
}

static bool takes(const AVCodec *codec, enum AVPixelFormat format)
{
    const enum AVPixelFormat *formats = encoder_lists(codec).pixel_formats;

    while (formats && *formats != AV_PIX_FMT_NONE && *formats != format)
        formats++;
    return !formats || *formats == format;
}

/* NONE if the encoder takes frames on its device alone. */
static enum AVPixelFormat choose_format(const AVCodec *codec, const struct encoding *encoding)
{
    const bool is_h26x = codec->id == AV_CODEC_ID_H264 || codec->id == AV_CODEC_ID_HEVC;
    /* Those two cannot halve the colours of an odd size, and few players take H.264 or Y4M in 10
     * bits. */
    const bool is_odd = is_h26x && (encoding->width | encoding->height) & 1;
    const bool is_deep = encoding->is_deep && codec->id != AV_CODEC_ID_H264 &&
                         codec->id != AV_CODEC_ID_WRAPPED_AVFRAME;
    const struct {
        bool applies;
        enum AVPixelFormat format;
    } choices[] = {{encoding->jpeg_format != 0, encoding->jpeg_format},
                   {codec->id == AV_CODEC_ID_MJPEG, AV_PIX_FMT_YUVJ420P},
                   {is_odd, AV_PIX_FMT_YUV444P},
                   {is_deep, AV_PIX_FMT_YUV420P10},
                   {is_deep, AV_PIX_FMT_P010},
                   {true, AV_PIX_FMT_YUV420P},
                   {true, AV_PIX_FMT_NV12},
                   {true, AV_PIX_FMT_RGB24}};

    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (choices[i].applies && takes(codec, choices[i].format))
            return choices[i].format;
    }
    const enum AVPixelFormat first = encoder_lists(codec).pixel_formats[0];

    return av_pix_fmt_desc_get(first)->flags & AV_PIX_FMT_FLAG_HWACCEL ? AV_PIX_FMT_NONE : first;
}

static frl_status use_device_frames(struct encoder *encoder, const AVCodec *codec, bool is_deep)
{
    AVCodecContext *context = encoder->context;

    FRL_CHECK(context->hw_device_ctx, FRL_UNSUPPORTED,
              "the encoder %s needs a device that this FFmpeg lacks", codec->name);
    AV_NEW(context->hw_frames_ctx, av_hwframe_ctx_alloc(context->hw_device_ctx));
    AVHWFramesContext *frames = (AVHWFramesContext *)context->hw_frames_ctx->data;

    frames->format = context->pix_fmt = encoder_lists(codec).pixel_formats[0];
    frames->sw_format = encoder->format =
        is_deep && codec->id != AV_CODEC_ID_H264 ? AV_PIX_FMT_P010 : AV_PIX_FMT_NV12;
    frames->width = context->width;
    frames->height = context->height;
    frames->initial_pool_size = DEVICE_FRAMES;
    AV_TRY(av_hwframe_ctx_init(context->hw_frames_ctx), "making frames on the device");
    return FRL_OK;
}

static void describe(AVCodecContext *context, const struct encoding *encoding,
                     enum AVPixelFormat format)
{
    const bool is_jpeg = encoding->id == AV_CODEC_ID_MJPEG;
    /* These cannot name their matrix, so they get the one that players will assume. */
    const bool is_untagged = encoding->id == AV_CODEC_ID_WRAPPED_AVFRAME ||
                             encoding->id == AV_CODEC_ID_MPEG4 ||
                             encoding->id == AV_CODEC_ID_MPEG1VIDEO;
    const bool is_rgb =
        av_pix_fmt_desc_get(format)->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL);

    context->sample_aspect_ratio = encoding->pixel_aspect;
    context->time_base = encoding->time_base;
    context->framerate = encoding->frame_rate;
    context->thread_count = encoding->threads;
    context->colorspace = is_rgb        ? AVCOL_SPC_RGB
                          : is_jpeg     ? AVCOL_SPC_BT470BG
                          : is_untagged ? usual_colour_space(encoding->width, encoding->height)
                                        : encoding->colour_space;
    context->color_range = is_rgb || is_jpeg ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    context->color_primaries = encoding->primaries;
    context->color_trc = encoding->transfer;
    context->flags |= encoding->global_header ? AV_CODEC_FLAG_GLOBAL_HEADER : 0;
}

static frl_status choose_settings(const struct encoder *encoder, const AVCodec *codec,
                                  const struct encoding *encoding, bool has_rate,
                                  AVDictionary **settings)
{
    AVCodecContext *context = encoder->context;

    if (encoding->settings)
        FRL_CHECK(av_dict_parse_string(settings, encoding->settings, "=", ":", 0) >= 0,
                  FRL_INVALID_ARGUMENT,
                  "\"%s\" is not a list of settings. Write it as crf=20:preset=fast",
                  encoding->settings);
    if (encoder->hardware.type) {
        const double pixels = av_q2d(encoding->frame_rate) * encoding->width * encoding->height;

        context->bit_rate = has_rate ? (int64_t)(pixels / PIXELS_PER_BIT) : 0;
    } else if (!codec->wrapper_name && !av_dict_get(*settings, "b", NULL, 0)) {
        context->flags |= AV_CODEC_FLAG_QSCALE;
        context->global_quality = GOOD_QUANTIZER * FF_QP2LAMBDA;
    }
    if (encoding->keeps_order)
        AV_TRY(av_dict_set(settings, "bf", "0", 0), "setting up the encoder");
    /* x265 prints by itself. */
    if (strcmp(codec->name, "libx265") == 0)
        AV_TRY(av_dict_set(settings, "x265-params",
                           encoding->keeps_order ? "log-level=none:bframes=0" : "log-level=none",
                           AV_DICT_DONT_OVERWRITE),
               "setting up the encoder");
    return FRL_OK;
}

/* `is_declined` tells that all went well until the codec itself was asked. */
static frl_status open_codec(struct encoder *encoder, const AVCodec *codec,
                             const struct encoding *encoding, bool has_rate, bool *is_declined)
{
    SCOPED_DICTIONARY settings = NULL;

    encoder_close(encoder);
    FRL_TRY(hardware_prepare(&encoder->hardware, codec, &encoder->context));
    encoder->context->width = encoding->width;
    encoder->context->height = encoding->height;
    encoder->context->pix_fmt = encoder->format = choose_format(codec, encoding);
    if (encoder->format == AV_PIX_FMT_NONE)
        FRL_TRY(use_device_frames(encoder, codec, encoding->is_deep));
    describe(encoder->context, encoding, encoder->format);
    FRL_TRY(choose_settings(encoder, codec, encoding, has_rate, &settings));
    *is_declined = true;
    AV_TRY(avcodec_open2(encoder->context, NULL, &settings), "opening the encoder %s at %dx%d",
           codec->name, encoding->width, encoding->height);
    *is_declined = false;
    const AVDictionaryEntry *unknown = av_dict_get(settings, "", NULL, AV_DICT_IGNORE_SUFFIX);

    FRL_CHECK(!unknown, FRL_INVALID_ARGUMENT,
              "the encoder %s has no setting \"%s\". `ffmpeg -h encoder=%s` lists them",
              codec->name, unknown->key, codec->name);
    return FRL_OK;
}

frl_status encoder_open(struct encoder *encoder, const struct encoding *encoding,
                        const struct hardware *hardware)
{
    const AVCodec *codec =
        encoding->named ? encoding->named : hardware_find_codec(encoding->id, true, hardware->type);
    bool is_declined = false;

    encoder_close(encoder);
    encoder->hardware = *hardware;
    FRL_CHECK(codec, FRL_UNSUPPORTED, "the installed FFmpeg has no %sencoder for %s",
              hardware->type ? "such " : "", avcodec_get_name(encoding->id));
    const frl_status status = open_codec(encoder, codec, encoding, true, &is_declined);

    /* Some drivers keep to a quality alone, and FFmpeg offers them that only without a bit rate. */
    return is_declined && hardware->type ? open_codec(encoder, codec, encoding, false, &is_declined)
                                         : status;
}

void encoder_close(struct encoder *encoder)
{
    avcodec_free_context(&encoder->context);
}

frl_status encoder_send(struct encoder *encoder, AVFrame *frame)
{
    AVCodecContext *context = encoder->context;
    SCOPED_FRAME uploaded = NULL;

    if (frame) {
        /* Or the source's key frames would be forced on the encoder. */
        frame->pict_type = encoder->wants_key ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_NONE;
        frame->quality = context->global_quality;
    }
    if (frame && context->hw_frames_ctx) {
        AV_NEW(uploaded, av_frame_alloc());
        AV_TRY(av_hwframe_get_buffer(context->hw_frames_ctx, uploaded, 0), "uploading a frame");
        AV_TRY(av_hwframe_transfer_data(uploaded, frame, 0), "uploading a frame");
        AV_TRY(av_frame_copy_props(uploaded, frame), "uploading a frame");
    }
    AV_TRY(avcodec_send_frame(context, uploaded ? uploaded : frame), "encoding");
    return FRL_OK;
}

frl_status encoder_receive(struct encoder *encoder, AVPacket *packet, bool *has_come)
{
    const int code = AV_CALL(avcodec_receive_packet(encoder->context, packet));

    *has_come = code >= 0;
    return code >= 0 || code == AVERROR(EAGAIN) || code == AVERROR_EOF
               ? FRL_OK
               : journal_fail(code, "encoding");
}
