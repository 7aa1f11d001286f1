/* The ways in which models want their pictures. */
#include <math.h>
#include <string.h>

#include "video/pixels/picture.h"

#define IMAGENET_VALUES .mean = {0.485F, 0.456F, 0.406F}, .deviation = {0.229F, 0.224F, 0.225F}

static const struct preset {
    const char *name;
    frl_image_format format;
} presets[] = {
    {"unit", {0}},
    {"signed", {.mean = {0.5F, 0.5F, 0.5F}, .deviation = {0.5F, 0.5F, 0.5F}}},
    {"raw", {.deviation = {1 / 255.F, 1 / 255.F, 1 / 255.F}}},
    {"imagenet",
     {.width = 224,
      .height = 224,
      .fit = FRL_FIT_CROP,
      .crop_fraction = 224 / 256.F,
      IMAGENET_VALUES}},
    {"clip",
     {.width = 224,
      .height = 224,
      .fit = FRL_FIT_CROP,
      .mean = {0.48145466F, 0.4578275F, 0.40821073F},
      .deviation = {0.26862954F, 0.26130258F, 0.27577711F}}},
    {"yolo", {.width = 640, .height = 640, .fit = FRL_FIT_LETTERBOX, .background = 114 / 255.F}},
    {"yolox",
     {.width = 640,
      .height = 640,
      .fit = FRL_FIT_LETTERBOX_TOP_LEFT,
      .channels = FRL_CHANNELS_BGR,
      .background = 114 / 255.F,
      .deviation = {1 / 255.F, 1 / 255.F, 1 / 255.F}}},
    {"detr", {.shorter_side = 800, .longer_side = 1333, IMAGENET_VALUES}},
    {"rt-detr", {.width = 640, .height = 640}},
};

frl_status frl_image_format_named(const char *name, frl_image_format *out)
{
    char names[128] = "";

    FRL_REQUIRE(name);
    for (const struct preset *preset = presets; preset < presets + COUNT_OF(presets); preset++) {
        if (strcmp(name, preset->name) == 0)
            return sized_write(&preset->format, sizeof preset->format, out);
        text_append(names, sizeof names, "%s%s", *names ? ", " : "", preset->name);
    }
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "there is no preprocessing \"%s\". There are: %s", name,
                    names);
}

frl_status image_format_read(const frl_image_format *callers, frl_image_format *out)
{
    FRL_TRY(sized_read(callers, out, sizeof *out));
    out->size = sizeof *out;
    out->dtype = out->dtype ? out->dtype : FRL_FLOAT32;
    out->crop_fraction = out->crop_fraction == 0 ? 1 : out->crop_fraction;
    FRL_CHECK(max64(out->width, out->height) <= LARGEST_SIDE &&
                  (min64(out->width, out->height) > 0 || (out->width == 0 && out->height == 0)),
              FRL_INVALID_ARGUMENT,
              "an image cannot be %" PRId64 "x%" PRId64 ". Each side is from 1 to %d", out->width,
              out->height, LARGEST_SIDE);
    FRL_CHECK(min64(min64(out->shorter_side, out->longer_side), out->side_multiple) >= 0 &&
                  max64(max64(out->shorter_side, out->longer_side), out->side_multiple) <=
                      LARGEST_SIDE,
              FRL_INVALID_ARGUMENT,
              "an image's `shorter_side`, `longer_side` and `side_multiple` are from 0 to %d",
              LARGEST_SIDE);
    FRL_CHECK(out->width == 0 || (!out->longer_side && !out->side_multiple &&
                                  (!out->shorter_side || out->fit == FRL_FIT_CROP)),
              FRL_INVALID_ARGUMENT,
              "an image's size is %" PRId64 "x%" PRId64 ", so `longer_side` and `side_multiple` "
              "have no use, and `shorter_side` needs a crop. Clear them, or clear the size",
              out->width, out->height);
    FRL_CHECK((unsigned)out->fit <= FRL_FIT_LETTERBOX_TOP_LEFT &&
                  (unsigned)out->channels <= FRL_CHANNELS_GREY,
              FRL_INVALID_ARGUMENT, "an image's `fit` or `channels` is not one of its constants");
    FRL_CHECK(out->dtype == FRL_FLOAT32 || out->dtype == FRL_FLOAT16 || out->dtype == FRL_UINT8,
              FRL_UNSUPPORTED, "an image is float32, float16 or uint8, not %s",
              frl_dtype_name(out->dtype));
    FRL_CHECK(out->crop_fraction > 0 && out->crop_fraction <= 1 && out->background >= 0 &&
                  out->background <= 1,
              FRL_INVALID_ARGUMENT, "an image's `crop_fraction` and `background` are from 0 to 1");
    for (int i = 0; i < 3; i++) {
        out->deviation[i] = out->deviation[i] == 0 ? 1 : out->deviation[i];
        FRL_CHECK(isfinite(out->mean[i]) && isfinite(out->deviation[i]), FRL_INVALID_ARGUMENT,
                  "an image's mean and deviation must be finite");
    }
    return FRL_OK;
}

void image_format_set_size(frl_image_format *format, int64_t width, int64_t height)
{
    if (format->width == 0 && width > 0) {
        format->shorter_side = format->fit == FRL_FIT_CROP ? format->shorter_side : 0;
        format->longer_side = format->side_multiple = 0;
    }
    format->width = width;
    format->height = height;
}

/* `dims` are the last three. Of 3x224x3 and the like, the first is the channels, as is usual. */
static frl_status adopt_dims(const int64_t *dims, frl_image_format *format)
{
    const bool first = dims[0] == 1 || dims[0] == 3, last = dims[2] == 1 || dims[2] == 3;

    FRL_CHECK(first || last || dims[0] < 0, FRL_INVALID_ARGUMENT,
              "neither its first nor its last axis has 1 or 3 channels");
    if (first || last)
        format->channels_last = !first;
    const int64_t channels = dims[format->channels_last ? 2 : 0];
    const int64_t *sides = dims + !format->channels_last;

    if (channels == 1)
        format->channels = FRL_CHANNELS_GREY;
    else if (channels == 3 && format->channels == FRL_CHANNELS_GREY)
        format->channels = FRL_CHANNELS_RGB;
    image_format_set_size(format, sides[1] > 0 ? sides[1] : format->width,
                          sides[0] > 0 ? sides[0] : format->height);
    FRL_CHECK((format->width > 0) == (format->height > 0), FRL_INVALID_ARGUMENT,
              "one of its sides is fixed and one varies, so give the size");
    return FRL_OK;
}

frl_status frl_image_format_for_model(frl_model model, size_t input, frl_image_format *format)
{
    frl_value_info declared = FRL_SIZED(frl_value_info);
    frl_image_format own, checked;

    FRL_REQUIRE(format);
    FRL_TRY(sized_read(format, &own, sizeof own));
    FRL_TRY(frl_model_get_input(model, input, &declared));
    own.size = sizeof own;
    own.dtype = declared.dtype;
    if (declared.rank >= 0) {
        own.no_batch_axis = declared.rank == 3;
        FRL_CHECK(declared.rank == 3 || (declared.rank == 4 && declared.shape[0] <= 1),
                  FRL_INVALID_ARGUMENT,
                  "the input \"%s\" does not take one picture: that has 3 axes, or 4 with a batch "
                  "of 1",
                  declared.name);
        FRL_TRY(adopt_dims(declared.shape + declared.rank - 3, &own),
                "the input \"%s\" does not take a picture as it is", declared.name);
    }
    FRL_TRY(image_format_read(&own, &checked), "the input \"%s\"", declared.name);
    return sized_write(&own, sizeof own, format);
}
