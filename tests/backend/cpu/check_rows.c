/* Softmax, and products with one vector. */
#include "checker.h"

static double logit_at(const struct softmax_rows *rows, int64_t row, int64_t i)
{
    return (double)rows->input[row * rows->length + i] * rows->scale +
           (rows->mask ? rows->mask[row * rows->mask_stride + i] : 0);
}

CHECK(softmax_rows)
{
    const struct cpu_kernels *kernels = cpu->kernels;
    const int64_t length = typical ? 128 : draw(1, 150), count = typical ? 24 : draw(1, 9);
    const int64_t mask_stride = draw(0, 1) * length,
                  mask_length = (count - 1) * mask_stride + length;
    float *mask = guarded_or_null(mask_length);
    struct softmax_rows rows = {
        guarded(count * length), mask,       guarded(count * length), count, length, mask_stride,
        (float)draw(1, 20),      draw(0, 1), guarded_or_null(count)};

    for (int64_t i = 0, share = typical ? 0 : draw(0, 4); mask && i < mask_length; i++)
        mask[i] = draw(0, 3) < share ? -INFINITY : mask[i];
    MEASURE((double)(count * length), kernels->softmax_rows(&rows));
    for (int64_t row = 0; row < count; row++) {
        double sum = 0;

        for (int64_t i = 0; i < length; i++)
            sum += exp(logit_at(&rows, row, i));
        for (int64_t i = 0; i < length; i++) {
            double expected = sum == 0 && rows.zero_nan ? 0 : exp(logit_at(&rows, row, i)) / sum;

            expect(rows.output[row * length + i] * (rows.factors ? rows.factors[row] : 1), expected,
                   1e-5 * expected);
        }
    }
}

static struct strided_rows draw_rows(bool typical)
{
    const int64_t count = typical ? 512 : draw(1, 20), length = typical ? 64 : draw(1, 150);
    const int64_t stride = length + (typical ? 0 : draw(0, 5));

    return (struct strided_rows){guarded((count - 1) * stride + length), count, length, stride};
}

CHECK(dot_rows)
{
    const struct cpu_kernels *kernels = cpu->kernels;
    const struct strided_rows rows = draw_rows(typical);
    const float *vector = guarded(rows.length);
    float *products = guarded(rows.count);

    MEASURE(2 * (double)(rows.count * rows.length), kernels->dot_rows(&rows, vector, products));
    for (int64_t row = 0; row < rows.count; row++) {
        double sum = 0;

        for (int64_t i = 0; i < rows.length; i++)
            sum += (double)rows.data[row * rows.stride + i] * vector[i];
        expect(products[row], sum, 1e-7 * (double)rows.length);
    }
}

CHECK(weigh_rows)
{
    const struct cpu_kernels *kernels = cpu->kernels;
    const struct strided_rows rows = draw_rows(typical);
    const float *weights = guarded(rows.count);
    float *sums = guarded(rows.length);

    MEASURE(2 * (double)(rows.count * rows.length), kernels->weigh_rows(&rows, weights, sums));
    for (int64_t i = 0; i < rows.length; i++) {
        double sum = 0;

        for (int64_t row = 0; row < rows.count; row++)
            sum += (double)rows.data[row * rows.stride + i] * weights[row];
        expect(sums[i], sum, 2e-7 * (double)rows.count);
    }
}

CHECK(sum_row_slices)
{
    const struct cpu_kernels *kernels = cpu->kernels;
    const int widest = kernels->tile_vectors * kernels->lanes;
    const int count = typical ? MOST_ROW_SLICES : (int)draw(1, MOST_ROW_SLICES);
    const int columns = typical ? widest : (int)draw(1, widest);
    const int64_t width = round_up(columns, kernels->lanes);
    struct row_slice slices[MOST_ROW_SLICES] = {0};

    for (int j = 0; j < count; j++) {
        const int64_t depth = typical ? 192 : draw(1, 40);

        slices[j] = (struct row_slice){guarded(depth), guarded(depth * width),
                                       guarded_or_null(columns), guarded(width), depth};
    }
    MEASURE(2 * (double)(count * columns * slices[0].depth),
            kernels->sum_row_slices(slices, count, columns));
    for (const struct row_slice *slice = slices; slice < slices + count; slice++) {
        for (int column = 0; column < columns; column++) {
            double sum = slice->bias ? slice->bias[column] : 0;

            for (int64_t i = 0; i < slice->depth; i++)
                sum += (double)slice->input[i] * slice->weights[i * width + column];
            expect(slice->sums[column], sum, 2e-7 * (double)(slice->depth + 1));
        }
    }
}
