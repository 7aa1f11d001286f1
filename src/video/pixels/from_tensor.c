/* From a tensor back to a picture. */
#include "video/pixels/picture.h"

/* A row-major tensor as an image; the strides are in elements. */
struct image {
    int64_t width, height, channels;
    int64_t pixel_stride, channel_stride;
};

static frl_status find_image(const frl_tensor_info *info, bool prefers_last, struct image *out)
{
    const int64_t *dims = info->shape + (info->rank == 4);
    const bool has_three = info->rank == 3 || (info->rank == 4 && info->shape[0] == 1);
    const bool first = has_three && (dims[0] == 1 || dims[0] == 3);
    const bool last = has_three && (dims[2] == 1 || dims[2] == 3);

    if (info->rank == 2)
        *out =
            (struct image){.width = dims[1], .height = dims[0], .channels = 1, .pixel_stride = 1};
    else if (last && (prefers_last || !first))
        *out = (struct image){.width = dims[1],
                              .height = dims[0],
                              .channels = dims[2],
                              .pixel_stride = dims[2],
                              .channel_stride = 1};
    else if (first)
        *out = (struct image){.width = dims[2],
                              .height = dims[1],
                              .channels = dims[0],
                              .pixel_stride = 1,
                              .channel_stride = dims[1] * dims[2]};
    FRL_CHECK((info->rank == 2 || first || last) && info->count > 0 && info->count < INT32_MAX,
              FRL_INVALID_ARGUMENT,
              "the tensor is not a picture, which has a height, a width, 1 or 3 channels first or "
              "last, and no batch but of 1");
    return FRL_OK;
}

static void copy_row(const frl_tensor_info *info, int64_t first, const struct image *image,
                     const float scale_and_bias[2], uint8_t *out)
{
    const float scale = scale_and_bias[0], bias = scale_and_bias[1];
    const int64_t width = image->width, stride = image->pixel_stride;
    const uint8_t *bytes = (const uint8_t *)info->data + first;
    const float *numbers = (const float *)info->data + first;

    for (int64_t x = 0; info->dtype == FRL_UINT8 && x < width; x++)
        out[x] = bytes[x * stride];
    for (int64_t x = 0; info->dtype != FRL_UINT8 && x < width; x++) {
        const float level = numbers[x * stride] * scale + bias;

        out[x] = (uint8_t)(level > 255 ? 255 : level > 0 ? level : 0);
    }
}

frl_status picture_from_tensor(frl_tensor tensor, const frl_image_format *format,
                               struct picture **out)
{
    static const int plane_of_colour[] = {2, 0, 1};
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    SCOPED_TENSOR plain = {0};
    struct image image = {0};

    FRL_TRY(frl_tensor_get_info(tensor, &info));
    FRL_TRY(frl_tensor_convert(tensor, info.dtype == FRL_UINT8 ? FRL_UINT8 : FRL_FLOAT32, &plain));
    FRL_TRY(frl_tensor_get_info(plain, &info));
    FRL_TRY(find_image(&info, format->channels_last, &image));
    FRL_TRY(picture_create(out));
    AVFrame *frame = (*out)->frame;

    frame->width = (int)image.width;
    frame->height = (int)image.height;
    frame->format = image.channels == 1 ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_GBRP;
    AV_TRY(av_frame_get_buffer(frame, 0), "making a frame of %dx%d", frame->width, frame->height);
    for (int c = 0; c < image.channels; c++) {
        const int colour = format->channels == FRL_CHANNELS_BGR ? 2 - c : c;
        const int plane = image.channels == 1 ? 0 : plane_of_colour[colour];
        const float to_level[] = {format->deviation[c] * 255, format->mean[c] * 255 + 0.5F};

        for (int64_t y = 0; y < image.height; y++)
            copy_row(&info, c * image.channel_stride + y * image.width * image.pixel_stride, &image,
                     to_level, frame->data[plane] + y * frame->linesize[plane]);
    }
    picture_settle(*out, NULL, NULL);
    return FRL_OK;
}

static void pixels_free(struct pixels *pixels)
{
    memory_free(pixels->data);
}

frl_status frl_video_frame_from_tensor(frl_tensor rgb, const frl_image_format *format,
                                       frl_video_frame *out)
{
    const frl_image_format plain = {.deviation = {1, 1, 1}, .channels_last = true};
    __attribute__((cleanup(pixels_free))) struct pixels pixels = {0};
    FRL_AUTO(picture) *picture = NULL;
    SCOPED_TENSOR tensor = {0};
    struct journal journal = {0};
    JOURNAL_SCOPE(&journal);
    frl_image_format own;
    frl_video_frame frame;

    FRL_REQUIRE(out);
    FRL_TRY(sized_read(out, &frame, sizeof frame));
    FRL_TRY(image_format_read(format, &own));
    FRL_TRY(picture_from_tensor(rgb, &plain, &picture));
    FRL_TRY(picture_to_pixels(picture, &own, &pixels));
    FRL_TRY(pixels_to_tensor(&pixels, own.dtype, &tensor));
    frame = (frl_video_frame){.width = picture_width(picture),
                              .height = picture_height(picture),
                              .tensor = tensor,
                              .area = pixels.area};
    FRL_TRY(handle_create(&picture_kind, picture, &frame.picture.id));
    tensor.id = 0;
    return sized_write(&frame, sizeof frame, out);
}
