/* Version 1: decoding and encoding video, with callbacks. */
#include "compat/media/decoding.h"
#include "compat/media/dvpp/desc.h"
#include "compat/media/encoding.h"

enum {
    USUAL_FRAME_RATE = 30,
    USUAL_KILOBITS = 2000,
    VARIABLE_RATE_MODE = 1,
    CONSTANT_RATE_MODE = 2
};

struct video_channel {
    struct channel channel;
    uint64_t callback;    /* the program's */
    struct layout layout; /* for what a picture's description leaves unset */
};

struct sent_video {
    struct parcel parcel;
    uint64_t callback;
    acldvppStreamDesc *stream;
    acldvppPicDesc *picture;
    void *user;
};

/* The three properties that both kinds of channel have. */
struct video_properties {
    enum property thread, callback, type;
};

static frl_status create_channel(const struct desc *desc, struct video_properties properties,
                                 aclrtCallback call_back, struct video_channel **out)
{
    const uint32_t type = desc_number(desc, properties.type);

    FRL_CHECK(desc->values[properties.thread], FRL_INVALID_ARGUMENT, "the ThreadId is not set");
    FRL_CHECK(desc->values[properties.callback], FRL_INVALID_ARGUMENT, "the Callback is not set");
    FRL_CHECK(type <= H264_HIGH_LEVEL, FRL_INVALID_ARGUMENT, "there is no stream format %" PRIu32,
              type);
    FRL_TRY(channel_create(CHANNEL_OF_VERSION_1, 0, sizeof **out, out));
    (*out)->callback = desc->values[properties.callback];
    (*out)->channel.callback = call_back;
    (*out)->channel.codec = type == H265_MAIN_LEVEL ? CODEC_H265 : CODEC_H264;
    return ACL_MEDIA.open_mailbox(desc->values[properties.thread], &(*out)->channel.mailbox);
}

static frl_status find_place(const struct video_channel *own, const acldvppPicDesc *handle,
                             struct picture_place (*read)(const struct desc *picture),
                             struct picture_place *out)
{
    FRL_AUTO(desc) *picture = NULL;

    FRL_TRY(desc_find(KIND_acldvppPicDesc, handle, &picture));
    *out = read(picture);
    out->layout.format = desc_number_or(picture, acldvppPicDesc_Format, own->layout.format);
    out->layout.width = out->layout.width ? out->layout.width : own->layout.width;
    out->layout.height = out->layout.height ? out->layout.height : own->layout.height;
    return FRL_OK;
}

static frl_status create_sent(const struct video_channel *own, acldvppPicDesc *picture, void *user,
                              struct sent_video **out)
{
    FRL_TRY(parcel_create(sizeof **out, out));
    (*out)->callback = own->callback;
    (*out)->picture = picture;
    (*out)->user = user;
    return FRL_OK;
}

static void call_back_decoded(void *object)
{
    const struct sent_video *sent = object;

    /* The picture's RetCode tells of a failure, and this leaves its words on that thread. */
    dvpp_code("decoding video", parcel_result(&sent->parcel));
    desc_describe(sent->picture, &sent->parcel);
    ((aclvdecCallback)sent->callback)(sent->stream, sent->picture, sent->user);
}

aclError aclvdecCreateChannel(aclvdecChannelDesc *channelDesc)
{
    const struct video_properties properties = {
        aclvdecChannelDesc_ThreadId, aclvdecChannelDesc_Callback, aclvdecChannelDesc_EnType};
    FRL_AUTO(desc) *desc = NULL;
    FRL_AUTO(video_channel) *own = NULL;

    DVPP_TRY(desc_find(KIND_aclvdecChannelDesc, channelDesc, &desc));
    DVPP_TRY(create_channel(desc, properties, call_back_decoded, &own));
    own->layout.format =
        desc_number_or(desc, aclvdecChannelDesc_OutPicFormat, PIXEL_FORMAT_YUV_SEMIPLANAR_420);
    DVPP_TRY(layout_settle(&(struct layout){own->layout.format, 1, 1}, PADDING_OF_VIDEO,
                           &(uint32_t){0}));
    DVPP_TRY(channel_make_decoder(&own->channel, own->channel.codec));
    return DVPP_RESULT(desc_open_channel(desc, &own->channel));
}

aclError aclvdecDestroyChannel(aclvdecChannelDesc *channelDesc)
{
    return DVPP_RESULT(desc_close_channel(KIND_aclvdecChannelDesc, channelDesc));
}

static frl_status await_callbacks(const struct video_channel *own)
{
    return ACL_MEDIA.await_letters(own->channel.mailbox, 0, CALLBACK_PATIENCE_SECONDS);
}

static frl_status send_packet(const aclvdecChannelDesc *channel_desc, acldvppStreamDesc *input,
                              bool wants_picture, acldvppPicDesc *output, void *user)
{
    FRL_AUTO(video_channel) *own = NULL;
    FRL_AUTO(desc) *stream = NULL;
    FRL_AUTO(sent_video) *sent = NULL;
    struct picture_place place;

    FRL_TRY(desc_find_channel(KIND_aclvdecChannelDesc, channel_desc, &own));
    FRL_TRY(desc_find(KIND_acldvppStreamDesc, input, &stream));
    const bool is_end = desc_number(stream, acldvppStreamDesc_Eos);
    const struct bytes packet = {pointer_of(stream->values[acldvppStreamDesc_Data]),
                                 desc_number(stream, acldvppStreamDesc_Size)};

    if (!is_end || (packet.data && packet.size > 0 && output)) {
        FRL_TRY(create_sent(own, output, user, &sent));
        sent->stream = input;
        if (wants_picture) {
            FRL_TRY(find_place(own, output, desc_place_as_given, &place));
            FRL_TRY(parcel_aim(&sent->parcel, &place, PADDING_OF_VIDEO));
        }
        FRL_TRY(channel_decode(&own->channel, packet, &sent->parcel, -1));
    }
    if (!is_end)
        return FRL_OK;
    channel_drain(&own->channel);
    return await_callbacks(own);
}

aclError aclvdecSendFrame(aclvdecChannelDesc *channelDesc, acldvppStreamDesc *input,
                          acldvppPicDesc *output, aclvdecFrameConfig *config, void *userData)
{
    return DVPP_RESULT(send_packet(channelDesc, input, true, output, userData));
}

aclError aclvdecSendSkippedFrame(aclvdecChannelDesc *channelDesc, acldvppStreamDesc *input,
                                 aclvdecFrameConfig *config, void *userData)
{
    return DVPP_RESULT(send_packet(channelDesc, input, false, NULL, userData));
}

static void call_back_encoded(void *object)
{
    const struct sent_video *sent = object;

    acldvppSetStreamDescData(sent->stream, sent->parcel.packet);
    acldvppSetStreamDescSize(sent->stream, sent->parcel.packet_bytes);
    acldvppSetStreamDescTimestamp(sent->stream, sent->parcel.sequence);
    ((aclvencCallback)sent->callback)(sent->picture, sent->stream, sent->user);
}

aclError aclvencCreateChannel(aclvencChannelDesc *channelDesc)
{
    const struct video_properties properties = {
        aclvencChannelDesc_ThreadId, aclvencChannelDesc_Callback, aclvencChannelDesc_EnType};
    FRL_AUTO(desc) *desc = NULL;
    FRL_AUTO(video_channel) *own = NULL;

    DVPP_TRY(desc_find(KIND_aclvencChannelDesc, channelDesc, &desc));
    DVPP_TRY(create_channel(desc, properties, call_back_encoded, &own));
    const uint32_t type = desc_number(desc, aclvencChannelDesc_EnType);
    const uint32_t mode = desc_number(desc, aclvencChannelDesc_RcMode);
    const uint32_t frame_rate = desc_number(desc, aclvencChannelDesc_SrcRate);
    const uint32_t kilobits = desc_number(desc, aclvencChannelDesc_MaxBitRate);
    const struct video_request request = {
        .profile = type == H265_MAIN_LEVEL ? 0 : type - H264_BASELINE_LEVEL,
        .width = desc_number(desc, aclvencChannelDesc_PicWidth),
        .height = desc_number(desc, aclvencChannelDesc_PicHeight),
        .frame_rate = frame_rate ? frame_rate : USUAL_FRAME_RATE,
        .key_interval = desc_number_or(desc, aclvencChannelDesc_KeyFrameInterval, USUAL_FRAME_RATE),
        .rate_mode = mode == VARIABLE_RATE_MODE ? RATE_VARIABLE : RATE_CONSTANT,
        .kilobits = kilobits ? kilobits : USUAL_KILOBITS};

    DVPP_CHECK(mode <= CONSTANT_RATE_MODE, "there is no rate mode %" PRIu32, mode);
    own->layout = (struct layout){
        desc_number_or(desc, aclvencChannelDesc_PicFormat, PIXEL_FORMAT_YUV_SEMIPLANAR_420),
        request.width, request.height};
    DVPP_TRY(channel_make_encoder(&own->channel, own->channel.codec, &request));
    DVPP_TRY(layout_settle(&own->layout, PADDING_OF_VIDEO, &(uint32_t){0}));
    return DVPP_RESULT(desc_open_channel(desc, &own->channel));
}

aclError aclvencDestroyChannel(aclvencChannelDesc *channelDesc)
{
    return DVPP_RESULT(desc_close_channel(KIND_aclvencChannelDesc, channelDesc));
}

static void sent_picture_destroy(struct object *object)
{
    desc_release_lent(((struct sent_video *)object)->stream);
    parcel_destroy(object);
}

static frl_status send_picture(struct video_channel *own, acldvppPicDesc *input, void *user)
{
    FRL_AUTO(sent_video) *sent = NULL;
    SCOPED_SURFACE picture = {0};
    struct picture_place place;

    FRL_TRY(find_place(own, input, desc_place, &place));
    FRL_TRY(surface_hold(&place, &picture), "the picture");
    FRL_TRY(create_sent(own, input, user, &sent));
    sent->parcel.object.destroy = sent_picture_destroy;
    FRL_TRY(desc_create(KIND_acldvppStreamDesc, true, &sent->stream));
    return channel_encode(&own->channel, &picture, 0, NULL, &sent->parcel, -1);
}

aclError aclvencSendFrame(aclvencChannelDesc *channelDesc, acldvppPicDesc *input, void *reserve,
                          aclvencFrameConfig *config, void *userData)
{
    FRL_AUTO(video_channel) *own = NULL;
    FRL_AUTO(desc) *settings = NULL;

    DVPP_TRY(desc_find_channel(KIND_aclvencChannelDesc, channelDesc, &own));
    DVPP_TRY(desc_find(KIND_aclvencFrameConfig, config, &settings));
    const bool is_end = desc_number(settings, aclvencFrameConfig_Eos);

    if (desc_number(settings, aclvencFrameConfig_ForceIFrame))
        own->channel.wants_key = true;
    if (input || !is_end)
        DVPP_TRY(send_picture(own, input, userData));
    return is_end ? DVPP_RESULT(await_callbacks(own)) : ACL_SUCCESS;
}
