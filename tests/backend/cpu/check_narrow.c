/* The integer and bfloat16 kernels. The integer ones must give the reference's very bits. */
#include <string.h>

#include "backend/cpu/integer/weights.h"
#include "checker.h"
#include "tensor/minifloat.h"

enum {
    MOST_TAPS = 3
};

/* Often all at one end of the range, which is what saturates. */
static void *draw_bytes(int64_t count, int low, int high)
{
    uint8_t *bytes = guarded_bytes(count);
    const bool extreme = draw(0, 2) == 0;

    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(extreme ? (draw(0, 3) ? high : low) : draw(low, high));
    return bytes;
}

static struct byte_codes draw_codes(void)
{
    bool is_signed = draw(0, 1);

    return (struct byte_codes){(float)draw(1, 999) / 4000,
                               (int32_t)draw(0, UINT8_MAX) - (is_signed ? SIGN_BIT : 0), is_signed};
}

static float decoded(struct byte_codes codes, uint8_t byte)
{
    return (float)((codes.is_signed ? (int8_t)byte : byte) - codes.zero) * codes.scale;
}

static struct integer_epilogue draw_integer_epilogue(int64_t columns, int64_t outputs)
{
    float *scales = guarded(columns);
    struct integer_epilogue e = {
        .offsets = draw_bytes(columns * WORD_BYTES, 0, draw(0, 1) ? UINT8_MAX : 0),
        .weight_zeros = draw(0, 1) ? draw_bytes(columns * WORD_BYTES, 0, UINT8_MAX) : NULL,
        .scales = scales,
        .biases = guarded(columns),
        .group_columns = columns,
        .low = -20.5F,
        .high = 200,
        .rounds = draw(0, 1),
        .residual_codes = draw_codes(),
        .own_factor = 0.7F,
        .sum_low = -3,
        .sum_high = 150,
        .output_kind = (enum element_kind)draw(ELEMENTS_INT32, ELEMENTS_BYTES),
        .output_zero = 21,
    };

    for (int64_t i = 0; i < columns; i++)
        scales[i] *= 0.002F;
    if (e.output_kind != ELEMENTS_INT32 && draw(0, 1)) {
        e.residual_kind = (enum element_kind)draw(ELEMENTS_FLOAT, ELEMENTS_BYTES);
        e.residual = e.residual_kind == ELEMENTS_FLOAT ? guarded(outputs)
                                                       : draw_bytes(outputs, 0, UINT8_MAX);
    }
    e.output = guarded_bytes(outputs * (e.output_kind == ELEMENTS_BYTES ? 1 : WORD_BYTES));
    return e;
}

static void expect_finished(const struct integer_epilogue *e, uint32_t sum, int64_t column,
                            int64_t at)
{
    float value = (float)(int32_t)sum * e->scales[column] + e->biases[column];

    value = fminf(fmaxf(value, e->low), e->high);
    value = e->rounds ? rintf(value) : value;
    if (e->residual) {
        float addend = e->residual_kind == ELEMENTS_FLOAT
                           ? ((const float *)e->residual)[at] * e->residual_codes.scale
                           : decoded(e->residual_codes, ((const uint8_t *)e->residual)[at]);

        value = fminf(fmaxf(value * e->own_factor + addend, e->sum_low), e->sum_high);
    }
    if (e->output_kind == ELEMENTS_INT32)
        expect(((uint32_t *)e->output)[at], sum, 0);
    else if (e->output_kind == ELEMENTS_FLOAT)
        expect(((float *)e->output)[at], value, 0);
    else
        expect(((uint8_t *)e->output)[at], (double)rintf(value) + e->output_zero, 0);
}

CHECK(integer_tile)
{
    FRL_AUTO(tensor) *packed = NULL;
    const int64_t widest = cpu->kernels->tile_vectors * cpu->kernels->lanes;
    const int64_t columns = typical ? widest : draw(1, widest);
    const int tallest = cpu->kernels->tile_rows[(columns - 1) / cpu->kernels->lanes];
    const float *rows[MOST_TAPS * MAX_TILE_ROWS];
    struct gemm_tile tile = {.rows = rows,
                             .output_stride = columns,
                             .taps = typical ? MOST_TAPS : draw(1, MOST_TAPS),
                             .depth = typical ? 48 : draw(1, 21),
                             .row_count = typical ? tallest : (int)draw(1, tallest),
                             .column_count = (int)columns};
    const int64_t channels = tile.depth * WORD_BYTES;
    const int reach = (const int[]){31, 31, 63, INT8_MAX}[typical ? 0 : draw(0, 3)];
    int8_t *weights = draw_bytes(columns * channels * tile.taps, -reach - 1, reach);
    const uint8_t *input = draw_bytes(channels * tile.taps * tile.row_count, 0, UINT8_MAX);
    struct integer_epilogue e = draw_integer_epilogue(columns, columns * tile.row_count);

    for (int64_t outliers = typical ? 0 : draw(0, 6); outliers > 0; outliers--)
        weights[draw(0, columns * channels * tile.taps - 1)] = draw(0, 1) ? INT8_MIN : INT8_MAX;
    expect(integer_weights_pack(
               &cpu->backend, &(struct weight_form){.details = {1, tile.taps}},
               &(struct view){FRL_INT8, {3, {columns, channels, tile.taps}}, weights}, &packed),
           FRL_OK, 0);
    const struct integer_weights *header = packed->view.data;

    for (int64_t i = 0; i < tile.taps * tile.row_count; i++)
        rows[i] = (const float *)(input + i * channels);
    tile.prefetch = (const char *)(tile.panel = header->panels);
    tile.integer = &e;
    e.spills = header->spills;
    e.weight_zeros = typical ? NULL : e.weight_zeros;
    MEASURE(2.0 * (double)(tile.taps * channels * columns * tile.row_count), header->tile(&tile));
    for (int64_t at = 0; at < columns * tile.row_count; at++) {
        const int64_t column = at % columns;
        uint32_t sum = e.offsets[column];

        for (int64_t i = 0; i < channels * tile.taps; i++) {
            const uint8_t *tap =
                (const uint8_t *)rows[i % tile.taps * tile.row_count + at / columns];
            uint32_t x = tap[i / tile.taps];

            int product =
                (int)(x - cpu->integer->input_shift) * weights[column * channels * tile.taps + i];

            sum += (uint32_t)product;
            sum -= e.weight_zeros ? x * e.weight_zeros[column] : 0;
        }
        expect_finished(&e, sum, column, at);
    }
}

CHECK(integer_finish)
{
    const int64_t widest = cpu->kernels->tile_vectors * cpu->kernels->lanes;
    const int64_t columns = typical ? widest : draw(1, widest),
                  rows = typical ? MAX_TILE_ROWS : draw(1, MAX_TILE_ROWS);
    const struct integer_epilogue e = draw_integer_epilogue(columns, columns * rows);
    float *sums = guarded(columns * rows);

    for (int64_t at = 0; at < columns * rows; at++)
        sums[at] = (float)draw(-100000, 100000);
    MEASURE((double)(columns * rows),
            cpu->integer->finish_tile(&(struct gemm_tile){.panel = sums,
                                                          .output_stride = columns,
                                                          .row_count = (int)rows,
                                                          .column_count = (int)columns,
                                                          .integer = &e}));
    for (int64_t at = 0; at < columns * rows; at++)
        expect_finished(&e, (uint32_t)(int32_t)sums[at] + e.offsets[at % columns], at % columns,
                        at);
}

CHECK(codes)
{
    const int64_t count = typical ? 1024 : draw(1, 150);
    const struct byte_codes codes = draw_codes();
    const float lowest = codes.is_signed ? INT8_MIN : 0;
    float *input = guarded(count), *output = guarded(count);
    uint8_t *bytes = guarded_bytes(count);
    struct float_range range = {0};

    for (int64_t i = 0; i < count; i++)
        input[i] = draw(0, 3) ? input[i] * 20 : (float)draw(-600, 600) / 2 * codes.scale;
    input[draw(0, count - 1)] = (const float[]){NAN, INFINITY, -INFINITY, 0}[draw(0, 3)];
    MEASURE((double)count, cpu->integer->quantize(codes, input, bytes, count));
    cpu->integer->dequantize(codes, bytes, output, count);
    for (int64_t i = 0; i < count; i++) {
        float code = fminf(fmaxf(rintf(input[i] / codes.scale) + (float)codes.zero, lowest),
                           lowest + UINT8_MAX);

        expect(codes.is_signed ? (int8_t)bytes[i] : bytes[i], code, 0);
        expect(output[i], decoded(codes, bytes[i]), 0);
        range = (struct float_range){fminf(range.low, input[i]), fmaxf(range.high, input[i])};
    }
    expect(cpu->integer->range(input, count).low, range.low, 0);
    expect(cpu->integer->range(input, count).high, range.high, 0);
}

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
