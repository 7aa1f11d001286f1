/* A chain of FFmpeg's filters, from one source of frames to one sink. */
#ifndef FRL_VIDEO_FILTER_H
#define FRL_VIDEO_FILTER_H

#include "video/picture.h"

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

/* ---- picture_filter.c ---- */

/* Makes pictures upright, of an encoder's size and colours, and captioned. */
struct picture_filter {
    const char *font;
    AVRational aspect; /* of the pictures that fill the frame; others get bars */
    struct filter filter;
    /* What the chain was made for. */
    struct picture_form {
        int width, height, format, colour_space, range, orientation, has_caption, target_format;
        AVRational pixel_aspect;
    } form;
};

frl_status picture_filter_run(struct picture_filter *filter, const struct picture *picture,
                              const char *caption, const AVCodecContext *target,
                              enum AVPixelFormat target_format, AVFrame *out);

/* In filter.c, for a filter whose settings hold a user's text. */
frl_status filter_add_with(struct filter *filter, const char *name, AVDictionary **settings);

#endif
