/* Version 2: decoding video and JPEG. */
#include "compat/media/decoding.h"
#include "compat/media/flow.h"
#include "compat/media/mpi/poll.h"

#define MODULE HI_ID_VDEC
#define OWN(member) SETTING(CHANNEL_DECODER, mpi_decoder, member)

enum frame_flag {
    FRAME_GOOD,
    FRAME_FAILED,
    FRAME_WITHOUT_PICTURE
};

struct mpi_decoder {
    struct channel channel;
    hi_vdec_chn_attr attr;
    hi_vdec_chn_param param;
    hi_video_frame latest; /* that the program got with a picture */
};

struct sent_stream {
    struct parcel parcel;
    hi_vdec_stream stream;
    void *picture;
};

hi_s32 hi_mpi_vdec_create_chn(hi_vdec_chn chn, const hi_vdec_chn_attr *attr)
{
    FRL_AUTO(mpi_decoder) *own = NULL;

    MPI_REQUIRE(attr);
    MPI_TRY(channel_create(CHANNEL_DECODER, chn, sizeof *own, &own));
    const bool is_jpeg = attr->type == HI_PT_JPEG || attr->type == HI_PT_MJPEG;

    MPI_CHECK(is_jpeg || attr->type == HI_PT_H264 || attr->type == HI_PT_H265, FRL_UNSUPPORTED,
              "the payload type %u is not H.264, H.265 or JPEG", attr->type);
    MPI_CHECK(attr->mode == HI_VDEC_SEND_MODE_FRAME, FRL_UNSUPPORTED,
              "the send mode %u is not supported. Send whole frames, by HI_VDEC_SEND_MODE_FRAME",
              attr->mode);
    own->attr = *attr;
    own->param.type = attr->type;
    if (is_jpeg)
        own->param.pic_param = (hi_vdec_pic_param){HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420, UINT8_MAX};
    MPI_TRY(channel_make_decoder(&own->channel, is_jpeg                    ? CODEC_JPEG
                                                : attr->type == HI_PT_H264 ? CODEC_H264
                                                                           : CODEC_H265));
    return MPI_RESULT(channel_open(&own->channel));
}

hi_s32 hi_mpi_vdec_destroy_chn(hi_vdec_chn chn)
{
    return MPI_RESULT(channel_close(CHANNEL_DECODER, chn));
}

hi_s32 hi_mpi_vdec_get_chn_attr(hi_vdec_chn chn, hi_vdec_chn_attr *attr)
{
    return MPI_RESULT(channel_get(chn, OWN(attr), attr));
}

hi_s32 hi_mpi_vdec_get_chn_param(hi_vdec_chn chn, hi_vdec_chn_param *chn_param)
{
    return MPI_RESULT(channel_get(chn, OWN(param), chn_param));
}

hi_s32 hi_mpi_vdec_set_chn_param(hi_vdec_chn chn, const hi_vdec_chn_param *chn_param)
{
    FRL_AUTO(channel) *channel = NULL;

    MPI_TRY(channel_set(chn, OWN(param), chn_param));
    MPI_TRY(channel_find(CHANNEL_DECODER, chn, &channel));
    channel->keeps_sent_order =
        channel->codec != CODEC_JPEG && chn_param->video_param.out_order == HI_VIDEO_OUT_ORDER_DEC;
    return HI_SUCCESS;
}

hi_s32 hi_mpi_vdec_start_recv_stream(hi_vdec_chn chn)
{
    return MPI_RESULT(channel_set_state(CHANNEL_DECODER, chn, CHANNEL_STARTED, -1));
}

hi_s32 hi_mpi_vdec_stop_recv_stream(hi_vdec_chn chn)
{
    return MPI_RESULT(channel_set_state(CHANNEL_DECODER, chn, CHANNEL_STOPPED, -1));
}

hi_s32 hi_mpi_vdec_reset_chn(hi_vdec_chn chn)
{
    FRL_AUTO(channel) *channel = NULL;

    MPI_TRY(channel_find(CHANNEL_DECODER, chn, &channel));
    return MPI_RESULT(channel_reset(channel));
}

hi_s32 hi_mpi_vdec_get_fd(hi_vdec_chn chn)
{
    int32_t descriptor = 0;

    MPI_TRY(channel_get(chn, OWN(channel.descriptor), &descriptor));
    return descriptor;
}

hi_s32 hi_mpi_vdec_close_fd(hi_vdec_chn chn)
{
    return MPI_RESULT(channel_forget_watch(CHANNEL_DECODER, chn));
}

hi_s32 hi_mpi_vdec_query_status(hi_vdec_chn chn, hi_vdec_chn_status *status)
{
    FRL_AUTO(mpi_decoder) *own = NULL;

    MPI_REQUIRE(status);
    MPI_TRY(channel_find(CHANNEL_DECODER, chn, &own));
    LOCK_SCOPE(&channels);

    *status = (hi_vdec_chn_status){.type = own->attr.type,
                                   .left_decoded_frames = (hi_u32)own->channel.ready.count,
                                   .is_started = own->channel.state == CHANNEL_STARTED,
                                   .recv_stream_frames = own->channel.sends,
                                   .dec_stream_frames = own->channel.pictures,
                                   .dec_err.pack_err = (hi_s32)own->channel.failures,
                                   .width = own->latest.width,
                                   .height = own->latest.height,
                                   .latest_frame_pts = own->latest.pts};
    return HI_SUCCESS;
}

static frl_status aim(struct parcel *parcel, enum codec codec, const hi_vdec_pic_info *info)
{
    const struct picture_place place = {pointer_of(info->vir_addr),
                                        info->buffer_size,
                                        {.format = info->pixel_format,
                                         .width = info->width,
                                         .height = info->height,
                                         .width_stride = info->width_stride,
                                         .height_stride = info->height_stride}};

    /* Programs leave the offsets unset for video. */
    if (codec == CODEC_JPEG && info->offset_left >= 0 && info->offset_right > info->offset_left &&
        info->offset_top >= 0 && info->offset_bottom > info->offset_top)
        parcel->region = (struct area){info->offset_left, info->offset_top,
                                       info->offset_right - info->offset_left + 1,
                                       info->offset_bottom - info->offset_top + 1};
    return parcel_aim(parcel, &place, codec == CODEC_JPEG ? PADDING_OF_STILLS : PADDING_OF_VIDEO);
}

hi_s32 hi_mpi_vdec_send_stream(hi_vdec_chn chn, const hi_vdec_stream *stream,
                               hi_vdec_pic_info *vdec_pic_info, hi_s32 milli_sec)
{
    FRL_AUTO(channel) *channel = NULL;
    FRL_AUTO(sent_stream) *sent = NULL;

    MPI_REQUIRE(stream);
    MPI_TRY(channel_find(CHANNEL_DECODER, chn, &channel));
    MPI_TRY(channel_admit(channel, NULL, milli_sec));
    MPI_CHECK(stream->len > 0 || stream->end_of_stream, FRL_INVALID_ARGUMENT,
              "the packet is empty, and is not the end of the stream");
    if (stream->len > 0) {
        MPI_TRY(parcel_create(sizeof *sent, &sent));
        sent->stream = *stream;
        if (stream->need_display) {
            MPI_REQUIRE(vdec_pic_info);
            MPI_TRY(aim(&sent->parcel, channel->codec, vdec_pic_info));
        }
        /* Programs free what comes back, whether it was written or not. */
        sent->picture = vdec_pic_info ? pointer_of(vdec_pic_info->vir_addr) : NULL;
        MPI_TRY(channel_decode(channel, (struct bytes){stream->addr, stream->len}, &sent->parcel,
                               milli_sec));
    }
    if (stream->end_of_stream)
        channel_drain(channel);
    return HI_SUCCESS;
}

static hi_video_frame describe(const struct sent_stream *sent)
{
    const struct parcel *parcel = &sent->parcel;
    const struct layout *layout = &parcel->target.layout;
    const size_t luma = (size_t)layout->width_stride * layout->height_stride;
    hi_video_frame frame = {.width = layout->width,
                            .height = layout->height,
                            .field = HI_VIDEO_FIELD_FRAME,
                            .pixel_format = layout->format,
                            .width_stride = {layout->width_stride},
                            .height_stride = {layout->height_stride},
                            .virt_addr = {sent->picture},
                            .time_ref = 2 * parcel->sequence,
                            .pts = sent->stream.pts};

    if (parcel->picture_bytes > luma) {
        frame.width_stride[1] = layout->width_stride;
        frame.height_stride[1] = layout->height_stride;
        frame.virt_addr[1] = (char *)sent->picture + luma;
    }
    if (parcel->status != FRL_OK)
        frame.frame_flag = FRAME_FAILED;
    else if (sent->stream.need_display && parcel->picture_bytes == 0)
        frame.frame_flag = FRAME_WITHOUT_PICTURE;
    return frame;
}

hi_s32 hi_mpi_vdec_get_frame(hi_vdec_chn chn, hi_video_frame_info *frame_info,
                             hi_vdec_supplement_info *supplement, hi_vdec_stream *stream,
                             hi_s32 milli_sec)
{
    FRL_AUTO(mpi_decoder) *own = NULL;
    FRL_AUTO(sent_stream) *sent = NULL;

    MPI_REQUIRE(frame_info);
    MPI_REQUIRE(stream);
    MPI_TRY(channel_find(CHANNEL_DECODER, chn, &own));
    MPI_TRY(channel_take(&own->channel, milli_sec, &sent));
    *frame_info = (hi_video_frame_info){describe(sent), .mod_id = HI_ID_VDEC};
    *stream = sent->stream;
    if (supplement)
        *supplement = (hi_vdec_supplement_info){own->attr.type};
    /* The flag tells of a failure, and this leaves its words. */
    MPI_RESULT(parcel_result(&sent->parcel));
    LOCK_SCOPE(&channels);

    if (sent->parcel.picture_bytes > 0)
        own->latest = frame_info->v_frame;
    return HI_SUCCESS;
}

/* The picture is in the program's own buffer, so the channel holds nothing for it. */
hi_s32 hi_mpi_vdec_release_frame(hi_vdec_chn chn, const hi_video_frame_info *frame_info)
{
    FRL_AUTO(channel) *channel = NULL;

    MPI_REQUIRE(frame_info);
    return MPI_RESULT(channel_find(CHANNEL_DECODER, chn, &channel));
}

static frl_status describe_jpeg(const hi_vdec_stream *stream, uint32_t format, hi_img_info *out)
{
    struct still_facts facts;

    MEDIA_REQUIRE(stream);
    MEDIA_REQUIRE(out);
    FRL_TRY(still_predict(CODEC_JPEG, (struct bytes){stream->addr, stream->len}, format, &facts));
    const int sampling = still_sampling(&facts.header);

    *out = still_info(&facts);
    out->pixel_format = sampling < 0 ? HI_JPEG_RAW_FORMAT_MAX : (hi_jpeg_raw_format)sampling;
    return FRL_OK;
}

hi_s32 hi_mpi_vdec_get_jpegd_output_info(const hi_vdec_stream *stream,
                                         hi_pixel_format output_format, hi_img_info *img_info)
{
    return MPI_RESULT(describe_jpeg(stream, output_format, img_info));
}

hi_s32 hi_mpi_dvpp_get_image_info(hi_payload_type img_type, const hi_vdec_stream *stream,
                                  hi_img_info *img_info)
{
    MPI_CHECK(img_type == HI_PT_JPEG, FRL_UNSUPPORTED, "the payload type %u is not JPEG", img_type);
    MPI_TRY(describe_jpeg(stream, HI_PIXEL_FORMAT_UNKNOWN, img_info));
    /* The call names no format, and most programs then ask for NV12, even of a grey file. */
    if (img_info->pixel_format == HI_JPEG_RAW_FORMAT_YUV400)
        MPI_TRY(describe_jpeg(stream, HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420, img_info));
    return HI_SUCCESS;
}

/* These two sizes only go back into a channel's attributes, where nothing reads them. */
hi_u32 hi_vdec_get_pic_buf_size(hi_payload_type type, hi_pic_buf_attr *buf_attr)
{
    uint32_t bytes = 0;

    if (buf_attr)
        layout_settle(
            &(struct layout){HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420, buf_attr->width, buf_attr->height},
            PADDING_OF_VIDEO, &bytes);
    return bytes;
}

hi_u32 hi_vdec_get_tmv_buf_size(hi_payload_type type, hi_u32 width, hi_u32 height)
{
    const uint32_t block_side = 16, block_bytes = 64;

    return (hi_u32)ceil_div(width, block_side) * (hi_u32)ceil_div(height, block_side) * block_bytes;
}
