/* The integer kernels, which must give the reference's very bits. */
#include "backend/cpu/integer/depthwise/stacked.h"
#include "backend/cpu/integer/multiply.h"
#include "checker.h"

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
        .scales = scales,
        .biases = guarded(columns),
        .output_stride = columns,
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

/* Around `center`, and often small enough for long runs; with a few at the ends of the range. */
static int8_t *draw_weights(int64_t count, int center, bool typical)
{
    const int reach = (const int[]){7, 3, 15, 31, 63, INT8_MAX}[typical ? 0 : draw(0, 5)];
    int8_t *weights = draw_bytes(count, (int)max64(center - reach - 1, INT8_MIN),
                                 (int)min64(center + reach, INT8_MAX));

    for (int64_t outliers = typical ? 0 : draw(0, 6); outliers > 0; outliers--)
        weights[draw(0, count - 1)] = draw(0, 1) ? INT8_MIN : INT8_MAX;
    return weights;
}

CHECK(integer_tile)
{
    FRL_AUTO(tensor) *packed = NULL;
    const int64_t lanes = cpu->kernels->lanes, widest = cpu->kernels->tile_vectors * lanes;
    const int64_t columns = typical ? widest : draw(1, widest), width = round_up(columns, lanes);
    const int tallest = cpu->kernels->tile_rows[(columns - 1) / lanes];
    const int64_t taps = typical ? MOST_TAPS : draw(1, MOST_TAPS);
    const int count = typical ? tallest : (int)draw(1, taps > 1 ? tallest : MOST_TAPS * tallest);
    const int64_t depth = typical ? 48 : draw(1, 41), channels = depth * WORD_BYTES;
    const int center = typical || draw(0, 1) ? 0 : (int)draw(-100, 100);
    const int zero = (int)draw(0, UINT8_MAX), spread = typical ? 0 : (int)draw(0, 1);
    int8_t *weights = draw_weights(columns * channels * taps, center, typical);
    const uint8_t *input = draw_bytes(channels * taps * count, 0, UINT8_MAX);
    uint32_t *sums = guarded_bytes(count * width * WORD_BYTES);
    uint32_t zeros[MAX_TILE_COLUMNS], offsets[MAX_TILE_COLUMNS] = {0};
    const float *rows[MOST_TAPS * MAX_TILE_ROWS];

    expect(integer_weights_pack(
               &cpu->backend, &(struct weight_form){.details = {1, taps, false, center}},
               &(struct view){FRL_INT8, {3, {columns, channels, taps}}, weights}, &packed),
           FRL_OK, 0);
    for (int64_t c = 0; c < columns; c++)
        zeros[c] = (uint32_t)(center + spread * c);
    for (int64_t i = 0; i < taps * count; i++)
        rows[i] = (const float *)(input + i * channels);
    const struct integer_matrix matrix = integer_matrix_of(packed->view.data, zeros);
    const struct integer_panel panel = integer_panel_at(&matrix, 0, 0);
    const struct gemm_tile tile = {rows,  panel.weights, (float *)sums,
                                   width, taps,          .depth = depth,
                                   count, (int)columns,  .prefetch = (const char *)sums};

    integer_add_zero_terms(&matrix, (uint32_t)zero, 0, columns, offsets);
    MEASURE(2.0 * (double)(taps * channels * columns * count), integer_sum_tile(&panel, &tile));
    for (int64_t at = 0; at < columns * count; at++) {
        const int64_t row = at / columns, column = at % columns;
        int64_t sum = 0;

        for (int64_t i = 0; i < channels * taps; i++)
            sum += (((const uint8_t *)rows[i % taps * count + row])[i / taps] - zero) *
                   (weights[column * channels * taps + i] - center - spread * column);
        expect((int32_t)(sums[row * width + column] + offsets[column]), (double)sum, 0);
    }
}

CHECK(integer_finish)
{
    const int64_t columns = typical ? 32 : draw(1, 70), rows = typical ? 48 : draw(1, 9);
    const int64_t width = round_up(columns, cpu->kernels->lanes);
    struct integer_epilogue e = draw_integer_epilogue(columns, columns * rows);
    uint32_t *sums = guarded_bytes(width * rows * WORD_BYTES);

    if (typical) {
        e.residual = NULL;
        e.residual_kind = ELEMENTS_NONE;
        e.output_kind = ELEMENTS_BYTES;
    }
    for (int64_t at = 0; at < width * rows; at++)
        sums[at] = (uint32_t)draw(-100000, 100000);
    MEASURE(
        (double)(columns * rows),
        sum_kernels_of(&cpu->backend)->finish(&e, &(struct sum_block){sums, width, rows, columns}));
    for (int64_t at = 0; at < columns * rows; at++)
        expect_finished(&e, sums[at / columns * width + at % columns] + e.offsets[at % columns],
                        at % columns, at);
}

/* A window of one row, on one row of an image whose first pixel is padding. */
CHECK(integer_depthwise)
{
    enum {
        MOST_PIXELS = 48
    };
    const struct sum_kernels *kernels = sum_kernels_of(&cpu->backend);
    const int64_t chunk = CHUNK_VECTORS * cpu->kernels->lanes;
    const int64_t channels = typical ? chunk : draw(1, chunk), taps = typical ? 9 : draw(1, 9);
    const int64_t columns = typical ? 32 : draw(1, 18), stride = typical ? 1 : draw(1, 2);
    const int64_t room = round_up(columns, CHUNK_PIXELS), pixels = (room - 1) * stride + taps;
    const struct byte_codes codes = draw_codes();
    const uint8_t *image = draw_bytes(pixels * channels, 0, UINT8_MAX);
    float *weights = guarded(taps * chunk), *floats = guarded(pixels * chunk);
    uint32_t *sums = guarded_bytes(room * chunk * WORD_BYTES);
    int64_t offsets[MOST_PIXELS], tap_offsets[MOST_PIXELS];

    for (int64_t i = 0; i < pixels; i++) {
        offsets[i] = i > 0 ? i * channels : -1;
        tap_offsets[i] = i * chunk;
    }
    for (int64_t i = 0; i < taps * chunk; i++)
        weights[i] = (float)draw(-UINT8_MAX, UINT8_MAX);
    kernels->fill_patch(&(struct depthwise_patch){floats, 1, pixels, (const int64_t[]){0}, offsets},
                        image, channels, codes);
    MEASURE(2.0 * (double)(taps * columns * chunk),
            kernels->depthwise(&(struct depthwise_window){floats, weights, tap_offsets, taps, 1,
                                                          columns, 0, stride * chunk, sums,
                                                          typical ? 3 : taps * draw(0, 1)}));
    for (int64_t at = 0; at < columns * channels; at++) {
        const int64_t x = at / channels, channel = at % channels;
        double sum = 0;

        for (int64_t tap = x == 0; tap < taps; tap++)
            sum += decoded((struct byte_codes){1, codes.zero, codes.is_signed},
                           image[(x * stride + tap) * channels + channel]) *
                   weights[tap * chunk + channel];
        expect((int32_t)sums[x * chunk + channel], sum, 0);
    }
}

static double stacked_sum(const struct stacked_run *run, int64_t x, int64_t channel)
{
    const int64_t place = stacked_place(channel);
    double sum = (int32_t)run->lists->offsets[place];

    for (int64_t at = 0; at < run->taps * run->height; at++) {
        const int64_t tap = at / run->height, row = at % run->height, pixel = x * run->stride + tap;
        const bool is_inside =
            run->rows[row] && pixel >= run->first_inside && pixel < run->end_inside;
        const uint8_t code =
            is_inside ? run->rows[row][(pixel - run->first_inside) * run->pixel_bytes + channel]
                      : run->zero;

        sum +=
            (code ^ run->flip) * run->weights[tap * STACKED_PIXEL_BYTES + place * WORD_BYTES + row];
    }
    return sum;
}

CHECK(stacked_depthwise)
{
    if (!cpu->integer->stacked_depthwise) {
        kernel_is_absent();
        return;
    }
    const int64_t channels = typical ? STACKED_CHANNELS : draw(1, STACKED_CHANNELS),
                  taps = typical ? 3 : draw(1, 4);
    const int64_t outputs = typical ? 56 : draw(1, 11), stride = typical ? 1 : draw(1, 2),
                  height = typical ? 3 : draw(2, 4);
    const int64_t length = (outputs - 1) * stride + taps, first = draw(0, length - 1),
                  end = draw(first + 1, length);
    int8_t *weights = draw_bytes(taps * STACKED_PIXEL_BYTES, 0, UINT8_MAX);
    const uint8_t *rows[WORD_BYTES] = {0};
    struct stacked_lists lists;

    for (int64_t row = 0; row < height; row++)
        rows[row] =
            typical || draw(0, 4) ? draw_bytes((end - first) * channels, 0, UINT8_MAX) : NULL;
    for (int64_t i = 0; i < taps * STACKED_PIXEL_BYTES; i++)
        weights[i] = (int8_t)(i % WORD_BYTES < height ? weights[i] : 0);
    for (int place = 0; place < STACKED_CHANNELS; place++) {
        lists.offsets[place] = (uint32_t)draw(-9000, 9000);
        lists.scales[place] = (float)draw(1, 9) / 1024;
        lists.biases[place] = (float)draw(-99, 99) / 4;
    }
    const struct stacked_run run = {rows,
                                    height,
                                    length,
                                    first,
                                    end,
                                    channels,
                                    channels,
                                    (uint8_t)draw(0, UINT8_MAX),
                                    (uint8_t)(draw(0, 1) * SIGN_BIT),
                                    guarded_bytes(length * STACKED_PIXEL_BYTES),
                                    weights,
                                    (const int64_t[]){0, 1, 2, 3},
                                    taps,
                                    stride,
                                    outputs,
                                    &lists,
                                    -20.5F,
                                    200,
                                    21,
                                    guarded_bytes(outputs * channels)};

    MEASURE(2.0 * (double)(taps * height * outputs * channels),
            cpu->integer->stacked_depthwise(&run));
    for (int64_t at = 0; at < outputs * channels; at++) {
        const int64_t place = stacked_place(at % channels);
        const double steps = stacked_sum(&run, at / channels, at % channels) * lists.scales[place] +
                             lists.biases[place];

        expect(run.output[at], rint(fmin(fmax(steps, run.low), run.high)) + run.output_zero, 0);
    }
}

CHECK(codes)
{
    const struct code_kernels *kernels = code_kernels_of(&cpu->backend);
    const int64_t count = typical ? 1024 : draw(1, 150);
    const struct byte_codes codes = draw_codes();
    const float lowest = codes.is_signed ? INT8_MIN : 0;
    float *input = guarded(count), *output = guarded(count);
    uint8_t *bytes = guarded_bytes(count);
    struct float_range range = {0};

    for (int64_t i = 0; i < count; i++)
        input[i] = draw(0, 3) ? input[i] * 20 : (float)draw(-600, 600) / 2 * codes.scale;
    input[draw(0, count - 1)] = (const float[]){NAN, INFINITY, -INFINITY, 0}[draw(0, 3)];
    MEASURE((double)count, kernels->quantize(codes, input, bytes, count));
    kernels->dequantize(codes, bytes, output, count);
    for (int64_t i = 0; i < count; i++) {
        float code = fminf(fmaxf(rintf(input[i] / codes.scale) + (float)codes.zero, lowest),
                           lowest + UINT8_MAX);

        expect(codes.is_signed ? (int8_t)bytes[i] : bytes[i], code, 0);
        expect(output[i], decoded(codes, bytes[i]), 0);
        range = (struct float_range){fminf(range.low, input[i]), fmaxf(range.high, input[i])};
    }
    expect(kernels->range(input, count).low, range.low, 0);
    expect(kernels->range(input, count).high, range.high, 0);
}

CHECK(code_lists)
{
    const struct code_kernels *kernels = code_kernels_of(&cpu->backend);
    const int64_t count = typical ? 1024 : draw(1, 70);
    float *scales = guarded(count), *input = guarded(count), *output = guarded(count);
    const struct code_lists lists = {scales, draw(0, 1) ? draw_bytes(count, 0, UINT8_MAX) : NULL,
                                     draw(0, 1)};
    const float lowest = lists.is_signed ? INT8_MIN : 0;
    uint8_t *bytes = guarded_bytes(count);

    for (int64_t i = 0; i < count; i++) {
        scales[i] = (float)draw(1, 999) / 4096;
        input[i] = draw(0, 40) ? (float)draw(-600, 600) / 2 * scales[i] : NAN;
    }
    MEASURE((double)count, kernels->quantize_each(lists, input, bytes, count));
    kernels->dequantize_each(lists, bytes, output, count);
    for (int64_t i = 0; i < count; i++) {
        const struct byte_codes plain = {1, 0, lists.is_signed};
        const float zero = lists.zeros ? decoded(plain, lists.zeros[i]) : 0;
        const float code =
            fminf(fmaxf(rintf(input[i] / scales[i]) + zero, lowest), lowest + UINT8_MAX);

        expect(decoded(plain, bytes[i]), code, 0);
        expect(output[i], (code - zero) * scales[i], 0);
    }
}

CHECK(code_combinations)
{
    const int64_t count = typical ? 1024 : draw(1, 70);
    const struct code_combination c = {draw_codes(), draw_codes(), draw(0, 1), -20.5F, 200, 21};
    struct code_stream streams[2];
    uint8_t *output = guarded_bytes(count);

    for (int i = 0; i < 2; i++) {
        streams[i].repeats = !typical && draw(0, 3) == 0;
        streams[i].data = draw_bytes(streams[i].repeats ? 1 : count, 0, UINT8_MAX);
    }
    MEASURE((double)count,
            code_kernels_of(&cpu->backend)->combine(&c, streams[0], streams[1], output, count));
    for (int64_t i = 0; i < count; i++) {
        const float left = decoded(c.left, streams[0].data[streams[0].repeats ? 0 : i]);
        const float right = decoded(c.right, streams[1].data[streams[1].repeats ? 0 : i]);
        const float value = c.multiplies ? left * right : left + right;

        expect(output[i], (double)rintf(fminf(fmaxf(value, c.low), c.high)) + c.zero, 0);
    }
}

CHECK(code_tables)
{
    const struct code_kernels *kernels = code_kernels_of(&cpu->backend);
    const int64_t count = typical ? 4096 : draw(1, 300);
    const uint8_t *table = draw_bytes(UINT8_MAX + 1, 0, UINT8_MAX);
    const uint8_t *input = draw_bytes(count, 0, UINT8_MAX);
    uint8_t *entries = guarded_bytes(count), *flipped = guarded_bytes(count);

    MEASURE((double)count, kernels->look_up(table, input, entries, count));
    kernels->flip_signs(input, flipped, count);
    for (int64_t i = 0; i < count; i++) {
        expect(entries[i], table[input[i]], 0);
        expect(flipped[i], (int8_t)input[i] + SIGN_BIT, 0);
    }
}
