/* Reading a frame's orientation and colours, wherever its FFmpeg keeps them. */
#include "video/pixels/picture.h"

#include <stdlib.h>
#include <string.h>

const struct handle_kind picture_kind = {.name = "picture", .tag = TAG_VIDEO_PICTURE};

static void picture_destroy(struct object *object)
{
    av_frame_free(&((struct picture *)object)->frame);
    memory_free(object);
}

frl_status picture_create(struct picture **out)
{
    FRL_TRY(MEMORY_NEW(*out, 1));
    object_init(&(*out)->object, picture_destroy);
    AV_NEW((*out)->frame, av_frame_alloc());
    return FRL_OK;
}

frl_status frl_video_picture_release(frl_video_picture picture)
{
    return handle_release(&picture_kind, picture.id);
}

/* It maps (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y). Other angles go to the nearest right one.
 */
static struct orientation orientation_of_matrix(const int32_t *m)
{
    if (llabs(m[1]) > llabs(m[0]))
        return (struct orientation){true, m[3] < 0, m[1] < 0};
    return (struct orientation){false, m[0] < 0, m[4] < 0};
}

frl_status packet_set_orientation(AVPacket *packet, struct orientation orientation)
{
    const int32_t one = 1 << 16;
    const int32_t x = orientation.flips_x ? -one : one, y = orientation.flips_y ? -one : one;
    const int32_t straight[9] = {[0] = x, [4] = y, [8] = 1 << 30};
    const int32_t crossed[9] = {[1] = y, [3] = x, [8] = 1 << 30};
    uint8_t *matrix = NULL;

    if (!orientation.transposed && !orientation.flips_x && !orientation.flips_y)
        return FRL_OK;
    AV_NEW(matrix, av_packet_new_side_data(packet, AV_PKT_DATA_DISPLAYMATRIX, sizeof straight));
    memcpy(matrix, orientation.transposed ? crossed : straight, sizeof straight);
    return FRL_OK;
}

struct orientation orientation_of_exif(int64_t number)
{
    static const struct orientation by_number[] = {
        [2] = {.transposed = false, .flips_x = true},
        [3] = {.transposed = false, .flips_x = true, .flips_y = true},
        [4] = {.transposed = false, .flips_y = true},
        [5] = {.transposed = true},
        [6] = {.transposed = true, .flips_x = true},
        [7] = {.transposed = true, .flips_x = true, .flips_y = true},
        [8] = {.transposed = true, .flips_y = true}};

    return by_number[(uint64_t)number < COUNT_OF(by_number) ? number : 0];
}

static struct orientation orientation_of(const AVFrame *frame, const AVStream *stream)
{
    const AVFrameSideData *own = av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX);
    const AVDictionaryEntry *exif = av_dict_get(frame->metadata, "Orientation", NULL, 0);
    const int32_t *matrix = own      ? (const int32_t *)own->data
                            : stream ? stream_display_matrix(stream)
                                     : NULL;

    if (matrix)
        return orientation_of_matrix(matrix);
    return orientation_of_exif(exif ? strtoll(exif->value, NULL, 10) : 0);
}

enum AVColorSpace usual_colour_space(int width, int height)
{
    return max64(width, height) >= 1280 || min64(width, height) > 576 ? AVCOL_SPC_BT709
                                                                      : AVCOL_SPC_SMPTE170M;
}

void picture_settle(struct picture *picture, AVFormatContext *format, AVStream *stream)
{
    AVFrame *frame = picture->frame;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    const bool is_rgb = layout->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL);
    const bool is_jpeg = strncmp(layout->name, "yuvj", 4) == 0;

    picture->orientation = orientation_of(frame, stream);
    /* Or an encoder would write it down, and a player turn the upright picture again. */
    av_frame_remove_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (stream)
        frame->sample_aspect_ratio = av_guess_sample_aspect_ratio(format, stream, frame);
    if (frame->sample_aspect_ratio.num <= 0 || frame->sample_aspect_ratio.den <= 0)
        frame->sample_aspect_ratio = (AVRational){1, 1};
    if (is_rgb || is_jpeg || frame->color_range == AVCOL_RANGE_UNSPECIFIED)
        frame->color_range =
            is_rgb || is_jpeg || layout->nb_components < 3 ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    if (is_rgb)
        frame->colorspace = AVCOL_SPC_RGB;
    else if (frame->colorspace == AVCOL_SPC_UNSPECIFIED || frame->colorspace == AVCOL_SPC_RGB ||
             frame->colorspace == AVCOL_SPC_RESERVED)
        frame->colorspace = usual_colour_space(frame->width, frame->height);
}

AVRational picture_aspect(const struct picture *picture)
{
    const AVFrame *frame = picture->frame;
    const AVRational stored =
        av_mul_q((AVRational){frame->width, frame->height}, frame->sample_aspect_ratio);

    return picture->orientation.transposed ? av_inv_q(stored) : stored;
}
