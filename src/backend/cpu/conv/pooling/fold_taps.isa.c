/* Maxima and sums over a window's taps. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/conv/pooling/fold_taps.h"

enum {
    /* Enough independent folds to hide an addition. */
    MOST_VECTORS = 4
};

VECTOR_INLINE float identity_of(enum tap_fold fold)
{
    return fold == TAPS_MAXIMUM ? -INFINITY : 0;
}

VECTOR_INLINE vec fold_in(enum tap_fold fold, int64_t order, vec total, vec value)
{
    if (fold != TAPS_POWERS)
        return vec_combine(value, total, fold == TAPS_MAXIMUM);
    if (__builtin_expect(order == 2, 1))
        return vec_fma(value, value, total);
    vec power = vec_abs(value);

    for (int64_t i = 1; i < order; i++)
        power *= vec_abs(value);
    return total + power;
}

/* `lanes` is below LANES only for a single vector. */
VECTOR_INLINE void fold_vectors(const struct tap_folding *f, enum tap_fold fold, int64_t at,
                                float *output, int vectors, int64_t lanes)
{
    vec totals[MOST_VECTORS];

    UNROLLED
    for (int v = 0; v < vectors; v++)
        totals[v] = vec_set(identity_of(fold));
    for (int64_t layer = 0; layer < f->layers.count; layer++, at += f->layers.stride) {
        for (int64_t tap = 0, i = at; tap < f->taps.count; tap++, i += f->taps.stride) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                totals[v] = fold_in(fold, f->order, totals[v],
                                    vec_load_up_to(f->input + i + v * LANES, lanes));
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++)
        vec_store_up_to(output + v * LANES, lanes, totals[v]);
}

/* For a single element whose taps are adjacent. */
VECTOR_INLINE float fold_line(const struct tap_folding *f, enum tap_fold fold, const float *line)
{
    const int64_t count = f->taps.count;
    vec total = vec_set(identity_of(fold));

    for (int64_t i = 0; i < count; i += LANES)
        total = fold_in(
            fold, f->order, total,
            vec_fill_from(vec_load_up_to(line + i, count - i), count - i, identity_of(fold)));
    return vec_reduce(total, fold == TAPS_MAXIMUM);
}

VECTOR_INLINE void fold_runs(const struct tap_folding *f, enum tap_fold fold)
{
    const bool is_line =
        f->length == 1 && f->layers.count == 1 && f->taps.stride == 1 && f->taps.count >= LANES;

    for (int64_t run = 0; run < f->runs.count; run++) {
        const int64_t at = run * f->runs.stride;
        float *output = f->output + run * f->output_stride;
        int64_t i = 0;

        if (is_line) {
            *output = fold_line(f, fold, f->input + at);
            continue;
        }
        for (; i + MOST_VECTORS * LANES <= f->length; i += MOST_VECTORS * LANES)
            fold_vectors(f, fold, at + i, output + i, MOST_VECTORS, LANES);
        /* The last vector overlaps the one before. */
        for (; i < f->length && f->length >= LANES; i += LANES) {
            const int64_t first = min64(i, f->length - LANES);

            fold_vectors(f, fold, at + first, output + first, 1, LANES);
        }
        if (f->length > 0 && f->length < LANES)
            fold_vectors(f, fold, at, output, 1, f->length);
    }
}

static void fold(const struct tap_folding *folding)
{
    /* A copy, which the stores cannot alias. */
    const struct tap_folding f = *folding;

    if (f.fold == TAPS_MAXIMUM)
        fold_runs(&f, TAPS_MAXIMUM);
    else if (f.fold == TAPS_SUM)
        fold_runs(&f, TAPS_SUM);
    else
        fold_runs(&f, TAPS_POWERS);
}

/* Of two vectors that overlap by an element, so as not to read past the last that is wanted. */
#if LANES == 16
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 17, 19, 21, 23, 25, 27, 29, 31
#elif LANES == 8
#define EVEN_LANES 0, 2, 4, 6, 9, 11, 13, 15
#else
#define EVEN_LANES 0, 2, 5, 7
#endif

static void thin_out(const float *input, struct repetition rows, int64_t step, float *output,
                     int64_t count)
{
    for (int64_t row = 0; row < rows.count; row++, output += count) {
        const float *line = input + row * rows.stride;
        const bool is_halved = step == 2 && count >= LANES;

        for (int64_t i = 0; is_halved && i < count; i += LANES) {
            const int64_t first = min64(i, count - LANES);

            vec_store(output + first,
                      __builtin_shufflevector(vec_load(line + 2 * first),
                                              vec_load(line + 2 * first + LANES - 1), EVEN_LANES));
        }
        for (int64_t i = 0; !is_halved && i < count; i++)
            output[i] = line[i * step];
    }
}

static void finish(float *data, struct repetition rows, int64_t count, float divisor, int64_t order)
{
    for (int64_t row = 0; row < rows.count; row++) {
        float *line = data + row * rows.stride;

        for (int64_t i = 0; order <= 2 && i < count; i += LANES) {
            const vec total = vec_load_up_to(line + i, count - i);

            vec_store_up_to(line + i, count - i, (order == 2 ? vec_sqrt(total) : total) / divisor);
        }
        for (int64_t i = 0; order > 2 && i < count; i++)
            line[i] = powf(line[i], 1 / (float)order) / divisor;
    }
}

static void search(const struct maximum_search *arguments)
{
    const struct maximum_search s = *arguments;

    for (int64_t c = 0; c < s.channels; c += LANES) {
        vec largest = vec_set(-INFINITY);
        ivec chosen = (ivec){0} - 1;

        /* Backwards, so that the first of equals stays. */
        for (int64_t tap = s.tap_count; tap-- > 0;) {
            const vec value = vec_load_up_to(s.input + s.taps[tap].at + c, s.channels - c);
            const ivec wins = value >= largest;

            chosen = (chosen & ~wins) | (s.taps[tap].index & wins);
            largest = (vec)(((ivec)largest & ~wins) | ((ivec)value & wins));
        }
        vec_store_up_to(s.output + c, s.channels - c, largest);
        for (int64_t lane = 0; lane < min64(LANES, s.channels - c); lane++)
            s.indices[c + lane] =
                chosen[lane] < 0 ? -1 : s.first_index + (c + lane) * s.channel_size + chosen[lane];
    }
}

/* The usual exponents are made of square roots. */
static void scale_response(const struct response_scaling *scaling)
{
    const struct response_scaling s = *scaling;

    for (int64_t i = 0; i < s.count; i += LANES) {
        const int64_t left = s.count - i;
        vec power = vec_fma(vec_load_up_to(s.output + i, left), vec_set(s.gain), vec_set(s.bias));

        if (s.exponent == 0.75F) {
            const vec root = vec_sqrt(power);

            power = root * vec_sqrt(root);
        } else if (s.exponent == 0.5F) {
            power = vec_sqrt(power);
        } else {
            for (int lane = 0; s.exponent != 1 && lane < LANES; lane++)
                power[lane] = powf(power[lane], s.exponent);
        }
        vec_store_up_to(s.output + i, left, vec_load_up_to(s.input + i, left) / power);
    }
}

const struct fold_taps_kernels ISA_NAME(fold_taps_kernels) = {fold, thin_out, finish, search,
                                                              scale_response};
