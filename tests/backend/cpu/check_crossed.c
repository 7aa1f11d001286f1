/* Crossed products, through the driver, on rows and weights of very different sizes. */
#include <string.h>

#include "backend/cpu/product/gemm.h"
#include "checker.h"

static float some_size(void)
{
    return ldexpf(1, (int)draw(-20, 20));
}

/* Each row and each column gets a size of its own; a few are zero, and a few columns sparse. Then
 * `bounds` has the sizes that an error is measured by: a sparse column's are its own weights. */
static void unbalance(float *weights, float *bounds, int64_t depth, int64_t columns)
{
    for (int64_t i = 0; i < depth; i++) {
        const float size = draw(0, 60) ? some_size() : 0;

        for (int64_t column = 0; column < columns; column++)
            bounds[i * columns + column] = size;
    }
    for (int64_t column = 0; column < columns; column++) {
        const float size = draw(0, 30) ? some_size() : 0;
        const bool is_sparse = !draw(0, 60);

        for (int64_t at = column; at < depth * columns; at += columns) {
            bounds[at] *= is_sparse && draw(0, 9) ? 0 : size;
            weights[at] *= bounds[at];
        }
    }
}

static void spoil_rows(float *input, int64_t rows, int64_t depth)
{
    static const float sizes[] = {0, 1e-25F, 1e20F}, strangers[] = {NAN, INFINITY, 1e4F};

    for (int64_t row = 0; row < rows; row++) {
        const float size = draw(0, 5) ? some_size() : sizes[draw(0, 2)];

        for (int64_t i = 0; i < depth; i++)
            input[row * depth + i] *= size;
        if (!draw(0, 9))
            input[row * depth + draw(0, depth - 1)] *= strangers[draw(0, 2)];
    }
}

CHECK(crossed_product)
{
    const int64_t rows = typical ? 128 : draw(1, 20), depth = typical ? 384 : draw(64, 230),
                  columns = typical ? 384 : draw(40, 80);
    struct gemm_plan plan = gemm_plain(cpu->kernels, rows, depth, columns);
    struct derived_weight place = {NULL};
    float *weights = guarded(depth * columns), *input = guarded(rows * depth);
    float *packed = guarded(packed_floats(cpu->kernels, depth, columns));
    float *bounds = guarded(depth * columns);

    if (!typical) {
        unbalance(weights, bounds, depth, columns);
        spoil_rows(input, rows, depth);
    }
    gemm_pack(cpu->kernels, &(struct matrix){weights, depth, columns, columns, 1}, packed);
    expect(gemm_cross(&cpu->backend, packed, &place, &plan), FRL_OK, 0);
    const struct gemm_job job = {&plan, input, .packed = packed, .output = guarded(rows * columns),
                                 .tables = guarded_bytes((int64_t)gemm_schedule(&plan, 1))};

    MEASURE(2.0 * (double)(rows * depth * columns), gemm_run(&job, NULL));
    for (int64_t at = draw(0, 12); at < rows * columns; at += 7) {
        double sum = 0, magnitude = 0;

        for (int64_t i = 0; i < depth; i++) {
            const double value = input[at / columns * depth + i];

            sum += value * weights[i * columns + at % columns];
            magnitude += fabs(value * bounds[i * columns + at % columns]);
        }
        if (!isfinite(sum) || (magnitude > 1e-30 && magnitude < 1e36) || magnitude == 0)
            expect(job.output[at], sum, isfinite(sum) ? 4e-6 * magnitude : 0);
    }
    object_drop(place.tensor);
}
