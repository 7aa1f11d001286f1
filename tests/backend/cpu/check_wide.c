/* A block of a product of float64 or of wide integers. Its numbers are whole, so it is exact. */
#include "backend/cpu/product/wide.h"
#include "checker.h"

static void *whole_numbers(frl_dtype dtype, int64_t count)
{
    void *data = guarded_bytes(count * (int64_t)frl_dtype_size(dtype));

    for (int64_t i = 0; i < count; i++)
        element_set(dtype, data, i, (double)draw(-99, 99));
    return data;
}

CHECK(wide_product)
{
    static const frl_dtype dtypes[WIDE_TYPES] = {FRL_FLOAT64, FRL_INT32, FRL_INT64};
    const int64_t type = typical ? WIDE_FLOAT64 : draw(0, WIDE_TYPES - 1);
    const frl_dtype dtype = dtypes[type];
    const int64_t row_bytes = WIDE_VECTORS * cpu->kernels->lanes * (int64_t)sizeof(float),
                  widest = row_bytes / (int64_t)frl_dtype_size(dtype);
    const int64_t m = typical ? 48 : draw(1, 14), k = typical ? 128 : draw(1, 9),
                  n = typical ? widest : draw(1, widest);
    const bool flips = !typical && draw(0, 1);
    struct wide_block block = {whole_numbers(dtype, m * k),
                               whole_numbers(dtype, k * n),
                               whole_numbers(dtype, m * n),
                               m,
                               k,
                               n,
                               k,
                               1,
                               flips ? 1 : n,
                               flips ? k : 1,
                               n,
                               false,
                               guarded_bytes(k * row_bytes)};

    MEASURE(2.0 * (double)(m * n * k), wide_kernels_of(&cpu->backend)->multiply[type](&block));
    block.resumes = true;
    wide_kernels_of(&cpu->backend)->multiply[type](&block);
    for (int64_t at = 0; at < m * n; at++) {
        double sum = 0;

        for (int64_t i = 0; i < k; i++)
            sum += element_get(dtype, block.left, at / n * k + i) *
                   element_get(dtype, block.right, flips ? at % n * k + i : i * n + at % n);
        expect(element_get(dtype, block.output, at), 2 * sum, 0);
    }
}
