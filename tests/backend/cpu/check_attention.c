/* The two kernels of an online softmax. */
#include <string.h>

#include "backend/cpu/attention/tile.h"
#include "checker.h"

static float *copy_of(const float *data, int64_t count)
{
    return memcpy(guarded(count), data, (size_t)count * sizeof *data);
}

CHECK(attention_product)
{
    const int vectors =
        (int)draw(typical ? cpu->kernels->tile_vectors : 1, cpu->kernels->tile_vectors);
    const int64_t depth = typical ? 64 : draw(1, 30), rows = typical ? 96 : draw(1, 20),
                  width = (int64_t)vectors * cpu->kernels->lanes;
    const bool is_transposed = draw(0, 1);
    const struct panel_product product = {
        {guarded(depth * rows), depth, rows, is_transposed ? 1 : rows, is_transposed ? depth : 1},
        guarded(depth * width),
        typical ? NULL : guarded_or_null(width),
        guarded(rows * width),
        vectors};
    const float *before = copy_of(product.output, rows * width);

    MEASURE(2.0 * (double)(depth * rows * width),
            attention_kernels_of(&cpu->backend)->multiply(&product));
    for (int64_t at = 0; at < rows * width; at++) {
        const float *line = product.matrix.data + at / width * product.matrix.column_stride;
        double sum = product.factors ? (double)before[at] * product.factors[at % width] : 0;

        for (int64_t i = 0; i < depth; i++)
            sum += (double)line[i * product.matrix.depth_stride] *
                   product.panel[i * width + at % width];
        expect(product.output[at], sum, 2e-7 * (double)(depth + 1));
    }
}

static void check_query(const struct panel_softmax *before, const struct panel_softmax *after,
                        int64_t query, int64_t width)
{
    double largest = before->largest[query], total = 0;

    for (int64_t at = query; at < before->keys * width; at += width) {
        if (before->biases && before->biases[at] == -INFINITY)
            before->scores[at] = -INFINITY;
        else if (before->biases)
            before->scores[at] += before->biases[at];
        largest = fmax(largest, before->scores[at]);
    }
    for (int64_t at = query; at < before->keys * width; at += width) {
        expect(after->scores[at], exp(before->scores[at] - largest), 3e-7);
        total += exp(before->scores[at] - largest);
    }
    const double factor = exp(before->largest[query] - largest);

    expect(after->largest[query], largest, 0);
    expect(after->factors[query], factor, 3e-7);
    expect(after->totals[query], before->totals[query] * factor + total, 1e-6 * (total + 1));
}

CHECK(attention_softmax)
{
    const int vectors = (int)draw(1, cpu->kernels->tile_vectors);
    const int64_t keys = typical ? 96 : draw(1, 30), width = (int64_t)vectors * cpu->kernels->lanes;
    const float spread = draw(0, 1) ? 3 : 200;
    float *biases = typical ? NULL : guarded_or_null(keys * width);
    const struct panel_softmax softmax = {
        guarded(keys * width), biases,         draw(0, 1),    keys, vectors,
        guarded(width),        guarded(width), guarded(width)};
    struct panel_softmax before = softmax;

    for (int64_t at = 0; at < keys * width; at++) {
        softmax.scores[at] *= spread;
        if (biases && !draw(0, 3)) {
            biases[at] = -INFINITY;
            softmax.scores[at] = softmax.drops_hidden ? NAN : softmax.scores[at];
        }
    }
    before.scores = copy_of(softmax.scores, keys * width);
    before.largest = copy_of(softmax.largest, width);
    before.totals = copy_of(softmax.totals, width);
    MEASURE((double)(keys * width), attention_kernels_of(&cpu->backend)->soften(&softmax));
    for (int64_t query = 0; !typical && query < width; query++)
        check_query(&before, &softmax, query, width);
}
