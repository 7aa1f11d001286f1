/* The epilogue of the integer layers, and the depthwise convolution of bytes. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/integer/sums.h"
#include "backend/cpu/integer/vector_codes.h"

enum {
    CHUNK = CHUNK_VECTORS * LANES,
    WIDEST_SIDE = 5
};

/* The kinds are constants, for the usual ones. */
struct kinds {
    enum element_kind residual, output;
};

/* Two vectors of each of two rows; or one of `lanes` lanes of each, twice over. */
struct quad {
    const uint32_t *sums[CHAINS];
    int64_t at[CHAINS];
    int64_t lanes;
};

#define STAGE(values, expression)        \
    do {                                 \
        UNROLLED                         \
        for (int i = 0; i < CHAINS; i++) \
            (values)[i] = (expression);  \
        side_by_side(values);            \
    } while (0)

VECTOR_INLINE void add_residual(const struct integer_epilogue *e, struct kinds kinds,
                                const struct quad *quad, vec *values)
{
    vec addends[CHAINS];

    STAGE(addends, kinds.residual == ELEMENTS_FLOAT
                       ? vec_load_up_to((const float *)e->residual + quad->at[i], quad->lanes)
                       : steps_of(e->residual_codes,
                                  load_bytes_up_to((const uint8_t *)e->residual + quad->at[i],
                                                   quad->lanes)));
    STAGE(values, values[i] * e->own_factor);
    STAGE(values, values[i] + addends[i] * e->residual_codes.scale);
    if (kinds.output != ELEMENTS_BYTES)
        STAGE(values, vec_clamp(values[i], e->sum_low, e->sum_high));
}

/* A strip's share of the lists by column. */
struct strip {
    vec offsets[2], scales[2], biases[2];
};

/* All but the last clamp of bytes. */
VECTOR_INLINE void find_values(const struct integer_epilogue *e, struct kinds kinds,
                               const struct strip *strip, const struct quad *quad, vec *values)
{
    STAGE(values,
          (vec)((uvec)vec_load((const float *)quad->sums[i]) + (uvec)strip->offsets[i % 2]));
    if (kinds.output == ELEMENTS_INT32)
        return;
    STAGE(values, __builtin_convertvector((ivec)values[i], vec));
    STAGE(values, values[i] * strip->scales[i % 2]);
    STAGE(values, values[i] + strip->biases[i % 2]);
    if (kinds.output == ELEMENTS_BYTES && !kinds.residual)
        return;
    STAGE(values, vec_clamp(values[i], e->low, e->high));
    if (e->rounds) {
        STAGE(values, values[i] + rounder);
        STAGE(values, values[i] - rounder);
    }
    if (kinds.residual)
        add_residual(e, kinds, quad, values);
}

/* Two whole vectors from column `first` of the block on, or one of `lanes` lanes. */
VECTOR_INLINE void finish_strip(const struct integer_epilogue *epilogue,
                                const struct sum_block *block, struct kinds kinds, int64_t first,
                                int vectors, int64_t lanes)
{
    /* Copies, which the stores to the output cannot alias. */
    const struct integer_epilogue e = *epilogue;
    const struct encoder encoder = kinds.output != ELEMENTS_BYTES ? (struct encoder){0}
                                   : kinds.residual
                                       ? encoder_of(e.sum_low, e.sum_high, e.output_zero)
                                       : encoder_of(e.low, e.high, e.output_zero);
    const int64_t stride = block->stride;
    const uint32_t *sums = block->sums + first;
    struct strip strip;

    UNROLLED
    for (int v = 0; v < 2; v++) {
        const int64_t column = block->column + first + v % vectors * LANES;

        strip.offsets[v] = vec_load_up_to((const float *)e.offsets + column, lanes);
        strip.scales[v] = vec_load_up_to(e.scales + column, lanes);
        strip.biases[v] = vec_load_up_to(e.biases + column, lanes);
    }
    for (int64_t left = block->rows, at = block->at + first; left > 0;
         left -= 2, at += 2 * e.output_stride, sums += 2 * stride) {
        /* A last row is taken twice. */
        const int64_t next_sums = left > 1 ? stride : 0, next = left > 1 ? e.output_stride : 0,
                      across = (vectors - 1) * LANES;
        const struct quad quad = {
            {sums, sums + across, sums + next_sums, sums + next_sums + across},
            {at, at + across, at + next, at + next + across},
            lanes};
        uint8_t *bytes = e.output;
        vec values[CHAINS];

        find_values(&e, kinds, &strip, &quad, values);
        if (kinds.output == ELEMENTS_BYTES && vectors == 2) {
            store_encoded(bytes + at, bytes + at + next, values, encoder);
            continue;
        }
        UNROLLED
        for (int i = 0; i < CHAINS; i += 2 / vectors) {
            if (kinds.output == ELEMENTS_BYTES)
                store_bytes_up_to(
                    bytes + quad.at[i], lanes,
                    encode(saturate(values[i], encoder.low, encoder.high), encoder.zero));
            else
                vec_store_up_to((float *)e.output + quad.at[i], lanes, values[i]);
        }
    }
}

static void finish(const struct integer_epilogue *e, const struct sum_block *block)
{
    static const struct kinds usual[] = {{ELEMENTS_NONE, ELEMENTS_BYTES},
                                         {ELEMENTS_BYTES, ELEMENTS_BYTES},
                                         {ELEMENTS_NONE, ELEMENTS_FLOAT},
                                         {ELEMENTS_FLOAT, ELEMENTS_FLOAT},
                                         {ELEMENTS_NONE, ELEMENTS_INT32}};
    const struct kinds kinds = {e->residual_kind, e->output_kind};
    int64_t first = 0;

    UNROLLED
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        if (kinds.residual != usual[i].residual || kinds.output != usual[i].output)
            continue;
        for (; first + 2 * LANES <= block->columns; first += 2 * LANES)
            finish_strip(e, block, usual[i], first, 2, LANES);
        /* Narrow layers, whose last vector is a good part of them, are of bytes. */
        for (; usual[i].output == ELEMENTS_BYTES && first < block->columns; first += LANES)
            finish_strip(e, block, usual[i], first, 1, block->columns - first);
    }
    for (; first < block->columns; first += LANES)
        finish_strip(e, block, kinds, first, 1, block->columns - first);
}

VECTOR_INLINE void fill_rows(const struct depthwise_patch *given, const uint8_t *image,
                             int64_t channels, struct byte_codes codes)
{
    const struct depthwise_patch patch = *given;
    float *floats = patch.floats;

    for (int64_t y = 0; y < patch.rows; y++) {
        const int64_t row = patch.row_offsets[y];

        for (int64_t x = 0; x < patch.columns; x++, floats += CHUNK) {
            const int64_t column = patch.column_offsets[x];
            const bool is_inside = __builtin_expect((row | column) >= 0, 1);

            if (is_inside)
                __builtin_prefetch(
                    (const void *)((uintptr_t)(image + row + column) + (uintptr_t)patch.ahead), 0,
                    2);
            UNROLLED
            for (int first = 0; first < CHUNK; first += LANES) {
                vec_store(floats + first,
                          is_inside && first < channels
                              ? steps_of(codes, load_bytes_up_to(image + row + column + first,
                                                                 channels - first))
                              : (vec){0});
            }
        }
    }
}

static void fill_patch(const struct depthwise_patch *patch, const uint8_t *image, int64_t channels,
                       struct byte_codes codes)
{
    if (channels < CHUNK)
        fill_rows(patch, image, channels, codes);
    else if (codes.is_signed)
        fill_rows(patch, image, CHUNK, codes);
    else
        fill_rows(patch, image, CHUNK, (struct byte_codes){.zero = codes.zero});
}

/* One row of the window, whose pixels are each loaded once. `side` and `stride` are constants. */
VECTOR_INLINE void add_taps(vec *sums, const float *pixels, const float *weights, int side,
                            int stride)
{
    UNROLLED
    for (int v = 0; v < CHUNK_VECTORS; v++) {
        vec line[(CHUNK_PIXELS - 1) * 2 + WIDEST_SIDE];

        UNROLLED
        for (int tap = 0; tap < side; tap++) {
            const vec factor = vec_load(weights + tap * CHUNK + v * LANES);

            UNROLLED
            for (int x = 0; x < CHUNK_PIXELS; x++) {
                const int at = x * stride + tap;

                if (tap < stride || x == CHUNK_PIXELS - 1)
                    line[at] = vec_load(pixels + at * CHUNK + v * LANES);
                vec_accumulate(&sums[x * CHUNK_VECTORS + v], line[at], factor);
            }
        }
    }
}

VECTOR_INLINE void add_tap(vec *sums, const float *pixels, const float *weights, int64_t step)
{
    UNROLLED
    for (int x = 0; x < CHUNK_PIXELS; x++, pixels += step) {
        UNROLLED
        for (int v = 0; v < CHUNK_VECTORS; v++)
            sums[x * CHUNK_VECTORS + v] =
                vec_fma(vec_load(pixels + v * LANES), vec_load(weights + v * LANES),
                        sums[x * CHUNK_VECTORS + v]);
    }
}

/* A `side` of 1 is for any window. */
VECTOR_INLINE void depthwise_sized(const struct depthwise_window *given, int side, int stride)
{
    const struct depthwise_window w = *given;

    for (int64_t y = 0; y < w.rows; y++) {
        const float *corner = w.floats + y * w.row_step;
        float *output = (float *)w.sums + y * w.columns * CHUNK;

        for (int64_t x = 0; x < w.columns; x += CHUNK_PIXELS) {
            vec sums[CHUNK_PIXELS * CHUNK_VECTORS] = {0};

            for (int64_t tap = 0; tap < w.taps; tap += side) {
                if (side == 1)
                    add_tap(sums, corner + w.tap_offsets[tap], w.weights + tap * CHUNK,
                            w.column_step);
                else
                    add_taps(sums, corner + w.tap_offsets[tap], w.weights + tap * CHUNK, side,
                             stride);
            }
            UNROLLED
            for (size_t i = 0; i < COUNT_OF(sums); i++, output += LANES)
                vec_store(output, (vec) __builtin_convertvector(sums[i], ivec));
            corner += CHUNK_PIXELS * w.column_step;
        }
    }
}

/* In float32, where the sums are small enough to be exact and a product and a sum are one step. */
static void depthwise(const struct depthwise_window *window)
{
    if (window->side == 3 && window->column_step == CHUNK)
        depthwise_sized(window, 3, 1);
    else if (window->side == 3 && window->column_step == 2 * CHUNK)
        depthwise_sized(window, 3, 2);
    else if (window->side == WIDEST_SIDE && window->column_step == CHUNK)
        depthwise_sized(window, WIDEST_SIDE, 1);
    else
        depthwise_sized(window, 1, 0);
}

const struct sum_kernels ISA_NAME(sum_kernels) = {
    .finish = finish,
    .fill_patch = fill_patch,
    .depthwise = depthwise,
};
