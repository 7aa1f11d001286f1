/* Nothing here knows a vendor: devices and codecs are whatever the installed FFmpeg lists. */
#include "video/codecs/hardware.h"

#include <stdio.h>
#include <string.h>

frl_status hardware_parse(const char *name, struct hardware *out)
{
    char type[64], known[512] = "none, auto";

    *out = (struct hardware){.is_auto = name && strcmp(name, "auto") == 0};
    if (!name || !*name || out->is_auto || strcmp(name, "none") == 0)
        return FRL_OK;
    const size_t length = strcspn(name, ":");

    snprintf(type, sizeof type, "%.*s", (int)length, name);
    snprintf(out->device, sizeof out->device, "%s", name[length] ? name + length + 1 : "");
    out->type = av_hwdevice_find_type_by_name(type);
    for (enum AVHWDeviceType each = AV_HWDEVICE_TYPE_NONE;
         (each = av_hwdevice_iterate_types(each));) {
        if (each == out->type)
            return FRL_OK;
        text_append(known, sizeof known, ", %s", av_hwdevice_get_type_name(each));
    }
    return FRL_FAIL(FRL_DEVICE_UNAVAILABLE,
                    "the installed FFmpeg (%s) was built without the device type \"%s\". Use its "
                    "vendor's FFmpeg, or one of: %s",
                    av_version_info(), type, known);
}

/* A vendor's codec may declare no device, and say it by its name alone, as in h264_ascend. */
static bool runs_on(const AVCodec *codec, enum AVHWDeviceType type)
{
    const char *suffix = strrchr(codec->name, '_');
    const AVCodecHWConfig *config = NULL;

    for (int i = 0; (config = avcodec_get_hw_config(codec, i)); i++) {
        if (config->device_type == type)
            return true;
    }
    return suffix && strcmp(suffix + 1, av_hwdevice_get_type_name(type)) == 0;
}

enum AVHWDeviceType hardware_of_codec(const AVCodec *codec)
{
    enum AVHWDeviceType type = AV_HWDEVICE_TYPE_NONE;

    do
        type = av_hwdevice_iterate_types(type);
    while (type && !runs_on(codec, type));
    return type;
}

static const AVCodec *find_in_software(enum AVCodecID id, bool encodes)
{
    /* FFmpeg would take libaom, which is many times slower. */
    const AVCodec *codec =
        encodes && id == AV_CODEC_ID_AV1 ? avcodec_find_encoder_by_name("libsvtav1") : NULL;

    if (!codec)
        codec = encodes ? avcodec_find_encoder(id) : avcodec_find_decoder(id);
    return codec && !(codec->capabilities & (AV_CODEC_CAP_HARDWARE | AV_CODEC_CAP_HYBRID)) ? codec
                                                                                           : NULL;
}

const AVCodec *hardware_find_codec(enum AVCodecID id, bool encodes, enum AVHWDeviceType type)
{
    const AVCodec *codec = NULL;

    if (!type)
        return find_in_software(id, encodes);
    for (void *position = NULL; (codec = av_codec_iterate(&position));) {
        if (codec->id == id && (bool)av_codec_is_encoder(codec) == encodes && runs_on(codec, type))
            break;
    }
    return codec;
}

frl_status hardware_open_device(const struct hardware *hardware, AVBufferRef **out)
{
    AV_TRY(av_hwdevice_ctx_create(out, hardware->type, *hardware->device ? hardware->device : NULL,
                                  NULL, 0),
           "opening the device");
    return FRL_OK;
}

frl_status hardware_prepare(const struct hardware *hardware, const AVCodec *codec,
                            AVCodecContext **out)
{
    AV_NEW(*out, avcodec_alloc_context3(codec));
    journal_attach(*out);
    return hardware->type ? hardware_open_device(hardware, &(*out)->hw_device_ctx) : FRL_OK;
}

bool hardware_try_each(enum AVCodecID id, bool encodes,
                       frl_status (*open)(void *context, const struct hardware *hardware),
                       void *context, char *reasons, size_t capacity)
{
    char absent[256] = "";

    *reasons = '\0';
    for (struct hardware each = {0}; (each.type = av_hwdevice_iterate_types(each.type));) {
        const char *name = av_hwdevice_get_type_name(each.type);

        if (!hardware_find_codec(id, encodes, each.type))
            continue;
        if (open(context, &each) == FRL_OK)
            return true;
        /* Why a machine lacks a device is no news. */
        if (strstr(frl_last_error(), "opening the device") == frl_last_error())
            text_append(absent, sizeof absent, "%s%s", *absent ? ", " : "", name);
        else
            text_append(reasons, capacity, "%s%s: %s", *reasons ? "; " : "", name,
                        frl_last_error());
    }
    if (!*reasons && *absent)
        text_append(reasons, capacity, "no device opens, of %s", absent);
    if (!*reasons)
        text_append(reasons, capacity, "this FFmpeg has no hardware for %s", avcodec_get_name(id));
    return false;
}
