/* From a picture and an image format to the numbers of resample.h. */
#include <math.h>
#include <string.h>

#include "video/frame.h"
#include "video/pixels/picture.h"
#include "video/pixels/resample.h"

/* Along one stored axis: `outputs` pixels cover the middle `extent` of the picture's `size`. */
struct axis {
    int size, outputs;
    double extent;
    bool is_aliased;
};

/* A triangle as wide as two output pixels, or two samples. A sample stands for 2^`shift` pixels,
 * and is either in their middle or on the first. */
static frl_status make_taps(struct region *scratch, struct axis axis, int shift, bool is_centred,
                            struct taps *out)
{
    const int size = AV_CEIL_RSHIFT(axis.size, shift);
    const double pixel = 1.0 / (1 << shift), step = axis.extent / axis.outputs * pixel;
    const double start = (axis.size - axis.extent) / 2 * pixel + (is_centred ? 0 : (1 - pixel) / 2);
    const double radius = axis.is_aliased ? 1 : fmax(step, 1);
    const int count = (int)fmin(ceil(2 * radius), size);
    float *weights = NULL;
    int *first = NULL;

    FRL_TRY(REGION_NEW(scratch, first, axis.outputs));
    FRL_TRY(REGION_NEW(scratch, weights, (int64_t)axis.outputs * count));
    *out = (struct taps){count, first, weights};
    for (int i = 0; i < axis.outputs; i++, weights += count) {
        const double centre = fmin(fmax(start + (i + 0.5) * step - 0.5, -0.5), size - 0.5);
        float total = 0;

        first[i] = (int)clamp64((int64_t)floor(centre - radius) + 1, 0, size - count);
        for (int tap = 0; tap < count; tap++)
            total += weights[tap] = (float)fmax(1 - fabs(first[i] + tap - centre) / radius, 0);
        for (int tap = 0; tap < count; tap++)
            weights[tap] /= total;
    }
    return FRL_OK;
}

static frl_status make_plain(const AVFrame *frame, AVFrame *out)
{
    const bool is_yuv = frame->colorspace != AVCOL_SPC_RGB &&
                        av_pix_fmt_desc_get(frame->format)->nb_components >= 3;

    FRL_TRY(frame_convert(frame, is_yuv ? AV_PIX_FMT_YUV444P16LE : AV_PIX_FMT_RGB24, out));
    if (!is_yuv) {
        out->colorspace = AVCOL_SPC_RGB;
        out->color_range = AVCOL_RANGE_JPEG;
    }
    return FRL_OK;
}

static frl_status describe_planes(struct region *scratch, const AVFrame *frame, struct axis x,
                                  struct axis y, struct resampling *job)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    const enum AVChromaLocation site = frame->chroma_location;

    job->component_count = layout->nb_components < 3 ? 1 : 3;
    for (int i = 0; i < job->component_count; i++) {
        const AVComponentDescriptor *stored = &layout->comp[i];
        const int x_shift = i ? layout->log2_chroma_w : 0, y_shift = i ? layout->log2_chroma_h : 0;
        const bool is_wide = stored->depth > 8;
        struct plane *plane = &job->planes[stored->plane];
        struct component *component = &job->components[i];

        *component = (struct component){plane, stored->offset >> is_wide, stored->step >> is_wide};
        FRL_TRY(make_taps(scratch, x, x_shift, site == AVCHROMA_LOC_CENTER, &component->columns));
        if (plane->data)
            continue;
        job->plane_count++;
        *plane = (struct plane){frame->data[stored->plane], frame->linesize[stored->plane],
                                AV_CEIL_RSHIFT(frame->width, x_shift) * component->step, is_wide};
        FRL_TRY(make_taps(scratch, y, y_shift, site != AVCHROMA_LOC_TOPLEFT, &plane->rows));
        FRL_TRY(REGION_NEW(scratch, plane->band,
                           round_up(plane->samples, RESAMPLE_LANES) * RESAMPLE_LANES));
    }
    return FRL_OK;
}

/* How much red and blue there is in luma. */
struct luma {
    double red, blue;
};

static struct luma luma_of(enum AVColorSpace space)
{
    if (space == AVCOL_SPC_BT709)
        return (struct luma){0.2126, 0.0722};
    if (space == AVCOL_SPC_BT2020_NCL || space == AVCOL_SPC_BT2020_CL)
        return (struct luma){0.2627, 0.0593};
    return space == AVCOL_SPC_SMPTE240M ? (struct luma){0.212, 0.087} : (struct luma){0.299, 0.114};
}

/* From a frame's stored components, and a 1, to red, green and blue from 0 to 1. */
static void describe_colours(const AVFrame *frame, double rgb[3][4])
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    const struct luma k = luma_of(frame->colorspace);
    const double green = 1 - k.red - k.blue, red_span = 2 - 2 * k.red, blue_span = 2 - 2 * k.blue;
    const double yuv[3][3] = {{1, 0, red_span},
                              {1, -k.blue * blue_span / green, -k.red * red_span / green},
                              {1, blue_span, 0}};
    const double level = ldexp(1, layout->comp[0].depth + layout->comp[0].shift - 8);
    const double top = ldexp((1 << layout->comp[0].depth) - 1, layout->comp[0].shift);
    const bool is_full = frame->color_range == AVCOL_RANGE_JPEG;
    const bool is_rgb = layout->flags & AV_PIX_FMT_FLAG_RGB;

    for (int i = 0; i < (layout->nb_components < 3 ? 1 : 3); i++) {
        const bool is_chroma = i > 0 && !is_rgb;
        const double span = is_full ? top : (is_chroma ? 224 : 219) * level;
        const double zero = (is_chroma ? 128 : is_full ? 0 : 16) * level;

        for (int colour = 0; colour < 3; colour++) {
            rgb[colour][i] = (is_rgb ? colour == i : yuv[colour][i]) / span;
            rgb[colour][3] -= rgb[colour][i] * zero;
        }
    }
}

static void describe_channels(const AVFrame *frame, const frl_image_format *format,
                              struct resampling *job)
{
    const struct luma k = luma_of(AVCOL_SPC_SMPTE170M);
    double rgb[3][4] = {0};

    describe_colours(frame, rgb);
    for (int c = 0; c < job->channel_count; c++) {
        for (int i = 0; i < 4; i++) {
            const double grey =
                k.red * rgb[0][i] + (1 - k.red - k.blue) * rgb[1][i] + k.blue * rgb[2][i];

            job->matrix[c][i] = (float)(job->channel_count == 1                ? grey
                                        : format->channels == FRL_CHANNELS_BGR ? rgb[2 - c][i]
                                                                               : rgb[c][i]);
        }
        job->scale[c] = job->out_is_bytes ? 255 : 1 / format->deviation[c];
        job->bias[c] = job->out_is_bytes ? 0.5F : -format->mean[c] / format->deviation[c];
    }
}

/* Along the upright axes: what of the picture is taken, and where in the tensor it goes. */
struct placement {
    struct axis x, y;
    int64_t width, height, left, top;
};

/* For a format with no size. */
static frl_status follow_picture(const frl_image_format *format, double aspect, struct placement *p)
{
    const double ratio = fmax(aspect, 1 / aspect);
    const double shorter =
        fmin(format->shorter_side ? (double)format->shorter_side : INFINITY,
             format->longer_side ? (double)format->longer_side / ratio : INFINITY);
    const int64_t multiple = max64(format->side_multiple, 1);
    struct axis *axes[] = {&p->x, &p->y};
    int64_t *sides[] = {&p->width, &p->height};

    FRL_CHECK(isinf(shorter) || shorter * ratio <= LARGEST_SIDE, FRL_INVALID_ARGUMENT,
              "with a shorter side of %.0f, its longer one would pass %d. Limit that too", shorter,
              LARGEST_SIDE);
    for (int i = 0; i < 2; i++) {
        /* As torchvision and Transformers round; the margin keeps a whole number whole. */
        const double side =
            (aspect > 1) == (i == 0) ? floor(shorter * ratio + 1e-6) : round(shorter);

        axes[i]->outputs = isinf(side) ? axes[i]->size : (int)fmax(side, 1);
        *sides[i] = round_up(axes[i]->outputs, multiple);
        if (format->fit < FRL_FIT_LETTERBOX)
            axes[i]->outputs = (int)*sides[i];
    }
    return FRL_OK;
}

static void fit_size(const frl_image_format *format, double aspect, struct placement *p)
{
    struct axis *x = &p->x, *y = &p->y;
    /* Above 1 if the picture is wider than the tensor. */
    const double excess = aspect * y->outputs / x->outputs;

    if (format->fit == FRL_FIT_CROP) {
        /* The shorter side at which the picture would just fill the tensor. */
        const double filling = y->outputs / fmin(excess, 1) * fmin(aspect, 1);
        const double fraction = format->shorter_side
                                    ? fmin(filling / (double)format->shorter_side, 1)
                                    : format->crop_fraction;

        x->extent *= fraction / fmax(excess, 1);
        y->extent *= fraction * fmin(excess, 1);
    } else if (format->fit >= FRL_FIT_LETTERBOX) {
        x->outputs = (int)fmax(round(x->outputs * fmin(excess, 1)), 1);
        y->outputs = (int)fmax(round(y->outputs / fmax(excess, 1)), 1);
    }
}

static frl_status place(const struct picture *picture, const frl_image_format *format,
                        struct placement *p)
{
    const double aspect = av_q2d(picture_aspect(picture));

    *p = (struct placement){{picture_width(picture), (int)format->width, picture_width(picture)},
                            {picture_height(picture), (int)format->height, picture_height(picture)},
                            format->width,
                            format->height};
    p->x.is_aliased = p->y.is_aliased = format->no_antialiasing;
    if (format->width == 0)
        FRL_TRY(follow_picture(format, aspect, p));
    else
        fit_size(format, aspect, p);
    if (format->fit != FRL_FIT_LETTERBOX_TOP_LEFT) {
        p->left = (p->width - p->x.outputs) / 2;
        p->top = (p->height - p->y.outputs) / 2;
    }
    return FRL_OK;
}

static frl_image_area area_of(const struct placement *p)
{
    const double width = p->x.outputs * (p->x.size / p->x.extent);
    const double height = p->y.outputs * (p->y.size / p->y.extent);

    return (frl_image_area){(double)p->left - (width - p->x.outputs) / 2,
                            (double)p->top - (height - p->y.outputs) / 2, width, height};
}

static void fill_background(const struct resampling *job, float background, int64_t pixels)
{
    for (int c = 0; c < job->channel_count; c++) {
        const float value = background * job->scale[c] + job->bias[c];

        for (int64_t i = 0, at = c * job->channel_stride; i < pixels; i++, at += job->x_stride) {
            if (job->out_is_bytes)
                ((uint8_t *)job->out)[at] = (uint8_t)value;
            else
                ((float *)job->out)[at] = value;
        }
    }
}

/* From the upright tensor's strides, to those under which the stored picture lands on it. */
static void orient(struct resampling *job, struct orientation orientation, int64_t left,
                   int64_t top)
{
    const int64_t first = (left + (orientation.flips_x ? job->width - 1 : 0)) * job->x_stride +
                          (top + (orientation.flips_y ? job->height - 1 : 0)) * job->y_stride;
    const ptrdiff_t strides[] = {orientation.flips_x ? -job->x_stride : job->x_stride,
                                 orientation.flips_y ? -job->y_stride : job->y_stride};
    const int sides[] = {job->width, job->height};

    job->out = (char *)job->out + first * (job->out_is_bytes ? 1 : (int64_t)sizeof(float));
    job->x_stride = strides[orientation.transposed];
    job->y_stride = strides[!orientation.transposed];
    job->width = sides[orientation.transposed];
    job->height = sides[!orientation.transposed];
}

frl_status picture_to_pixels(const struct picture *picture, const frl_image_format *format,
                             struct pixels *out)
{
    REGION_SCOPE(scratch);
    SCOPED_FRAME plain = NULL;
    struct placement placed;

    FRL_TRY(place(picture, format, &placed));
    const int64_t channels = image_channel_count(format), width = placed.width,
                  height = placed.height;
    const bool last = format->channels_last, transposed = picture->orientation.transposed;
    const int64_t shape[] = {1, last ? height : channels, last ? width : height,
                             last ? channels : width};
    const struct axis x = placed.x, y = placed.y;

    if (!frame_is_plain(picture->frame)) {
        AV_NEW(plain, av_frame_alloc());
        FRL_TRY(make_plain(picture->frame, plain));
    }
    const AVFrame *frame = plain ? plain : picture->frame;

    struct resampling job = {.width = x.outputs,
                             .height = y.outputs,
                             .channel_count = (int)channels,
                             .out_is_bytes = format->dtype == FRL_UINT8,
                             .x_stride = last ? channels : 1,
                             .y_stride = width * (last ? channels : 1),
                             .channel_stride = last ? 1 : width * height};

    FRL_TRY(describe_planes(&scratch, frame, transposed ? y : x, transposed ? x : y, &job));
    describe_channels(frame, format, &job);
    job.out = out->data = memory_alloc_passing((size_t)(channels * width * height) *
                                               (job.out_is_bytes ? 1 : sizeof(float)));
    if (!out->data)
        return FRL_OUT_OF_MEMORY;
    out->area = area_of(&placed);
    out->rank = COUNT_OF(shape) - format->no_batch_axis;
    memcpy(out->shape, shape + format->no_batch_axis, out->rank * sizeof *shape);
    if (x.outputs < width || y.outputs < height)
        fill_background(&job, format->background, width * height);
    orient(&job, picture->orientation, placed.left, placed.top);
    resample(&job);
    return FRL_OK;
}

frl_status pixels_to_tensor(struct pixels *pixels, frl_dtype dtype, frl_tensor *out)
{
    const frl_import_options import = {sizeof import, .release = memory_free,
                                       .release_context = pixels->data};
    SCOPED_TENSOR single = {0};

    FRL_TRY(frl_tensor_import(dtype == FRL_UINT8 ? dtype : FRL_FLOAT32, pixels->shape, pixels->rank,
                              pixels->data, &import, dtype == FRL_FLOAT16 ? &single : out));
    pixels->data = NULL;
    return single.id ? frl_tensor_convert(single, dtype, out) : FRL_OK;
}
