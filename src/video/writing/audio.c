/* Copying and converting sound. */
#include "video/writing/audio.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "video/codecs/hardware.h"

enum {
    BITS_PER_CHANNEL = 80000,
    USUAL_SAMPLE_RATE = 48000
};

static bool can_hold(const AVOutputFormat *kind, enum AVCodecID id)
{
    const int answer = avformat_query_codec(kind, id, FF_COMPLIANCE_NORMAL);

    if (strcmp(kind->name, "webm") == 0)
        return id == AV_CODEC_ID_OPUS || id == AV_CODEC_ID_VORBIS;
    /* Some versions claim these for MP4, and then refuse them as experimental; few players take
     * PCM. */
    if (strcmp(kind->name, "mp4") == 0 && (id == AV_CODEC_ID_FLAC || id == AV_CODEC_ID_TRUEHD ||
                                           av_get_exact_bits_per_sample(id) > 0))
        return false;
    /* The MPEG containers do not say. */
    return answer > 0 ||
           (answer < 0 && (id == AV_CODEC_ID_MP3 || id == AV_CODEC_ID_AC3 ||
                           (id == AV_CODEC_ID_AAC && strcmp(kind->name, "mpegts") == 0)));
}

static int choose_rate(const int *rates, int own)
{
    int choice = rates ? rates[0] : own;

    for (; rates && *rates && choice != own; rates++)
        choice = *rates == own || *rates == USUAL_SAMPLE_RATE ? *rates : choice;
    return choice;
}

static frl_status open_codecs(struct audio_track *track, const AVCodecParameters *parameters,
                              const AVOutputFormat *kind)
{
    const AVCodec *decoder = avcodec_find_decoder(parameters->codec_id);
    /* Without libvorbis, FFmpeg's choice is an encoder of its own that takes stereo alone. */
    const enum AVCodecID id =
        kind->audio_codec == AV_CODEC_ID_VORBIS || strcmp(kind->name, "webm") == 0
            ? AV_CODEC_ID_OPUS
            : kind->audio_codec;
    const AVCodec *encoder = avcodec_find_encoder(id);
    const int channels = CHANNEL_COUNT(parameters);

    FRL_CHECK(decoder && encoder, FRL_UNSUPPORTED,
              "the installed FFmpeg cannot convert its sound from %s to %s. Use .mkv, or no audio",
              avcodec_get_name(parameters->codec_id), avcodec_get_name(id));
    FRL_TRY(hardware_prepare(&(struct hardware){0}, decoder, &track->decoder));
    AV_TRY(avcodec_parameters_to_context(track->decoder, parameters), "decoding the sound");
    track->decoder->pkt_timebase = track->time_base;
    AV_TRY(avcodec_open2(track->decoder, NULL, NULL), "decoding the sound");
    FRL_TRY(hardware_prepare(&(struct hardware){0}, encoder, &track->encoder));
    AVCodecContext *context = track->encoder;
    const struct encoder_lists lists = encoder_lists(encoder);
    const bool is_stereo_only = encoder->id == AV_CODEC_ID_MP2 || encoder->id == AV_CODEC_ID_MP3 ||
                                (id == AV_CODEC_ID_OPUS && !encoder->wrapper_name);

    context->sample_fmt = lists.sample_formats ? lists.sample_formats[0] : AV_SAMPLE_FMT_S16;
    context->sample_rate = choose_rate(lists.sample_rates, parameters->sample_rate);
    context->time_base = (AVRational){1, context->sample_rate};
    SET_USUAL_CHANNELS(context, is_stereo_only && channels > 2 ? 2 : channels);
    context->bit_rate = (int64_t)BITS_PER_CHANNEL * CHANNEL_COUNT(context);
    context->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;
    context->flags |= kind->flags & AVFMT_GLOBALHEADER ? AV_CODEC_FLAG_GLOBAL_HEADER : 0;
    AV_TRY(avcodec_open2(context, NULL, NULL), "opening the sound's encoder %s", encoder->name);
    return FRL_OK;
}

frl_status audio_open(struct audio_track *track, const struct track_facts *facts, double start_time,
                      struct output *output)
{
    const AVOutputFormat *kind = output->format->oformat;
    AVStream *stream = NULL;

    AV_NEW(stream, avformat_new_stream(output->format, NULL));
    *track = (struct audio_track){stream->index, facts->time_base,
                                  llround(start_time / av_q2d(facts->time_base)), INT64_MIN};
    stream->time_base = facts->time_base;
    AV_TRY(av_dict_copy(&stream->metadata, facts->metadata, 0), "setting up the sound");
    if (can_hold(kind, facts->parameters->codec_id)) {
        AV_TRY(avcodec_parameters_copy(stream->codecpar, facts->parameters),
               "setting up the sound");
        stream->codecpar->codec_tag = 0;
        return FRL_OK;
    }
    FRL_TRY(open_codecs(track, facts->parameters, kind));
    stream->time_base = track->encoder->time_base;
    AV_TRY(avcodec_parameters_from_context(stream->codecpar, track->encoder),
           "setting up the sound");
    return FRL_OK;
}

void audio_close(struct audio_track *track)
{
    avcodec_free_context(&track->decoder);
    avcodec_free_context(&track->encoder);
    filter_close(&track->filter);
}

static frl_status open_filter(struct audio_track *track, const AVFrame *frame)
{
    const AVCodecContext *target = track->encoder;
    char from[128], to[128];

    DESCRIBE_CHANNELS(frame, from);
    DESCRIBE_CHANNELS(target, to);
    FRL_TRY(filter_add(
        &track->filter, "abuffer", "time_base=%d/%d:sample_rate=%d:sample_fmt=%s:channels=%d%s%s",
        track->time_base.num, track->time_base.den, frame->sample_rate,
        av_get_sample_fmt_name(frame->format), CHANNEL_COUNT(frame),
        HAS_CHANNEL_ORDER(frame) ? ":channel_layout=" : "", HAS_CHANNEL_ORDER(frame) ? from : ""));
    FRL_TRY(filter_add_with(&track->filter, "aresample", NULL));
    FRL_TRY(filter_add(&track->filter, "aformat",
                       "sample_fmts=%s:sample_rates=%d:channel_layouts=%s",
                       av_get_sample_fmt_name(target->sample_fmt), target->sample_rate, to));
    FRL_TRY(filter_add_with(&track->filter, "abuffersink", NULL));
    if (target->frame_size > 0)
        av_buffersink_set_frame_size(track->filter.last, (unsigned)target->frame_size);
    return FRL_OK;
}

/* A broadcast may go from stereo to surround. The old filter takes under a frame with it. */
static frl_status fit_filter(struct audio_track *track, const AVFrame *frame)
{
    char channels[128], form[sizeof track->form];

    DESCRIBE_CHANNELS(frame, channels);
    snprintf(form, sizeof form, "%d %d %s", frame->sample_rate, frame->format, channels);
    if (strcmp(form, track->form) == 0)
        return FRL_OK;
    memcpy(track->form, form, sizeof form);
    filter_close(&track->filter);
    return open_filter(track, frame);
}

static frl_status encode(struct audio_track *track, const AVFrame *frame, struct output *output)
{
    SCOPED_PACKET packet = NULL;

    AV_NEW(packet, av_packet_alloc());
    AV_TRY(avcodec_send_frame(track->encoder, frame), "encoding the sound");
    for (int code = 0; (code = avcodec_receive_packet(track->encoder, packet)) != AVERROR(EAGAIN) &&
                       code != AVERROR_EOF;) {
        AV_TRY(code, "encoding the sound");
        FRL_TRY(output_write(output, track->stream, packet, track->encoder->time_base));
    }
    return FRL_OK;
}

static frl_status convert(struct audio_track *track, AVFrame *decoded, struct output *output)
{
    SCOPED_FRAME frame = NULL;

    AV_NEW(frame, av_frame_alloc());
    if (decoded)
        FRL_TRY(fit_filter(track, decoded));
    if (track->filter.graph)
        AV_TRY(av_buffersrc_add_frame(track->filter.source, decoded), "converting the sound");
    while (track->filter.graph && av_buffersink_get_frame(track->filter.last, frame) >= 0) {
        const int64_t own = av_rescale_q(
            frame->pts, av_buffersink_get_time_base(track->filter.last), track->encoder->time_base);

        /* A container's rounding of times is no gap; a tenth of a second is. */
        frame->pts = own > track->next_sample + frame->sample_rate / 10 ? own : track->next_sample;
        track->next_sample = frame->pts + frame->nb_samples;
        FRL_TRY(encode(track, frame, output));
        av_frame_unref(frame);
    }
    return decoded ? FRL_OK : encode(track, NULL, output);
}

/* A packet that cannot be decoded is passed over, as in the picture. */
static frl_status transcode(struct audio_track *track, const AVPacket *packet,
                            struct output *output)
{
    SCOPED_FRAME frame = NULL;

    AV_NEW(frame, av_frame_alloc());
    avcodec_send_packet(track->decoder, packet);
    while (avcodec_receive_frame(track->decoder, frame) >= 0)
        FRL_TRY(convert(track, frame, output));
    return packet ? FRL_OK : convert(track, NULL, output);
}

frl_status audio_write(struct audio_track *track, AVPacket *packet, struct output *output)
{
    if (packet) {
        const int64_t own = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;

        /* A container refuses times that do not rise. */
        track->last_time = own != AV_NOPTS_VALUE && own - track->start > track->last_time
                               ? own - track->start
                               : max64(track->last_time, 0) + max64(packet->duration, 1);
        packet->pts = packet->dts = track->last_time;
    }
    if (track->decoder)
        return transcode(track, packet, output);
    return packet ? output_write(output, track->stream, packet, track->time_base) : FRL_OK;
}
