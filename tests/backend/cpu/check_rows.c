/* Softmax and layer normalization. */
#include "checker.h"

static double logit_at(const struct softmax_row *row, int64_t i)
{
    return (double)row->input[i] * row->scale + (row->mask ? row->mask[i] : 0);
}

void check_softmax_row(const struct cpu_kernels *kernels, bool typical)
{
    int64_t length = typical ? 128 : draw(1, 150);
    float *mask = guarded_or_null(length);
    struct softmax_row row = {guarded(length),    mask,      guarded(length), length,
                              (float)draw(1, 20), draw(0, 1)};
    double sum = 0;

    for (int64_t i = 0, share = typical ? 0 : draw(0, 4); mask && i < length; i++)
        mask[i] = draw(0, 3) < share ? -INFINITY : mask[i];
    MEASURE((double)length, kernels->softmax_row(&row));
    for (int64_t i = 0; i < length; i++)
        sum += exp(logit_at(&row, i));
    for (int64_t i = 0; i < length; i++) {
        double expected = sum == 0 && row.zero_nan ? 0 : exp(logit_at(&row, i)) / sum;

        expect(row.output[i], expected, 1e-5 * expected);
    }
}

static double term_at(const struct layer_norm_row *row, int64_t i)
{
    return row->input[i] + (row->residual ? row->residual[i] : 0);
}

void check_layer_norm_row(const struct cpu_kernels *kernels, bool typical)
{
    int64_t length = typical ? 768 : draw(1, 200);
    float *input = guarded(length);
    struct layer_norm_row row = {input,
                                 guarded_or_null(length),
                                 guarded_or_null(length),
                                 guarded_or_null(length),
                                 guarded(length),
                                 length,
                                 1e-3F};
    /* Far from zero, a variance from the mean of squares would have no digits left. */
    float offset = draw(0, 1) ? 300 : 0;
    double mean = 0, variance = 0;

    for (int64_t i = 0; i < length; i++) {
        input[i] += offset;
        mean += term_at(&row, i) / (double)length;
    }
    MEASURE((double)length, kernels->layer_norm_row(&row));
    for (int64_t i = 0; i < length; i++)
        variance += pow(term_at(&row, i) - mean, 2) / (double)length;
    double factor = 1 / sqrt(variance + row.epsilon);
    for (int64_t i = 0; i < length; i++) {
        double scaled = (term_at(&row, i) - mean) * factor * (row.scale ? row.scale[i] : 1);

        expect(row.output[i], scaled + (row.bias ? row.bias[i] : 0),
               1e-6 + 3e-7 * factor * (offset + 1));
    }
}
