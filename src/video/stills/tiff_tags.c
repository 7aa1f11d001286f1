/* The first directory of tags of a TIFF, or of a PNG's EXIF chunk, which has the same form. */
#include <libavutil/intreadwrite.h>
#include <string.h>

#include "video/stills/stills.h"

enum {
    TAG_COMPRESSION = 259,
    TAG_ORIENTATION = 274,
    TAG_SAMPLE_FORMAT = 339,
    TAG_DNG_VERSION = 50706,
    COMPRESSION_OLD_JPEG = 6,
    COMPRESSION_JPEG = 7,
    SAMPLES_SIGNED = 2,
    SAMPLES_FLOATING = 3,
    ENTRY_BYTES = 12,
    PNG_SIGNATURE_BYTES = 8,
    /* A chunk's length, type and checksum. */
    CHUNK_FRAME_BYTES = 12
};

struct tiff {
    const uint8_t *data;
    int64_t size;
};

/* 0 past the end. */
static int64_t number_at(struct tiff tiff, int64_t at, int bytes)
{
    int64_t number = 0;

    for (int i = 0; at + bytes <= tiff.size && i < bytes; i++)
        number = number << 8 | tiff.data[at + (*tiff.data == 'M' ? i : bytes - 1 - i)];
    return number;
}

/* Its first value, or 0 if it is missing. The types 3 and 4 have 16 and 32 bits. */
static int64_t tag_value(struct tiff tiff, int tag)
{
    const int64_t directory = number_at(tiff, 4, 4), count = number_at(tiff, directory, 2);

    for (int64_t i = 0, entry = directory + 2; i < count; i++, entry += ENTRY_BYTES) {
        if (number_at(tiff, entry, 2) != tag)
            continue;
        const int64_t type = number_at(tiff, entry + 2, 2);
        const int bytes = type == 3 ? 2 : type == 4 ? 4 : 1;
        const bool lies_apart = number_at(tiff, entry + 4, 4) * bytes > 4;

        return number_at(tiff, lies_apart ? number_at(tiff, entry + 8, 4) : entry + 8, bytes);
    }
    return 0;
}

/* Empty if the chunks from `at` on have none. */
static struct tiff exif_of_png(const uint8_t *png, int64_t size, int64_t at)
{
    for (int64_t length = 0; at + CHUNK_FRAME_BYTES <= size; at += CHUNK_FRAME_BYTES + length) {
        length = AV_RB32(png + at);
        if (memcmp(png + at + 4, "eXIf", 4) == 0)
            return (struct tiff){png + at + 8, min64(length, size - at - 8)};
    }
    return (struct tiff){0};
}

static frl_status check_tiff(struct tiff tiff, enum AVPixelFormat decoded_format)
{
    const AVPixFmtDescriptor *decoded = av_pix_fmt_desc_get(decoded_format);
    const int64_t compression = tag_value(tiff, TAG_COMPRESSION);
    const int64_t samples = tag_value(tiff, TAG_SAMPLE_FORMAT);

    FRL_CHECK((compression != COMPRESSION_JPEG && compression != COMPRESSION_OLD_JPEG) ||
                  tag_value(tiff, TAG_DNG_VERSION),
              FRL_UNSUPPORTED,
              "the TIFF is compressed as JPEG, which FFmpeg does not decode. Save it with LZW or "
              "Deflate, or as a PNG");
    FRL_CHECK(samples != SAMPLES_SIGNED && (samples != SAMPLES_FLOATING ||
                                            (decoded && decoded->flags & AV_PIX_FMT_FLAG_FLOAT)),
              FRL_UNSUPPORTED,
              "the TIFF has %s samples, which FFmpeg does not decode. Save it with unsigned "
              "integers",
              samples == SAMPLES_SIGNED ? "signed" : "floating-point");
    return FRL_OK;
}

frl_status tiff_tags_examine(const AVCodecParameters *stream, const AVPacket *packet,
                             struct orientation *out)
{
    struct tiff tiff = {packet->data, packet->size};

    if (stream->codec_id == AV_CODEC_ID_TIFF)
        FRL_TRY(check_tiff(tiff, stream->format));
    else if (stream->codec_id == AV_CODEC_ID_PNG)
        tiff = exif_of_png(packet->data, packet->size, PNG_SIGNATURE_BYTES);
    else if (stream->codec_id == AV_CODEC_ID_APNG)
        tiff = exif_of_png(stream->extradata, stream->extradata_size, 0);
    else
        return FRL_OK;
    *out = orientation_of_exif(tag_value(tiff, TAG_ORIENTATION));
    return FRL_OK;
}
