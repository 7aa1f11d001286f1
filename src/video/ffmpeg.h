/* FFmpeg's headers, with the differences between its versions from 4.4 on. */
#ifndef FRL_VIDEO_FFMPEG_H
#define FRL_VIDEO_FFMPEG_H

#include <libavcodec/avcodec.h>
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/channel_layout.h>
#include <libavutil/hwcontext.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>

#include <ferrule/video.h>

#include "extension/extension.h"

#define SCOPED_FRAME __attribute__((cleanup(av_frame_free))) AVFrame *
#define SCOPED_PACKET __attribute__((cleanup(av_packet_free))) AVPacket *
#define SCOPED_BUFFER __attribute__((cleanup(av_buffer_unref))) AVBufferRef *
#define SCOPED_DICTIONARY __attribute__((cleanup(av_dict_free))) AVDictionary *

#if LIBAVFORMAT_VERSION_MAJOR >= 61
typedef const uint8_t *written_bytes;
#else
typedef uint8_t *written_bytes;
#endif

static inline bool frame_is_key(const AVFrame *frame)
{
#ifdef AV_FRAME_FLAG_KEY
    return frame->flags & AV_FRAME_FLAG_KEY;
#else
    return frame->key_frame;
#endif
}

/* Nine numbers, or NULL. */
static inline const int32_t *stream_display_matrix(const AVStream *stream)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
    const AVPacketSideData *found =
        av_packet_side_data_get(stream->codecpar->coded_side_data,
                                stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);

    return found ? (const int32_t *)found->data : NULL;
#else
    return (const int32_t *)av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
}

/* The margins that the container cuts off: four little-endian numbers, for the top, the bottom, the
 * left and the right. Or NULL. */
static inline const uint8_t *stream_margins(const AVCodecParameters *stream)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 19, 100)
    const AVPacketSideData *found = av_packet_side_data_get(
        stream->coded_side_data, stream->nb_coded_side_data, AV_PKT_DATA_FRAME_CROPPING);

    return found && found->size >= 4 * sizeof(uint32_t) ? found->data : NULL;
#else
    return NULL;
#endif
}

/* What an encoder takes. Each list ends as FFmpeg's own do, and is NULL if anything goes. */
struct encoder_lists {
    const enum AVPixelFormat *pixel_formats;
    const enum AVSampleFormat *sample_formats;
    const int *sample_rates;
};

static inline struct encoder_lists encoder_lists(const AVCodec *codec)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
    const enum AVCodecConfig kinds[] = {AV_CODEC_CONFIG_PIX_FORMAT, AV_CODEC_CONFIG_SAMPLE_FORMAT,
                                        AV_CODEC_CONFIG_SAMPLE_RATE};
    const void *lists[COUNT_OF(kinds)] = {0};

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        avcodec_get_supported_config(NULL, codec, kinds[i], 0, &lists[i], NULL);
    return (struct encoder_lists){lists[0], lists[1], lists[2]};
#else
    return (struct encoder_lists){codec->pix_fmts, codec->sample_fmts,
                                  codec->supported_samplerates};
#endif
}

#if LIBAVUTIL_VERSION_INT >= AV_VERSION_INT(57, 28, 100)
#define CHANNEL_COUNT(holder) ((holder)->ch_layout.nb_channels)
#define SET_USUAL_CHANNELS(context, count) av_channel_layout_default(&(context)->ch_layout, count)
#define DESCRIBE_CHANNELS(holder, text) \
    av_channel_layout_describe(&(holder)->ch_layout, text, sizeof(text))
#define HAS_CHANNEL_ORDER(holder) ((holder)->ch_layout.order != AV_CHANNEL_ORDER_UNSPEC)
#else
#define CHANNEL_COUNT(holder) ((holder)->channels)
#define SET_USUAL_CHANNELS(context, count) \
    ((context)->channel_layout =           \
         (uint64_t)av_get_default_channel_layout((context)->channels = (count)))
#define DESCRIBE_CHANNELS(holder, text) \
    av_get_channel_layout_string(text, sizeof(text), (holder)->channels, (holder)->channel_layout)
#define HAS_CHANNEL_ORDER(holder) ((holder)->channel_layout != 0)
#endif

#endif
