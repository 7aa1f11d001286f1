/* Softmax, its logarithm, and the logarithm of a sum of exponentials, along rows or columns. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/kernels/math.h"
#include "backend/cpu/reduce/softmax.h"
#include "backend/cpu/reduce/totals.h"
#include "ops/math/exponential.h"

enum {
    /* So many terms are summed in float32 before they join a total in double. */
    TERMS_IN_A_SUM = 64,
    /* Shorter rows are turned into columns, so many at a time. */
    SHORTEST_ROW = LANES > 8 ? 2 * LANES : 16,
    TRANSPOSED_ROWS = 64
};

/* Of e^(x - largest). For a logarithm, the terms that are exactly 1 are counted apart from the
 * rest, so that a sum near 1 keeps its digits. */
struct exponential_sums {
    float largest[MOST_LINES];
    double ones[MOST_LINES], rest[MOST_LINES];
};

struct lane_sums {
    vec ones, rest;
};

/* `count` vectors that are `step` apart. The terms also go to `output`; or if there is none, they
 * are for a logarithm. */
VECTOR_INLINE void add_terms(const float *input, float *output, int count, int64_t step,
                             int64_t available, vec largest, struct lane_sums *sums)
{
    vec x[TOGETHER];
    ivec is_one[TOGETHER];

    EACH(count, x[j] = vec_load_up_to(input + j * step, available) - largest);
    EACH(count, x[j] = vec_fill_from(x[j], available, -INFINITY));
    EACH(count, is_one[j] = x[j] == 0);
    EACH(count, x[j] = vec_max(vec_set(-127), x[j] * (float)M_LOG2E));
    exp2_together(x, count);
    if (output) {
        EACH(count, vec_store_up_to(output + j * step, available, x[j]));
    } else {
        EACH(count, x[j] = (vec)((ivec)x[j] & ~is_one[j]));
        EACH(count, sums->ones += (vec)(is_one[j] & (ivec)vec_set(1)));
    }
    EACH(count, sums->rest += x[j]);
}

VECTOR_INLINE struct lane_sums sum_terms(const float *input, float *output, int64_t count,
                                         int64_t step, int64_t available, vec largest)
{
    struct lane_sums sums = {0};
    int64_t i = 0;

    for (; output && available >= LANES && i + TOGETHER <= count; i += TOGETHER)
        add_terms(input + i * step, output + i * step, TOGETHER, step, LANES, largest, &sums);
    for (; available >= LANES && i + TOGETHER <= count; i += TOGETHER)
        add_terms(input + i * step, NULL, TOGETHER, step, LANES, largest, &sums);
    for (; i < count; i++)
        add_terms(input + i * step, output ? output + i * step : NULL, 1, step, available, largest,
                  &sums);
    return sums;
}

static void sum_rows(struct lines lines, const float *input, float *output,
                     struct exponential_sums *sums)
{
    for (int64_t row = 0, at = 0; row < lines.count; row++) {
        for (int64_t left = lines.length; left > 0;) {
            const int64_t vectors = clamp64(left / LANES, 1, TERMS_IN_A_SUM);
            const int64_t taken = min64(left, vectors * LANES);
            const struct lane_sums part =
                sum_terms(input + at, output ? output + at : NULL, vectors, LANES, left,
                          vec_set(sums->largest[row]));

            sums->ones[row] += vec_reduce(part.ones, false);
            sums->rest[row] += vec_reduce(part.rest, false);
            at += taken;
            left -= taken;
        }
    }
}

static void sum_columns(struct lines lines, const float *input, float *output,
                        struct exponential_sums *sums)
{
    for (int64_t row = 0; row < lines.length; row += TERMS_IN_A_SUM) {
        for (int64_t i = 0, left = lines.count; left > 0; i += LANES, left -= LANES) {
            const int64_t at = row * lines.step + i;
            const struct lane_sums part = sum_terms(
                input + at, output ? output + at : NULL, min64(lines.length - row, TERMS_IN_A_SUM),
                lines.step, left, vec_load_up_to(sums->largest + i, left));

            /* There is room for whole vectors. */
            for (int lane = 0; lane < LANES; lane++) {
                sums->ones[i + lane] += part.ones[lane];
                sums->rest[i + lane] += part.rest[lane];
            }
        }
    }
}

static void sum_exponentials(struct lines lines, const float *input, float *output,
                             struct exponential_sums *sums)
{
    const size_t bytes = (size_t)round_up(lines.count, LANES) * sizeof(double);

    ISA_NAME(total_kernels).float32(TOTAL_MAXIMUM, lines, input, sums->largest);
    memset(sums->ones, 0, bytes);
    memset(sums->rest, 0, bytes);
    if (lines.step == 1)
        sum_rows(lines, input, output, sums);
    else
        sum_columns(lines, input, output, sums);
}

static float logarithm_of(const struct exponential_sums *sums, int64_t line)
{
    return log1pf((float)(sums->ones[line] - 1 + sums->rest[line]));
}

/* The last pass: x - largest - divisor for the logarithm, and else the terms times `divisor`. */
VECTOR_INLINE void divide(struct lines lines, const float *input, float *output,
                          const float *largest, const float *divisors, bool logarithm)
{
    const bool in_rows = lines.step == 1;
    const int64_t rows = in_rows ? lines.count : lines.length;
    const int64_t columns = in_rows ? lines.length : lines.count;

    for (int64_t row = 0; row < rows; row++) {
        const int64_t at = row * (in_rows ? lines.length : lines.step);

        for (int64_t i = 0, left = columns; left > 0; i += LANES, left -= LANES) {
            const vec shift = in_rows ? vec_set(largest[row]) : vec_load_up_to(largest + i, left);
            const vec by = in_rows ? vec_set(divisors[row]) : vec_load_up_to(divisors + i, left);
            const vec x = vec_load_up_to((logarithm ? input : output) + at + i, left);

            vec_store_up_to(output + at + i, left, logarithm ? x - shift - by : x * by);
        }
    }
}

static void softmax_as_they_lie(struct lines lines, const float *input, float *output,
                                bool logarithm)
{
    struct exponential_sums sums;
    float divisors[MOST_LINES];

    sum_exponentials(lines, input, logarithm ? NULL : output, &sums);
    if (logarithm) {
        for (int64_t i = 0; i < lines.count; i++)
            divisors[i] = logarithm_of(&sums, i);
        divide(lines, input, output, sums.largest, divisors, true);
    } else {
        for (int64_t i = 0; i < lines.count; i++)
            divisors[i] = 1 / (float)(sums.ones[i] + sums.rest[i]);
        divide(lines, input, output, sums.largest, divisors, false);
    }
}

static void softmax(struct lines lines, const float *input, float *output, bool logarithm)
{
    float transposed[SHORTEST_ROW * TRANSPOSED_ROWS];

    if (lines.step > 1 || lines.length >= SHORTEST_ROW) {
        softmax_as_they_lie(lines, input, output, logarithm);
        return;
    }
    for (int64_t first = 0; first < lines.count; first += TRANSPOSED_ROWS) {
        const int64_t count = min64(lines.count - first, TRANSPOSED_ROWS);

        for (int64_t i = 0; i < lines.length; i++) {
            for (int64_t row = 0; row < count; row++)
                transposed[i * TRANSPOSED_ROWS + row] = input[(first + row) * lines.length + i];
        }
        softmax_as_they_lie((struct lines){count, lines.length, TRANSPOSED_ROWS}, transposed,
                            transposed, logarithm);
        for (int64_t i = 0; i < lines.length; i++) {
            for (int64_t row = 0; row < count; row++)
                output[(first + row) * lines.length + i] = transposed[i * TRANSPOSED_ROWS + row];
        }
    }
}

static void log_sum_exp(struct lines lines, const float *input, float *totals)
{
    struct exponential_sums sums;

    sum_exponentials(lines, input, NULL, &sums);
    for (int64_t i = 0; i < lines.count; i++)
        totals[i] = sums.largest[i] + (isfinite(sums.largest[i]) ? logarithm_of(&sums, i) : 0);
}

/* In memory order, for the element `at` of each `line`. The compiler vectorizes the inner loops. */
#define EACH_DOUBLE(lines, statement)                                                         \
    do {                                                                                      \
        for (int64_t line = 0; (lines).step == 1 && line < (lines).count; line++) {           \
            for (int64_t at = line * (lines).length; at < (line + 1) * (lines).length; at++)  \
                (statement);                                                                  \
        }                                                                                     \
        for (int64_t i = 0; (lines).step > 1 && i < (lines).length; i++) {                    \
            for (int64_t line = 0, at = i * (lines).step; line < (lines).count; line++, at++) \
                (statement);                                                                  \
        }                                                                                     \
    } while (0)

static void softmax_of_doubles(struct lines lines, const double *restrict input,
                               double *restrict output, bool logarithm)
{
    double largest[MOST_LINES], sums[MOST_LINES], ones[MOST_LINES];

    ISA_NAME(total_kernels).float64(TOTAL_MAXIMUM, lines, input, largest);
    EACH_DOUBLE(lines, output[at] = decay(input[at] - largest[line]));
    if (logarithm) {
        memset(ones, 0, (size_t)lines.count * sizeof *ones);
        EACH_DOUBLE(lines, ones[line] += output[at] == 1);
        EACH_DOUBLE(lines, output[at] -= output[at] == 1);
    }
    ISA_NAME(total_kernels).float64(TOTAL_SUM, lines, output, sums);
    for (int64_t line = 0; line < lines.count; line++)
        sums[line] = logarithm ? log1p(ones[line] - 1 + sums[line]) : 1 / sums[line];
    if (logarithm)
        EACH_DOUBLE(lines, output[at] = input[at] - largest[line] - sums[line]);
    else
        EACH_DOUBLE(lines, output[at] *= sums[line]);
}

static void log_sum_exp_of_doubles(struct lines lines, const double *input, double *totals)
{
    double largest[MOST_LINES], ones[MOST_LINES], rest[MOST_LINES];

    ISA_NAME(total_kernels).float64(TOTAL_MAXIMUM, lines, input, largest);
    for (int64_t line = 0; line < lines.count; line++)
        ones[line] = rest[line] = 0;
    EACH_DOUBLE(lines, *(input[at] == largest[line] ? &ones[line] : &rest[line]) +=
                       exp(input[at] - largest[line]));
    for (int64_t line = 0; line < lines.count; line++)
        totals[line] =
            largest[line] + (isfinite(largest[line]) ? log1p(ones[line] - 1 + rest[line]) : 0);
}

const struct softmax_kernels ISA_NAME(softmax_kernels) = {softmax, softmax_of_doubles, log_sum_exp,
                                                          log_sum_exp_of_doubles};
