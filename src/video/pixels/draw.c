/* Drawing one raster on another, a component at a time. Unlike resample.c, this does not filter
 * what it shrinks: its callers' models were trained on OpenCV's pixels. */
#include <math.h>
#include <string.h>

#include "video/table.h"

enum {
    WEIGHT_ONE = 1 << 11,
    COLOUR_BITS = 16,
    NEUTRAL_CHROMA = 128
};

/* A rectangle of one component's samples. */
struct patch {
    uint8_t *data;
    ptrdiff_t stride, step;
    int width, height;
};

/* The samples of a component that touch `area`. */
static struct area in_samples(const struct raster *raster, int component, struct area area)
{
    const bool is_chroma = component == 1 || component == 2;
    const int x = is_chroma ? raster->x_shift : 0, y = is_chroma ? raster->y_shift : 0;

    return (struct area){area.left >> x, area.top >> y, (int)ceil_div(area.width, 1 << x),
                         (int)ceil_div(area.height, 1 << y)};
}

static struct patch patch_of(const struct raster *raster, int component, struct area area)
{
    const struct samples *all = &raster->components[component];

    area = in_samples(raster, component, area);
    return (struct patch){.data =
                              all->data + area.top * all->stride + (ptrdiff_t)area.left * all->step,
                          .stride = all->stride,
                          .step = all->step,
                          .width = area.width,
                          .height = area.height};
}

static void fill(struct patch to, uint8_t value)
{
    for (int y = 0; y < to.height; y++, to.data += to.stride) {
        for (int x = 0; x < to.width; x++)
            to.data[x * to.step] = value;
    }
}

static void copy(struct patch from, struct patch to)
{
    for (int y = 0; y < to.height; y++, from.data += from.stride, to.data += to.stride) {
        if (from.step == 1 && to.step == 1) {
            memmove(to.data, from.data, (size_t)to.width);
            continue;
        }
        for (int x = 0; x < to.width; x++)
            to.data[x * to.step] = from.data[x * from.step];
    }
}

/* Two neighbours along an axis, as offsets in bytes. */
struct blend {
    ptrdiff_t first, second;
    int first_weight, second_weight;
};

/* The types and the order of the operations are OpenCV's, which decide its ties. */
static struct blend blend_at(int index, int inputs, int outputs, ptrdiff_t step, bool is_nearest)
{
    const double scale = 1 / ((double)outputs / inputs);
    const float centre = (float)((index + 0.5) * scale - 0.5);
    const int64_t first = is_nearest ? (int64_t)(index * scale) : (int64_t)floorf(centre);
    const float fraction = is_nearest ? 0 : centre - (float)first;

    return (struct blend){
        clamp64(first, 0, inputs - 1) * step, clamp64(first + 1, 0, inputs - 1) * step,
        (int)lrintf((1 - fraction) * WEIGHT_ONE), (int)lrintf(fraction * WEIGHT_ONE)};
}

static inline int blend_along(const uint8_t *row, const struct blend *column)
{
    return (row[column->first] * column->first_weight +
            row[column->second] * column->second_weight) >>
           4;
}

static frl_status resize(struct patch from, struct patch to, bool is_nearest)
{
    FRL_BUFFER(struct blend) *columns = NULL;

    if (from.width == to.width && from.height == to.height) {
        copy(from, to);
        return FRL_OK;
    }
    FRL_TRY(MEMORY_NEW(columns, to.width));
    for (int x = 0; x < to.width; x++)
        columns[x] = blend_at(x, from.width, to.width, from.step, is_nearest);
    for (int y = 0; y < to.height; y++, to.data += to.stride) {
        const struct blend row = blend_at(y, from.height, to.height, from.stride, is_nearest);
        const uint8_t *above = from.data + row.first, *below = from.data + row.second;

        for (int x = 0; is_nearest && x < to.width; x++)
            to.data[x * to.step] = above[columns[x].first];
        for (int x = 0; !is_nearest && x < to.width; x++) {
            const int upper = blend_along(above, &columns[x]) * row.first_weight >> 16;
            const int lower = blend_along(below, &columns[x]) * row.second_weight >> 16;

            to.data[x * to.step] = (uint8_t)((upper + lower + 2) >> 2);
        }
    }
    return FRL_OK;
}

/* Both have the same kind of colours. */
static frl_status draw_components(const struct raster *source, struct area from,
                                  const struct raster *target, struct area to, bool is_nearest)
{
    for (int i = 0; i < RASTER_COMPONENTS; i++) {
        if (target->components[i].data && source->components[i].data)
            FRL_TRY(resize(patch_of(source, i, from), patch_of(target, i, to), is_nearest));
        else if (target->components[i].data)
            fill(patch_of(target, i, to), i == RASTER_ALPHA ? UINT8_MAX : NEUTRAL_CHROMA);
    }
    return FRL_OK;
}

#define FIXED(x) ((int)((x) * (1 << COLOUR_BITS) + ((x) < 0 ? -0.5 : 0.5)))

static inline uint8_t to_byte(int fixed)
{
    const int level = (fixed + FIXED(0.5)) >> COLOUR_BITS;

    return (uint8_t)(level < 0 ? 0 : level > UINT8_MAX ? UINT8_MAX : level);
}

static void yuv_to_rgb(uint8_t *restrict a, uint8_t *restrict b, uint8_t *restrict c, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const int y = a[i] << COLOUR_BITS, u = b[i] - NEUTRAL_CHROMA, v = c[i] - NEUTRAL_CHROMA;

        a[i] = to_byte(y + FIXED(1.402) * v);
        b[i] = to_byte(y - FIXED(0.344136) * u - FIXED(0.714136) * v);
        c[i] = to_byte(y + FIXED(1.772) * u);
    }
}

static void rgb_to_yuv(uint8_t *restrict a, uint8_t *restrict b, uint8_t *restrict c, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const int red = a[i], green = b[i], blue = c[i], neutral = NEUTRAL_CHROMA << COLOUR_BITS;

        a[i] = to_byte(FIXED(0.299) * red + FIXED(0.587) * green + FIXED(0.114) * blue);
        b[i] =
            to_byte(neutral - FIXED(0.168736) * red - FIXED(0.331264) * green + FIXED(0.5) * blue);
        c[i] =
            to_byte(neutral + FIXED(0.5) * red - FIXED(0.418688) * green - FIXED(0.081312) * blue);
    }
}

/* By way of whole planes of the final size. */
static frl_status draw_in_other_colours(const struct raster *source, const struct raster *target,
                                        const struct drawing *drawing)
{
    const struct area from = drawing->from, to = drawing->to;
    const size_t count = (size_t)to.width * (size_t)to.height;
    const size_t planes = source->components[RASTER_ALPHA].data ? RASTER_COMPONENTS : RASTER_ALPHA;
    FRL_BUFFER(uint8_t) *data = memory_alloc_passing(count * planes);
    struct raster middle = {to.width, to.height};
    /* A plain conversion repeats chroma, as OpenCV's does. */
    const bool keeps_size = from.width == to.width && from.height == to.height;

    if (!data)
        return FRL_OUT_OF_MEMORY;
    for (size_t i = 0; i < planes; i++)
        middle.components[i] = (struct samples){data + i * count, to.width, 1};
    FRL_TRY(draw_components(source, from, &middle, raster_area(&middle),
                            drawing->takes_nearest || keeps_size));
    (source->is_rgb ? rgb_to_yuv : yuv_to_rgb)(data, data + count, data + 2 * count, count);
    return draw_components(&middle, raster_area(&middle), target, to, false);
}

/* Which of `count` samples shows at `index`, which may be outside them. */
static int shown_at(int index, int count, enum margin margin)
{
    const int period = margin == MARGIN_MIRRORED ? 2 * count : 2 * count - 2;

    if (margin == MARGIN_REPEATED || period == 0)
        return (int)clamp64(index, 0, count - 1);
    const int phase = (index % period + period) % period;

    return phase < count ? phase : period - phase - (margin == MARGIN_MIRRORED);
}

static void draw_margin(struct patch all, struct area drawn, enum margin margin, uint8_t colour)
{
    for (int y = 0; y < all.height; y++) {
        const int shown = drawn.top + shown_at(y - drawn.top, drawn.height, margin);
        const uint8_t *from = all.data + shown * all.stride + drawn.left * all.step;
        uint8_t *to = all.data + y * all.stride;

        for (int x = 0; x < all.width; x++) {
            if (shown == y && x == drawn.left)
                x += drawn.width - 1;
            else if (margin == MARGIN_COLOURED)
                to[x * all.step] = colour;
            else
                to[x * all.step] = from[shown_at(x - drawn.left, drawn.width, margin) * all.step];
        }
    }
}

frl_status raster_draw(const struct raster *source, const struct raster *target,
                       const struct drawing *drawing)
{
    FRL_TRY(source->is_rgb == target->is_rgb ? draw_components(source, drawing->from, target,
                                                               drawing->to, drawing->takes_nearest)
                                             : draw_in_other_colours(source, target, drawing));
    for (int i = 0; i < RASTER_COMPONENTS && drawing->margin != MARGIN_UNTOUCHED; i++) {
        if (target->components[i].data)
            draw_margin(patch_of(target, i, raster_area(target)),
                        in_samples(target, i, drawing->to), drawing->margin, drawing->colour[i]);
    }
    return FRL_OK;
}
