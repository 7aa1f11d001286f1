/* Pictures as a model's input. */
#include <string.h>

#include "cli.h"

bool is_picture_file(const struct arguments *arguments, const char *path)
{
    static const char *const magics[] = {"\xFF\xD8\xFF", "\x89PNG", "GIF8", "RIFF",
                                         "BM",           "II*",     "MM"};
    FILE *file = is_regular_file(path) ? fopen(path, "rbe") : NULL;
    char head[8] = "";
    bool is_picture = false;

    if (!file)
        return false;
    if (fread(head, 1, sizeof head - 1, file) > 0)
        is_picture = arguments->image.preprocess && !strstr(head, "NUMPY");
    fclose(file);
    for (size_t i = 0; i < sizeof magics / sizeof *magics; i++)
        is_picture |= strncmp(head, magics[i], strlen(magics[i])) == 0;
    return is_picture;
}

int choose_image_format(const struct session *session, const struct arguments *arguments,
                        size_t input, frl_image_format *out)
{
    const struct image_arguments *wanted = &arguments->image;

    *out = (frl_image_format)FRL_SIZED(frl_image_format);
    TRY_FRL(video_load());
    if (wanted->preprocess && video.frl_image_format_named(wanted->preprocess, out) != FRL_OK)
        return misuse("%s", frl_last_error());
    out->fit = wanted->fit >= 0 ? (frl_image_fit)wanted->fit : out->fit;
    out->width = wanted->size.width ? wanted->size.width : out->width;
    out->height = wanted->size.height ? wanted->size.height : out->height;
    if (wanted->bgr) {
        const frl_image_format rgb = *out;

        out->channels = FRL_CHANNELS_BGR;
        for (int c = 0; c < 3; c++) {
            out->mean[c] = rgb.mean[2 - c];
            out->deviation[c] = rgb.deviation[2 - c];
        }
    }
    TRY_FRL(video.frl_image_format_for_model(session->model, input, out));
    /* Its declared sizes are only those of its export. */
    if (wanted->size.width && strcmp(session->info.format, "paddle") == 0) {
        out->width = wanted->size.width;
        out->height = wanted->size.height;
    }
    if (wanted->size.width &&
        (wanted->size.width != out->width || wanted->size.height != out->height))
        return misuse("the model fixes its pictures at %" PRId64 "x%" PRId64
                      ", so leave --input-size out",
                      out->width, out->height);
    if (!wanted->preprocess && out->dtype != FRL_UINT8)
        notice(
            "pixels are scaled from 0 to 1. If the model wants them otherwise, use --preprocess");
    return 0;
}
