/* Det, by Gaussian elimination with partial pivoting. */
#include <math.h>

#include "ops/op.h"

static frl_status det_shape(const struct op_call *call)
{
    const struct view *input = &call->inputs[0];
    int rank = input->shape.rank;

    OP_CHECK(rank >= 2 && input->shape.dims[rank - 1] == input->shape.dims[rank - 2],
             "the input must hold square matrices, not %s", shape_format(&input->shape).text);
    call->outputs[0].dtype = input->dtype;
    return shape_from_dims(input->shape.dims, (size_t)rank - 2, &call->outputs[0].shape);
}

/* Moves the row with the largest entry in `column` up to the diagonal. Returns whether one moved.
 */
static bool raise_pivot(double *matrix, int64_t n, int64_t column)
{
    int64_t best = column;

    for (int64_t row = column + 1; row < n; row++) {
        double entry = matrix[row * n + column];

        if (fabs(entry) > fabs(matrix[best * n + column]) || isnan(entry))
            best = row;
    }
    for (int64_t i = column; i < n; i++) {
        double held = matrix[column * n + i];

        matrix[column * n + i] = matrix[best * n + i];
        matrix[best * n + i] = held;
    }
    return best != column;
}

static void subtract_multiple(double *restrict row, const double *restrict other, double factor,
                              int64_t count)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        row[i] -= factor * other[i];
}

/* Overwrites the matrix. The product's exponent is kept apart, so only the result can overflow. */
static double determinant(double *matrix, int64_t n)
{
    double fraction = 1;
    int64_t exponent = 0;

    for (int64_t column = 0; column < n; column++) {
        const double *pivot_row = matrix + column * n;
        bool swapped = raise_pivot(matrix, n, column);
        double pivot = pivot_row[column];
        int shift = 0;

        fraction = frexp(fraction * (swapped ? -pivot : pivot), &shift);
        exponent += isfinite(fraction) ? shift : 0;
        for (int64_t row = column + 1; row < n && pivot != 0; row++)
            subtract_multiple(matrix + row * n + column + 1, pivot_row + column + 1,
                              matrix[row * n + column] / pivot, n - column - 1);
    }
    return ldexp(fraction, (int)clamp64(exponent, INT16_MIN, INT16_MAX));
}

static frl_status det_run(const struct op_call *call)
{
    const struct view *input = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    const int64_t n = input->shape.dims[input->shape.rank - 1];
    const int64_t bytes = n * n * (int64_t)frl_dtype_size(input->dtype);
    FRL_BUFFER(double) *matrix = NULL;

    FRL_TRY(MEMORY_NEW(matrix, n * n));
    for (int64_t index = 0, count = shape_count(&output->shape); index < count; index++) {
        if (n > 0)
            dtype_convert(FRL_FLOAT64, matrix, input->dtype,
                          (const char *)input->data + index * bytes, n * n);
        element_set(output->dtype, output->data, index, determinant(matrix, n));
    }
    return FRL_OK;
}

const struct op op_det = {
    .name = "Det",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .shape = det_shape,
    .run = det_run,
};
