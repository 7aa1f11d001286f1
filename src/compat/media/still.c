/* What can be told of a JPEG or PNG before it is decoded or made. */
#include "compat/media/surface.h"

enum {
    JPEG_HEADER_BYTES = 4096
};

frl_status still_predict(enum codec codec, struct bytes file, uint32_t format,
                         struct still_facts *out)
{
    FRL_CHECK(file.data, MEDIA_NULL, "the file's address is NULL");
    SCOPED_SPAN span = {0};
    uint8_t *staged = NULL;

    /* It should be the host's, but on the vendor's boards all memory is. */
    if (span_hold(file.data, file.size, &span) == FRL_OK) {
        FRL_TRY(span_open(&span, &staged));
        file.data = staged;
    }
    FRL_TRY(VIDEO_TABLE.read_header(codec, file, &out->header));
    out->layout = (struct layout){
        format == HI_PIXEL_FORMAT_UNKNOWN ? layout_format_like(codec, &out->header) : format,
        (uint32_t)out->header.width, (uint32_t)out->header.height};
    return layout_settle(&out->layout, PADDING_OF_STILLS, &out->bytes);
}

int still_sampling(const struct still_header *header)
{
    static const int by_shifts[][2] = {{HI_JPEG_RAW_FORMAT_YUV444, HI_JPEG_RAW_FORMAT_YUV440},
                                       {HI_JPEG_RAW_FORMAT_YUV422, HI_JPEG_RAW_FORMAT_YUV420},
                                       {HI_JPEG_RAW_FORMAT_YUV411, -1}};

    if (header->components == 1)
        return HI_JPEG_RAW_FORMAT_YUV400;
    return (unsigned)header->x_shift < COUNT_OF(by_shifts) && (unsigned)header->y_shift < 2
               ? by_shifts[header->x_shift][header->y_shift]
               : -1;
}

frl_status still_largest_jpeg(struct layout layout, uint32_t *out)
{
    uint32_t bytes = 0;

    layout.width_stride = layout.height_stride = 0;
    FRL_TRY(layout_settle(&layout, PADDING_OF_STILLS, &bytes));
    /* Noise at the best quality takes less than a byte for each sample. */
    *out = (uint32_t)min64(2 * (int64_t)bytes + JPEG_HEADER_BYTES, UINT32_MAX);
    return FRL_OK;
}
