/* Converting frames by libswscale, and seeing them as rasters. */
#include "video/frame.h"

#include <libswscale/swscale.h>

bool frame_is_plain(const AVFrame *frame)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    const uint64_t exotic = AV_PIX_FMT_FLAG_BE | AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_BITSTREAM |
                            AV_PIX_FMT_FLAG_FLOAT | AV_PIX_FMT_FLAG_BAYER;
    /* Rare packed forms, such as XYZ, do not mean what their descriptors say. */
    bool plain = !(layout->flags & exotic) &&
                 (layout->flags & (AV_PIX_FMT_FLAG_PLANAR | AV_PIX_FMT_FLAG_RGB) ||
                  layout->nb_components < 3);

    for (int i = 0; i < layout->nb_components; i++) {
        const AVComponentDescriptor *c = &layout->comp[i];

        plain &= c->depth == layout->comp[0].depth && c->depth >= 8 && c->depth <= 16 &&
                 (c->shift == 0 || (c->depth > 8 && c->depth + c->shift == 16));
    }
    return plain;
}

static void free_scaler(struct SwsContext **scaler)
{
    sws_freeContext(*scaler);
}

frl_status frame_convert(const AVFrame *frame, enum AVPixelFormat format, AVFrame *out)
{
    __attribute__((cleanup(free_scaler))) struct SwsContext *scaler = NULL;

    AV_TRY(av_frame_copy_props(out, frame), "converting a frame");
    out->width = frame->width;
    out->height = frame->height;
    out->format = format;
    AV_TRY(av_frame_get_buffer(out, 0), "converting a frame");
    scaler = sws_getContext(out->width, out->height, frame->format, out->width, out->height,
                            out->format, SWS_BILINEAR | SWS_ACCURATE_RND, NULL, NULL, NULL);
    FRL_CHECK(scaler, FRL_UNSUPPORTED, "frames in %s cannot be converted",
              av_get_pix_fmt_name(frame->format));
    AV_TRY(sws_scale(scaler, (const uint8_t *const *)frame->data, frame->linesize, 0, frame->height,
                     out->data, out->linesize),
           "converting a frame");
    return FRL_OK;
}

struct raster frame_raster(const AVFrame *frame)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    struct raster raster = {.width = frame->width,
                            .height = frame->height,
                            .x_shift = layout->log2_chroma_w,
                            .y_shift = layout->log2_chroma_h,
                            .is_rgb = layout->flags & AV_PIX_FMT_FLAG_RGB};

    for (int i = 0; i < layout->nb_components; i++) {
        const AVComponentDescriptor *stored = &layout->comp[i];

        raster.components[i == 1 && layout->nb_components == 2 ? RASTER_ALPHA : i] =
            (struct samples){frame->data[stored->plane] + stored->offset,
                             frame->linesize[stored->plane], stored->step};
    }
    return raster;
}
