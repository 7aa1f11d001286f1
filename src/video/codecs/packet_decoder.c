/* Decoding that accounts for every packet. The decoder has one thread, since each further one would
 * hold a picture back, and a caller may wait for that before it gives the next packet. */
#include <string.h>

#include "video/codecs/decoder.h"
#include "video/frame.h"
#include "video/table.h"

/* A packet whose ticket has not come back. */
struct pending {
    void *ticket;
    int64_t number; /* its time, to FFmpeg */
    /* Each frame that the packet begins has a reference to this. So with no other reference left,
     * no picture can come of it. */
    AVBufferRef *mark;
    struct pending *next;
};

struct packet_decoder {
    struct object object;
    struct journal journal;
    struct decoder decoder;
    packet_outcome outcome;
    struct pending *pending; /* the oldest first */
    struct pending *newest;  /* while it is being decoded */
    bool is_still, has_begun_frame;
    int64_t packets;
    AVFrame *frame, *converted;
};

static struct pending *unlink_pending(struct packet_decoder *own, struct pending **link)
{
    struct pending *pending = *link;

    *link = pending->next;
    own->newest = own->newest == pending ? NULL : own->newest;
    return pending;
}

static void pending_free(struct pending **pending)
{
    if (*pending)
        av_buffer_unref(&(*pending)->mark);
    memory_free(*pending);
}

#define SCOPED_PENDING __attribute__((cleanup(pending_free), unused)) struct pending *

static void destroy(struct object *object)
{
    struct packet_decoder *own = (struct packet_decoder *)object;

    {
        JOURNAL_SCOPE(&own->journal);
        decoder_close(&own->decoder);
    }
    while (own->pending)
        pending_free(&(struct pending *){unlink_pending(own, &own->pending)});
    av_frame_free(&own->frame);
    av_frame_free(&own->converted);
    memory_free(own);
}

static int begin_frame(AVCodecContext *context, AVFrame *frame, int flags)
{
    struct packet_decoder *own =
        (void *)((char *)context->opaque - offsetof(struct packet_decoder, journal));

    if (own->newest) {
        own->has_begun_frame = true;
        av_buffer_unref(&frame->opaque_ref);
        if (!(frame->opaque_ref = av_buffer_ref(own->newest->mark)))
            return AVERROR(ENOMEM);
    }
    return avcodec_default_get_buffer2(context, frame, flags);
}

frl_status packet_decoder_open(enum codec codec, packet_outcome outcome,
                               struct packet_decoder **out)
{
    static const enum AVCodecID ids[] = {[CODEC_H264] = AV_CODEC_ID_H264,
                                         [CODEC_H265] = AV_CODEC_ID_HEVC,
                                         [CODEC_JPEG] = AV_CODEC_ID_MJPEG,
                                         [CODEC_PNG] = AV_CODEC_ID_PNG};
    FRL_AUTO(packet_decoder) *own = NULL;
    __attribute__((cleanup(avcodec_parameters_free))) AVCodecParameters *parameters = NULL;

    FRL_TRY(MEMORY_NEW(own, 1));
    object_init(&own->object, destroy);
    JOURNAL_SCOPE(&own->journal);

    own->outcome = outcome;
    own->is_still = codec_is_still(codec);
    AV_NEW(own->frame, av_frame_alloc());
    AV_NEW(own->converted, av_frame_alloc());
    AV_NEW(parameters, avcodec_parameters_alloc());
    parameters->codec_type = AVMEDIA_TYPE_VIDEO;
    parameters->codec_id = ids[codec];
    FRL_TRY(decoder_open(&own->decoder, parameters, (AVRational){1, 1}, &(struct hardware){0}, 1));
    own->decoder.context->get_buffer2 = begin_frame;
    /* Video hides damage with earlier pictures. A still has none, and should fail. */
    own->decoder.context->err_recognition = own->is_still ? AV_EF_EXPLODE : 0;
    *out = FRL_MOVE(own);
    return FRL_OK;
}

static frl_status fail_with_log(struct packet_decoder *own, const char *what)
{
    char line[LOG_LINE_BYTES] = "";

    if (own->journal.errors > 0)
        journal_first_error(&own->journal, line);
    return FRL_FAIL(FRL_IO_ERROR, *line ? "%s (FFmpeg: %s)" : "%s%s", what, line);
}

static frl_status view_frame(struct packet_decoder *own, struct raster *out)
{
    const AVFrame *frame = own->frame;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    const bool is_rgb =
        layout->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL) || layout->nb_components < 3;

    if (frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT)
        return fail_with_log(own, "the picture is damaged");
    if (!frame_is_plain(frame) || layout->comp[0].depth > 8) {
        FRL_TRY(frame_convert(frame,
                              is_rgb                  ? AV_PIX_FMT_RGBA
                              : layout->log2_chroma_h ? AV_PIX_FMT_YUV420P
                                                      : AV_PIX_FMT_YUV444P,
                              own->converted));
        frame = own->converted;
    }
    *out = frame_raster(frame);
    return FRL_OK;
}

static void give_frame(struct packet_decoder *own)
{
    struct pending **link = &own->pending;
    struct raster picture;

    while (*link && (*link)->number != own->frame->pts)
        link = &(*link)->next;
    if (*link) {
        SCOPED_PENDING pending = unlink_pending(own, link);
        const frl_status status = view_frame(own, &picture);

        own->outcome(pending->ticket, status, status == FRL_OK ? &picture : NULL);
    }
    av_frame_unref(own->frame);
    av_frame_unref(own->converted);
}

/* Gives the frames that are due, and then the tickets that can have none. */
static void settle(struct packet_decoder *own, bool is_end)
{
    enum decoded decoded = DECODED_FRAME;
    frl_status status = FRL_OK;

    /* So that the first error that is logged is about this packet. */
    own->journal.errors = 0;
    own->has_begun_frame = false;
    while (status == FRL_OK && decoded == DECODED_FRAME) {
        status = decoder_next(&own->decoder, own->frame, &decoded);
        if (status == FRL_OK && decoded == DECODED_FRAME)
            give_frame(own);
    }
    is_end |= status != FRL_OK;
    if (is_end)
        decoder_restart(&own->decoder);
    for (struct pending **link = &own->pending; *link;) {
        if (!is_end && av_buffer_get_ref_count((*link)->mark) > 1) {
            link = &(*link)->next;
            continue;
        }
        const bool is_sound =
            *link == own->newest && !own->has_begun_frame && own->journal.errors == 0;
        SCOPED_PENDING pending = unlink_pending(own, link);

        own->outcome(pending->ticket,
                     status != FRL_OK || is_sound
                         ? status
                         : fail_with_log(own, "no picture can be decoded from the packet"),
                     NULL);
    }
    own->newest = NULL;
}

frl_status packet_decode(struct packet_decoder *decoder, struct bytes packet, void *ticket)
{
    JOURNAL_SCOPE(&decoder->journal);
    SCOPED_LISTED_PACKET listed = NULL;
    SCOPED_PENDING pending = NULL;
    struct pending **last = &decoder->pending;

    FRL_CHECK(packet.size > 0 && packet.size < INT32_MAX / 2, FRL_INVALID_ARGUMENT,
              "a packet cannot have %zu bytes", packet.size);
    FRL_TRY(listed_packet_create(&listed));
    AV_TRY(av_new_packet(listed->packet, (int)packet.size), "copying a packet");
    memcpy(listed->packet->data, packet.data, packet.size);
    FRL_TRY(MEMORY_NEW(pending, 1));
    AV_NEW(pending->mark, av_buffer_alloc(1));
    /* Or a PNG would be added to the one before it. */
    listed->packet->flags = decoder->is_still ? AV_PKT_FLAG_KEY : 0;
    pending->ticket = ticket;
    pending->number = listed->packet->pts = decoder->packets++;
    while (*last)
        last = &(*last)->next;
    decoder->newest = *last = FRL_MOVE(pending);
    decoder_feed(&decoder->decoder, FRL_MOVE(listed));
    settle(decoder, false);
    return FRL_OK;
}

void packet_decoder_drain(struct packet_decoder *decoder)
{
    JOURNAL_SCOPE(&decoder->journal);

    decoder_feed(&decoder->decoder, NULL);
    settle(decoder, true);
}
