/* What a picture's file says of itself, and some or all versions of FFmpeg pass over. A file that
 * FFmpeg would turn into a wrong picture gives FRL_UNSUPPORTED. */
#ifndef FRL_VIDEO_STILLS_STILLS_H
#define FRL_VIDEO_STILLS_STILLS_H

#include "video/pixels/picture.h"

/* ---- heif.c ---- */

/* For any input that has just been opened. It sets `*out` only for HEIC and AVIF. */
frl_status heif_examine(AVFormatContext *format, struct orientation *out);

/* ---- tiff_tags.c ---- */

/* For any packet of video. It sets `*out` only for a TIFF or a PNG that has the tag. */
frl_status tiff_tags_examine(const AVCodecParameters *stream, const AVPacket *packet,
                             struct orientation *out);

#endif
