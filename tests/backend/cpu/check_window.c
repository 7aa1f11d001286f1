/* The kernels of small-group and transposed convolutions. */
#include <string.h>

#include "backend/cpu/conv/depthwise.h"
#include "backend/cpu/conv/overlap.h"
#include "backend/cpu/conv/shallow.h"
#include "checker.h"

enum {
    MOST_BURSTS = 4
};

/* The input has only the pixels that may be read, so padding that is read hits a guard. */
CHECK(depthwise_row)
{
    const struct depthwise_kernels *kernels = depthwise_kernels_of(&cpu->backend);
    const int64_t lanes = cpu->kernels->lanes, is_wide = draw(0, 1);
    const int64_t count = typical ? 3 : draw(0, MOST_BURSTS), vectors = typical ? 4 : draw(1, 3);
    int64_t taps = 3, stride = 1;

    while (!typical && (taps = draw(1, LONGEST_BURST), stride = draw(1, LONGEST_BURST_STRIDE),
                        !kernels->sum[taps - 1][stride - 1][is_wide]))
        continue;
    const int64_t rotations = typical ? 1 : INT64_C(1) << draw(0, 2),
                  tap_floats = rotations * lanes;
    const int64_t overlap = typical || vectors == 1 ? 0 : draw(0, lanes - 1) & -rotations;
    const int64_t channels = vectors * lanes - overlap,
                  pixels = typical ? 56 : draw(NARROW_STRIP + is_wide, 20);
    const int64_t before = draw(0, taps / 2), after = draw(0, taps / 2);
    const int64_t width = (pixels - 1) * stride + taps - before - after;
    const struct epilogue drawn = draw_epilogue(channels, 1),
                          epilogue = {drawn.bias, NULL, drawn.low, drawn.high};
    struct burst bursts[MOST_BURSTS];

    for (int64_t i = 0; i < count; i++)
        bursts[i] = (struct burst){(i * width - before) * channels, i * taps * tap_floats};
    const struct depthwise_row row = {.input = guarded(max64(count, 1) * width * channels),
                                      .weights = guarded(MOST_BURSTS * taps * tap_floats * vectors),
                                      .bursts = bursts,
                                      .end_burst = bursts + count,
                                      .pixel_stride = channels,
                                      .tap_stride = tap_floats,
                                      .pixels = pixels,
                                      .before = before,
                                      .after = after,
                                      .channels = channels,
                                      .vector_weights = MOST_BURSTS * taps * tap_floats,
                                      .rotations = rotations,
                                      .bias = epilogue.bias,
                                      .low = epilogue.low,
                                      .high = epilogue.high,
                                      .output = guarded(pixels * channels),
                                      .output_stride = channels};

    MEASURE(2.0 * (double)(pixels * channels * count * taps),
            kernels->sum[taps - 1][stride - 1][is_wide](&row));
    for (int64_t at = 0; at < pixels * channels; at++) {
        const int64_t c = at % channels, slot = c < channels - lanes ? c : c + overlap;
        double sum = 0;

        for (int64_t i = 0; i < count * taps; i++) {
            const int64_t x = at / channels * stride + i % taps - before;

            for (int64_t rotation = 0; x >= 0 && x < width && rotation < rotations; rotation++) {
                const int64_t source = c - c % rotations + (c + rotations - rotation) % rotations;

                sum += (double)row.input[(i / taps * width + x) * channels + source] *
                       row.weights[slot / lanes * row.vector_weights + i * tap_floats +
                                   rotation * lanes + (source + slot - c) % lanes];
            }
        }
        expect(row.output[at], apply_epilogue(&epilogue, sum, c, at), 4e-6 * (double)rotations);
    }
}

CHECK(depthwise_spread)
{
    const int64_t lanes = cpu->kernels->lanes, filters = typical ? 4 : draw(1, lanes);
    struct spreading s = {.count = typical ? 30 : draw(1, 12),
                          .depth = typical ? 4 : draw(1, 5),
                          .line_stride = lanes};

    for (int64_t lane = 0; lane < lanes; lane++)
        s.sources[lane] = (int32_t)(lane / filters * s.depth);
    s.first = typical ? 1 : draw(0, s.count - 1);
    s.end = typical ? s.count : draw(s.first + 1, s.count);
    s.available = s.pixel_stride = s.sources[lanes - 1] + s.depth;
    s.plane_floats = s.count * lanes;
    s.input = guarded((s.end - s.first) * s.pixel_stride);
    s.line = guarded(s.depth * s.plane_floats);
    MEASURE((double)(s.depth * s.plane_floats), depthwise_kernels_of(&cpu->backend)->spread(&s));
    for (int64_t at = 0; at < s.depth * s.plane_floats; at++) {
        const int64_t x = at / lanes % s.count,
                      channel = s.sources[at % lanes] + at / s.plane_floats;

        expect(s.line[at],
               x >= s.first && x < s.end ? s.input[(x - s.first) * s.pixel_stride + channel] : 0,
               0);
    }
}

CHECK(depthwise_finish)
{
    const struct depthwise_kernels *kernels = depthwise_kernels_of(&cpu->backend);
    const int64_t pixels = typical ? 28 : draw(1, 5), count = typical ? 64 : draw(1, 40);
    const int64_t pitch = round_up(count, cpu->kernels->lanes);
    const float *sums = guarded(pixels * pitch);
    const struct sums_aside aside = {
        memcpy(guarded(pixels * pitch), sums, (size_t)(pixels * pitch) * sizeof *sums),
        pixels,
        count,
        pitch,
        guarded(pixels * count),
        count};
    const struct epilogue epilogue = {NULL, guarded(pixels * count), -1, 0.5F};

    kernels->add_residual(&aside, &epilogue);
    MEASURE((double)(pixels * count), kernels->put_back(&aside));
    for (int64_t at = 0; at < pixels * count; at++)
        expect(aside.output[at],
               apply_epilogue(&epilogue, sums[at / count * pitch + at % count], 0, at), 2e-7);
}

CHECK(shallow_multiply)
{
    const struct shallow_kernels *kernels = shallow_kernels_of(&cpu->backend);
    const int64_t lanes = cpu->kernels->lanes, widest = cpu->kernels->tile_vectors * lanes;
    const int64_t count = typical ? 112 : draw(1, 20), depth = typical ? 27 : draw(1, 9),
                  columns = typical ? widest : draw(1, kernels->most_columns);
    const int64_t stride = columns + (typical ? 0 : draw(0, 3)), reach = 200,
                  width = min64(round_up(columns, lanes), widest);
    int64_t *pixels = guarded_bytes(count * (int64_t)sizeof *pixels);
    int64_t *taps = guarded_bytes(depth * (int64_t)sizeof *taps);

    for (int64_t x = 0; x < count; x++)
        pixels[x] = draw(0, reach);
    for (int64_t i = 0; i < depth; i++)
        taps[i] = draw(0, reach);
    const int64_t outputs = (count - 1) * stride + columns;
    const struct shallow_run run = {guarded(2 * reach + 1),
                                    guarded(depth * round_up(columns, lanes)),
                                    pixels,
                                    taps,
                                    count,
                                    depth,
                                    columns,
                                    guarded(outputs),
                                    stride,
                                    draw_epilogue(columns, outputs)};

    MEASURE(2.0 * (double)(count * depth * columns), kernels->multiply(&run));
    for (int64_t done = 0; done < count * columns; done++) {
        const int64_t x = done / columns, column = done % columns, at = x * stride + column;
        double sum = 0;

        for (int64_t i = 0; i < depth; i++)
            sum += (double)run.input[pixels[x] + taps[i]] *
                   run.weights[column < width ? i * width + column
                                              : depth * width + i * lanes + column - width];
        expect(run.output[at], apply_epilogue(&run.epilogue, sum, column, at), 4e-6);
    }
}

CHECK(shallow_gather)
{
    const int64_t count = typical ? 56 : draw(1, 9), length = typical ? 16 : draw(1, 40),
                  stride = length + (typical ? 48 : draw(0, 2));
    const float *input = guarded((count - 1) * stride + length);
    float *output = guarded(count * length);

    MEASURE((double)(count * length),
            shallow_kernels_of(&cpu->backend)->gather(input, stride, count, length, output));
    for (int64_t at = 0; at < count * length; at++)
        expect(output[at], input[at / length * stride + at % length], 0);
}

CHECK(overlap)
{
    const int64_t filters = typical ? 32 : draw(1, 80), taps = typical ? 2 : draw(1, 3);
    struct overlap o = {.width = typical ? 64 : draw(1, 9),
                        .columns = taps * filters,
                        .origin = draw(-3, 1),
                        .dilation = draw(1, 2),
                        .taps = taps,
                        .column = (taps - 1) * filters,
                        .column_step = -filters,
                        .count = typical ? 64 : draw(1, 9),
                        .filters = filters,
                        .output_stride = filters};

    o.shares = guarded(o.width * o.columns);
    o.output = guarded(o.count * filters);
    o.epilogue = draw_epilogue(filters, o.count * filters);
    MEASURE((double)(o.count * o.columns), overlap_kernels_of(&cpu->backend)->add(&o));
    for (int64_t at = 0; at < o.count * filters; at++) {
        double sum = 0;

        for (int64_t i = 0, x = o.origin + at / filters; i < taps; i++, x += o.dilation) {
            if (x >= 0 && x < o.width)
                sum += o.shares[x * o.columns + (taps - 1 - i) * filters + at % filters];
        }
        expect(o.output[at], apply_epilogue(&o.epilogue, sum, at % filters, at), 1e-6);
    }
}
