/* Drawing detections. A frame goes through one chain of filters once for each box: a chain for each
 * frame would load the font again for each label. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "video/pixels/filter.h"

#define LABEL_KEY "label"
#define COLOUR_KEY "colour"

enum {
    LINES_OF_TEXT = 36, /* that would fill the frame */
    SMALLEST_FONT = 11,
    LONGEST_LABEL = 96, /* in bytes */
    /* A label's place goes in as the frame's time, which alone its filter reads anew. */
    TICKS_PER_ROW = 1 << 16
};

/* Light ones, to be read on a dark ground. */
static const char *const colours[] = {"0x40FF40", "0xFF6060", "0x40D0FF", "0xFFD020",
                                      "0xFF70FF", "0xFF9830", "0x30FFD0", "0xB0A0FF",
                                      "0xD0FF60", "0xFFB0C0", "0x80B0FF"};

enum AVPixelFormat annotation_format(enum AVPixelFormat target)
{
    if (target == AV_PIX_FMT_YUV420P || target == AV_PIX_FMT_YUVJ420P ||
        target == AV_PIX_FMT_YUV444P)
        return target;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(target);

    return layout->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL) ? AV_PIX_FMT_RGB24
           : layout->log2_chroma_h                                     ? AV_PIX_FMT_YUV420P
                                                                       : AV_PIX_FMT_YUV444P;
}

static int font_size(const AVFrame *frame)
{
    return (int)max64(min64(frame->width, frame->height) / LINES_OF_TEXT, SMALLEST_FONT);
}

/* A label stands on its box, or inside it at the top of the frame, and never leaves the frame. */
static frl_status build(struct annotator *own, const char *font, const AVFrame *frame)
{
    const int size = font_size(frame), border = size / 5;
    char settings[384];

    FRL_TRY(filter_add_source(&own->filter, frame));
    /* The filter visits every pixel of a hollow box too, so each edge is a filled one. */
    for (size_t i = 0; i < COUNT_OF(own->edges); i++) {
        FRL_TRY(filter_add(&own->filter, "drawbox", "t=fill"));
        own->edges[i] = own->filter.last;
    }
    snprintf(settings, sizeof settings,
             "text=%%{metadata:" LABEL_KEY "};fontcolor_expr=%%{metadata:" COLOUR_KEY "};"
             "box=1;boxcolor=black@0.75;fontsize=%d;boxborderw=%d;"
             "x=max(min(mod(t,%d),w-tw-2*%d),0)+%d;"
             "y=st(0,floor(t/%d))*0+if(lt(ld(0),th+2*%d),ld(0)+%d,ld(0)-th-%d)",
             size, border, TICKS_PER_ROW, border, border, TICKS_PER_ROW, border, border, border);
    FRL_TRY(filter_add_text(&own->filter, settings, font, frame->format));
    return filter_add_with(&own->filter, "buffersink", NULL);
}

static frl_status place_box(const struct annotator *own, struct area box, int thickness,
                            const char *colour)
{
    static const char *const keys[] = {"x", "y", "w", "h"};
    const int across = (int)min64(thickness, box.width), down = (int)min64(thickness, box.height);
    const int edges[][COUNT_OF(keys)] = {
        {box.left, box.top, box.width, down},
        {box.left, box.top + box.height - down, box.width, down},
        {box.left, box.top, across, box.height},
        {box.left + box.width - across, box.top, across, box.height}};

    for (size_t edge = 0; edge < COUNT_OF(edges); edge++) {
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            char number[16];

            snprintf(number, sizeof number, "%d", edges[edge][i]);
            AV_TRY(av_opt_set(own->edges[edge], keys[i], number, AV_OPT_SEARCH_CHILDREN),
                   "placing a box");
        }
    }
    /* At any command, the filters read all their settings again. */
    AV_TRY(avfilter_graph_send_command(own->filter.graph, "drawbox", "color", colour, NULL, 0, 0),
           "colouring a box");
    return FRL_OK;
}

static int to_pixel(float part, int start, int extent)
{
    return start + (int)lrintf(fminf(fmaxf(part, 0), 1) * (float)extent);
}

static frl_status draw(struct annotator *own, const struct mark *mark, struct area shown,
                       AVFrame *frame)
{
    const char *colour = colours[mark->index % COUNT_OF(colours)];
    const int left = to_pixel(mark->left, shown.left, shown.width);
    const int top = to_pixel(mark->top, shown.top, shown.height);
    /* To the filter, a side of 0 is the frame's. */
    const struct area area = {left, top,
                              (int)max64(to_pixel(mark->right, shown.left, shown.width) - left, 1),
                              (int)max64(to_pixel(mark->bottom, shown.top, shown.height) - top, 1)};

    FRL_TRY(place_box(own, area, (int)max64(font_size(frame) / 6, 2), colour));
    frame->pts = (int64_t)top * TICKS_PER_ROW + left;
    AV_TRY(av_dict_set(&frame->metadata, LABEL_KEY, mark->text, 0), "drawing a label");
    AV_TRY(av_dict_set(&frame->metadata, COLOUR_KEY, colour, 0), "drawing a label");
    AV_TRY(av_buffersrc_add_frame(own->filter.source, frame), "drawing a box");
    AV_TRY(av_buffersink_get_frame(own->filter.last, frame), "drawing a box");
    return FRL_OK;
}

frl_status annotate(struct annotator *own, const char *font, struct marks marks, struct area shown,
                    AVFrame *frame)
{
    if (!own->filter.graph)
        FRL_TRY(build(own, font, frame));
    /* The best is drawn last, over the others. */
    for (size_t i = marks.count; i-- > 0;)
        FRL_TRY(draw(own, &marks.items[i], shown, frame));
    av_dict_free(&frame->metadata);
    return FRL_OK;
}

frl_status marks_make(const frl_video_frame *frame, const struct picture *picture,
                      struct marks *out)
{
    const float width = (float)(frame->width > 0 ? frame->width : picture_width(picture));
    const float height = (float)(frame->height > 0 ? frame->height : picture_height(picture));

    if (frame->detection_count == 0)
        return FRL_OK;
    FRL_REQUIRE(frame->detections);
    FRL_TRY(MEMORY_NEW(out->items, frame->detection_count));
    for (; out->count < frame->detection_count; out->count++) {
        const frl_detection *box = &frame->detections[out->count];
        struct mark *mark = &out->items[out->count];

        FRL_CHECK(!box->reserved, FRL_INVALID_ARGUMENT,
                  "the `reserved` of detection %zu must be NULL", out->count);
        *mark = (struct mark){.left = box->left / width,
                              .top = box->top / height,
                              .right = box->right / width,
                              .bottom = box->bottom / height,
                              .index = (uint32_t)box->index};
        if (box->label)
            text_escape(box->label, mark->text, LONGEST_LABEL);
        else
            text_append(mark->text, sizeof mark->text, "class %" PRId32, box->index);
        text_append(mark->text, sizeof mark->text, " %.2f", box->score);
    }
    return FRL_OK;
}
