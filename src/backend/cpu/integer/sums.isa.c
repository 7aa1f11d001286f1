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

VECTOR_INLINE vec finished(const struct integer_epilogue *e, struct kinds kinds, vec value,
                           int64_t at, int64_t lanes)
{
    const bool to_bytes = kinds.output == ELEMENTS_BYTES;

    if (to_bytes && !kinds.residual)
        return saturate(value, e->low, e->high);
    value = vec_clamp(value, e->low, e->high);
    if (e->rounds)
        value = (value + rounder) - rounder;
    if (!kinds.residual)
        return value;
    value = value * e->own_factor +
            (kinds.residual == ELEMENTS_FLOAT
                 ? vec_load_up_to((const float *)e->residual + at, lanes) * e->residual_codes.scale
                 : decode(e->residual_codes,
                          load_bytes_up_to((const uint8_t *)e->residual + at, lanes)));
    return to_bytes ? saturate(value, e->sum_low, e->sum_high)
                    : vec_clamp(value, e->sum_low, e->sum_high);
}

/* Two whole vectors from column `first` of the block on, or one of `lanes` lanes. */
VECTOR_INLINE void finish_strip(const struct integer_epilogue *epilogue,
                                const struct sum_block *block, struct kinds kinds, int64_t first,
                                int vectors, int64_t lanes)
{
    /* Copies, which the stores to the output cannot alias. */
    const struct integer_epilogue e = *epilogue;
    const int64_t stride = block->stride;
    const uint32_t *sums = block->sums + first;
    vec offsets[2], scales[2], biases[2], values[2];

    UNROLLED
    for (int v = 0; v < vectors; v++) {
        const int64_t column = block->column + first + v * LANES;

        offsets[v] = vec_load_up_to((const float *)e.offsets + column, lanes);
        scales[v] = vec_load_up_to(e.scales + column, lanes);
        biases[v] = vec_load_up_to(e.biases + column, lanes);
    }
    for (int64_t left = block->rows, at = block->at + first; left > 0;
         left--, at += e.output_stride, sums += stride) {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            const uvec sum = (uvec)vec_load((const float *)sums + v * LANES) + (uvec)offsets[v];

            values[v] =
                kinds.output == ELEMENTS_INT32
                    ? (vec)sum
                    : finished(&e, kinds,
                               __builtin_convertvector((ivec)sum, vec) * scales[v] + biases[v],
                               at + v * LANES, lanes);
            if (kinds.output != ELEMENTS_BYTES)
                vec_store_up_to((float *)e.output + at + v * LANES, lanes, values[v]);
        }
        if (kinds.output == ELEMENTS_BYTES && vectors == 2)
            store_encoded_pair((uint8_t *)e.output + at, values, e.output_zero);
        else if (kinds.output == ELEMENTS_BYTES)
            store_bytes_up_to((uint8_t *)e.output + at, lanes, encode(values[0], e.output_zero));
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

            UNROLLED
            for (int first = 0; first < CHUNK; first += LANES) {
                vec_store(floats + first,
                          __builtin_expect((row | column) >= 0, 1) && first < channels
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
        vec factors[WIDEST_SIDE];

        UNROLLED
        for (int tap = 0; tap < side; tap++)
            factors[tap] = vec_load(weights + tap * CHUNK + v * LANES);
        UNROLLED
        for (int at = 0; at < (CHUNK_PIXELS - 1) * stride + side; at++) {
            const vec pixel = vec_load(pixels + at * CHUNK + v * LANES);

            UNROLLED
            for (int x = 0; x < CHUNK_PIXELS; x++) {
                if (at >= x * stride && at < x * stride + side)
                    vec_accumulate(&sums[x * CHUNK_VECTORS + v], pixel, factors[at - x * stride]);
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
