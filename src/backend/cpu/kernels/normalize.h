/* Softmax and layer normalization of one row. */
#include "backend/cpu/kernels/math.h"

static void softmax_row(const struct softmax_row *arguments)
{
    const struct softmax_row row = *arguments;
    vec largest = vec_set(-INFINITY);
    vec sums = vec_set(0);

    for (int64_t i = 0, left = row.length; left > 0; i += LANES, left -= LANES) {
        vec logit = vec_load_up_to(row.input + i, left) * row.scale;

        if (row.mask)
            logit += vec_load_up_to(row.mask + i, left);
        vec_store_up_to(row.output + i, left, logit);
        largest = vec_max(vec_fill_from(logit, left, -INFINITY), largest);
    }
    float shift = vec_reduce(largest, true);
    for (int64_t i = 0, left = row.length; left > 0; i += LANES, left -= LANES) {
        vec weight = vec_exp(vec_load_up_to(row.output + i, left) - shift);

        vec_store_up_to(row.output + i, left, weight);
        sums += vec_fill_from(weight, left, 0);
    }
    float factor = 1 / vec_reduce(sums, false);
    if (row.zero_nan && isnan(factor)) {
        memset(row.output, 0, (size_t)row.length * sizeof(float));
        return;
    }
    for (int64_t i = 0, left = row.length; left > 0; i += LANES, left -= LANES)
        vec_store_up_to(row.output + i, left, vec_load_up_to(row.output + i, left) * factor);
}

/* Each part sums every fourth vector, so that the additions overlap. */
enum {
    NORM_PARTS = 4
};

/* The sum of the elements, or of their squared distances from `mean`. */
VECTOR_INLINE float row_sum(const float *data, int64_t length, bool squared, float mean)
{
    vec sums[NORM_PARTS] = {0};
    int64_t i = 0;

    for (; i + NORM_PARTS * LANES <= length; i += NORM_PARTS * LANES) {
        UNROLLED
        for (int part = 0; part < NORM_PARTS; part++) {
            vec x = vec_load(data + i + part * LANES) - mean;

            sums[part] = squared ? vec_fma(x, x, sums[part]) : sums[part] + x;
        }
    }
    for (; i < length; i += LANES) {
        vec x = vec_fill_from(vec_load_up_to(data + i, length - i) - mean, length - i, 0);

        sums[0] = squared ? vec_fma(x, x, sums[0]) : sums[0] + x;
    }
    return vec_reduce((sums[0] + sums[1]) + (sums[2] + sums[3]), false);
}

/* The variance takes a pass of its own: the mean of squares would cancel when the mean is large. */
static void layer_norm_row(const struct layer_norm_row *arguments)
{
    const struct layer_norm_row row = *arguments;
    const float *input = row.residual ? row.output : row.input;

    for (int64_t i = 0, left = row.length; row.residual && left > 0; i += LANES, left -= LANES)
        vec_store_up_to(row.output + i, left,
                        vec_load_up_to(row.input + i, left) +
                            vec_load_up_to(row.residual + i, left));
    float mean = row_sum(input, row.length, false, 0) / (float)row.length;
    float variance = row_sum(input, row.length, true, mean) / (float)row.length;
    float factor = 1 / sqrtf(variance + row.epsilon);

    for (int64_t i = 0, left = row.length; left > 0; i += LANES, left -= LANES) {
        vec value = (vec_load_up_to(input + i, left) - mean) * factor;

        if (row.scale)
            value *= vec_load_up_to(row.scale + i, left);
        if (row.bias)
            value += vec_load_up_to(row.bias + i, left);
        vec_store_up_to(row.output + i, left, value);
    }
}
