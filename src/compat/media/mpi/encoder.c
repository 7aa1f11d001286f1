/* Version 2: encoding video and JPEG. */
#include <string.h>

#include "compat/media/encoding.h"
#include "compat/media/flow.h"
#include "compat/media/mpi/poll.h"

#define MODULE HI_ID_VENC
#define OWN(member) SETTING(CHANNEL_ENCODER, mpi_encoder, member)

enum {
    USUAL_QUALITY = 90,
    BEST_QUALITY = 100
};

struct mpi_encoder {
    struct channel channel;
    hi_venc_chn_attr attr;
    hi_venc_chn_param param;
    hi_venc_rc_param rc_param;
    hi_venc_jpeg_param jpeg_param;
    hi_venc_scene_mode scene;
    hi_u64 latest_pts;
};

struct sent_frame {
    struct parcel parcel;
    hi_u64 pts;
    void *picture;
    hi_u32 quality;
};

/* They are tuning hints, kept to be read back. Under the lock of `channels`. */
static hi_venc_mod_param modules[HI_VENC_MOD_BUTT];

static frl_status check_module(const hi_venc_mod_param *mod_param)
{
    MEDIA_REQUIRE(mod_param);
    FRL_CHECK(mod_param->mod_type >= HI_VENC_MOD_VENC && mod_param->mod_type < HI_VENC_MOD_BUTT,
              FRL_INVALID_ARGUMENT, "there is no module %u", mod_param->mod_type);
    return FRL_OK;
}

hi_s32 hi_mpi_venc_get_mod_param(hi_venc_mod_param *mod_param)
{
    MPI_TRY(check_module(mod_param));
    LOCK_SCOPE(&channels);

    modules[mod_param->mod_type].mod_type = mod_param->mod_type;
    *mod_param = modules[mod_param->mod_type];
    return HI_SUCCESS;
}

hi_s32 hi_mpi_venc_set_mod_param(const hi_venc_mod_param *mod_param)
{
    MPI_TRY(check_module(mod_param));
    MPI_CHECK(!channels_have(CHANNEL_ENCODER), MEDIA_NOT_PERMITTED, "an encoder exists already");
    LOCK_SCOPE(&channels);

    modules[mod_param->mod_type] = *mod_param;
    return HI_SUCCESS;
}

static frl_status read_video(const hi_venc_chn_attr *attr, struct video_request *out)
{
    const hi_venc_rc_attr *rate = &attr->rc_attr;
    const hi_venc_rc_mode first =
        attr->venc_attr.type == HI_PT_H264 ? HI_VENC_RC_MODE_H264_CBR : HI_VENC_RC_MODE_H265_CBR;
    /* As H.264 numbers it. The modes' structs begin alike, and are the same for both codecs. */
    const uint32_t mode = rate->rc_mode - first + HI_VENC_RC_MODE_H264_CBR;

    FRL_CHECK(mode >= HI_VENC_RC_MODE_H264_CBR && mode <= HI_VENC_RC_MODE_H264_QPMAP,
              FRL_INVALID_ARGUMENT, "the rate mode %u is not one of this codec's", rate->rc_mode);
    FRL_CHECK(mode != HI_VENC_RC_MODE_H264_QPMAP, FRL_UNSUPPORTED,
              "maps of quantizers are not supported");
    *out = (struct video_request){.profile = attr->venc_attr.profile,
                                  .width = attr->venc_attr.pic_width,
                                  .height = attr->venc_attr.pic_height,
                                  .frame_rate = rate->h264_cbr.src_frame_rate,
                                  .key_interval = rate->h264_cbr.gop,
                                  .rate_mode = mode == HI_VENC_RC_MODE_H264_CBR ? RATE_CONSTANT
                                                                                : RATE_VARIABLE,
                                  .kilobits = rate->h264_cbr.bit_rate};
    if (mode == HI_VENC_RC_MODE_H264_FIXQP) {
        out->rate_mode = RATE_BY_QUANTIZER;
        out->frame_rate = rate->h264_fixqp.src_frame_rate;
        out->quantizer = rate->h264_fixqp.p_qp;
    }
    return FRL_OK;
}

hi_s32 hi_mpi_venc_create_chn(hi_venc_chn chn, const hi_venc_chn_attr *attr)
{
    FRL_AUTO(mpi_encoder) *own = NULL;
    struct video_request request = {0};

    MPI_REQUIRE(attr);
    MPI_TRY(channel_create(CHANNEL_ENCODER, chn, sizeof *own, &own));
    const hi_payload_type type = attr->venc_attr.type;

    MPI_CHECK(type == HI_PT_JPEG || type == HI_PT_H264 || type == HI_PT_H265, FRL_UNSUPPORTED,
              "the payload type %u is not H.264, H.265 or JPEG", type);
    if (type != HI_PT_JPEG)
        MPI_TRY(read_video(attr, &request));
    own->attr = *attr;
    own->jpeg_param.qfactor = USUAL_QUALITY;
    own->channel.buffer_bytes = attr->venc_attr.buf_size;
    MPI_TRY(channel_make_encoder(&own->channel,
                                 type == HI_PT_JPEG   ? CODEC_JPEG
                                 : type == HI_PT_H264 ? CODEC_H264
                                                      : CODEC_H265,
                                 &request));
    return MPI_RESULT(channel_open(&own->channel));
}

hi_s32 hi_mpi_venc_destroy_chn(hi_venc_chn chn)
{
    return MPI_RESULT(channel_close(CHANNEL_ENCODER, chn));
}

hi_s32 hi_mpi_venc_get_chn_attr(hi_venc_chn chn, hi_venc_chn_attr *attr)
{
    return MPI_RESULT(channel_get(chn, OWN(attr), attr));
}

hi_s32 hi_mpi_venc_get_chn_param(hi_venc_chn chn, hi_venc_chn_param *chn_param)
{
    return MPI_RESULT(channel_get(chn, OWN(param), chn_param));
}

hi_s32 hi_mpi_venc_set_chn_param(hi_venc_chn chn, const hi_venc_chn_param *chn_param)
{
    MPI_REQUIRE(chn_param);
    const hi_frame_rate_ctrl rates = chn_param->frame_rate;

    MPI_CHECK(!chn_param->color_to_grey_en, FRL_UNSUPPORTED,
              "an encoder cannot turn pictures grey. Clear color_to_grey_en, and send grey ones");
    MPI_CHECK(!chn_param->crop_info.enable, FRL_UNSUPPORTED,
              "an encoder cannot crop. Clear crop_info.enable, and use hi_mpi_vpc_crop");
    MPI_CHECK(rates.src_frame_rate == rates.dst_frame_rate, FRL_UNSUPPORTED,
              "an encoder cannot change the frame rate from %d to %d. Make the two equal, and send "
              "only the pictures to keep",
              rates.src_frame_rate, rates.dst_frame_rate);
    return MPI_RESULT(channel_set(chn, OWN(param), chn_param));
}

hi_s32 hi_mpi_venc_get_rc_param(hi_venc_chn chn, hi_venc_rc_param *rc_param)
{
    return MPI_RESULT(channel_get(chn, OWN(rc_param), rc_param));
}

hi_s32 hi_mpi_venc_set_rc_param(hi_venc_chn chn, const hi_venc_rc_param *rc_param)
{
    return MPI_RESULT(channel_set(chn, OWN(rc_param), rc_param));
}

hi_s32 hi_mpi_venc_get_jpeg_param(hi_venc_chn chn, hi_venc_jpeg_param *jpeg_param)
{
    return MPI_RESULT(channel_get(chn, OWN(jpeg_param), jpeg_param));
}

hi_s32 hi_mpi_venc_set_jpeg_param(hi_venc_chn chn, const hi_venc_jpeg_param *jpeg_param)
{
    MPI_REQUIRE(jpeg_param);
    MPI_CHECK(jpeg_param->qfactor >= 1 && jpeg_param->qfactor <= BEST_QUALITY, FRL_INVALID_ARGUMENT,
              "the quality must be from 1 to 100, and not %u", jpeg_param->qfactor);
    return MPI_RESULT(channel_set(chn, OWN(jpeg_param), jpeg_param));
}

hi_s32 hi_mpi_venc_set_scene_mode(hi_venc_chn chn, hi_venc_scene_mode scene_mode)
{
    MPI_CHECK(scene_mode < HI_VENC_SCENE_BUTT, FRL_INVALID_ARGUMENT, "there is no scene mode %u",
              scene_mode);
    return MPI_RESULT(channel_set(chn, OWN(scene), &scene_mode));
}

hi_s32 hi_mpi_venc_start_chn(hi_venc_chn chn, const hi_venc_start_param *recv_param)
{
    MPI_REQUIRE(recv_param);
    const hi_s32 count = recv_param->recv_pic_num;

    MPI_CHECK(count == -1 || count > 0, FRL_INVALID_ARGUMENT,
              "a channel cannot start for %d pictures. -1 sets no limit", count);
    return MPI_RESULT(channel_set_state(CHANNEL_ENCODER, chn, CHANNEL_STARTED, count));
}

hi_s32 hi_mpi_venc_stop_chn(hi_venc_chn chn)
{
    return MPI_RESULT(channel_set_state(CHANNEL_ENCODER, chn, CHANNEL_STOPPED, -1));
}

hi_s32 hi_mpi_venc_request_idr(hi_venc_chn chn, hi_bool instant)
{
    FRL_AUTO(channel) *channel = NULL;

    MPI_TRY(channel_find(CHANNEL_ENCODER, chn, &channel));
    channel->wants_key = true;
    return HI_SUCCESS;
}

hi_s32 hi_mpi_venc_get_fd(hi_venc_chn chn)
{
    int32_t descriptor = 0;

    MPI_TRY(channel_get(chn, OWN(channel.descriptor), &descriptor));
    return descriptor;
}

hi_s32 hi_mpi_venc_close_fd(hi_venc_chn chn)
{
    return MPI_RESULT(channel_forget_watch(CHANNEL_ENCODER, chn));
}

hi_s32 hi_mpi_venc_query_status(hi_venc_chn chn, hi_venc_chn_status *status)
{
    FRL_AUTO(mpi_encoder) *own = NULL;

    MPI_REQUIRE(status);
    MPI_TRY(channel_find(CHANNEL_ENCODER, chn, &own));
    LOCK_SCOPE(&channels);
    const struct channel *channel = &own->channel;
    const hi_u32 allowance = (hi_u32)max64(channel->allowance, 0);

    *status = (hi_venc_chn_status){.left_stream_bytes = (hi_u32)channel->ready.bytes,
                                   .left_stream_frames = (hi_u32)channel->ready.count,
                                   .cur_packs = channel->ready.count > 0,
                                   .left_recv_pics = allowance,
                                   .left_enc_pics = allowance,
                                   .release_pic_pts = own->latest_pts};
    return HI_SUCCESS;
}

/* `stream` is optional. */
static frl_status send_frame(hi_venc_chn number, const hi_video_frame_info *frame,
                             const hi_img_stream *stream, hi_s32 milliseconds)
{
    FRL_AUTO(channel) *channel = NULL;
    FRL_AUTO(sent_frame) *sent = NULL;
    SCOPED_SURFACE picture = {0};
    SCOPED_SPAN output = {0};
    hi_u32 quality = 0;

    MEDIA_REQUIRE(frame);
    FRL_TRY(channel_find(CHANNEL_ENCODER, number, &channel));
    FRL_TRY(channel_get(number, OWN(jpeg_param.qfactor), &quality));
    FRL_TRY(channel_admit(channel, NULL, milliseconds));
    FRL_TRY(surface_hold_frame(&frame->v_frame, &picture), "the picture");
    if (stream) {
        FRL_CHECK(channel->codec == CODEC_JPEG, FRL_UNSUPPORTED, "the channel is not for JPEG");
        FRL_TRY(span_hold(stream->addr, stream->len, &output), "the output");
    }
    FRL_TRY(parcel_create(sizeof *sent, &sent));
    sent->pts = frame->v_frame.pts;
    sent->quality = quality;
    sent->picture = frame->v_frame.virt_addr[0];
    FRL_TRY(channel_encode(channel, &picture, (int)quality, stream ? &output : NULL, &sent->parcel,
                           milliseconds));
    LOCK_SCOPE(&channels);

    ((struct mpi_encoder *)channel)->latest_pts = sent->pts;
    return FRL_OK;
}

hi_s32 hi_mpi_venc_send_frame(hi_venc_chn chn, const hi_video_frame_info *frame, hi_s32 milli_sec)
{
    return MPI_RESULT(send_frame(chn, frame, NULL, milli_sec));
}

hi_s32 hi_mpi_venc_send_jpege_frame(hi_venc_chn chn, const hi_video_frame_info *frame,
                                    const hi_img_stream *jpege_stream, hi_s32 milli_sec)
{
    MPI_REQUIRE(jpege_stream);
    return MPI_RESULT(send_frame(chn, frame, jpege_stream, milli_sec));
}

static hi_venc_data_type type_of(enum codec codec, bool is_key)
{
    if (codec == CODEC_JPEG)
        return (hi_venc_data_type){.jpeg_type = HI_VENC_JPEG_PACK_PIC};
    if (codec == CODEC_H264)
        return (hi_venc_data_type){.h264_type = is_key ? HI_VENC_H264_NALU_IDR_SLICE
                                                       : HI_VENC_H264_NALU_P_SLICE};
    return (hi_venc_data_type){.h265_type = is_key ? HI_VENC_H265_NALU_IDR_SLICE
                                                   : HI_VENC_H265_NALU_P_SLICE};
}

static void describe(const struct sent_frame *sent, enum codec codec, hi_venc_stream *out)
{
    const hi_u32 bytes = sent->parcel.packet_bytes;
    const hi_venc_ref_type reference =
        sent->parcel.is_key ? HI_VENC_BASE_IDR_SLICE : HI_VENC_BASE_P_SLICE_REF_BY_BASE;
    hi_venc_pack *pack = out->pack;

    /* An initializer need clear only the first member of each union. */
    memset(out, 0, sizeof *out);
    out->pack = pack;
    out->pack_cnt = 1;
    out->seq = sent->parcel.sequence;
    if (codec == CODEC_JPEG)
        out->jpeg_info = (hi_venc_jpeg_stream_info){.pic_bytes = bytes, .qfactor = sent->quality};
    else if (codec == CODEC_H264)
        out->h264_info = (hi_venc_h264_stream_info){.pic_bytes = bytes, .ref_type = reference};
    else
        out->h265_info = (hi_venc_h265_stream_info){.pic_bytes = bytes, .ref_type = reference};
}

/* It does not read `pack_cnt`. Programs take that from a status that may be older than the packet,
 * and so be 0. */
hi_s32 hi_mpi_venc_get_stream(hi_venc_chn chn, hi_venc_stream *stream, hi_s32 milli_sec)
{
    FRL_AUTO(channel) *channel = NULL;
    FRL_AUTO(sent_frame) *sent = NULL;

    MPI_REQUIRE(stream);
    MPI_REQUIRE(stream->pack);
    MPI_TRY(channel_find(CHANNEL_ENCODER, chn, &channel));
    MPI_TRY(channel_take(channel, milli_sec, &sent));
    stream->pack[0] = (hi_venc_pack){.input_addr = id_of(sent->picture),
                                     .addr = sent->parcel.packet,
                                     .len = sent->parcel.packet_bytes,
                                     .pts = sent->pts,
                                     .is_frame_end = HI_TRUE,
                                     .data_type = type_of(channel->codec, sent->parcel.is_key)};
    describe(sent, channel->codec, stream);
    return HI_SUCCESS;
}

hi_s32 hi_mpi_venc_release_stream(hi_venc_chn chn, hi_venc_stream *stream)
{
    FRL_AUTO(channel) *channel = NULL;

    MPI_REQUIRE(stream);
    MPI_REQUIRE(stream->pack);
    MPI_TRY(channel_find(CHANNEL_ENCODER, chn, &channel));
    return MPI_RESULT(channel_take_back(channel, stream->pack[0].addr));
}

hi_s32 hi_mpi_venc_get_jpege_predicted_size(const hi_video_frame_info *frame,
                                            const hi_venc_jpeg_param *jpeg_param, hi_u32 *size)
{
    MPI_REQUIRE(frame);
    MPI_REQUIRE(size);
    return MPI_RESULT(still_largest_jpeg(
        (struct layout){frame->v_frame.pixel_format, frame->v_frame.width, frame->v_frame.height},
        size));
}
