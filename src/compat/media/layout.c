/* Where each pixel format keeps its samples. */
#include <string.h>

#include "compat/media/surface.h"

enum {
    LONGEST_SIDE = 32768
};

static const struct pixel_format {
    uint32_t number;
    int x_shift, y_shift;
    /* The bytes that repeat along a row of the first plane, and of any second. */
    const char *first, *second;
} formats[] = {
    {.number = HI_PIXEL_FORMAT_YUV_400, .first = "Y"},
    {.number = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420,
     .x_shift = 1,
     .y_shift = 1,
     .first = "Y",
     .second = "UV"},
    {.number = HI_PIXEL_FORMAT_YVU_SEMIPLANAR_420,
     .x_shift = 1,
     .y_shift = 1,
     .first = "Y",
     .second = "VU"},
    {.number = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_422, .x_shift = 1, .first = "Y", .second = "UV"},
    {.number = HI_PIXEL_FORMAT_YVU_SEMIPLANAR_422, .x_shift = 1, .first = "Y", .second = "VU"},
    {.number = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_444, .first = "Y", .second = "UV"},
    {.number = HI_PIXEL_FORMAT_YVU_SEMIPLANAR_444, .first = "Y", .second = "VU"},
    {.number = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_440, .y_shift = 1, .first = "Y", .second = "UV"},
    {.number = HI_PIXEL_FORMAT_YVU_SEMIPLANAR_440, .y_shift = 1, .first = "Y", .second = "VU"},
    {.number = HI_PIXEL_FORMAT_YUYV_PACKED_422, .x_shift = 1, .first = "YUYV"},
    {.number = HI_PIXEL_FORMAT_UYVY_PACKED_422, .x_shift = 1, .first = "UYVY"},
    {.number = HI_PIXEL_FORMAT_YVYU_PACKED_422, .x_shift = 1, .first = "YVYU"},
    {.number = HI_PIXEL_FORMAT_VYUY_PACKED_422, .x_shift = 1, .first = "VYUY"},
    {.number = HI_PIXEL_FORMAT_YUV_PACKED_444, .first = "YUV"},
    {.number = HI_PIXEL_FORMAT_RGB_888, .first = "RGB"},
    {.number = HI_PIXEL_FORMAT_BGR_888, .first = "BGR"},
    {.number = HI_PIXEL_FORMAT_ARGB_8888, .first = "ARGB"},
    {.number = HI_PIXEL_FORMAT_ABGR_8888, .first = "ABGR"},
    {.number = HI_PIXEL_FORMAT_RGBA_8888, .first = "RGBA"},
    {.number = HI_PIXEL_FORMAT_BGRA_8888, .first = "BGRA"},
};

static const struct pixel_format *find_format(uint32_t number)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i].number == number)
            return &formats[i];
    }
    return NULL;
}

/* In the first plane. */
static int pixel_bytes(const struct pixel_format *format)
{
    return (int)strlen(format->first) >> (format->second ? 0 : format->x_shift);
}

static int64_t row_bytes(const struct pixel_format *format, uint32_t width)
{
    return round_up(width, 1 << format->x_shift) * pixel_bytes(format);
}

/* The bytes in the second plane for so many in a row of the first. */
static int64_t chroma_bytes(const struct pixel_format *format, int64_t luma_bytes)
{
    return format->second ? luma_bytes * 2 >> format->x_shift : 0;
}

frl_status layout_settle(struct layout *layout, enum padding padding, uint32_t *bytes)
{
    const struct pixel_format *format = find_format(layout->format);
    const bool is_still = padding == PADDING_OF_STILLS;

    FRL_CHECK(format, FRL_UNSUPPORTED,
              "the pixel format %" PRIu32
              " is not supported. Those from 0 to 17, 1000 and 1001 are",
              layout->format);
    FRL_CHECK(layout->width - 1 < LONGEST_SIDE && layout->height - 1 < LONGEST_SIDE,
              FRL_INVALID_ARGUMENT, "a picture cannot be %" PRIu32 "x%" PRIu32, layout->width,
              layout->height);
    if (layout->width_stride == 0)
        layout->width_stride =
            (uint32_t)(round_up(layout->width, is_still ? 128 : 16) * pixel_bytes(format));
    if (layout->height_stride == 0)
        layout->height_stride = (uint32_t)round_up(layout->height, is_still ? 16 : 2);
    FRL_CHECK(layout->width_stride >= row_bytes(format, layout->width) &&
                  layout->height_stride >= layout->height,
              FRL_INVALID_ARGUMENT,
              "strides of %" PRIu32 " bytes and %" PRIu32 " rows cannot hold %" PRIu32
              " rows of %" PRId64 " bytes",
              layout->width_stride, layout->height_stride, layout->height,
              row_bytes(format, layout->width));
    const double total = (double)layout->width_stride * layout->height_stride +
                         (double)chroma_bytes(format, layout->width_stride) *
                             (double)ceil_div(layout->height_stride, 1 << format->y_shift);

    FRL_CHECK(total <= UINT32_MAX, FRL_INVALID_ARGUMENT,
              "strides of %" PRIu32 " bytes and %" PRIu32 " rows make a picture of over 4 GiB",
              layout->width_stride, layout->height_stride);
    *bytes = (uint32_t)total;
    return FRL_OK;
}

frl_status layout_fit(struct layout *layout, enum padding padding, size_t room, uint32_t *bytes)
{
    FRL_TRY(layout_settle(layout, padding, bytes));
    FRL_CHECK(*bytes <= room, FRL_INVALID_ARGUMENT,
              "the format %" PRIu32 " with strides of %" PRIu32 " by %" PRIu32 " takes %" PRIu32
              " bytes, but the buffer has %zu",
              layout->format, layout->width_stride, layout->height_stride, *bytes, room);
    return FRL_OK;
}

uint32_t layout_format_like(enum codec codec, const struct still_header *header)
{
    if (codec == CODEC_PNG)
        return header->has_alpha ? HI_PIXEL_FORMAT_RGBA_8888 : HI_PIXEL_FORMAT_RGB_888;
    if (header->components == 1)
        return HI_PIXEL_FORMAT_YUV_400;
    for (const struct pixel_format *format = formats + 1; format->second; format++) {
        if (format->x_shift == header->x_shift && format->y_shift == header->y_shift)
            return format->number;
    }
    return HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420;
}

frl_status surface_hold(const struct picture_place *place, struct surface *out)
{
    uint32_t bytes = 0;

    out->layout = place->layout;
    FRL_TRY(layout_fit(&out->layout, PADDING_OF_VIDEO, place->size, &bytes));
    return span_hold(place->data, bytes, &out->memory);
}

frl_status surface_hold_frame(const hi_video_frame *frame, struct surface *out)
{
    const struct pixel_format *format = find_format(frame->pixel_format);
    uint32_t bytes = 0;

    /* Many programs leave the height strides unset. */
    out->layout = (struct layout){.format = frame->pixel_format,
                                  .width = frame->width,
                                  .height = frame->height,
                                  .width_stride = frame->width_stride[0],
                                  .height_stride = frame->height};
    FRL_TRY(layout_settle(&out->layout, PADDING_OF_VIDEO, &bytes));
    const int64_t row = row_bytes(format, frame->width);

    FRL_TRY(span_hold(frame->virt_addr[0],
                      (size_t)((frame->height - 1) * (int64_t)out->layout.width_stride + row),
                      &out->memory));
    if (!format->second)
        return FRL_OK;
    out->chroma_stride = frame->width_stride[1] ? frame->width_stride[1] : out->layout.width_stride;
    FRL_CHECK(out->chroma_stride >= row, FRL_INVALID_ARGUMENT,
              "a chroma stride of %" PRIu32 " cannot hold rows of %" PRId64 " bytes",
              out->chroma_stride, row);
    const int64_t rows = ceil_div(frame->height, 1 << format->y_shift);

    FRL_TRY(span_hold(frame->virt_addr[1],
                      (size_t)chroma_bytes(format, (rows - 1) * out->chroma_stride + row),
                      &out->chroma),
            "the chroma plane");
    return FRL_OK;
}

void surface_release(struct surface *surface)
{
    span_release(&surface->memory);
    span_release(&surface->chroma);
}

frl_status surface_open(struct surface *surface, struct raster *out)
{
    const struct layout *layout = &surface->layout;
    const struct pixel_format *format = find_format(layout->format);
    const bool is_rgb = strchr(format->first, 'R');
    const uint32_t second_stride =
        surface->chroma_stride ? surface->chroma_stride : layout->width_stride;
    uint8_t *first = NULL, *second = NULL;

    FRL_TRY(span_open(&surface->memory, &first));
    if (surface->chroma_stride)
        FRL_TRY(span_open(&surface->chroma, &second));
    else if (format->second)
        second = first + (size_t)layout->width_stride * layout->height_stride;
    *out = (struct raster){.width = (int)layout->width,
                           .height = (int)layout->height,
                           .x_shift = format->x_shift,
                           .y_shift = format->y_shift,
                           .is_rgb = is_rgb};
    for (int i = 0; i < RASTER_COMPONENTS; i++) {
        const char letter = (is_rgb ? "RGBA" : "YUVA")[i];
        const char *at = NULL;

        if ((at = strchr(format->first, letter)))
            out->components[i] =
                (struct samples){first + (at - format->first), layout->width_stride,
                                 i == 0 ? pixel_bytes(format) : (int)strlen(format->first)};
        else if (second && (at = strchr(format->second, letter)))
            out->components[i] = (struct samples){second + (at - format->second),
                                                  chroma_bytes(format, second_stride), 2};
    }
    return FRL_OK;
}
