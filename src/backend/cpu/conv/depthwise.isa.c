/* Depthwise and small-group convolution, a row at a time. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/conv/depthwise.h"

VECTOR_INLINE vec vec_permute(vec value, ivec lanes)
{
#ifdef __clang__
    vec result = value;

    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        result[lane] = value[lanes[lane]];
    return result;
#else
    return __builtin_shuffle(value, lanes);
#endif
}

VECTOR_INLINE ivec rotation_of(int32_t group)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ivec lanes;

    memcpy(&lanes, numbers, sizeof lanes);
    return (lanes & -group) | ((lanes + 1) & (group - 1));
}

/* In these, `taps`, `stride` and `pixels` are constants, so that sums and weights stay in
 * registers. */
struct strip_size {
    int taps, stride, pixels;
};

VECTOR_INLINE void add_burst(vec *sums, const struct depthwise_row *row, uintptr_t input,
                             const float *weights, int64_t before, int64_t after,
                             struct strip_size size)
{
    const int columns = (size.pixels - 1) * size.stride + size.taps, edge = size.taps / 2;
    vec taps[LONGEST_BURST];

    UNROLLED
    for (int tap = 0; tap < size.taps; tap++)
        taps[tap] = vec_load(weights + tap * row->tap_stride);
    _Pragma("GCC unroll 32") for (int i = 0; i < columns; i++)
    {
        const float *pixel = (const float *)input;

        input += (uintptr_t)row->pixel_stride * sizeof(float);
        /* Or the compiler keeps each column's offset, on the stack. */
        __asm__("" : "+r"(input));
        if ((i < edge && __builtin_expect(i < before, 0)) ||
            (columns - i <= edge && __builtin_expect(columns - i <= after, 0)))
            continue;
        const vec value = vec_load(pixel);

        UNROLLED
        for (int tap = 0; tap < size.taps; tap++) {
            const int offset = i - tap;

            if (offset >= 0 && offset % size.stride == 0 && offset / size.stride < size.pixels)
                vec_accumulate(&sums[offset / size.stride], value, taps[tap]);
        }
    }
}

VECTOR_INLINE void sum_strip(const struct depthwise_row *row, int64_t x, struct strip_size size)
{
    const int64_t before = row->before - x * size.stride,
                  after = row->after - (row->pixels - size.pixels - x) * size.stride;
    const bool clamps = row->low != -INFINITY || row->high != INFINITY;
    /* An integer, as it may point into the padding. */
    const uintptr_t pixel =
        (uintptr_t)row->input + (uintptr_t)(x * size.stride * row->pixel_stride) * sizeof(float);
    const float *weights = row->weights;

    for (int64_t done = 0; done < row->channels; done += LANES, weights += row->vector_weights) {
        const int64_t channel = min64(done, row->channels - LANES);
        const uintptr_t input = pixel + (uintptr_t)channel * sizeof(float);
        const vec bias = row->bias ? vec_load(row->bias + channel) : vec_set(0);
        vec sums[WIDE_STRIP];

        UNROLLED
        for (int i = 0; i < size.pixels; i++)
            sums[i] = bias;
        for (int64_t rotation = 0; rotation < row->rotations; rotation++) {
            for (const struct burst *burst = row->bursts; burst < row->end_burst; burst++)
                add_burst(sums, row, input + (uintptr_t)burst->input * sizeof(float),
                          weights + (burst->weights + rotation * LANES), before, after, size);
            if (__builtin_expect(row->rotations == 1, 1))
                break;
            UNROLLED
            for (int i = 0; i < size.pixels; i++)
                sums[i] = vec_permute(sums[i], rotation_of((int32_t)row->rotations));
        }
        if (clamps) {
            UNROLLED
            for (int i = 0; i < size.pixels; i++)
                sums[i] = vec_clamp(sums[i], row->low, row->high);
        }
        float *output = row->output + x * row->output_stride + channel;

        UNROLLED
        for (int i = 0; i < size.pixels; i++) {
            output += i ? row->output_stride : 0;
            __asm__("" : "+r"(output));
            vec_store(output, sums[i]);
        }
    }
}

/* The last strip overlaps the one before. The row is a copy, which the stores cannot alias. */
#define SUM_VARIANT(taps, stride, strip)                                               \
    static void sum_##taps##_##stride##_##strip(const struct depthwise_row *arguments) \
    {                                                                                  \
        const struct depthwise_row row = *arguments;                                   \
                                                                                       \
        for (int64_t x = 0; x < row.pixels; x += (strip))                              \
            sum_strip(&row, min64(x, row.pixels - (strip)),                            \
                      (struct strip_size){taps, stride, strip});                       \
    }
#define SUM_VARIANTS(taps, stride) \
    SUM_VARIANT(taps, stride, NARROW_STRIP) SUM_VARIANT(taps, stride, WIDE_STRIP)
#define SUM_ENTRY(taps, stride)                                     \
    [(taps)-1][(stride)-1] = {sum_##taps##_##stride##_NARROW_STRIP, \
                              sum_##taps##_##stride##_WIDE_STRIP},
/* clang-format off */
#define EACH_BURST(ROW) ROW(1, 1) ROW(2, 1) ROW(3, 1) ROW(5, 1) ROW(7, 1) ROW(3, 2) ROW(5, 2)
/* clang-format on */

EACH_BURST(SUM_VARIANTS)

VECTOR_INLINE void clear_pixels(const struct spreading *s, float *plane, int64_t first, int64_t end)
{
    for (int64_t x = first; x < end; x++)
        vec_store(plane + x * s->line_stride, vec_set(0));
}

static void spread(const struct spreading *spreading)
{
    const struct spreading s = *spreading;
    const int32_t last = s.sources[LANES - 1];
    ivec lanes;

    memcpy(&lanes, s.sources, sizeof lanes);
    for (int64_t i = 0; i < s.depth; i++, lanes += 1) {
        float *plane = s.line + i * s.plane_floats, *pixel = plane + s.first * s.line_stride;
        int64_t x = s.first;

        clear_pixels(&s, plane, 0, s.first);
        clear_pixels(&s, plane, s.end, s.count);
        if (last == 0) {
            for (int64_t at = i; x < s.end; x++, at += s.pixel_stride, pixel += s.line_stride)
                vec_store(pixel, vec_set(s.input[at]));
        } else if (last == LANES - 1 && s.depth == 1) {
            for (int64_t at = 0; x < s.end; x++, at += s.pixel_stride, pixel += s.line_stride)
                vec_store(pixel, vec_load(s.input + at));
        } else if (last + i < LANES) {
            for (int64_t at = 0; x < s.end; x++, at += s.pixel_stride, pixel += s.line_stride)
                vec_store(pixel, vec_permute(vec_load_up_to(s.input + at, s.available), lanes));
        } else {
            for (int64_t at = 0; x < s.end; x++, at += s.pixel_stride, pixel += s.line_stride) {
                UNROLLED
                for (int lane = 0; lane < LANES; lane++)
                    pixel[lane] = s.input[at + lanes[lane]];
            }
        }
    }
}

static void add_residual(const struct sums_aside *aside, const struct epilogue *epilogue)
{
    const struct sums_aside a = *aside;
    const struct epilogue e = *epilogue;

    for (int64_t x = 0; x < a.pixels; x++) {
        for (int64_t c = 0; c < a.count; c += LANES) {
            float *sums = a.sums + x * a.sum_stride + c;
            const vec residual = vec_load_up_to(e.residual + x * a.output_stride + c, a.count - c);

            vec_store(sums, vec_clamp(vec_load(sums) + residual, e.low, e.high));
        }
    }
}

static void put_back(const struct sums_aside *aside)
{
    const struct sums_aside a = *aside;

    for (int64_t x = 0; x < a.pixels; x++) {
        for (int64_t c = 0; c < a.count; c += LANES)
            vec_store_up_to(a.output + x * a.output_stride + c, a.count - c,
                            vec_load(a.sums + x * a.sum_stride + c));
    }
}

const struct depthwise_kernels ISA_NAME(depthwise_kernels) = {
    {EACH_BURST(SUM_ENTRY)}, spread, add_residual, put_back};
