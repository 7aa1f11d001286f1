/* Winograd's two transforms. With a filter of one tap between them, they must give the input,
#include <string.h>

 * moved.
 */
#include <string.h>

#include "backend/cpu/conv/winograd/mix.h"
#include "checker.h"

/* The textbook's transform of a filter whose only tap is `tap`. */
static double filter_at(int m, int64_t point, int64_t tap)
{
    static const double two[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    const double a = WINOGRAD_NEAR, b = WINOGRAD_FAR, gap = 2 * (a * a - b * b);
    const double points[] = {0, a, -a, b, -b};
    const double divisors[] = {a * a * b * b, a * a * gap, a * a * gap, -b * b * gap, -b * b * gap};

    return m == 2       ? two[point][tap]
           : point == 5 ? tap == 2
                        : pow(points[point], (double)tap) / divisors[point];
}

CHECK(winograd)
{
    const struct cpu_kernels *kernels = cpu->kernels;
    const int m = typical || draw(0, 1) ? 4 : 2, side = m + 2;
    const int64_t channels = typical ? 64 : draw(1, 40), tap_y = draw(0, 2), tap_x = draw(0, 2);
    const float *image = guarded(side * side * channels);
    struct winograd_input input = {m, {0}, guarded(side * side * channels), channels, channels};
    struct winograd_output output = {m,
                                     (int)draw(1, m),
                                     (int)draw(1, m),
                                     input.output,
                                     .stride = channels,
                                     .channels = channels,
                                     .pixel_stride = channels};

    for (int i = 0; i < side * side; i++)
        input.pixels[i] = image + i * channels;
    MEASURE((double)(side * side * channels), kernels->winograd_input(&input));
    for (int64_t i = 0; i < side * side * channels; i++)
        input.output[i] *= (float)(filter_at(m, i / channels / side, tap_y) *
                                   filter_at(m, i / channels % side, tap_x));
    output.row_stride = output.columns * channels;
    output.output = guarded(output.rows * output.row_stride);
    output.epilogue = draw_epilogue(channels, output.rows * output.row_stride);
    kernels->winograd_output(&output);
    for (int64_t at = 0; at < output.rows * output.row_stride; at++) {
        int64_t y = at / output.row_stride + tap_y, x = at / channels % output.columns + tap_x;
        double moved = input.pixels[y * side + x][at % channels];

        expect(output.output[at], apply_epilogue(&output.epilogue, moved, at % channels, at), 1e-5);
    }
}

CHECK(mix)
{
    struct mix_matrix matrix;
    struct mix mix = {&matrix, .input_count = (int)draw(FEWEST_MIXED, MOST_MIXED),
                      .output_count = (int)draw(1, MOST_MIXED),
                      .length = typical ? 256 : draw(1, 70)};

    mix.output_stride = mix.length + draw(0, 9);
    const int64_t outputs = (mix.output_count - 1) * mix.output_stride + mix.length;
    const struct epilogue epilogue = draw_epilogue(mix.length, outputs);

    memcpy(&matrix, guarded(sizeof matrix / sizeof(float)), sizeof matrix);
    for (int j = 0; j < mix.input_count; j++)
        mix.inputs[j] = guarded(mix.length);
    mix.output = guarded(outputs);
    mix.epilogue = draw(0, 1) ? &epilogue : NULL;
    MEASURE(2.0 * (double)(mix.length * mix.input_count * mix.output_count),
            mix_kernels_of(&cpu->backend)->mix(&mix));
    for (int64_t at = 0; at < outputs; at++) {
        const int64_t x = at % mix.output_stride;
        double sum = 0;

        if (x >= mix.length)
            continue;
        for (int j = 0; j < mix.input_count; j++)
            sum += (double)matrix.factors[at / mix.output_stride][j] * mix.inputs[j][x];
        expect(mix.output[at], mix.epilogue ? apply_epilogue(&epilogue, sum, x, at) : sum, 2e-6);
    }
}
