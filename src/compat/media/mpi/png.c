/* Version 2: decoding PNG. */
#include "compat/media/decoding.h"
#include "compat/media/flow.h"

#define MODULE HI_ID_PNGD

struct sent_png {
    struct parcel parcel;
    hi_img_stream stream;
};

hi_s32 hi_mpi_pngd_create_chn(hi_pngd_chn chn, const hi_pngd_chn_attr *attr)
{
    FRL_AUTO(channel) *channel = NULL;

    MPI_REQUIRE(attr);
    MPI_TRY(channel_create(CHANNEL_PNG_DECODER, chn, sizeof *channel, &channel));
    MPI_TRY(channel_make_decoder(channel, CODEC_PNG));
    channel->state = CHANNEL_STARTED;
    return MPI_RESULT(channel_open(channel));
}

hi_s32 hi_mpi_pngd_destroy_chn(hi_pngd_chn chn)
{
    return MPI_RESULT(channel_close(CHANNEL_PNG_DECODER, chn));
}

hi_s32 hi_mpi_pngd_send_stream(hi_pngd_chn chn, const hi_img_stream *stream,
                               hi_pic_info *png_pic_info, hi_s32 milli_sec)
{
    FRL_AUTO(channel) *channel = NULL;
    FRL_AUTO(sent_png) *sent = NULL;

    MPI_REQUIRE(stream);
    MPI_REQUIRE(png_pic_info);
    const struct picture_place place = place_of_info(png_pic_info);

    MPI_TRY(channel_find(CHANNEL_PNG_DECODER, chn, &channel));
    MPI_TRY(parcel_create(sizeof *sent, &sent));
    sent->stream = *stream;
    MPI_TRY(parcel_aim(&sent->parcel, &place, PADDING_OF_STILLS));
    return MPI_RESULT(channel_decode(channel, (struct bytes){stream->addr, stream->len},
                                     &sent->parcel, milli_sec));
}

hi_s32 hi_mpi_pngd_get_image_data(hi_pngd_chn chn, hi_pic_info *png_pic_info, hi_img_stream *stream,
                                  hi_s32 milli_sec)
{
    FRL_AUTO(channel) *channel = NULL;
    FRL_AUTO(sent_png) *sent = NULL;

    MPI_REQUIRE(png_pic_info);
    MPI_REQUIRE(stream);
    MPI_TRY(channel_find(CHANNEL_PNG_DECODER, chn, &channel));
    MPI_TRY(channel_take(channel, milli_sec, &sent));
    const struct surface *target = &sent->parcel.target;

    *stream = sent->stream;
    *png_pic_info = (hi_pic_info){.picture_address = target->memory.data,
                                  .picture_buffer_size = (hi_u32)target->memory.size,
                                  .picture_width = target->layout.width,
                                  .picture_height = target->layout.height,
                                  .picture_width_stride = target->layout.width_stride,
                                  .picture_height_stride = target->layout.height_stride,
                                  .picture_format = target->layout.format};
    return MPI_RESULT(parcel_result(&sent->parcel));
}

hi_s32 hi_mpi_png_get_image_info(const hi_img_stream *png_stream, hi_img_info *img_info)
{
    struct still_facts facts;

    MPI_REQUIRE(png_stream);
    MPI_REQUIRE(img_info);
    MPI_TRY(still_predict(CODEC_PNG, (struct bytes){png_stream->addr, png_stream->len},
                          HI_PIXEL_FORMAT_UNKNOWN, &facts));
    const struct still_header *header = &facts.header;

    *img_info = still_info(&facts);
    img_info->png_pixel_format = header->has_palette       ? HI_PNG_COLOR_FORMAT_CLUT
                                 : header->components == 1 ? HI_PNG_COLOR_FORMAT_GRAY
                                 : header->components == 2 ? HI_PNG_COLOR_FORMAT_AGRAY
                                 : header->components == 3 ? HI_PNG_COLOR_FORMAT_RGB
                                                           : HI_PNG_COLOR_FORMAT_ARGB;
    return HI_SUCCESS;
}
