/* The kernels of pools and of LRN. */
#include <string.h>

#include "backend/cpu/conv/pooling/fold_taps.h"
#include "checker.h"

CHECK(fold_taps)
{
    const bool is_line = !typical && draw(0, 3) == 0;
    const int64_t length = typical ? 64 : is_line ? 1 : draw(1, 80);
    const int64_t taps = typical ? 3 : draw(1, is_line ? 40 : 4), layers = is_line ? 1 : draw(1, 2);
    const int64_t runs = typical ? 28 : draw(1, 3), span = layers * taps * length;
    float *input = guarded(runs * span);
    const struct tap_folding f = {(enum tap_fold)draw(0, 2),
                                  draw(1, 3),
                                  input,
                                  {runs, span},
                                  {layers, taps * length},
                                  {taps, length},
                                  length,
                                  guarded(runs * length),
                                  length};

    input[draw(0, runs * span - 1)] = NAN;
    MEASURE((double)(runs * span), fold_taps_kernels_of(&cpu->backend)->fold(&f));
    for (int64_t at = 0; at < runs * length; at++) {
        double total = f.fold == TAPS_MAXIMUM ? -INFINITY : 0;

        for (int64_t tap = 0; tap < layers * taps; tap++) {
            const double x = input[at / length * span + tap * length + at % length];

            total = f.fold == TAPS_MAXIMUM
                        ? fmax(total, x)
                        : total + (f.fold == TAPS_SUM ? x : pow(fabs(x), (double)f.order));
        }
        expect(f.output[at], total, 5e-6);
    }
}

CHECK(pool_finish)
{
    const struct fold_taps_kernels *kernels = fold_taps_kernels_of(&cpu->backend);
    const int64_t count = typical ? 256 : draw(1, 50), step = draw(2, 3), order = draw(1, 3);
    const float *input = guarded((count - 1) * step + 1);
    const struct repetition one = {1};
    float *output = guarded(count);

    MEASURE((double)count, kernels->thin_out(input, one, step, output, count));
    kernels->finish(output, one, count, 3, order);
    for (int64_t i = 0; i < count; i++)
        expect(output[i], pow(input[i * step], 1 / (double)order) / 3, 2e-7);
}

CHECK(maximum_search)
{
    const int64_t channels = typical ? 64 : draw(1, 40);
    const struct indexed_tap taps[] = {{0, 5}, {channels, 6}, {2 * channels, 8}};
    float *input = guarded(3 * channels);
    const struct maximum_search s = {
        input, taps, draw(0, 3),        channels,
        100,   10,   guarded(channels), guarded_bytes(channels * (int64_t)sizeof(int64_t))};

    for (int64_t i = 0; i < 3 * channels; i++)
        input[i] = draw(0, 4) ? roundf(input[i]) : NAN;
    MEASURE((double)(3 * channels), fold_taps_kernels_of(&cpu->backend)->search(&s));
    for (int64_t c = 0; c < channels; c++) {
        float largest = -INFINITY;
        int64_t index = -1;

        for (int64_t tap = 0; tap < s.tap_count; tap++) {
            if (input[taps[tap].at + c] > largest) {
                largest = input[taps[tap].at + c];
                index = 100 + 10 * c + taps[tap].index;
            }
        }
        expect(s.output[c], largest, 0);
        expect((double)s.indices[c], (double)index, 0);
    }
}

CHECK(scale_response)
{
    const int64_t count = typical ? 1024 : draw(1, 50);
    const float *squares = guarded(count);
    const struct response_scaling s = {
        guarded(count), guarded(count), count, 2, 0.5F, typical ? 0.75F : (float)draw(1, 4) / 4};

    MEASURE((double)count, (memcpy(s.output, squares, (size_t)count * sizeof *squares),
                            fold_taps_kernels_of(&cpu->backend)->scale_response(&s)));
    for (int64_t i = 0; i < count; i++)
        expect(s.output[i], s.input[i] / pow(2 + 0.5 * squares[i], s.exponent), 3e-7);
}
