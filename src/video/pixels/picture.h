/* A decoded frame, with what it takes to show it rightly. */
#ifndef FRL_VIDEO_PIXELS_PICTURE_H
#define FRL_VIDEO_PIXELS_PICTURE_H

#include "video/journal.h"

enum {
    LARGEST_SIDE = 1 << 15
};

/* From the stored picture to the upright one: first the transposition, and then the flips. */
struct orientation {
    bool transposed, flips_x, flips_y;
};

/* Upright for a number that is none of the tag's eight. */
struct orientation orientation_of_exif(int64_t number);

/* Has the decoder pass it on to the packet's frame. */
frl_status packet_set_orientation(AVPacket *packet, struct orientation orientation);

struct picture {
    struct object object;
    /* In host memory. Its colour space, range and pixel aspect ratio are always set. */
    AVFrame *frame;
    struct orientation orientation;
};

extern const struct handle_kind picture_kind;

/* With an empty frame. Fill that, and call picture_settle. */
frl_status picture_create(struct picture **out);

/* `stream` may be NULL. */
void picture_settle(struct picture *picture, AVFormatContext *format, AVStream *stream);

static inline int picture_width(const struct picture *picture)
{
    return picture->orientation.transposed ? picture->frame->height : picture->frame->width;
}

static inline int picture_height(const struct picture *picture)
{
    return picture->orientation.transposed ? picture->frame->width : picture->frame->height;
}

/* The upright picture's width to its height, as it is shown. */
AVRational picture_aspect(const struct picture *picture);

/* What players take for video that does not say. */
enum AVColorSpace usual_colour_space(int width, int height);

/* ---- image_format.c ---- */

/* Reads the caller's struct or NULL, checks it, and fills in the defaults. */
frl_status image_format_read(const frl_image_format *callers, frl_image_format *out);
/* For a format that had no size, it takes the place of the sides. */
void image_format_set_size(frl_image_format *format, int64_t width, int64_t height);

static inline int image_channel_count(const frl_image_format *format)
{
    return format->channels == FRL_CHANNELS_GREY ? 1 : 3;
}

/* ---- to_tensor.c ---- */

/* A tensor's elements, in float32 unless they are uint8. The block is the holder's to free. */
struct pixels {
    void *data;
    int64_t shape[4];
    size_t rank;
    frl_image_area area; /* as in a frame */
};

frl_status picture_to_pixels(const struct picture *picture, const frl_image_format *format,
                             struct pixels *out);

/* The tensor takes over the block. */
frl_status pixels_to_tensor(struct pixels *pixels, frl_dtype dtype, frl_tensor *out);

/* ---- from_tensor.c ---- */

frl_status picture_from_tensor(frl_tensor tensor, const frl_image_format *format,
                               struct picture **out);

#endif
