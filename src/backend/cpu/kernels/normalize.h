/* Softmax along rows, with a scale and a mask. */
#include "backend/cpu/kernels/math.h"

/* Each of these takes `count` rows together, for `left` lanes from element `i` on. */

VECTOR_INLINE void store_logits(const struct softmax_rows *rows, int count, int64_t i, int64_t left,
                                vec *largest)
{
    vec x[TOGETHER];

    EACH(count, x[j] = vec_load_up_to(rows->input + j * rows->length + i, left) * rows->scale);
    if (rows->mask)
        EACH(count, x[j] += vec_load_up_to(rows->mask + j * rows->mask_stride + i, left));
    EACH(count, vec_store_up_to(rows->output + j * rows->length + i, left, x[j]));
    EACH(count, largest[j] = vec_max(vec_fill_from(x[j], left, -INFINITY), largest[j]));
}

/* The product with log2(e) rounds more for a lower logit, whose weight is that much less. */
VECTOR_INLINE void store_weights(const struct softmax_rows *rows, int count, int64_t i,
                                 int64_t left, const vec *largest, vec *sums)
{
    vec x[TOGETHER];

    EACH(count, x[j] = vec_load_up_to(rows->output + j * rows->length + i, left) - largest[j]);
    EACH(count, x[j] = vec_max(vec_set(-127), x[j] * (float)M_LOG2E));
    exp2_together(x, count);
    EACH(count, vec_store_up_to(rows->output + j * rows->length + i, left, x[j]));
    EACH(count, sums[j] += vec_fill_from(x[j], left, 0));
}

VECTOR_INLINE void softmax_together(const struct softmax_rows *rows, int count)
{
    const int64_t whole = rows->length & -LANES;
    vec largest[TOGETHER], sums[TOGETHER] = {0};
    float factors[TOGETHER];

    EACH(count, largest[j] = vec_set(-INFINITY));
    for (int64_t i = 0; i < whole; i += LANES)
        store_logits(rows, count, i, LANES, largest);
    if (whole < rows->length)
        store_logits(rows, count, whole, rows->length & (LANES - 1), largest);
    EACH(count, largest[j] = vec_set(vec_reduce(largest[j], true)));
    for (int64_t i = 0; i < whole; i += LANES)
        store_weights(rows, count, i, LANES, largest, sums);
    if (whole < rows->length)
        store_weights(rows, count, whole, rows->length & (LANES - 1), largest, sums);
    EACH(count, factors[j] = 1 / vec_reduce(sums[j], false));
    for (int j = 0; j < count; j++) {
        float *row = rows->output + j * rows->length;

        if (rows->zero_nan && isnan(factors[j])) {
            memset(row, 0, (size_t)rows->length * sizeof *row);
            factors[j] = 0;
        }
        if (rows->factors)
            rows->factors[j] = factors[j];
        for (int64_t i = 0, left = rows->length; !rows->factors && left > 0;
             i += LANES, left -= LANES)
            vec_store_up_to(row + i, left, vec_load_up_to(row + i, left) * factors[j]);
    }
}

static void softmax_rows(const struct softmax_rows *arguments)
{
    struct softmax_rows rows = *arguments;

    while (rows.count > 0) {
        const int count = rows.count >= TOGETHER ? TOGETHER : 1;

        if (count == TOGETHER)
            softmax_together(&rows, TOGETHER);
        else
            softmax_together(&rows, 1);
        rows.count -= count;
        rows.input += count * rows.length;
        rows.output += count * rows.length;
        rows.mask = rows.mask ? rows.mask + count * rows.mask_stride : NULL;
        rows.factors = rows.factors ? rows.factors + count : NULL;
    }
}
