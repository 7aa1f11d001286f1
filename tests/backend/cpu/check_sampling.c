/* Weighted sums of pixels, and the taps of points on an image. */
#include "backend/cpu/movement/sampling.h"
#include "checker.h"
#include "ops/image/cubic.h"

static struct taps guarded_taps(int64_t count, int64_t points)
{
    const int64_t stride = round_up(points, TAP_GRAIN);

    return (struct taps){count, stride, guarded_bytes(count * stride * 4), guarded(count * stride)};
}

/* Pixel 0 is what absent taps point at. */
static struct taps draw_taps(int64_t count, int64_t points, int64_t pixels, int64_t channels)
{
    const struct taps taps = guarded_taps(count, points);

    for (int64_t i = 0; i < count * taps.stride; i++) {
        taps.offsets[i] = (int32_t)(draw(0, pixels - 1) * channels);
        taps.weights[i] = taps.offsets[i] ? taps.weights[i] + 0.0F : ABSENT_TAP;
    }
    return taps;
}

static double blend(const struct taps *taps, int64_t point, frl_dtype dtype, const void *source,
                    int64_t channel)
{
    double sum = 0;

    for (int64_t i = point; i < taps->count * taps->stride; i += taps->stride) {
        if (taps->weights[i] != 0 || !signbit(taps->weights[i]))
            sum += taps->weights[i] * element_get(dtype, source, taps->offsets[i] + channel);
    }
    return sum;
}

CHECK(blend_pixels)
{
    const frl_dtype dtypes[] = {FRL_FLOAT32, FRL_UINT8, FRL_INT8};
    const frl_dtype dtype = dtypes[typical ? 0 : draw(0, 2)];
    const int64_t points = draw(1, 20), channels = typical ? 128 : draw(1, 80), pixels = 9;
    const int64_t pitch = channels + draw(0, 2), count = pixels * channels;
    const struct taps taps = draw_taps(typical ? 4 : draw(0, 6), points, pixels, channels);
    void *source = dtype == FRL_FLOAT32 ? guarded(count) : guarded_bytes(count);
    float *output = guarded((points - 1) * pitch + channels);

    for (int64_t i = 0; dtype != FRL_FLOAT32 && i < count; i++)
        element_set_int(dtype, source, i, draw(0, UINT8_MAX));
    element_set(dtype, source, 0, NAN);
    MEASURE(2 * (double)(points * channels * taps.count),
            sampling_kernels_of(&cpu->backend)
                ->blend_pixels(&taps, points, dtype, source, channels, output, pitch));
    for (int64_t point = 0; point < points; point++) {
        for (int64_t i = 0; i < channels; i++)
            expect(output[point * pitch + i], blend(&taps, point, dtype, source, i),
                   dtype == FRL_FLOAT32 ? 1e-5 : 1e-3);
    }
}

CHECK(blend_points)
{
    const int64_t points = typical ? 256 : draw(1, 50), pixels = 20;
    const struct taps taps = draw_taps(typical ? 4 : draw(1, 6), points, pixels, 1);
    float *source = guarded(pixels), *output = guarded(points);

    source[0] = NAN;
    MEASURE(2 * (double)(points * taps.count),
            sampling_kernels_of(&cpu->backend)->blend_points(&taps, points, source, output));
    for (int64_t point = 0; point < points; point++)
        expect(output[point], blend(&taps, point, FRL_FLOAT32, source, 0), 1e-5);
}

CHECK(round_to_bytes)
{
    const frl_dtype dtype = draw(0, 1) ? FRL_UINT8 : FRL_INT8;
    const int64_t count = typical ? 1024 : draw(1, 50);
    float *input = guarded(count);
    uint8_t *output = guarded_bytes(count);

    for (int64_t i = 0; i < count; i++)
        input[i] = (float)draw(-1200, 1200) / 4;
    MEASURE((double)count,
            sampling_kernels_of(&cpu->backend)->round_to_bytes(input, dtype, output, count));
    for (int64_t i = 0; i < count; i++) {
        uint8_t rounded = 0;

        element_set(dtype, &rounded, 0, nearbyintf(input[i]));
        expect(output[i], rounded, 0);
    }
}

static double padded_pixel(const struct sampler *sampler, const float *line, int64_t index)
{
    const int64_t size = sampler->axes[0].size, gap = !sampler->params.align_corners;

    if (sampler->params.padding == GRID_BORDER || size == 1)
        return sampler->params.padding != GRID_ZEROS || index == 0
                   ? line[clamp64(index, 0, size - 1)]
                   : 0;
    while (sampler->params.padding == GRID_REFLECTION && (index < 0 || index >= size))
        index = index < 0 ? -index - gap : 2 * (size - 1) + gap - index;
    return index >= 0 && index < size ? line[index] : 0;
}

static double sample_line(const struct sampler *sampler, const float *line, double coordinate)
{
    const struct sampled_axis *axis = &sampler->axes[0];
    double position = coordinate * axis->scale + axis->shift, sum = 0;

    if (sampler->params.padding == GRID_BORDER && fabs(coordinate) > 1)
        position = fmin(fmax(position, 0), axis->size - 1);
    if (sampler->params.mode == GRID_NEAREST)
        return padded_pixel(sampler, line, (int64_t)nearbyint(position));
    for (int64_t i = (int64_t)floor(position) - 1; (double)i < position + 2; i++) {
        const double distance = fabs(position - (double)i);

        sum += padded_pixel(sampler, line, i) * (sampler->params.mode == GRID_CUBIC
                                                     ? cubic_weight(distance, -0.75)
                                                     : fmax(1 - distance, 0));
    }
    return sum;
}

/* The image is a product of one line with itself, and so is a sample. */
CHECK(place_points)
{
    const int32_t size = (int32_t)draw(1, 6);
    const int64_t points = typical ? 256 : draw(1, 40);
    struct sampler sampler = {{(int)draw(0, 2), (int)draw(0, 2), draw(0, 1)}, (int)draw(1, 3)};
    int32_t pixels = 1;
    int64_t count = 1;

    for (int i = 0; i < sampler.rank; i++, pixels *= size, count *= taps_per_axis(&sampler))
        sampler.axes[i] = (struct sampled_axis){
            size, pixels, (size - sampler.params.align_corners) / 2.0, (size - 1) / 2.0};
    float *line = guarded(size), *image = guarded(pixels), *gains = guarded_or_null(points);
    float *coordinates = guarded(points * sampler.rank);
    const struct taps taps = guarded_taps(count, points);

    for (int32_t i = 0; i < pixels; i++) {
        image[i] = 1;
        for (int axis = 0; axis < sampler.rank; axis++)
            image[i] *= line[i / sampler.axes[axis].stride % size];
    }
    for (int64_t i = 0; i < points * sampler.rank; i++)
        coordinates[i] = (float)(draw(0, 7) ? draw(-80, 80) : draw(-2000, 2000)) / 64;
    MEASURE((double)points, sampling_kernels_of(&cpu->backend)
                                ->place_points(&sampler, coordinates, gains, points, &taps));
    for (int64_t point = 0; point < points; point++) {
        double expected = gains ? gains[point] : 1;

        for (int axis = 0; axis < sampler.rank; axis++)
            expected *= sample_line(&sampler, line, coordinates[point * sampler.rank + axis]);
        expect(blend(&taps, point, FRL_FLOAT32, image, 0), expected, 1e-5);
    }
}
