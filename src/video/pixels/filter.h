/* A chain of FFmpeg's filters, from one source of frames to one sink. */
#ifndef FRL_VIDEO_PIXELS_FILTER_H
#define FRL_VIDEO_PIXELS_FILTER_H

#include "extension/raster.h"
#include "video/pixels/picture.h"

/* All zeros is closed. */
struct filter {
    AVFilterGraph *graph;
    AVFilterContext *source, *last;
};

void filter_close(struct filter *filter);

/* Appends a filter: first "buffer" or "abuffer", and last their sink. `settings` are FFmpeg's
 * syntax, so no text of a user's belongs in them. */
frl_status filter_add(struct filter *filter, const char *name, const char *settings, ...)
    FRL_PRINTF(3, 4);

/* The same, with settings that may hold a user's text. */
frl_status filter_add_with(struct filter *filter, const char *name, AVDictionary **settings);

/* Begins a chain for pictures like `frame`. Its times are in whole seconds. */
frl_status filter_add_source(struct filter *filter, const AVFrame *frame);

/* Appends "drawtext", whose `settings` are parted by semicolons, and goes back to `format`. A
 * user's text goes in as a frame's metadata, whose value the filter does not interpret. */
frl_status filter_add_text(struct filter *filter, const char *settings, const char *font,
                           enum AVPixelFormat format);

/* ---- annotate.c ---- */

/* Detections, in parts of their picture's size. The holder frees the items. */
struct marks {
    struct mark {
        float left, top, right, bottom;
        uint32_t index;
        char text[128];
    } * items;
    size_t count;
};

frl_status marks_make(const frl_video_frame *frame, const struct picture *picture,
                      struct marks *out);

/* For frames of one size and format. */
struct annotator {
    struct filter filter;
    AVFilterContext *edges[4];
};

/* The nearest format that the filters draw on. */
enum AVPixelFormat annotation_format(enum AVPixelFormat target);

/* `shown` is where the picture is in the frame. */
frl_status annotate(struct annotator *annotator, const char *font, struct marks marks,
                    struct area shown, AVFrame *frame);

/* ---- picture_filter.c ---- */

/* Makes pictures upright, of an encoder's size and colours, and with their text and boxes. */
struct picture_filter {
    const char *font;
    AVRational aspect; /* of the pictures that fill the frame; others get bars */
    struct filter filter;
    struct annotator annotator;
    struct area shown; /* between the bars */
    /* What the chain was made for. */
    struct picture_form {
        int width, height, format, colour_space, range, orientation, has_caption, target_format;
        AVRational pixel_aspect;
    } form;
};

frl_status picture_filter_run(struct picture_filter *filter, const struct picture *picture,
                              const char *caption, struct marks marks, const AVCodecContext *target,
                              enum AVPixelFormat target_format, AVFrame *out);

void picture_filter_close(struct picture_filter *filter);

#endif
