/* The chain between a picture and an encoder. It is made anew whenever the pictures change. */
#include <math.h>
#include <string.h>

#include "video/frame.h"
#include "video/pixels/filter.h"

#define CAPTION_KEY "caption"

enum {
    LINES_OF_TEXT = 20, /* that would fill the frame */
    SMALLEST_FONT = 10
};

static const char *matrix_name(enum AVColorSpace space)
{
    if (space == AVCOL_SPC_BT2020_NCL || space == AVCOL_SPC_BT2020_CL)
        return "bt2020";
    return space == AVCOL_SPC_BT709       ? "bt709"
           : space == AVCOL_SPC_SMPTE240M ? "smpte240m"
                                          : "bt601";
}

static const char *range_name(enum AVColorRange range)
{
    return range == AVCOL_RANGE_JPEG ? "pc" : "tv";
}

static frl_status add_source(struct filter *filter, const struct picture *picture)
{
    FRL_TRY(filter_add_source(filter, picture->frame));
    if (picture->orientation.transposed)
        FRL_TRY(filter_add(filter, "transpose", "dir=cclock_flip"));
    if (picture->orientation.flips_x)
        FRL_TRY(filter_add_with(filter, "hflip", NULL));
    return picture->orientation.flips_y ? filter_add_with(filter, "vflip", NULL) : FRL_OK;
}

static frl_status add_scaling(struct picture_filter *own, const struct picture *picture,
                              const AVCodecContext *target)
{
    const AVFrame *frame = picture->frame;
    const char *from = matrix_name(frame->colorspace), *to = matrix_name(target->colorspace);
    const double excess = av_q2d(picture_aspect(picture)) / av_q2d(own->aspect);
    const bool has_bars = fabs(excess - 1) > 0.02;
    const int width = has_bars ? (int)fmax(target->width * fmin(excess, 1), 2) & ~1 : target->width;
    const int height =
        has_bars ? (int)fmax(target->height / fmax(excess, 1), 2) & ~1 : target->height;

    own->shown =
        (struct area){(target->width - width) / 2, (target->height - height) / 2, width, height};
    if (width != picture_width(picture) || height != picture_height(picture) ||
        frame->format != own->form.target_format || strcmp(from, to) != 0 ||
        frame->color_range != target->color_range)
        FRL_TRY(filter_add(&own->filter, "scale",
                           "w=%d:h=%d:flags=bicubic:in_color_matrix=%s:out_color_matrix=%s:"
                           "in_range=%s:out_range=%s",
                           width, height, from, to, range_name(frame->color_range),
                           range_name(target->color_range)));
    FRL_TRY(filter_add(&own->filter, "format", "pix_fmts=%s",
                       av_get_pix_fmt_name(own->form.target_format)));
    if (!has_bars)
        return FRL_OK;
    return filter_add(&own->filter, "pad", "w=%d:h=%d:x=(ow-iw)/2:y=(oh-ih)/2", target->width,
                      target->height);
}

static frl_status add_caption(struct picture_filter *own, int height)
{
    const int64_t size = max64(height / LINES_OF_TEXT, SMALLEST_FONT);
    char text[192] = "";

    text_append(text, sizeof text,
                "fontcolor=white;box=1;boxcolor=black@0.6;text=%%{metadata:" CAPTION_KEY "};"
                "fontsize=%" PRId64 ";x=%" PRId64 ";y=%" PRId64 ";boxborderw=%" PRId64,
                size, size / 2, size / 2, size / 4);
    return filter_add_text(&own->filter, text, own->font, own->form.target_format);
}

void picture_filter_close(struct picture_filter *own)
{
    filter_close(&own->filter);
    filter_close(&own->annotator.filter);
}

static frl_status build(struct picture_filter *own, const struct picture *picture,
                        const AVCodecContext *target)
{
    picture_filter_close(own);
    FRL_TRY(add_source(&own->filter, picture));
    FRL_TRY(add_scaling(own, picture, target));
    if (own->form.has_caption)
        FRL_TRY(add_caption(own, target->height));
    return filter_add_with(&own->filter, "buffersink", NULL);
}

frl_status picture_filter_run(struct picture_filter *own, const struct picture *picture,
                              const char *caption, struct marks marks, const AVCodecContext *target,
                              enum AVPixelFormat target_format, AVFrame *out)
{
    const AVFrame *frame = picture->frame;
    const struct orientation orientation = picture->orientation;
    const struct picture_form form = {
        .width = frame->width,
        .height = frame->height,
        .format = frame->format,
        .colour_space = (int)frame->colorspace,
        .range = (int)frame->color_range,
        .orientation = orientation.transposed << 2 | orientation.flips_x << 1 | orientation.flips_y,
        .has_caption = *caption != '\0',
        .target_format = marks.count ? annotation_format(target_format) : target_format,
        .pixel_aspect = frame->sample_aspect_ratio};

    if (memcmp(&form, &own->form, sizeof form) != 0) {
        own->form = form;
        FRL_TRY(build(own, picture, target));
    }
    AV_TRY(av_frame_ref(out, frame), "scaling a frame");
    av_dict_free(&out->metadata);
    if (*caption)
        AV_TRY(av_dict_set(&out->metadata, CAPTION_KEY, caption, 0), "drawing a caption");
    AV_TRY(av_buffersrc_add_frame(own->filter.source, out), "scaling a frame");
    AV_TRY(av_buffersink_get_frame(own->filter.last, out), "scaling a frame");
    out->sample_aspect_ratio = target->sample_aspect_ratio;
    out->colorspace = target->colorspace;
    out->color_range = target->color_range;
    if (marks.count > 0)
        FRL_TRY(annotate(&own->annotator, own->font, marks, own->shown, out));
    if (out->format == target_format)
        return FRL_OK;
    SCOPED_FRAME drawn = NULL;

    AV_NEW(drawn, av_frame_alloc());
    av_frame_move_ref(drawn, out);
    return frame_convert(drawn, target_format, out);
}
