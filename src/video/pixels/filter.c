/* Building a chain. */
#include "video/pixels/filter.h"

#include <stdio.h>
#include <string.h>

void filter_close(struct filter *filter)
{
    avfilter_graph_free(&filter->graph);
    filter->source = filter->last = NULL;
}

frl_status filter_add_with(struct filter *filter, const char *name, AVDictionary **settings)
{
    const AVFilter *kind = avfilter_get_by_name(name);
    AVFilterContext *next = NULL;

    FRL_CHECK(kind, FRL_UNSUPPORTED, "the installed FFmpeg lacks the filter %s", name);
    if (!filter->graph)
        AV_NEW(filter->graph, avfilter_graph_alloc());
    AV_NEW(next, avfilter_graph_alloc_filter(filter->graph, kind, NULL));
    AV_TRY(avfilter_init_dict(next, settings), "setting up the filter %s", name);
    if (filter->last)
        AV_TRY(avfilter_link(filter->last, 0, next, 0), "linking the filter %s", name);
    filter->source = filter->source ? filter->source : next;
    filter->last = next;
    if (strstr(name, "sink"))
        AV_TRY(avfilter_graph_config(filter->graph, NULL), "setting up the filters");
    return FRL_OK;
}

frl_status filter_add(struct filter *filter, const char *name, const char *settings, ...)
{
    SCOPED_DICTIONARY parsed = NULL;
    char text[512];
    va_list arguments;

    va_start(arguments, settings);
    vsnprintf(text, sizeof text, settings, arguments);
    va_end(arguments);
    AV_TRY(av_dict_parse_string(&parsed, text, "=", ":", 0), "setting up the filter %s", name);
    return filter_add_with(filter, name, &parsed);
}

frl_status filter_add_source(struct filter *filter, const AVFrame *frame)
{
    char colours[64] = "";

#if LIBAVFILTER_VERSION_MAJOR >= 10
    text_append(colours, sizeof colours, ":colorspace=%d:range=%d", frame->colorspace,
                frame->color_range);
#endif
    return filter_add(filter, "buffer",
                      "video_size=%dx%d:pix_fmt=%d:time_base=1/1:pixel_aspect=%d/%d%s",
                      frame->width, frame->height, frame->format, frame->sample_aspect_ratio.num,
                      frame->sample_aspect_ratio.den, colours);
}

frl_status filter_add_text(struct filter *filter, const char *settings, const char *font,
                           enum AVPixelFormat format)
{
    SCOPED_DICTIONARY parsed = NULL;

    AV_TRY(av_dict_parse_string(&parsed, settings, "=", ";", 0), "setting up text");
    AV_TRY(av_dict_set(&parsed, "fontfile", font, 0), "setting up text");
    FRL_TRY(
        filter_add_with(filter, "drawtext", &parsed),
        "captions and labels need a font, such as fonts-dejavu-core, and an FFmpeg with FreeType");
    return filter_add(filter, "format", "pix_fmts=%s", av_get_pix_fmt_name(format));
}
