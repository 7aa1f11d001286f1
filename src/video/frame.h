/* FFmpeg's frames in other layouts. */
#ifndef FRL_VIDEO_FRAME_H
#define FRL_VIDEO_FRAME_H

#include "extension/raster.h"
#include "video/journal.h"

/* Whether each component is a byte, or a 16-bit word of its own. */
bool frame_is_plain(const AVFrame *frame);

/* Fills the empty `out`. */
frl_status frame_convert(const AVFrame *frame, enum AVPixelFormat format, AVFrame *out);

/* Of a plain frame of bytes. */
struct raster frame_raster(const AVFrame *frame);

#endif
