/* Stockham's passes, which move between two buffers and so need no reordering at the end. */
#include "ops/signal/fft.h"

#include <math.h>
#include <string.h>

enum {
    /* A pass costs its radix for each element. Past this, a convolution costs about as much. */
    LARGEST_RADIX = 31
};

static struct phasor plus(struct phasor a, struct phasor b)
{
    return (struct phasor){a.real + b.real, a.imaginary + b.imaginary};
}

static struct phasor minus(struct phasor a, struct phasor b)
{
    return (struct phasor){a.real - b.real, a.imaginary - b.imaginary};
}

static struct phasor times(struct phasor a, struct phasor b)
{
    return (struct phasor){a.real * b.real - a.imaginary * b.imaginary,
                           a.real * b.imaginary + a.imaginary * b.real};
}

/* Times -i. */
static struct phasor quarter_turn(struct phasor a)
{
    return (struct phasor){a.imaginary, -a.real};
}

/* exp(-2 pi i k / n) for 0 <= k < n; exact at the quarter turns. */
static struct phasor unit_root(int64_t k, int64_t n)
{
    double angle = M_PI_2 * (double)(4 * k % n) / (double)n;
    struct phasor root = {cos(angle), -sin(angle)};

    for (int64_t turns = 4 * k / n; turns > 0; turns--)
        root = quarter_turn(root);
    return root;
}

/* 0 if `length` has no small factor. */
static int64_t next_radix(int64_t length)
{
    if (length % 4 == 0)
        return 4;
    for (int64_t radix = 2; radix <= LARGEST_RADIX; radix++) {
        if (length % radix == 0)
            return radix;
    }
    return 0;
}

static bool splits_fully(int64_t length)
{
    for (int64_t radix = next_radix(length); radix; radix = next_radix(length))
        length /= radix;
    return length == 1;
}

/* A pass turns `count` interleaved transforms into `radix` times as many shorter ones. */
static void pass_of_four(const struct fft *fft, int64_t count, const struct phasor *restrict from,
                         struct phasor *restrict to)
{
    int64_t part = fft->size / 4;

    for (int64_t first = 0; first < part; first += count) {
        const struct phasor *in = from + first;
        struct phasor *out = to + 4 * first;
        struct phasor twiddles[] = {fft->roots[first], fft->roots[2 * first],
                                    fft->roots[3 * first]};

        for (int64_t i = 0; i < count; i++) {
            struct phasor even_sum = plus(in[i], in[i + 2 * part]);
            struct phasor even_difference = minus(in[i], in[i + 2 * part]);
            struct phasor odd_sum = plus(in[i + part], in[i + 3 * part]);
            struct phasor odd_difference = quarter_turn(minus(in[i + part], in[i + 3 * part]));

            out[i] = plus(even_sum, odd_sum);
            out[i + count] = times(plus(even_difference, odd_difference), twiddles[0]);
            out[i + 2 * count] = times(minus(even_sum, odd_sum), twiddles[1]);
            out[i + 3 * count] = times(minus(even_difference, odd_difference), twiddles[2]);
        }
    }
}

static void pass_of_any(const struct fft *fft, int64_t radix, int64_t count,
                        const struct phasor *restrict from, struct phasor *restrict to)
{
    int64_t part = fft->size / radix;

    for (int64_t k = 0; k < radix; k++) {
        struct phasor weights[LARGEST_RADIX];

        for (int64_t j = 0; j < radix; j++)
            weights[j] = fft->roots[j * k % radix * part];
        for (int64_t first = 0; first < part; first += count) {
            struct phasor *out = to + radix * first + k * count;

            for (int64_t i = 0; i < count; i++) {
                struct phasor sum = from[first + i];

                for (int64_t j = 1; j < radix; j++)
                    sum = plus(sum, times(from[first + i + j * part], weights[j]));
                out[i] = times(sum, fft->roots[k * first]);
            }
        }
    }
}

/* Returns the one of the two buffers that has the result. */
static struct phasor *run_passes(const struct fft *fft, struct phasor *from, struct phasor *to)
{
    for (int64_t count = 1; count < fft->size;) {
        int64_t radix = next_radix(fft->size / count);
        struct phasor *spent = from;

        if (radix == 4)
            pass_of_four(fft, count, from, to);
        else
            pass_of_any(fft, radix, count, from, to);
        from = to;
        to = spent;
        count *= radix;
    }
    return from;
}

static frl_status prepare_chirp(struct region *region, struct fft *fft)
{
    struct phasor *work = NULL;
    int64_t period = 2 * fft->length;
    int64_t square = 0; /* of i, within the period, where the angle keeps its precision */
    double scale = 1 / (double)fft->size; /* of the inverse transform that ends the convolution */

    FRL_TRY(REGION_NEW(region, fft->chirp, fft->length));
    FRL_TRY(REGION_NEW(region, work, 2 * fft->size));
    for (int64_t i = 0; i < fft->length; i++) {
        fft->chirp[i] = unit_root(square, period);
        work[i] = (struct phasor){fft->chirp[i].real * scale, -fft->chirp[i].imaginary * scale};
        work[i ? fft->size - i : 0] = work[i];
        square = (square + 2 * i + 1) % period;
    }
    fft->filter = run_passes(fft, work, work + fft->size);
    return FRL_OK;
}

frl_status fft_prepare(struct region *region, int64_t length, struct fft *out)
{
    bool direct = splits_fully(length);

    *out = (struct fft){.length = length, .size = direct ? length : 1};
    while (!direct && out->size < 2 * length - 1)
        out->size *= 2;
    FRL_TRY(REGION_NEW(region, out->roots, out->size));
    for (int64_t k = 0; k < out->size; k++) {
        out->roots[k] = 2 * k <= out->size ? unit_root(k, out->size)
                                           : phasor_conjugate(out->roots[out->size - k]);
    }
    return direct ? FRL_OK : prepare_chirp(region, out);
}

struct phasor *fft_forward(const struct fft *fft, struct phasor *work)
{
    if (!fft->chirp)
        return run_passes(fft, work, work + fft->size);
    for (int64_t i = 0; i < fft->length; i++)
        work[i] = times(work[i], fft->chirp[i]);
    memset(work + fft->length, 0, (size_t)(fft->size - fft->length) * sizeof *work);
    struct phasor *result = run_passes(fft, work, work + fft->size);

    /* Between two conjugations, the forward transform is the inverse one. */
    for (int64_t i = 0; i < fft->size; i++)
        work[i] = phasor_conjugate(times(result[i], fft->filter[i]));
    result = run_passes(fft, work, work + fft->size);
    for (int64_t i = 0; i < fft->length; i++)
        result[i] = times(phasor_conjugate(result[i]), fft->chirp[i]);
    return result;
}
