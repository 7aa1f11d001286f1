/* The size and colours of a JPEG or PNG. FFmpeg would decode all of it to tell them. */
#include <string.h>

#include "video/table.h"

static int big_endian_16(const uint8_t *at)
{
    return at[0] << 8 | at[1];
}

static int shift_of(int luma_factor, int chroma_factor)
{
    for (int shift = 0; shift <= 2; shift++) {
        if (luma_factor == chroma_factor << shift)
            return shift;
    }
    return -1;
}

/* `segment` begins with its length. */
static frl_status read_jpeg_frame(const uint8_t *segment, size_t length, struct still_header *out)
{
    enum {
        FIXED_BYTES = 8,
        COMPONENT_BYTES = 3
    };

    FRL_CHECK(length >= FIXED_BYTES && segment[7] > 0 &&
                  length >= FIXED_BYTES + (size_t)segment[7] * COMPONENT_BYTES,
              FRL_INVALID_ARGUMENT, "the JPEG's frame header is damaged");
    *out =
        (struct still_header){big_endian_16(segment + 5), big_endian_16(segment + 3), segment[7]};
    if (out->components > 1) {
        const int luma = segment[FIXED_BYTES + 1];
        const int chroma = segment[FIXED_BYTES + COMPONENT_BYTES + 1];

        out->x_shift = shift_of(luma >> 4, chroma >> 4);
        out->y_shift = shift_of(luma & 15, chroma & 15);
    }
    return FRL_OK;
}

static frl_status read_jpeg(struct bytes file, struct still_header *out)
{
    FRL_CHECK(file.size >= 2 && memcmp(file.data, "\xFF\xD8", 2) == 0, FRL_INVALID_ARGUMENT,
              "the data is not a JPEG");
    for (size_t at = 2; at + 4 <= file.size;) {
        const int marker = file.data[at + 1];
        const size_t length = (size_t)big_endian_16(file.data + at + 2);
        /* Among the markers of frames, these three are of tables. */
        const bool is_frame = marker >> 4 == 0xC && !strchr("\xC4\xC8\xCC", marker);

        /* Decoders pass over fill bytes and litter between segments. */
        if (file.data[at] != 0xFF || marker == 0xFF || marker == 0)
            at++;
        else if (is_frame && at + 2 + length <= file.size)
            return read_jpeg_frame(file.data + at + 2, length, out);
        else
            at += 2 + length;
    }
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "the JPEG ends before its frame header");
}

static frl_status read_png(struct bytes file, struct still_header *out)
{
    static const char start[] = "\x89PNG\r\n\x1A\n\0\0\0\rIHDR";
    enum {
        WIDTH = sizeof start - 1,
        HEIGHT = WIDTH + 4,
        TYPE = HEIGHT + 5
    };

    FRL_CHECK(file.size > TYPE && memcmp(file.data, start, WIDTH) == 0, FRL_INVALID_ARGUMENT,
              "the data is not a PNG");
    FRL_CHECK(!big_endian_16(file.data + WIDTH) && !big_endian_16(file.data + HEIGHT),
              FRL_UNSUPPORTED, "the PNG has a side of over 65,535 pixels");
    const int type = file.data[TYPE];

    *out = (struct still_header){.width = big_endian_16(file.data + WIDTH + 2),
                                 .height = big_endian_16(file.data + HEIGHT + 2),
                                 .components = (type & 2 ? 3 : 1) + (type & 4 ? 1 : 0),
                                 .has_palette = type & 1,
                                 .has_alpha = type & 4};
    return FRL_OK;
}

frl_status still_header_read(enum codec codec, struct bytes file, struct still_header *out)
{
    FRL_TRY(codec == CODEC_PNG ? read_png(file, out) : read_jpeg(file, out));
    FRL_CHECK(out->width > 0 && out->height > 0, FRL_INVALID_ARGUMENT,
              "the picture's header gives a size of %dx%d", out->width, out->height);
    return FRL_OK;
}
