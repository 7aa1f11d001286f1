/* For LD_PRELOAD: makes FFmpeg look like a vendor's, whose one device type is "ascend", with the
 * codecs h264_ascend. The software codecs stand behind them, and MOCK_ASCEND says how they fail:
 *
 *     no-device    no-encoder    encoder-opening    decoder@PACKETS    encoder@FRAMES
 *     no-bit-rate
 */
#include <dlfcn.h>
#include <libavcodec/avcodec.h>
#include <libavutil/hwcontext.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define ASCEND ((enum AVHWDeviceType)99)

enum {
    DECODER,
    ENCODER,
    SYSTEM_ERROR = -1610448875
};

static const AVCodec codecs[] = {
    {"h264_ascend", .type = AVMEDIA_TYPE_VIDEO, .id = AV_CODEC_ID_H264},
    {"h264_ascend", .type = AVMEDIA_TYPE_VIDEO, .id = AV_CODEC_ID_H264}};

static const char *setting(const char *word)
{
    const char *found = getenv("MOCK_ASCEND") ? strstr(getenv("MOCK_ASCEND"), word) : NULL;

    return found ? found + strlen(word) : NULL;
}

static int is_mock(const AVCodec *codec)
{
    return codec == &codecs[DECODER] || codec == &codecs[ENCODER];
}

enum AVHWDeviceType av_hwdevice_find_type_by_name(const char *name)
{
    return strcmp(name, "ascend") == 0 ? ASCEND : AV_HWDEVICE_TYPE_NONE;
}

enum AVHWDeviceType av_hwdevice_iterate_types(enum AVHWDeviceType prev)
{
    return prev ? AV_HWDEVICE_TYPE_NONE : ASCEND;
}

const char *av_hwdevice_get_type_name(enum AVHWDeviceType type)
{
    return type == ASCEND ? "ascend" : NULL;
}

int av_hwdevice_ctx_create(AVBufferRef **device_ctx, enum AVHWDeviceType type, const char *device,
                           AVDictionary *opts, int flags)
{
    if (setting("no-device")) {
        av_log(NULL, AV_LOG_ERROR, "no card is installed\n");
        return AVERROR(ENODEV);
    }
    *device_ctx = av_buffer_allocz(sizeof(AVHWDeviceContext));
    return 0;
}

const AVCodec *av_codec_iterate(void **opaque)
{
    const uintptr_t index = (uintptr_t)*opaque;

    *opaque = (void *)(index + 1);
    return index < (setting("no-encoder") ? 1U : 2U) ? &codecs[index] : NULL;
}

__typeof__(avcodec_find_encoder(0)) avcodec_find_encoder_by_name(const char *name)
{
    return strcmp(name, codecs->name) == 0 ? (AVCodec *)&codecs[ENCODER]
                                           : REAL(avcodec_find_encoder_by_name)(name);
}

int av_codec_is_encoder(const AVCodec *codec)
{
    return is_mock(codec) ? codec == &codecs[ENCODER] : REAL(av_codec_is_encoder)(codec);
}

const AVCodecHWConfig *avcodec_get_hw_config(const AVCodec *codec, int index)
{
    return NULL;
}

#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
int avcodec_get_supported_config(const AVCodecContext *avctx, const AVCodec *codec,
                                 enum AVCodecConfig config, unsigned flags,
                                 const void **out_configs, int *out_num_configs)
{
    return REAL(avcodec_get_supported_config)(
        avctx, is_mock(codec) ? avcodec_find_encoder(codec->id) : codec, config, flags, out_configs,
        out_num_configs);
}
#endif

AVCodecContext *avcodec_alloc_context3(const AVCodec *codec)
{
    if (is_mock(codec))
        codec = codec == &codecs[ENCODER] ? avcodec_find_encoder(codec->id)
                                          : avcodec_find_decoder(codec->id);
    return REAL(avcodec_alloc_context3)(codec);
}

/* As the vendor's does: the code is in the log alone. */
static int fail(AVCodecContext *context, const char *call)
{
    av_log(context, AV_LOG_ERROR, "%s failed, ret is %d.\n", call, SYSTEM_ERROR);
    return -1;
}

int avcodec_open2(AVCodecContext *avctx, const AVCodec *codec, AVDictionary **options)
{
    if (avctx->hw_device_ctx && av_codec_is_encoder(avctx->codec) && setting("encoder-opening"))
        return fail(avctx, "hi_mpi_sys_init");
    if (avctx->hw_device_ctx && av_codec_is_encoder(avctx->codec) && setting("no-bit-rate") &&
        (avctx->bit_rate > 0 || av_dict_get(*options, "b", NULL, 0)))
        return fail(avctx, "choosing a mode of rate control");
    return REAL(avcodec_open2)(avctx, codec, options);
}

static int is_past(const AVCodecContext *context, const char *word, long *count)
{
    return context->hw_device_ctx && setting(word) && (*count)++ >= strtol(setting(word), NULL, 10);
}

int avcodec_send_packet(AVCodecContext *avctx, const AVPacket *avpkt)
{
    static long count;

    return is_past(avctx, "decoder@", &count) ? fail(avctx, "hi_mpi_vdec_send_stream")
                                              : REAL(avcodec_send_packet)(avctx, avpkt);
}

int avcodec_send_frame(AVCodecContext *avctx, const AVFrame *frame)
{
    static long count;

    return is_past(avctx, "encoder@", &count) ? fail(avctx, "hi_mpi_venc_send_frame")
                                              : REAL(avcodec_send_frame)(avctx, frame);
}
