/* Products of one vector and a matrix that is used too briefly to be worth packing. */
#include "backend/cpu/kernels/isa/vector.h"

/* Sums that are formed side by side, so that their additions overlap. */
enum {
    PRODUCT_SUMS = 4
};

VECTOR_INLINE void dot_some_rows(const struct strided_rows *rows, int64_t first, int count,
                                 const float *vector, float *products)
{
    const float *data = rows->data + first * rows->stride;
    vec sums[PRODUCT_SUMS] = {0};

    for (int64_t i = 0, left = rows->length; left > 0; i += LANES, left -= LANES) {
        const vec factor = vec_load_up_to(vector + i, left);

        UNROLLED
        for (int j = 0; j < count; j++)
            sums[j] = vec_fma(vec_load_up_to(data + j * rows->stride + i, left), factor, sums[j]);
    }
    UNROLLED
    for (int j = 0; j < count; j++)
        products[first + j] = vec_reduce(sums[j], false);
}

static void dot_rows(const struct strided_rows *rows, const float *vector, float *products)
{
    int64_t row = 0;

    for (; row + PRODUCT_SUMS <= rows->count; row += PRODUCT_SUMS)
        dot_some_rows(rows, row, PRODUCT_SUMS, vector, products);
    for (; row < rows->count; row++)
        dot_some_rows(rows, row, 1, vector, products);
}

/* `count` vectors from `column` on, of which the last may be short. */
VECTOR_INLINE void weigh_some_columns(const struct strided_rows *rows, int64_t column, int count,
                                      const float *weights, float *sum)
{
    const int64_t left = count == 1 ? rows->length - column : LANES;
    vec sums[PRODUCT_SUMS] = {0};

    for (int64_t row = 0; row < rows->count; row++) {
        const float *data = rows->data + row * rows->stride + column;

        UNROLLED
        for (int j = 0; j < count; j++)
            sums[j] =
                vec_fma(vec_load_up_to(data + j * LANES, left), vec_set(weights[row]), sums[j]);
    }
    UNROLLED
    for (int j = 0; j < count; j++)
        vec_store_up_to(sum + column + j * LANES, left, sums[j]);
}

static void weigh_rows(const struct strided_rows *rows, const float *weights, float *sum)
{
    int64_t column = 0;

    for (; column + PRODUCT_SUMS * LANES <= rows->length; column += PRODUCT_SUMS * LANES)
        weigh_some_columns(rows, column, PRODUCT_SUMS, weights, sum);
    for (; column < rows->length; column += LANES)
        weigh_some_columns(rows, column, 1, weights, sum);
}
