/* From a parcel's packet to its picture. */
#include "compat/media/decoding.h"

#include "compat/media/flow.h"

frl_status parcel_aim(struct parcel *parcel, const struct picture_place *place,
                      enum padding padding)
{
    struct layout least = place->layout;
    uint32_t bytes = 0;

    /* What is wrong for any picture is refused now. */
    least.width = least.width ? least.width : 1;
    least.height = least.height ? least.height : 1;
    least.format = least.format == HI_PIXEL_FORMAT_UNKNOWN ? HI_PIXEL_FORMAT_YUV_400 : least.format;
    parcel->target.layout = place->layout;
    parcel->padding = padding;
    FRL_TRY(span_hold(place->data, place->size, &parcel->target.memory), "the picture");
    FRL_TRY(layout_fit(&least, padding, place->size, &bytes), "the picture");
    return FRL_OK;
}

static frl_status write_picture(struct parcel *parcel, const struct raster *picture)
{
    struct layout *layout = &parcel->target.layout;
    const struct area from = parcel->region.width ? parcel->region : raster_area(picture);
    struct raster target;
    uint32_t bytes = 0;

    FRL_CHECK(from.left + from.width <= picture->width && from.top + from.height <= picture->height,
              FRL_INVALID_ARGUMENT, "the region is not within the picture of %dx%d", picture->width,
              picture->height);
    layout->width = layout->width ? layout->width : (uint32_t)from.width;
    layout->height = layout->height ? layout->height : (uint32_t)from.height;
    FRL_TRY(layout_fit(layout, parcel->padding, parcel->target.memory.size, &bytes),
            "the decoded picture of %dx%d", picture->width, picture->height);
    FRL_TRY(surface_open(&parcel->target, &target));
    FRL_TRY(VIDEO_TABLE.draw(picture, &target, &(struct drawing){from, raster_area(&target)}));
    FRL_TRY(span_commit(&parcel->target.memory));
    parcel->picture_bytes = bytes;
    return FRL_OK;
}

static void receive(void *ticket, frl_status status, const struct raster *picture)
{
    struct parcel *parcel = ticket;

    if (!parcel->target.memory.view.id)
        status = FRL_OK;
    else if (picture)
        status = write_picture(parcel, picture);
    else if (status == FRL_OK && codec_is_still(parcel->channel->codec))
        status = FRL_FAIL(FRL_INVALID_ARGUMENT, "the file holds no picture");
    channel_finish(parcel, status);
}

frl_status channel_make_decoder(struct channel *channel, enum codec codec)
{
    struct packet_decoder *decoder = NULL;

    FRL_TRY(VIDEO_TABLE.open_decoder(codec, receive, &decoder));
    channel->codec = codec;
    channel->engine = decoder;
    return FRL_OK;
}

/* By the header, as the size of its buffer was predicted. */
static uint32_t own_format(enum codec codec, struct bytes packet)
{
    struct still_header header;

    return codec_is_still(codec) && VIDEO_TABLE.read_header(codec, packet, &header) == FRL_OK
               ? layout_format_like(codec, &header)
               : HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420;
}

static frl_status decode(struct channel *channel, struct span *packet, struct parcel *parcel)
{
    uint8_t *data = NULL;

    FRL_TRY(span_open(packet, &data));
    const struct bytes bytes = {data, packet->size};

    if (parcel->target.layout.format == HI_PIXEL_FORMAT_UNKNOWN)
        parcel->target.layout.format = own_format(channel->codec, bytes);
    MUTEX_SCOPE(&channel->working);

    channel_hold(channel, parcel);
    const frl_status status = VIDEO_TABLE.decode(channel->engine, bytes, parcel);

    if (status != FRL_OK)
        channel_withdraw(parcel);
    else if (codec_is_still(channel->codec))
        VIDEO_TABLE.drain(channel->engine);
    return status;
}

frl_status channel_decode(struct channel *channel, struct bytes packet, struct parcel *parcel,
                          int32_t milliseconds)
{
    SCOPED_SPAN span = {0};

    FRL_TRY(span_hold(packet.data, packet.size, &span), "the packet");
    FRL_TRY(channel_admit(channel, parcel, milliseconds));
    return decode(channel, &span, parcel);
}

void channel_drain(struct channel *channel)
{
    MUTEX_SCOPE(&channel->working);

    VIDEO_TABLE.drain(channel->engine);
}

/* False if the channel is started. */
static bool take_all(struct channel *channel, struct parcels *ready)
{
    LOCK_SCOPE(&channels);

    if (channel->state == CHANNEL_STARTED)
        return false;
    *ready = channel->ready;
    channel->ready = (struct parcels){0};
    channel->sends = channel->pictures = channel->failures = 0;
    return true;
}

frl_status channel_reset(struct channel *channel)
{
    SCOPED_PARCELS ready = {0};
    SCOPED_PARCELS drained = {0};
    MUTEX_SCOPE(&channel->working);

    FRL_CHECK(take_all(channel, &ready), MEDIA_NOT_PERMITTED, "stop the channel first");
    /* Only the holder of the mutex changes this list. */
    for (struct parcel *parcel = channel->held.first; parcel; parcel = parcel->next)
        surface_release(&parcel->target);
    VIDEO_TABLE.drain(channel->engine);
    take_all(channel, &drained);
    return FRL_OK;
}

frl_status parcel_decode_still(struct parcel *parcel, enum codec codec, struct span *file)
{
    struct channel passing = {0};
    frl_status status = channel_make_decoder(&passing, codec);

    if (status == FRL_OK)
        status = decode(&passing, file, parcel);
    object_drop(passing.engine);
    parcels_drop(&passing.ready);
    return status == FRL_OK ? parcel_result(parcel) : status;
}
