/* ferrule devices: the decoders and encoders. */
#include <string.h>

#include "cli/commands/commands.h"
#include "extension/video_loader.h"

struct listing {
    bool json, has_any, encodes;
    char hardware[32]; /* of the line under way */
};

static void print_as_json(const frl_video_codec_info *codec, bool is_first)
{
    print_json_field(is_first ? "{\"hwaccel\":" : ",{\"hwaccel\":", codec->hwaccel);
    if (*codec->codec) {
        print_json_field(",\"codec\":", codec->codec);
        print_json_field(",\"name\":", codec->name);
        printf(",\"encodes\":%s", codec->encodes ? "true" : "false");
    }
    printf(",\"usable\":%s", codec->reason ? "false" : "true");
    if (codec->reason)
        print_json_field(",\"reason\":", codec->reason);
    putchar('}');
}

/* Those that work share a line; one that does not has its own. */
static void print_codec(void *context, const frl_video_codec_info *codec)
{
    struct listing *listing = context;
    const char *hardware = *codec->hwaccel ? codec->hwaccel : "software";
    const bool continues = !codec->reason && listing->encodes == codec->encodes &&
                           strcmp(hardware, listing->hardware) == 0;

    if (listing->json) {
        print_as_json(codec, !listing->has_any);
    } else if (codec->reason) {
        printf("\n%-8s ", hardware);
        printf(*codec->codec ? "cannot %s %s. " : "not usable. ",
               codec->encodes ? "encode" : "decode", codec->codec);
        print_name(codec->reason, 0);
    } else {
        printf(continues ? ", " : "\n%-8s %s ", hardware, codec->encodes ? "encodes" : "decodes");
        printf(strcmp(codec->codec, codec->name) == 0 ? "%s" : "%s (%s)", codec->codec,
               codec->name);
    }
    listing->has_any = true;
    listing->encodes = codec->encodes;
    snprintf(listing->hardware, sizeof listing->hardware, "%s", codec->reason ? "" : hardware);
}

void print_codecs(bool json)
{
    struct listing listing = {json};

    fputs(json ? ",\"video\":[" : "\nVideo:", stdout);
    if (video_load() == FRL_OK)
        video.frl_video_list_codecs(print_codec, &listing);
    else
        print_codec(
            &listing,
            &(frl_video_codec_info){
                .size = 0, .hwaccel = "", .codec = "", .name = "", .reason = frl_last_error()});
    putchar(json ? ']' : '\n');
}
