/* A libFuzzer target: any bytes as a HEIF file, a TIFF and a PNG, to our own readers of their tags.
 * None of FFmpeg's demuxers and decoders sees them. */
#include <stdlib.h>
#include <string.h>

#include "video/stills/stills.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct file {
    const uint8_t *data;
    int64_t size, position;
};

static int read_file(void *context, uint8_t *bytes, int capacity)
{
    struct file *file = context;
    const int64_t count = min64(capacity, file->size - file->position);

    if (count <= 0)
        return AVERROR_EOF;
    memcpy(bytes, file->data + file->position, (size_t)count);
    file->position += count;
    return (int)count;
}

static int64_t seek_file(void *context, int64_t offset, int whence)
{
    return whence == SEEK_SET && offset >= 0 ? ((struct file *)context)->position = offset : -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int buffer_bytes = 256;
    struct file file = {data, (int64_t)size};
    const AVPacket packet = {.data = (uint8_t *)data, .size = (int)size};
    AVFormatContext format = {.iformat = av_find_input_format("mov"),
                              .pb = avio_alloc_context(av_malloc(buffer_bytes), buffer_bytes, 0,
                                                       &file, read_file, NULL, seek_file)};
    struct orientation orientation;

    av_dict_set(&format.metadata, "compatible_brands", "mif1", 0);
    if (heif_examine(&format, &orientation) == FRL_INTERNAL)
        abort();
    tiff_tags_examine(&(AVCodecParameters){.codec_id = AV_CODEC_ID_TIFF}, &packet, &orientation);
    tiff_tags_examine(&(AVCodecParameters){.codec_id = AV_CODEC_ID_PNG}, &packet, &orientation);
    av_dict_free(&format.metadata);
    av_freep(&format.pb->buffer);
    avio_context_free(&format.pb);
    return 0;
}
