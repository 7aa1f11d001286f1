/* Measuring and rescaling lines. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/kernels/math.h"
#include "backend/cpu/reduce/norm.h"
#include "backend/cpu/reduce/totals.h"

/* The sums of the distances from a center, and of their squares. */
struct deviations {
    vec sum, squares;
};

/* Of `count` vectors that are `step` apart. */
VECTOR_INLINE struct deviations deviate(const float *data, int64_t count, int64_t step,
                                        int64_t available, vec center)
{
    vec sums[TOGETHER] = {0}, squares[TOGETHER] = {0}, x[TOGETHER];
    int64_t i = 0;

    for (; i + TOGETHER <= count; i += TOGETHER) {
        EACH(TOGETHER, x[j] = vec_load_up_to(data + (i + j) * step, available) - center);
        EACH(TOGETHER, sums[j] += x[j]);
        EACH(TOGETHER, squares[j] = vec_fma(x[j], x[j], squares[j]));
    }
    for (; i < count; i++) {
        x[0] = vec_load_up_to(data + i * step, available) - center;
        sums[0] += x[0];
        squares[0] = vec_fma(x[0], x[0], squares[0]);
    }
    return (struct deviations){(sums[0] + sums[1]) + (sums[2] + sums[3]),
                               (squares[0] + squares[1]) + (squares[2] + squares[3])};
}

VECTOR_INLINE struct moments moments_of(double count, double center, double sum, double squares)
{
    const double total = count * center + sum;

    return (struct moments){total, center == 0 ? squares : squares + center * (total + sum)};
}

static void measure_rows(struct lines lines, const float *input, const float *centers,
                         struct moments *out)
{
    const int64_t whole = lines.length / LANES, rest = lines.length % LANES;

    for (int64_t row = 0; row < lines.count; row++, input += lines.length) {
        struct deviations found = deviate(input, whole, LANES, LANES, vec_set(centers[row]));

        if (rest) {
            const vec x =
                vec_fill_from(vec_load_up_to(input + whole * LANES, rest) - centers[row], rest, 0);

            found = (struct deviations){found.sum + x, vec_fma(x, x, found.squares)};
        }
        out[row] = moments_of((double)lines.length, centers[row], vec_reduce(found.sum, false),
                              vec_reduce(found.squares, false));
    }
}

static void measure_columns(struct lines lines, const float *input, const float *centers,
                            struct moments *out)
{
    for (int64_t i = 0, left = lines.count; left > 0; i += LANES, left -= LANES) {
        const vec center = vec_load_up_to(centers + i, left);
        const struct deviations found =
            left >= LANES ? deviate(input + i, lines.length, lines.step, LANES, center)
                          : deviate(input + i, lines.length, lines.step, left, center);

        for (int lane = 0; lane < min64(left, LANES); lane++)
            out[i + lane] = moments_of((double)lines.length, center[lane], found.sum[lane],
                                       found.squares[lane]);
    }
}

/* Two passes while the lines are in cache: squares about zero would lose the variance in float32.
 */
static void measure(struct lines lines, const float *input, bool uncentered, struct moments *out)
{
    const float share = 1 / (float)lines.length;
    float centers[MOST_LINES];

    if (!uncentered)
        ISA_NAME(total_kernels).float32(TOTAL_SUM, lines, input, centers);
    for (int64_t i = 0; i < lines.count; i++)
        centers[i] = uncentered ? 0 : centers[i] * share;
    if (lines.step == 1)
        measure_rows(lines, input, centers, out);
    else
        measure_columns(lines, input, centers, out);
    for (int64_t i = 0; uncentered && i < lines.count; i++)
        out[i].sum = 0;
}

/* Where a row of each operand starts, and its first element in every lane. */
struct rescaled_row {
    const float *input, *mean, *factor, *scale, *bias;
    float *output;
    vec first_mean, first_factor, first_scale, first_bias;
};

enum repeats {
    MEAN_REPEATS = 1,
    SCALE_REPEATS = 2,
    BIAS_REPEATS = 4
};

VECTOR_INLINE void rescale_vector(const struct rescaled_row *row, int64_t i, int64_t left,
                                  int repeats)
{
    const bool by_row = repeats & MEAN_REPEATS;
    const vec mean = by_row ? row->first_mean : vec_load_up_to(row->mean + i, left);
    const vec factor = by_row ? row->first_factor : vec_load_up_to(row->factor + i, left);
    const vec scale =
        repeats & SCALE_REPEATS ? row->first_scale : vec_load_up_to(row->scale + i, left);
    const vec bias = repeats & BIAS_REPEATS ? row->first_bias : vec_load_up_to(row->bias + i, left);

    vec_store_up_to(row->output + i, left,
                    vec_fma((vec_load_up_to(row->input + i, left) - mean) * factor, scale, bias));
}

VECTOR_INLINE void rescale_rows(const struct rescaling *arguments, int repeats)
{
    const struct rescaling all = *arguments;
    const int64_t whole = all.columns & -LANES;

    for (int64_t index = 0; index < all.rows; index++) {
        struct rescaled_row row = {
            all.input + index * all.columns,         all.mean.data + index * all.mean.stride,
            all.factors + index * all.mean.stride,   all.scale.data + index * all.scale.stride,
            all.bias.data + index * all.bias.stride, all.output + index * all.columns};

        row.first_mean = vec_set(*row.mean);
        row.first_factor = vec_set(*row.factor);
        row.first_scale = vec_set(*row.scale);
        row.first_bias = vec_set(*row.bias);
        for (int64_t i = 0; i < whole; i += LANES)
            rescale_vector(&row, i, LANES, repeats);
        if (whole < all.columns)
            rescale_vector(&row, whole, all.columns & (LANES - 1), repeats);
    }
}

static void rescale(const struct rescaling *rescaling)
{
    const int repeats = rescaling->mean.repeats * MEAN_REPEATS |
                        rescaling->scale.repeats * SCALE_REPEATS |
                        rescaling->bias.repeats * BIAS_REPEATS;

    UNROLLED
    for (int each = 0; each <= (MEAN_REPEATS | SCALE_REPEATS | BIAS_REPEATS); each++) {
        if (each == repeats)
            rescale_rows(rescaling, each);
    }
}

static void multiply(struct lines lines, const float *restrict input, const double *factors,
                     float *restrict output)
{
    for (int64_t row = 0; lines.step == 1 && row < lines.count; row++) {
        for (int64_t i = row * lines.length; i < (row + 1) * lines.length; i++)
            output[i] = (float)(input[i] * factors[row]);
    }
    for (int64_t row = 0; lines.step > 1 && row < lines.length; row++) {
        for (int64_t i = 0; i < lines.count; i++)
            output[row * lines.step + i] = (float)(input[row * lines.step + i] * factors[i]);
    }
}

const struct norm_kernels ISA_NAME(norm_kernels) = {measure, rescale, multiply};
