/* A row of a depthwise convolution or a pool. */
#include <string.h>

#include "backend/cpu/conv/window_kernels.h"
#include "checker.h"

static struct window_axis draw_axis(void)
{
    struct window_axis axis = {.kernel = draw(1, 7), .stride = draw(1, 3), .dilation = draw(1, 2)};
    int64_t span = (axis.kernel - 1) * axis.dilation + 1;

    axis.input = span + draw(0, 20);
    axis.pad_before = draw(0, span / 2);
    axis.pad_after = draw(0, span / 2);
    axis.output = (axis.input + axis.pad_before + axis.pad_after - span) / axis.stride + 1;
    return axis;
}

static double expected_at(const struct window_row *row, int64_t x, int64_t channel)
{
    const struct window_axis *across = &row->across;
    double sum = 0, largest = -INFINITY, counted = 0;

    for (int64_t tap = 0; tap < across->kernel; tap++) {
        int64_t source = x * across->stride - across->pad_before + tap * across->dilation;
        bool inside = source >= 0 && source < across->input;

        counted += inside || row->count_padding;
        for (int64_t y = 0; inside && y < row->rows; y++) {
            double value = row->input[y * row->row_stride + source * row->channels + channel];
            int64_t weight = (y * across->kernel + tap) * row->channels + channel;

            sum += value * (row->kind == WINDOW_WEIGHTED ? row->weights[weight] : 1);
            largest = fmax(largest, value);
        }
    }
    if (row->kind == WINDOW_WEIGHTED)
        return apply_epilogue(&row->epilogue, sum, channel, x * row->channels + channel);
    return row->kind == WINDOW_MAXIMUM ? largest : sum / (counted * (double)row->divisor);
}

CHECK(window_row)
{
    const struct window_kernels *kernels = window_kernels_of(&cpu->backend);
    struct window_row row = {
        .kind = typical ? WINDOW_WEIGHTED : (enum window_kind)draw(0, 2),
        .rows = typical ? 3 : draw(1, 3),
        .channels = typical ? 96 : draw(1, 80),
        .across = typical ? (struct window_axis){28, 28, 3, 1, 1, 1, 1} : draw_axis(),
        .divisor = draw(1, 3),
        .count_padding = draw(0, 1),
    };
    int64_t outputs = row.across.output * row.channels;
    const float *before = guarded(outputs);

    row.first_channel = typical || draw(0, 1) ? 0 : draw(0, row.channels - 1);
    row.end_channel = typical || draw(0, 1) ? row.channels : draw(row.first_channel, row.channels);
    row.row_stride = row.across.input * row.channels;
    row.input = guarded(row.rows * row.row_stride);
    row.weights = guarded(row.rows * row.across.kernel * row.channels);
    row.output = memcpy(guarded(outputs), before, (size_t)outputs * sizeof(float));
    row.epilogue = draw_epilogue(row.channels, outputs);
    MEASURE(2.0 * (double)(outputs * row.rows * row.across.kernel), kernels->window_row(&row));
    for (int64_t at = 0; at < outputs; at++) {
        int64_t channel = at % row.channels;

        if (channel >= row.first_channel && channel < row.end_channel)
            expect(row.output[at], expected_at(&row, at / row.channels, channel), 2e-6);
        else
            expect(row.output[at], before[at], 0);
    }
}
