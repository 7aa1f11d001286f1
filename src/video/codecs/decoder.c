/* Decoding, and going on in software where hardware has stopped. */
#include "video/codecs/decoder.h"

#include <libavutil/intreadwrite.h>
#include <stdio.h>

enum {
    /* A stream with no key frame in this much goes to software while it still can. */
    MOST_KEPT_BYTES = 256 << 20
};

static frl_status open_on(void *argument, const struct hardware *hardware)
{
    struct decoder *decoder = argument;
    const enum AVCodecID id = decoder->parameters->codec_id;
    const AVCodec *codec = hardware_find_codec(id, false, hardware->type);

    avcodec_free_context(&decoder->context);
    decoder->hardware = *hardware;
    FRL_CHECK(codec, FRL_UNSUPPORTED, "the installed FFmpeg has no %sdecoder for %s",
              hardware->type ? "such " : "", avcodec_get_name(id));
    FRL_TRY(hardware_prepare(hardware, codec, &decoder->context));
    AV_TRY(avcodec_parameters_to_context(decoder->context, decoder->parameters),
           "setting up the decoder %s", codec->name);
    decoder->context->pkt_timebase = decoder->time_base;
    decoder->context->thread_count = hardware->type ? 1 : decoder->threads;
    journal_current()->hardware_refused = false;
    AV_TRY(avcodec_open2(decoder->context, NULL, NULL), "opening the decoder %s", codec->name);
    return FRL_OK;
}

frl_status decoder_open(struct decoder *decoder, const AVCodecParameters *parameters,
                        AVRational time_base, const struct hardware *hardware, int threads)
{
    const int64_t errors = journal_current()->errors;

    *decoder = (struct decoder){.time_base = time_base, .threads = threads};
    AV_NEW(decoder->parameters, avcodec_parameters_alloc());
    AV_TRY(avcodec_parameters_copy(decoder->parameters, parameters), "setting up the decoder");
    if (!hardware->is_auto)
        return open_on(decoder, hardware);
    const bool found = hardware_try_each(parameters->codec_id, false, open_on, decoder,
                                         decoder->fallback, sizeof decoder->fallback);

    /* What the devices logged is no damage to the input. */
    journal_current()->errors = errors;
    if (!found)
        return open_on(decoder, &(struct hardware){0});
    decoder->hardware.is_auto = true;
    decoder->fallback[0] = '\0';
    return FRL_OK;
}

void decoder_close(struct decoder *decoder)
{
    avcodec_free_context(&decoder->context);
    avcodec_parameters_free(&decoder->parameters);
    packet_list_trim(&decoder->packets, NULL);
}

void decoder_feed(struct decoder *decoder, struct listed_packet *packet)
{
    decoder->is_draining = !packet;
    if (packet)
        packet_list_push(&decoder->packets, packet);
    decoder->unsent = decoder->unsent ? decoder->unsent : packet;
}

void decoder_restart(struct decoder *decoder)
{
    avcodec_flush_buffers(decoder->context);
    packet_list_trim(&decoder->packets, NULL);
    decoder->unsent = NULL;
    decoder->is_draining = decoder->has_drained = false;
}

static frl_status fall_back(struct decoder *decoder, int64_t errors_before)
{
    snprintf(decoder->fallback, sizeof decoder->fallback, "%s: %s",
             av_hwdevice_get_type_name(decoder->hardware.type), frl_last_error());
    journal_current()->errors = errors_before;
    decoder->unsent = decoder->packets.first;
    decoder->to_skip = decoder->given_since_key;
    decoder->has_drained = false;
    return open_on(decoder, &(struct hardware){0});
}

/* Frames come in the order of display, so after a key frame none needs an earlier packet. */
static void note_given(struct decoder *decoder, const AVFrame *frame)
{
    struct listed_packet *key = decoder->packets.first;

    if (key && decoder->given_since_key > 0)
        key = key->next;
    while (frame_is_key(frame) && key && key != decoder->unsent &&
           !(key->packet->flags & AV_PKT_FLAG_KEY && key->packet->pts == frame->pts))
        key = key->next;
    if (frame_is_key(frame) && key && key != decoder->unsent) {
        packet_list_trim(&decoder->packets, key);
        decoder->given_since_key = 0;
    }
    decoder->given_since_key++;
    decoder->last_given_pts = frame->pts;
}

/* Whether software has made again a frame that the device gave. */
static bool is_repeat(struct decoder *decoder, const AVFrame *frame)
{
    if (decoder->to_skip == 0 || frame->pts == AV_NOPTS_VALUE)
        return decoder->to_skip > 0 && decoder->to_skip-- > 0;
    if (frame->pts > decoder->last_given_pts)
        decoder->to_skip = 0;
    return decoder->to_skip > 0;
}

static int download(AVFrame *frame)
{
    SCOPED_FRAME host = av_frame_alloc();
    int code = host ? av_hwframe_transfer_data(host, frame, 0) : AVERROR(ENOMEM);

    if (code >= 0)
        code = av_frame_copy_props(host, frame);
    av_frame_unref(frame);
    if (code >= 0)
        av_frame_move_ref(frame, host);
    return code;
}

/* FFmpeg's code: 0 with a frame, EAGAIN for want of packets, EOF, or an error. */
static int advance(struct decoder *decoder, AVFrame *frame)
{
    for (;;) {
        int code = avcodec_receive_frame(decoder->context, frame);

        if (code == 0 && frame->hw_frames_ctx)
            return download(frame);
        if (code != AVERROR(EAGAIN) || (!decoder->unsent && !decoder->is_draining))
            return code;
        if (decoder->has_drained)
            return AVERROR_EOF;
        const AVPacket *packet = decoder->unsent ? decoder->unsent->packet : NULL;

        /* An empty packet would be taken for the end. */
        code = packet && packet->size == 0 ? 0 : avcodec_send_packet(decoder->context, packet);
        decoder->has_drained = !packet;
        decoder->unsent = packet ? decoder->unsent->next : NULL;
        if (!decoder->hardware.is_auto)
            packet_list_trim(&decoder->packets, decoder->unsent);
        if (code < 0)
            return code;
    }
}

static frl_status recover(struct decoder *decoder, int code, int64_t errors_before)
{
    const bool refused = journal_current()->hardware_refused;
    const frl_status status = journal_fail(
        refused ? AVERROR(ENOTSUP) : code, "%s",
        refused ? "the device does not take this stream's profile or size" : "decoding");

    if (decoder->hardware.is_auto)
        return fall_back(decoder, errors_before);
    if (code == AVERROR(ENOMEM) || code == AVERROR_EXTERNAL ||
        (decoder->hardware.type && (refused || code != AVERROR_INVALIDDATA)))
        return status;
    journal_damage("a frame cannot be decoded");
    return FRL_OK;
}

/* A HEIC of an odd or a small size is stored larger. Margins that leave nothing are ignored. */
static void cut_margins(const struct decoder *decoder, AVFrame *frame)
{
    const uint8_t *margins = stream_margins(decoder->parameters);
    size_t *const sides[] = {&frame->crop_top, &frame->crop_bottom, &frame->crop_left,
                             &frame->crop_right};

    if (!margins)
        return;
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        *sides[i] = AV_RL32(margins + i * sizeof(uint32_t));
    if (av_frame_apply_cropping(frame, AV_FRAME_CROP_UNALIGNED) < 0)
        frame->crop_top = frame->crop_bottom = frame->crop_left = frame->crop_right = 0;
}

frl_status decoder_next(struct decoder *decoder, AVFrame *frame, enum decoded *out)
{
    if (decoder->hardware.is_auto && decoder->packets.bytes > MOST_KEPT_BYTES) {
        error_record("the stream has too few key frames to recover from a failure");
        FRL_TRY(fall_back(decoder, journal_current()->errors));
    }
    for (;;) {
        const int64_t errors = journal_current()->errors;
        const int code = AV_CALL(advance(decoder, frame));

        /* Taken up at a key frame, a decoder may miss the frames before that, which are not wanted.
         */
        if (decoder->to_skip > 0)
            journal_current()->errors = errors;
        if (code == AVERROR(EAGAIN) || code == AVERROR_EOF) {
            *out = code == AVERROR_EOF ? DECODER_HAS_ENDED : DECODER_IS_HUNGRY;
            return FRL_OK;
        }
        if (code < 0)
            FRL_TRY(recover(decoder, code, errors));
        else if (!is_repeat(decoder, frame))
            break;
    }
    if (frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT)
        journal_damage("a frame is incomplete");
    if (decoder->hardware.is_auto)
        note_given(decoder, frame);
    cut_margins(decoder, frame);
    *out = DECODED_FRAME;
    return FRL_OK;
}
