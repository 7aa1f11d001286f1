/* Products with one vector. */
#include "checker.h"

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

CHECK(sum_row_slices)
{
    const struct cpu_kernels *kernels = cpu->kernels;
    const int widest = kernels->tile_vectors * kernels->lanes;
    const int count = typical ? MOST_ROW_SLICES : (int)draw(1, MOST_ROW_SLICES);
    const int columns = typical ? widest : (int)draw(1, widest);
    const int64_t width = round_up(columns, kernels->lanes);
    const frl_dtype stored =
        (frl_dtype[]){FRL_FLOAT32, FRL_FLOAT16, FRL_BFLOAT16}[typical ? 0 : draw(0, 2)];
    struct row_slice slices[MOST_ROW_SLICES] = {0};

    for (int j = 0; j < count; j++) {
        const int64_t depth = typical ? 192 : draw(1, 40);
        void *weights = guarded_bytes(depth * width * stored_size(stored));

        dtype_convert(stored, weights, FRL_FLOAT32, guarded(depth * width), depth * width);
        slices[j] = (struct row_slice){guarded(depth), weights, guarded_or_null(columns),
                                       guarded(width), depth,   stored};
    }
    MEASURE(2 * (double)(count * columns * slices[0].depth),
            kernels->sum_row_slices(slices, count, columns));
    for (const struct row_slice *slice = slices; slice < slices + count; slice++) {
        for (int column = 0; column < columns; column++) {
            double sum = slice->bias ? slice->bias[column] : 0;

            for (int64_t i = 0; i < slice->depth; i++)
                sum += (double)slice->input[i] *
                       element_get(stored, slice->weights, i * width + column);
            expect(slice->sums[column], sum, 2e-7 * (double)(slice->depth + 1));
        }
    }
}
