/* Finding the pixels around points, and summing them. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/movement/sampling.h"

enum {
    /* Sums that are kept at once. */
    MOST_SUMS = 4,
    MOST_AXIS_TAPS = 4
};

typedef double double_vec __attribute__((vector_size(LANES * sizeof(double))));

VECTOR_INLINE bool is_absent(float weight)
{
    int32_t bits;

    memcpy(&bits, &weight, sizeof bits);
    return bits == INT32_MIN;
}

VECTOR_INLINE vec choose(ivec mask, vec then, vec otherwise)
{
    return (vec)((mask & (ivec)then) | (~mask & (ivec)otherwise));
}

/* What is added to a byte's bits, modulo 256, to count from its least value. */
VECTOR_INLINE int32_t byte_bias(frl_dtype dtype)
{
    return dtype == FRL_INT8 ? -INT8_MIN : 0;
}

VECTOR_INLINE vec load_values(frl_dtype dtype, const void *source, int64_t at, int64_t available)
{
    if (dtype == FRL_FLOAT32)
        return vec_load_up_to((const float *)source + at, available);
    const uint8_t *bytes = (const uint8_t *)source + at;
    uint8_t few[LANES] = {0};

    if (available < LANES)
        bytes = memcpy(few, bytes, (size_t)available);
    return __builtin_convertvector(
        ((ivec)vec_load_bytes(bytes) ^ byte_bias(dtype)) - byte_bias(dtype), vec);
}

/* `count` vectors of one point, at `places`, of `width` values each. */
VECTOR_INLINE void blend_vectors(struct taps taps, int64_t point, frl_dtype dtype,
                                 const void *source, const int64_t *places, int count,
                                 int64_t width, float *output)
{
    vec sums[MOST_SUMS] = {0};

    for (int64_t tap = 0; tap < taps.count; tap++, point += taps.stride) {
        if (is_absent(taps.weights[point]))
            continue;
        UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] = vec_fma(vec_set(taps.weights[point]),
                              load_values(dtype, source, taps.offsets[point] + places[i], width),
                              sums[i]);
    }
    UNROLLED
    for (int i = 0; i < count; i++)
        vec_store_up_to(output + places[i], width, sums[i]);
}

/* The last vectors overlap, so that there is no tail. */
VECTOR_INLINE void blend_typed(struct taps taps, int64_t points, frl_dtype dtype,
                               const void *source, int64_t channels, float *output, int64_t pitch)
{
    if (channels < LANES) {
        for (int64_t point = 0; point < points; point++)
            blend_vectors(taps, point, dtype, source, (int64_t[]){0}, 1, channels,
                          output + point * pitch);
        return;
    }
    for (int64_t point = 0; point < points; point++, output += pitch) {
        for (int64_t at = 0; at < channels; at += (int64_t)MOST_SUMS * LANES) {
            int64_t places[MOST_SUMS];

            UNROLLED
            for (int64_t i = 0; i < MOST_SUMS; i++)
                places[i] = min64(at + i * LANES, channels - LANES);
            if (places[1] == places[2])
                blend_vectors(taps, point, dtype, source, places, 2, LANES, output);
            else
                blend_vectors(taps, point, dtype, source, places, MOST_SUMS, LANES, output);
        }
    }
}

static void blend_pixels(const struct taps *taps, int64_t points, frl_dtype dtype,
                         const void *source, int64_t channels, float *output, int64_t pitch)
{
    if (dtype == FRL_FLOAT32)
        blend_typed(*taps, points, FRL_FLOAT32, source, channels, output, pitch);
    else
        blend_typed(*taps, points, dtype == FRL_INT8 ? FRL_INT8 : FRL_UINT8, source, channels,
                    output, pitch);
}

/* By lanes: on most CPUs that have a gather, it is no faster. */
VECTOR_INLINE vec pick(const float *source, const int32_t *offsets)
{
#define FOUR_PICKS(i) \
    source[offsets[i]], source[offsets[(i) + 1]], source[offsets[(i) + 2]], source[offsets[(i) + 3]]
#if LANES == 16
    return (vec){FOUR_PICKS(0), FOUR_PICKS(4), FOUR_PICKS(8), FOUR_PICKS(12)};
#elif LANES == 8
    return (vec){FOUR_PICKS(0), FOUR_PICKS(4)};
#else
    return (vec){FOUR_PICKS(0)};
#endif
}

static void blend_points(const struct taps *given, int64_t points, const float *source,
                         float *output)
{
    const struct taps taps = *given;

    for (int64_t point = 0; point < points; point += LANES) {
        vec sum = {0};

        for (int64_t tap = 0, at = point; tap < taps.count; tap++, at += taps.stride) {
            const vec weights = vec_load(taps.weights + at);
            const ivec values = (ivec)pick(source, taps.offsets + at);

            sum = vec_fma(weights, (vec)(values & ~((ivec)weights == INT32_MIN)), sum);
        }
        vec_store_up_to(output + point, points - point, sum);
    }
}

static void round_to_bytes(const float *input, frl_dtype dtype, uint8_t *output, int64_t count)
{
    const float least = (float)-byte_bias(dtype);

    for (int64_t at = 0; at < count; at += LANES) {
        const vec values = vec_load_up_to(input + at, count - at);
        const uvec codes = (uvec)(vec_clamp(values, least, least + UINT8_MAX) + rounder);
        uint8_t few[LANES];

        if (count - at >= LANES) {
            vec_store_bytes(output + at, codes);
        } else {
            vec_store_bytes(few, codes);
            memcpy(output + at, few, (size_t)(count - at));
        }
    }
}

/* Both are for magnitudes below 2^22. */
VECTOR_INLINE vec nearest_whole(vec x)
{
    return x + rounder - rounder;
}

VECTOR_INLINE vec round_down(vec x)
{
    const vec near = nearest_whole(x);

    return vec_if_less(x, near, near - 1, near);
}

/* A NaN becomes `low`. */
VECTOR_INLINE vec confine(vec x, float low, float high)
{
    return vec_min(vec_max(x, vec_set(low)), vec_set(high));
}

/* Aligned corners put the mirrors through the outermost pixels, not beside them. */
VECTOR_INLINE float mirror_gap(const struct sampler *sampler)
{
    return sampler->params.align_corners ? 0 : 1;
}

VECTOR_INLINE float mirror_period(const struct sampler *sampler, const struct sampled_axis *axis)
{
    return axis->size == 1 ? 1 + mirror_gap(sampler)
                           : 2 * ((float)(axis->size - 1) + mirror_gap(sampler));
}

/* In pixels, and near the image. Only reflection leaves a NaN, for a point that has no place. */
VECTOR_INLINE vec position_on(const struct sampler *sampler, const struct sampled_axis *axis,
                              vec coordinate)
{
    const double_vec exact =
        __builtin_convertvector(coordinate, double_vec) * axis->scale + axis->shift;
    const float last = (float)(axis->size - 1), period = mirror_period(sampler, axis);
    vec position = __builtin_convertvector(exact, vec);

    if (sampler->params.padding == GRID_ZEROS)
        return confine(position, -MOST_AXIS_TAPS, last + MOST_AXIS_TAPS);
    /* A point off the image takes the border's value, with no overshoot from cubic taps. */
    if (sampler->params.padding == GRID_BORDER)
        return choose(vec_abs(coordinate) <= 1, position, confine(position, 0, last));
    for (int lane = 0; lane < LANES; lane++) {
        if (fabsf(position[lane]) > period)
            position[lane] = (float)fmod(exact[lane], period);
    }
    return position;
}

/* Where the padding sends the pixels at these whole numbers. */
VECTOR_INLINE vec pad_index(const struct sampler *sampler, const struct sampled_axis *axis,
                            vec index)
{
    const float size = (float)axis->size, gap = mirror_gap(sampler),
                period = mirror_period(sampler, axis);

    if (sampler->params.padding == GRID_ZEROS)
        return index;
    if (sampler->params.padding == GRID_BORDER)
        return confine(index, 0, size - 1);
    index = vec_if_less(index, vec_set(0), -index - gap, index);
    index -= round_down(index / period) * period;
    return vec_if_less(index, vec_set(size), index, period - gap - index);
}

VECTOR_INLINE vec cubic_weights(vec distance)
{
    const float slope = -0.75F;
    const vec near = ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;

    return vec_if_less(distance, vec_set(1), near,
                       slope * (distance - 1) * (distance - 2) * (distance - 2));
}

/* One tap of LANES points. */
struct tap {
    ivec offsets, is_present;
    vec weights;
};

VECTOR_INLINE void place_axis(const struct sampler *sampler, const struct sampled_axis *axis,
                              vec coordinate, int count, struct tap *out)
{
    const vec position = position_on(sampler, axis, coordinate);
    const int before = (count - 1) / 2;
    const vec first = count == 1 ? nearest_whole(position) : round_down(position) - (float)before;

    _Pragma("GCC unroll 2") for (int i = 0; i < count; i++)
    {
        const vec place = first + (float)i, distance = vec_abs(position - place);
        const vec index = pad_index(sampler, axis, place);

        out[i].is_present = (index >= 0) & (index < (float)axis->size);
        out[i].offsets =
            __builtin_convertvector((vec)((ivec)index & out[i].is_present), ivec) * axis->stride;
        out[i].weights = count == 1   ? vec_set(1)
                         : count == 2 ? 1 - distance
                                      : cubic_weights(distance);
    }
}

VECTOR_INLINE void store_tap(const struct taps *taps, int64_t at, struct tap tap)
{
    vec_store((void *)(taps->offsets + at), (vec)tap.offsets);
    vec_store(taps->weights + at, choose(tap.is_present, tap.weights + 0.0F, vec_set(ABSENT_TAP)));
}

/* Each of a vector of points' first `made` taps becomes `count`, from the last so that it can be
 * done in place. */
VECTOR_INLINE void multiply_taps(const struct taps *taps, int64_t point, int64_t made,
                                 const struct tap *factors, int count)
{
    while (made-- > 0) {
        const vec weights = vec_load(taps->weights + made * taps->stride + point);
        const ivec offsets =
            (ivec)vec_load((const void *)(taps->offsets + made * taps->stride + point));

        _Pragma("GCC unroll 2") for (int i = 0; i < count; i++)
            store_tap(taps, (made * count + i) * taps->stride + point,
                      (struct tap){offsets + factors[i].offsets,
                                   ((ivec)weights != INT32_MIN) & factors[i].is_present,
                                   weights * factors[i].weights});
    }
}

/* Gives each of the `made` taps that the points have so far `count` along one more axis. */
VECTOR_INLINE void add_axis(struct sampler sampler, struct sampled_axis axis, int count,
                            const float *coordinates, int64_t points, struct taps taps,
                            int64_t made)
{
    int32_t places[LANES];

    for (int lane = 0; lane < LANES; lane++)
        places[lane] = lane * sampler.rank;
    for (int64_t point = 0; point < points; point += LANES) {
        struct tap factors[MOST_AXIS_TAPS];

        for (int64_t lane = points - point; lane < LANES; lane++)
            places[lane] = 0;
        place_axis(&sampler, &axis, pick(coordinates + point * sampler.rank, places), count,
                   factors);
        multiply_taps(&taps, point, made, factors, count);
    }
}

static void place_points(const struct sampler *sampler, const float *coordinates,
                         const float *gains, int64_t points, const struct taps *out)
{
    const int count = taps_per_axis(sampler);

    for (int64_t point = 0; point < points; point += LANES) {
        const vec gain = gains ? vec_load_up_to(gains + point, points - point) : vec_set(1);

        store_tap(out, point, (struct tap){{0}, ~(ivec){0}, gain});
    }
    for (int64_t i = 0, made = 1; i < sampler->rank; i++, made *= count) {
        if (count == 2)
            add_axis(*sampler, sampler->axes[i], 2, coordinates + i, points, *out, made);
        else
            add_axis(*sampler, sampler->axes[i], count, coordinates + i, points, *out, made);
    }
}

const struct sampling_kernels ISA_NAME(sampling_kernels) = {blend_pixels, blend_points,
                                                            round_to_bytes, place_points};
