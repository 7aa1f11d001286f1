/* Eight output rows are made at a time. Filtering down the columns runs along the rows in vectors.
 * Its result is stored transposed, so filtering along the rows is vectors too, with a row in each
 * lane. The band between the two stays in the cache. */
#include "video/pixels/resample.h"

#include <string.h>

/* The vectors never cross a call, so their passing is no part of any interface. */
#pragma GCC diagnostic ignored "-Wpsabi"
#define INLINE static inline __attribute__((always_inline))

enum {
    LANES = RESAMPLE_LANES
};

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t integers __attribute__((vector_size(LANES * sizeof(int32_t))));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (integers){__VA_ARGS__})
#endif

INLINE void transpose(floats v[LANES])
{
    floats pairs[LANES], quads[LANES];

#pragma GCC unroll 4
    for (int i = 0; i < LANES; i += 2) {
        pairs[i] = SHUFFLE(v[i], v[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        pairs[i + 1] = SHUFFLE(v[i], v[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
#pragma GCC unroll 4
    for (int i = 0; i < LANES; i += 2) {
        const int from = i / 4 * 4 + i % 4 / 2;

        quads[i] = SHUFFLE(pairs[from], pairs[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        quads[i + 1] = SHUFFLE(pairs[from], pairs[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
#pragma GCC unroll 4
    for (int i = 0; i < LANES / 2; i++) {
        v[i] = SHUFFLE(quads[i], quads[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        v[i + 4] = SHUFFLE(quads[i], quads[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

/* Spelled by lanes, which compilers turn into one widening load. */
#define WIDENED(p) ((integers){(p)[0], (p)[1], (p)[2], (p)[3], (p)[4], (p)[5], (p)[6], (p)[7]})

INLINE floats load(const uint8_t *at, bool is_wide, int count)
{
    uint16_t padded[LANES] = {0};

    if (count < LANES)
        at = memcpy(padded, at, (size_t)count << is_wide);
    return __builtin_convertvector(is_wide ? WIDENED((const uint16_t *)at) : WIDENED(at), floats);
}

struct row_taps {
    const uint8_t *data[LANES];
    const float *weights[LANES];
};

INLINE void filter_block(const struct plane *plane, const struct row_taps *rows, int x, int count,
                         bool is_wide)
{
    floats sums[LANES] = {0};

    for (int tap = 0; tap < plane->rows.count; tap++) {
        const ptrdiff_t offset = tap * plane->stride + (x << is_wide);

#pragma GCC unroll 8
        for (int row = 0; row < LANES; row++)
            sums[row] += load(rows->data[row] + offset, is_wide, count) * rows->weights[row][tap];
    }
    transpose(sums);
    memcpy(plane->band + (ptrdiff_t)x * LANES, sums, sizeof sums);
}

INLINE void filter_rows(const struct plane *plane, int top, int height, bool is_wide)
{
    struct row_taps rows;
    int x = 0;

    for (int row = 0; row < LANES; row++) {
        const ptrdiff_t y = min64(top + row, height - 1);

        rows.data[row] = plane->data + plane->rows.first[y] * plane->stride;
        rows.weights[row] = plane->rows.weights + y * plane->rows.count;
    }
    for (; x + LANES <= plane->samples; x += LANES)
        filter_block(plane, &rows, x, LANES, is_wide);
    if (x < plane->samples)
        filter_block(plane, &rows, x, plane->samples - x, is_wide);
}

INLINE floats filter_column(const struct component *component, ptrdiff_t x)
{
    const struct taps *taps = &component->columns;
    const ptrdiff_t step = (ptrdiff_t)component->step * LANES;
    const float *at =
        component->plane->band + taps->first[x] * step + (ptrdiff_t)component->offset * LANES;
    floats sum = {0}, samples;

    for (int tap = 0; tap < taps->count; tap++) {
        memcpy(&samples, at + tap * step, sizeof samples);
        sum += samples * taps->weights[x * taps->count + tap];
    }
    return sum;
}

INLINE floats finish(const struct resampling *job, int channel, const floats components[3])
{
    const float *row = job->matrix[channel];
    const floats one = (floats){0} + 1;
    floats value =
        components[0] * row[0] + components[1] * row[1] + components[2] * row[2] + row[3];
    const integers above = value > one;

    value = (floats)(((integers)value & (value > 0) & ~above) | ((integers)one & above));
    return value * job->scale[channel] + job->bias[channel];
}

/* `block` holds columns, of which `columns` by `rows` elements count. */
INLINE void store(const struct resampling *job, floats block[LANES], ptrdiff_t first, int columns,
                  int rows)
{
    if (!job->out_is_bytes && job->x_stride == 1 && columns == LANES) {
        transpose(block);
        for (int y = 0; y < rows; y++)
            memcpy((float *)job->out + first + y * job->y_stride, &block[y], sizeof *block);
        return;
    }
    for (int y = 0; y < rows; y++) {
        for (int x = 0; x < columns; x++) {
            const ptrdiff_t at = first + y * job->y_stride + x * job->x_stride;

            if (job->out_is_bytes)
                ((uint8_t *)job->out)[at] = (uint8_t)block[x][y];
            else
                ((float *)job->out)[at] = block[x][y];
        }
    }
}

INLINE void finish_band(const struct resampling *job, int top)
{
    for (int left = 0; left < job->width; left += LANES) {
        const int columns = (int)min64(LANES, job->width - left);
        floats blocks[3][LANES];

        for (int x = 0; x < columns; x++) {
            floats components[3] = {0};

            for (int i = 0; i < job->component_count; i++)
                components[i] = filter_column(&job->components[i], left + x);
            for (int i = 0; i < job->channel_count; i++)
                blocks[i][x] = finish(job, i, components);
        }
        for (int i = 0; i < job->channel_count; i++)
            store(job, blocks[i],
                  i * job->channel_stride + top * job->y_stride + left * job->x_stride, columns,
                  (int)min64(LANES, job->height - top));
    }
}

INLINE void resample_bands(const struct resampling *job)
{
    for (int top = 0; top < job->height; top += LANES) {
        for (const struct plane *plane = job->planes; plane < job->planes + job->plane_count;
             plane++) {
            if (plane->is_wide)
                filter_rows(plane, top, job->height, true);
            else
                filter_rows(plane, top, job->height, false);
        }
        finish_band(job, top);
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void resample_with_avx2(const struct resampling *job)
{
    resample_bands(job);
}
#endif

void resample(const struct resampling *job)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        resample_with_avx2(job);
        return;
    }
#endif
    resample_bands(job);
}
