/* The kernels of attention for one query. */
#include "backend/cpu/attention/rows.h"
#include "checker.h"

static struct cache_rows draw_rows(const struct cpu_backend *cpu, bool typical)
{
    static const frl_dtype types[] = {FRL_FLOAT32, FRL_FLOAT16, FRL_BFLOAT16};
    const frl_dtype stored = types[typical ? 0 : draw(0, 2)];
    const int64_t count = typical ? 32 : draw(1, 40);
    const int64_t length =
        typical ? 64 : round_up(draw(1, 150), stored == FRL_FLOAT32 ? 1 : cpu->kernels->lanes);
    const int64_t stride = length + (typical ? 0 : draw(0, 5)),
                  elements = (count - 1) * stride + length;
    char *data = guarded_bytes(elements * stored_size(stored));

    dtype_convert(stored, data, FRL_FLOAT32, guarded(elements), elements);
    return (struct cache_rows){
        data, stored, count, length, stride, (uintptr_t)data, (uintptr_t)draw(0, 300)};
}

static double element_at(const struct cache_rows *rows, int64_t row, int64_t i)
{
    return element_get(rows->stored, rows->data, row * rows->stride + i);
}

CHECK(score_keys)
{
    const struct cache_rows keys = draw_rows(cpu, typical);
    const float *query = guarded(keys.length);
    float *scores = guarded(round_up(keys.count, cpu->kernels->lanes));

    MEASURE(2 * (double)(keys.count * keys.length),
            row_kernels_of(&cpu->backend)->score(&keys, query, 0.5F, scores));
    for (int64_t row = 0; row < keys.count; row++) {
        double sum = 0;

        for (int64_t i = 0; i < keys.length; i++)
            sum += element_at(&keys, row, i) * query[i];
        expect(scores[row], sum / 2, 1e-7 * (double)keys.length);
    }
}

CHECK(soften_scores)
{
    const int64_t count = typical ? 32 : draw(1, 40);
    float *scores = guarded(round_up(count, cpu->kernels->lanes)), before[40], factor = 0;
    struct partial_softmax softmax = {(float)draw(-30, 30), 2};
    double largest = softmax.largest, total = 0;
    const double earlier = largest;

    for (int64_t i = 0; i < count; i++) {
        before[i] = scores[i] = !typical && draw(0, 5) == 0 ? -INFINITY : 30 * scores[i];
        largest = fmax(largest, before[i]);
    }
    MEASURE((double)count, factor = row_kernels_of(&cpu->backend)->soften(scores, count, &softmax));
    if (typical)
        return;
    for (int64_t i = 0; i < count; i++) {
        expect(scores[i], exp(before[i] - largest), 3e-7);
        total += exp(before[i] - largest);
    }
    expect(softmax.largest, largest, 0);
    expect(factor, exp(earlier - largest), 3e-7);
    expect(softmax.total, 2 * exp(earlier - largest) + total, 1e-6 * (total + 2));
}

CHECK(weigh_values)
{
    const struct cache_rows values = draw_rows(cpu, typical);
    const float *weights = guarded(values.count);
    float *sums = guarded(values.length);
    double expected[160];

    for (int64_t i = 0; i < values.length; i++) {
        expected[i] = sums[i] / 2;
        for (int64_t row = 0; row < values.count; row++)
            expected[i] += element_at(&values, row, i) * weights[row];
    }
    MEASURE(2 * (double)(values.count * values.length),
            row_kernels_of(&cpu->backend)->weigh(&values, weights, 0.5F, sums));
    for (int64_t i = 0; !typical && i < values.length; i++)
        expect(sums[i], expected[i], 2e-7 * (double)(values.count + 1));
}
