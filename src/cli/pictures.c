/* Pictures as a model's input. */
#include <string.h>

#include "cli/outputs.h"
#include "cli/pictures.h"

enum {
    HEAD_BYTES = 16,
    LARGEST_STRIDE = 32,    /* of the detectors that take letterboxes */
    LARGEST_DEVIATION = 10, /* those for pixels of 0 to 255 are from about 50 up */
    WHITE = 255
};

bool has_suffix(const char *path, const char *suffixes)
{
    const char *dot = strrchr(path, '.');

    for (size_t length = 0; dot && *suffixes; suffixes += length + (suffixes[length] != '\0')) {
        length = strcspn(suffixes, " ");
        if (strlen(dot + 1) == length && strncasecmp(dot + 1, suffixes, length) == 0)
            return true;
    }
    return false;
}

bool has_picture_suffix(const char *path)
{
    return has_suffix(path, "jpg jpeg jpe jfif png gif webp bmp tif tiff avif heic heif jxl jp2 "
                            "ppm pgm pbm pnm tga");
}

/* Whether the file begins as any of the patterns, where '?' is any byte and '_' a zero. */
static bool begins_as(const char *path, const char *const *patterns, size_t count)
{
    FILE *file = is_regular_file(path) ? fopen(path, "rbe") : NULL;
    char head[HEAD_BYTES];
    const size_t length = file ? fread(head, 1, sizeof head, file) : 0;

    if (file)
        fclose(file);
    for (size_t i = 0; i < count; i++) {
        const char *pattern = patterns[i];
        size_t at = 0;

        while (at < length && pattern[at] &&
               (pattern[at] == '?' || head[at] == (pattern[at] == '_' ? '\0' : pattern[at])))
            at++;
        if (!pattern[at])
            return true;
    }
    return false;
}

bool is_npy_file(const char *path)
{
    return begins_as(path, (const char *[]){"?NUMPY"}, 1);
}

bool looks_like_picture(const char *path)
{
    static const char *const magics[] = {"\xFF\xD8\xFF", "\x89PNG",      "GIF8",
                                         "RIFF????WEBP", "BM????____",   "II*_",
                                         "MM_*",         "????ftypavif", "????ftypheic"};

    return (has_picture_suffix(path) && !is_npy_file(path)) ||
           begins_as(path, magics, COUNT_OF(magics));
}

bool is_picture_file(const struct arguments *arguments, const char *path)
{
    return looks_like_picture(path) ||
           begins_as(path, (const char *[]){"RIFF????AVI", "BM", "MM"}, 3) ||
           (arguments->image.preprocess && is_regular_file(path) && !is_npy_file(path));
}

bool names_pixel_values(const struct arguments *arguments)
{
    return arguments->image.preprocess || arguments->image.mean.is_given ||
           arguments->image.deviation.is_given;
}

bool has_picture_options(const struct arguments *arguments)
{
    return arguments->labels || arguments->top || arguments->detection.is_wanted ||
           names_pixel_values(arguments);
}

/* A detector must see all of the picture, at a size that suits it. So of a preset that crops, or
 * has no size, it takes the values alone. */
static int take_preset(const char *name, const frl_image_format *detectors, frl_image_format *out)
{
    frl_image_format preset = FRL_SIZED(frl_image_format);

    *out = detectors ? *detectors : preset;
    if (!name)
        return 0;
    if (video.frl_image_format_named(name, &preset) != FRL_OK)
        return misuse("%s", frl_last_error());
    if (!detectors || (preset.fit != FRL_FIT_CROP && (preset.width || preset.shorter_side)))
        *out = preset;
    out->no_antialiasing = detectors && detectors->no_antialiasing;
    out->channels = preset.channels;
    memcpy(out->mean, preset.mean, sizeof preset.mean);
    memcpy(out->deviation, preset.deviation, sizeof preset.deviation);
    return 0;
}

/* Refuses numbers that are plainly for pixels of 0 to 255, and gives those that do the same. */
static int check_scale(const struct image_arguments *wanted, const frl_image_format *format)
{
    float mean[3], deviation[3];
    bool is_of_bytes = false;

    for (int c = 0; c < 3; c++) {
        is_of_bytes |= format->mean[c] > 1 || format->deviation[c] > LARGEST_DEVIATION;
        mean[c] = format->mean[c] / (wanted->mean.is_given ? (float)WHITE : 1);
        deviation[c] = format->deviation[c] == 0
                           ? 1.F / WHITE
                           : format->deviation[c] / (wanted->deviation.is_given ? (float)WHITE : 1);
    }
    return is_of_bytes
               ? misuse("--mean and --deviation are for pixels of 0 to 1, not 0 to 255. Write "
                        "--mean %g,%g,%g --deviation %g,%g,%g",
                        mean[0], mean[1], mean[2], deviation[0], deviation[1], deviation[2])
               : 0;
}

static int take_values(const struct image_arguments *wanted, frl_image_format *out)
{
    const frl_image_format before = *out;
    const bool swaps = wanted->bgr && out->channels != FRL_CHANNELS_BGR;

    out->channels = swaps ? FRL_CHANNELS_BGR : out->channels;
    for (int c = 0; c < 3; c++) {
        const int old = swaps ? 2 - c : c;

        if (wanted->deviation.is_given && wanted->deviation.values[c] <= 0)
            return misuse("--deviation must be above 0");
        out->mean[c] = wanted->mean.is_given ? wanted->mean.values[c] : before.mean[old];
        out->deviation[c] =
            wanted->deviation.is_given ? wanted->deviation.values[c] : before.deviation[old];
    }
    return check_scale(wanted, out);
}

static void take_sizes(const struct image_arguments *wanted, frl_image_format *out)
{
    out->fit = wanted->fit >= 0 ? (frl_image_fit)wanted->fit : out->fit;
    out->no_antialiasing = wanted->antialias >= 0 ? !wanted->antialias : out->no_antialiasing;
    if ((wanted->shorter_side || wanted->longer_side) && out->fit != FRL_FIT_CROP) {
        out->width = out->height = 0;
        out->side_multiple = out->fit >= FRL_FIT_LETTERBOX ? LARGEST_STRIDE : 0;
    }
    out->width = wanted->size.width ? wanted->size.width : out->width;
    out->height = wanted->size.height ? wanted->size.height : out->height;
    out->shorter_side = wanted->shorter_side ? wanted->shorter_side : out->shorter_side;
    out->longer_side = wanted->longer_side ? wanted->longer_side : out->longer_side;
    out->side_multiple = wanted->side_multiple ? wanted->side_multiple : out->side_multiple;
    /* A size replaces a preset's sides. check_use refuses those that were asked for in vain. */
    if (out->width)
        out->shorter_side = out->longer_side = out->side_multiple = 0;
}

/* No option is passed over in silence. */
static int check_use(const struct image_arguments *wanted, const frl_image_format *format)
{
    if (wanted->size.width &&
        (wanted->size.width != format->width || wanted->size.height != format->height))
        return misuse("the model fixes its pictures at %" PRId64 "x%" PRId64
                      ", so leave --input-size out",
                      format->width, format->height);
    if (format->width && (wanted->longer_side || wanted->side_multiple ||
                          (wanted->shorter_side && format->fit != FRL_FIT_CROP)))
        return misuse("the pictures are %" PRId64 "x%" PRId64 ", so --longer-side and "
                      "--side-multiple have no use, and --shorter-side needs --fit crop",
                      format->width, format->height);
    if (wanted->shorter_side && wanted->shorter_side < min64(format->width, format->height))
        return misuse("--shorter-side is too short for a crop of %" PRId64 "x%" PRId64,
                      format->width, format->height);
    if (format->dtype == FRL_UINT8 && (wanted->mean.is_given || wanted->deviation.is_given))
        return misuse("the model takes uint8, so --mean and --deviation have no use");
    return 0;
}

int adjust_image_format(const struct session *session, const struct arguments *arguments,
                        size_t input, const frl_image_format *detectors, frl_image_format *out)
{
    const struct image_arguments *wanted = &arguments->image;

    TRY_FRL(video_load());
    TRY(take_preset(wanted->preprocess, detectors, out));
    TRY(take_values(wanted, out));
    take_sizes(wanted, out);
    TRY_FRL(video.frl_image_format_for_model(session->model, input, out));
    /* Its declared sizes are only those of its export. */
    if (wanted->size.width && strcmp(session->info.format, "paddle") == 0) {
        out->width = wanted->size.width;
        out->height = wanted->size.height;
    }
    if (!detectors && wanted->fit < 0 && wanted->shorter_side && out->width)
        out->fit = FRL_FIT_CROP;
    if (out->fit == FRL_FIT_CROP && out->width)
        out->shorter_side = wanted->shorter_side;
    return check_use(wanted, out);
}

int choose_image_format(const struct session *session, const struct arguments *arguments,
                        size_t input, frl_image_format *out)
{
    const frl_value_info declared = session_input(session, input);

    TRY(adjust_image_format(session, arguments, input, NULL, out));
    if (!names_pixel_values(arguments) && out->dtype != FRL_UINT8)
        notice(
            "pixels are scaled from 0 to 1. If the model wants them otherwise, use --preprocess");
    /* The second axis from the end is a side, wherever the channels are. */
    if (out->fit == FRL_FIT_CROP && out->width && !arguments->image.size.width &&
        arguments->image.fit < 0 && (declared.rank < 2 || declared.shape[declared.rank - 2] < 0))
        notice("the model takes any size, and --preprocess %s crops each picture to %" PRId64
               "x%" PRId64 ". For all of it use --detect, or --fit stretch --shorter-side N",
               arguments->image.preprocess, out->width, out->height);
    return 0;
}
