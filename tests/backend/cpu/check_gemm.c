/* The product's tile, on panels from its own packer. */
#include <string.h>

#include "checker.h"

enum {
    MOST_TAPS = 4
};

CHECK(gemm_tile)
{
    const struct cpu_kernels *kernels = cpu->kernels;
    const float *rows[MOST_TAPS * MAX_TILE_ROWS];
    int64_t widest = kernels->tile_vectors * kernels->lanes;
    int64_t columns = typical ? widest : draw(1, widest);
    int tallest = kernels->tile_rows[(columns - 1) / kernels->lanes];
    struct gemm_tile tile = {
        .rows = rows,
        .taps = typical ? 1 : draw(1, MOST_TAPS),
        .depth = typical ? 128 : draw(1, 37),
        .offset = typical ? 0 : draw(0, 3),
        .row_count = typical ? tallest : (int)draw(1, tallest),
        .column_count = (int)columns,
        .resumes = !typical && draw(0, 1),
    };
    int64_t depth = tile.taps * tile.depth;
    bool transposed = draw(0, 1);
    struct matrix weights = {guarded(depth * columns), depth, columns, transposed ? 1 : columns,
                             transposed ? depth : 1};
    float *panel = guarded(depth * round_up(columns, kernels->lanes));
    const float *input = guarded(depth * tile.row_count + tile.offset);

    tile.output_stride = columns + (typical ? 0 : draw(0, 3));
    int64_t outputs = (tile.row_count - 1) * tile.output_stride + columns;
    const float *before = guarded(outputs);

    for (int64_t i = 0; i < tile.taps * tile.row_count; i++)
        rows[i] = input + (typical ? i : draw(0, tile.taps * tile.row_count - 1)) * tile.depth;
    kernels->pack_panel(&weights, panel);
    tile.panel = panel;
    tile.prefetch = (const char *)panel;
    tile.output = memcpy(guarded(outputs), before, (size_t)outputs * sizeof(float));
    tile.epilogue = draw_epilogue(columns, outputs);
    MEASURE(2.0 * (double)(depth * columns * tile.row_count), kernels->gemm_tile(&tile));
    tile.epilogue.bias = tile.resumes ? NULL : tile.epilogue.bias;
    for (int64_t at = 0; at < outputs; at++) {
        int64_t row = at / tile.output_stride, column = at % tile.output_stride;
        double sum = tile.resumes ? before[at] : 0;

        for (int64_t i = 0; i < depth && column < columns; i++)
            sum +=
                (double)rows[i / tile.depth * tile.row_count + row][tile.offset + i % tile.depth] *
                weights.data[i * weights.depth_stride + column * weights.column_stride];
        if (column < columns)
            expect(tile.output[at], apply_epilogue(&tile.epilogue, sum, column, at),
                   1e-7 * (double)(depth + 2));
        else
            expect(tile.output[at], before[at], 0);
    }
}
