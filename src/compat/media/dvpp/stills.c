/* Version 1: decoding JPEG and PNG, and encoding JPEG, as jobs on a stream. */
#include "compat/media/decoding.h"
#include "compat/media/dvpp/desc.h"
#include "compat/media/encoding.h"

enum {
    BEST_QUALITY = 100
};

static frl_status read_info(enum codec codec, struct bytes file, uint32_t *width, uint32_t *height,
                            int32_t *components, acldvppJpegFormat *format)
{
    struct still_facts facts;

    FRL_TRY(still_predict(codec, file, PIXEL_FORMAT_YUV_400, &facts));
    const int sampling = still_sampling(&facts.header);

    /* Programs pass NULL for what they do not want. */
    if (width)
        *width = facts.layout.width;
    if (height)
        *height = facts.layout.height;
    if (components)
        *components = facts.header.components;
    if (format)
        *format = sampling < 0 ? ACL_JPEG_CSS_UNKNOWN : (acldvppJpegFormat)sampling;
    return FRL_OK;
}

aclError acldvppJpegGetImageInfoV2(const void *data, uint32_t size, uint32_t *width,
                                   uint32_t *height, int32_t *components, acldvppJpegFormat *format)
{
    return DVPP_RESULT(
        read_info(CODEC_JPEG, (struct bytes){data, size}, width, height, components, format));
}

aclError acldvppJpegGetImageInfo(const void *data, uint32_t size, uint32_t *width, uint32_t *height,
                                 int32_t *components)
{
    return DVPP_RESULT(
        read_info(CODEC_JPEG, (struct bytes){data, size}, width, height, components, NULL));
}

aclError acldvppPngGetImageInfo(const void *data, uint32_t size, uint32_t *width, uint32_t *height,
                                int32_t *components)
{
    return DVPP_RESULT(
        read_info(CODEC_PNG, (struct bytes){data, size}, width, height, components, NULL));
}

static frl_status predict(enum codec codec, struct bytes file, uint32_t format, uint32_t *decSize)
{
    struct still_facts facts;

    MEDIA_REQUIRE(decSize);
    FRL_TRY(still_predict(codec, file, format, &facts));
    *decSize = facts.bytes;
    return FRL_OK;
}

aclError acldvppJpegPredictDecSize(const void *data, uint32_t size, acldvppPixelFormat format,
                                   uint32_t *decSize)
{
    return DVPP_RESULT(predict(CODEC_JPEG, (struct bytes){data, size}, format, decSize));
}

aclError acldvppPngPredictDecSize(const void *data, uint32_t size, acldvppPixelFormat format,
                                  uint32_t *decSize)
{
    return DVPP_RESULT(predict(CODEC_PNG, (struct bytes){data, size}, format, decSize));
}

aclError acldvppJpegPredictEncSize(const acldvppPicDesc *inputDesc,
                                   const acldvppJpegeConfig *config, uint32_t *size)
{
    struct picture_place place;

    DVPP_REQUIRE(size);
    DVPP_TRY(desc_find_place(inputDesc, &place));
    return DVPP_RESULT(still_largest_jpeg(place.layout, size));
}

/* The parcel's surface is the decoder's target, or the encoder's source. */
struct still_job {
    struct parcel parcel;
    enum codec codec;
    struct span file;
    const acldvppPicDesc *output;
    int quality;
    uint32_t *file_size;
};

static void still_job_destroy(struct object *object)
{
    span_release(&((struct still_job *)object)->file);
    parcel_destroy(object);
}

static frl_status create_job(const acldvppChannelDesc *channel_desc, struct bytes file,
                             struct still_job **out)
{
    FRL_AUTO(channel) *channel = NULL;

    FRL_TRY(desc_find_channel(KIND_acldvppChannelDesc, channel_desc, &channel));
    FRL_TRY(parcel_create(sizeof **out, out));
    (*out)->parcel.object.destroy = still_job_destroy;
    FRL_TRY(span_hold(file.data, file.size, &(*out)->file), "the file");
    return FRL_OK;
}

static aclError run_decoding(void *object)
{
    struct still_job *job = object;
    const frl_status status = parcel_decode_still(&job->parcel, job->codec, &job->file);
    char cause[CAUSE_BYTES] = "";

    /* A description that has been destroyed would leave its own words. */
    text_append(cause, sizeof cause, "%s", frl_last_error());
    desc_describe(job->output, &job->parcel);
    return dvpp_code(job->codec == CODEC_JPEG ? "decoding a JPEG" : "decoding a PNG",
                     status == FRL_OK ? FRL_OK : FRL_FAIL(status, "%s", cause));
}

static frl_status read_decoding(const acldvppChannelDesc *channel, enum codec codec,
                                struct bytes file, const acldvppPicDesc *output,
                                struct still_job **out)
{
    FRL_AUTO(desc) *picture = NULL;

    FRL_TRY(create_job(channel, file, out));
    FRL_TRY(desc_find(KIND_acldvppPicDesc, output, &picture));
    struct picture_place place = desc_place_as_given(picture);

    (*out)->codec = codec;
    (*out)->output = output;
    /* Programs round these up, and do not mean that to resize the picture. */
    place.layout.width = place.layout.height = 0;
    return parcel_aim(&(*out)->parcel, &place, PADDING_OF_STILLS);
}

aclError acldvppJpegDecodeAsync(acldvppChannelDesc *channelDesc, const void *data, uint32_t size,
                                acldvppPicDesc *outputDesc, aclrtStream stream)
{
    FRL_AUTO(still_job) *job = NULL;

    DVPP_TRY(read_decoding(channelDesc, CODEC_JPEG, (struct bytes){data, size}, outputDesc, &job));
    return ACL_MEDIA.submit(stream, run_decoding, job);
}

aclError acldvppPngDecodeAsync(acldvppChannelDesc *channelDesc, const void *data, uint32_t size,
                               acldvppPicDesc *outputDesc, aclrtStream stream)
{
    FRL_AUTO(still_job) *job = NULL;

    DVPP_TRY(read_decoding(channelDesc, CODEC_PNG, (struct bytes){data, size}, outputDesc, &job));
    return ACL_MEDIA.submit(stream, run_decoding, job);
}

static aclError run_encoding(void *object)
{
    struct still_job *job = object;

    return dvpp_code("encoding a JPEG", surface_encode_still(&job->parcel.target, job->quality,
                                                             &job->file, job->file_size));
}

aclError acldvppJpegEncodeAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                const void *data, uint32_t *size, acldvppJpegeConfig *config,
                                aclrtStream stream)
{
    FRL_AUTO(still_job) *job = NULL;
    FRL_AUTO(desc) *settings = NULL;
    struct picture_place place;

    DVPP_REQUIRE(size);
    DVPP_TRY(create_job(channelDesc, (struct bytes){data, *size}, &job));
    DVPP_TRY(desc_find(KIND_acldvppJpegeConfig, config, &settings));
    const uint32_t level = desc_number(settings, acldvppJpegeConfig_Level);

    DVPP_CHECK(level <= BEST_QUALITY, "the level must be from 0 to 100, and not %" PRIu32, level);
    DVPP_TRY(desc_find_place(inputDesc, &place));
    DVPP_TRY(surface_hold(&place, &job->parcel.target));
    job->quality = level ? (int)level : BEST_QUALITY;
    job->file_size = size;
    return ACL_MEDIA.submit(stream, run_encoding, job);
}
