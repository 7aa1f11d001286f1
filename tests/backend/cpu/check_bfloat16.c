/* The bfloat16 kernels. */
#include "backend/cpu/product/gemm.h"
#include "checker.h"
#include "tensor/minifloat.h"

static uint16_t *draw_bfloat16(const struct bfloat16_kernels *kernels, int64_t count)
{
    const float *wide = guarded(count);
    uint16_t *narrow = guarded_bytes(count * (int64_t)sizeof *narrow);

    kernels->narrow(wide, narrow, count);
    for (int64_t i = 0; i < count; i++)
        expect(narrow[i], bfloat16_from_float(wide[i]), 0);
    return narrow;
}

CHECK(bfloat16_tile)
{
    if (!cpu->bfloat16) {
        kernel_is_absent();
        return;
    }
    const int64_t widest = cpu->kernels->tile_vectors * cpu->kernels->lanes;
    const int64_t columns = typical ? widest : draw(1, widest), words = typical ? 128 : draw(1, 37);
    const int tallest = cpu->kernels->tile_rows[(columns - 1) / cpu->kernels->lanes];
    const int count = typical ? tallest : (int)draw(1, tallest);
    const uint16_t *weights = draw_bfloat16(cpu->bfloat16, 2 * words * columns);
    const uint16_t *input = draw_bfloat16(cpu->bfloat16, 2 * words * count);
    float *panel = guarded(packed_floats(cpu->kernels, words, columns));
    const float *rows[MAX_TILE_ROWS];
    struct gemm_tile tile = {rows,
                             panel,
                             guarded(count * columns),
                             columns,
                             .taps = 1,
                             .depth = words,
                             count,
                             (int)columns,
                             .epilogue = draw_epilogue(columns, count * columns),
                             .prefetch = (const char *)panel};

    for (int row = 0; row < count; row++)
        rows[row] = (const float *)input + row * words;
    cpu->kernels->pack_panel(&(struct matrix){(const float *)weights, words, columns, 1, words},
                             panel);
    MEASURE(4.0 * (double)(words * columns * count), cpu->bfloat16->gemm_tile(&tile));
    for (int64_t at = 0; at < count * columns; at++) {
        double sum = 0;

        for (int64_t i = 0; i < 2 * words; i++)
            sum += (double)bfloat16_to_float(input[at / columns * 2 * words + i]) *
                   bfloat16_to_float(weights[at % columns * 2 * words + i]);
        expect(tile.output[at], apply_epilogue(&tile.epilogue, sum, at % columns, at),
               2e-7 * (double)(words + 1));
    }
}
