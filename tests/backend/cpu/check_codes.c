/* Products of weights that are codes. */
#include <string.h>

#include "backend/cpu/compact/floats.h"
#include "checker.h"

static struct coded_weights draw_weights(bool typical)
{
    static const frl_dtype scales[] = {FRL_BFLOAT16, FRL_FLOAT16, FRL_FLOAT32},
                           zeros[] = {FRL_UNDEFINED, FRL_UINT8, FRL_FLOAT32};
    struct coded_weights weights = {.depth = typical ? 576 : draw(1, 150),
                                    .columns = typical ? 192 : draw(1, 100),
                                    .block_depth = typical ? 32 : GRAIN * draw(1, 5),
                                    .bits = typical ? 4 : 1 << draw(1, 3),
                                    .scales = scales[typical ? 0 : draw(0, 2)],
                                    .zeros = zeros[typical ? 0 : draw(0, 2)]};

    weights.blocks = ceil_div(weights.depth, weights.block_depth);
    weights.zero = weights.zeros ? 0 : 1 << (weights.bits - 1);
    weights.zeros_offset = STRIP_COLUMNS * stored_size(weights.scales);
    weights.words_offset =
        weights.zeros_offset + STRIP_COLUMNS * (int64_t)frl_dtype_size(weights.zeros);
    weights.block_bytes =
        weights.words_offset + STRIP_COLUMNS * weights.block_depth * weights.bits / 8;
    const int64_t blocks = ceil_div(weights.columns, STRIP_COLUMNS) * weights.blocks;
    char *data = guarded_bytes(blocks * weights.block_bytes);

    weights.data = data;
    for (int64_t block = 0; block < blocks; block++, data += weights.block_bytes) {
        for (int64_t i = 0; i < STRIP_COLUMNS; i++) {
            element_set(weights.scales, data, i, (double)draw(-99, 99) / (100 << weights.bits));
            if (weights.zeros)
                element_set(weights.zeros, data + weights.zeros_offset, i,
                            (double)draw(0, (1 << weights.bits) - 1));
        }
        for (int64_t i = weights.words_offset; i < weights.block_bytes; i++)
            data[i] = (char)draw(0, UINT8_MAX);
    }
    return weights;
}

static struct column_range draw_range(const struct coded_weights *weights, int64_t rows,
                                      bool typical)
{
    const int64_t first =
        typical ? 0 : STRIP_COLUMNS * draw(0, (weights->columns - 1) / STRIP_COLUMNS);

    return (struct column_range){weights, first, weights->columns, guarded(rows * weights->columns),
                                 draw_epilogue(weights->columns, rows * weights->columns)};
}

static void check_products(const struct column_range *range, const float *inputs, int64_t rows)
{
    const struct coded_weights *weights = range->weights;
    float *line = guarded(weights->depth);

    for (int64_t column = range->first; column < range->end; column++) {
        coded_weights_read(weights, column, line);
        for (int64_t row = 0, at = column; row < rows; row++, at += weights->columns) {
            double sum = 0;

            for (int64_t i = 0; i < weights->depth; i++)
                sum += (double)inputs[row * weights->depth + i] * line[i];
            expect(range->output[at], apply_epilogue(&range->epilogue, sum, column, at),
                   2e-7 * (double)(weights->depth + 4));
        }
    }
}

CHECK(expand_codes)
{
    const struct coded_weights weights = draw_weights(typical);
    const int64_t lanes = cpu->kernels->lanes,
                  column = lanes * draw(0, (weights.columns - 1) / lanes);
    const int64_t width = round_up(min64(weights.columns - column, MAX_TILE_COLUMNS), lanes);
    const int64_t offset = GRAIN * draw(0, (weights.depth - 1) / GRAIN),
                  depth = draw(1, weights.depth - offset);
    float *panel = guarded(round_up(depth, GRAIN) * width), *line = guarded(weights.depth);

    MEASURE(
        (double)(depth * width),
        compact_kernels_of(&cpu->backend)->expand(&weights, column, width, offset, depth, panel));
    for (int64_t j = 0; j < width; j++) {
        coded_weights_read(&weights, column + j, line);
        for (int64_t i = 0; i < depth; i++)
            expect(panel[i * width + j], line[offset + i], 0);
    }
}

CHECK(row_of_codes)
{
    const struct coded_weights weights = draw_weights(typical);
    const struct column_range range = draw_range(&weights, 1, typical);
    const int64_t padded = weights.blocks * weights.block_depth;
    float *input = guarded(padded);

    memset(input + weights.depth, 0, (size_t)(padded - weights.depth) * sizeof *input);
    MEASURE(2 * (double)(weights.depth * weights.columns),
            compact_kernels_of(&cpu->backend)->multiply_row(&range, input));
    check_products(&range, input, 1);
}

/* Each block of the inputs is whole codes, and has one of 127: so quantizing them loses nothing. */
CHECK(bytes_times_codes)
{
    const struct coded_weights weights = draw_weights(typical);
    const int64_t count = typical ? 48 : draw(1, 14), blocks = count * weights.blocks;
    const struct dot_product product = {
        draw_range(&weights, count, typical),
        {count, guarded_bytes(blocks * weights.block_depth),
         guarded_bytes(blocks * (int64_t)sizeof(struct block_terms))}};
    float *inputs = guarded(count * weights.depth);

    for (int64_t i = 0; i < count * weights.depth; i++)
        inputs[i] = (float)(i % weights.depth % weights.block_depth ? draw(-INT8_MAX, INT8_MAX)
                                                                    : -INT8_MAX) /
                    128;
    for (int64_t row = 0; row < count; row++)
        compact_kernels_of(&cpu->backend)
            ->quantize(&weights, inputs + row * weights.depth, row, &product.rows);
    MEASURE(2 * (double)(count * weights.depth * weights.columns),
            cpu->integer->multiply_codes(&product));
    check_products(&product.range, inputs, count);
}
