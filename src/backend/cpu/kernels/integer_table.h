/* Every integer kernel, for the file that includes this. That has defined KERNEL_TABLE,
 * NEEDS_SPILLS, INPUT_SHIFT, and tile_accumulate, which adds the four products of each word of
 * unsigned inputs and signed weights. Sums are int32, in the bits of a `vec`. */
#include "backend/cpu/kernels/codes.h"

typedef vec tile_sums[MAX_TILE_ROWS][TILE_VECTORS];

VECTOR_INLINE uvec load_words_up_to(const uint32_t *data, int64_t available)
{
    return (uvec)vec_load_up_to((const float *)data, available);
}

static void add_spills(const struct gemm_tile *tile, tile_sums sums)
{
    const struct spills spills = tile->integer->spills;
    const int32_t *starts = spills.starts +
                            tile->group * ceil_div(tile->integer->group_columns, LANES) +
                            tile->column / LANES;
    const int rows = tile->row_count;

    for (int v = 0; v * LANES < tile->column_count; v++) {
        for (int64_t index = starts[v]; index < starts[v + 1]; index++) {
            const struct spill_place place = spills.places[index];
            const float *const *inputs = tile->rows + place.tap * rows;
            vec weights = vec_load(spills.weights + index * LANES);

            for (int row = 0; row < rows; row++)
                tile_accumulate(&sums[row][v], vec_repeat_word(inputs[row] + place.word), weights);
        }
    }
}

static uint32_t sum_of_inputs(const struct gemm_tile *tile, int row)
{
    const vec ones = vec_repeat_word((const uint8_t[]){1, 1, 1, 1});
    uint32_t total = INPUT_SHIFT * WORD_BYTES * (uint32_t)(tile->taps * tile->depth);
    vec sums = {0};

    for (int64_t tap = 0; tap < tile->taps; tap++) {
        const uint8_t *bytes = (const uint8_t *)tile->rows[tap * tile->row_count + row];
        int64_t i = 0;

        for (; i + LANES <= tile->depth; i += LANES)
            tile_accumulate(&sums, vec_load((const float *)(bytes + i * WORD_BYTES)), ones);
        for (i *= WORD_BYTES; i < tile->depth * WORD_BYTES; i++)
            total += bytes[i] - (uint32_t)INPUT_SHIFT;
    }
    for (int lane = 0; lane < LANES; lane++)
        total += ((uvec)sums)[lane];
    return total;
}

static void subtract_weight_zeros(const struct gemm_tile *tile, tile_sums sums)
{
    const uint32_t *zeros =
        tile->integer->weight_zeros + tile->group * tile->integer->group_columns + tile->column;

    for (int row = 0; row < tile->row_count; row++) {
        uint32_t inputs = sum_of_inputs(tile, row);

        for (int v = 0, left = tile->column_count; left > 0; v++, left -= LANES)
            sums[row][v] =
                (vec)((uvec)sums[row][v] - load_words_up_to(zeros + v * LANES, left) * inputs);
    }
}

VECTOR_INLINE void store_value(const struct integer_epilogue *e, enum element_kind residual,
                               enum element_kind output, vec value, int64_t at, int lanes)
{
    bool to_bytes = output == ELEMENTS_BYTES;

    value = to_bytes && !residual ? saturate(value, e->low, e->high)
                                  : vec_clamp(value, e->low, e->high);
    if (e->rounds && (residual || !to_bytes))
        value = (value + rounder) - rounder;
    if (residual) {
        value =
            value * e->own_factor +
            (residual == ELEMENTS_FLOAT
                 ? vec_load_up_to((const float *)e->residual + at, lanes) * e->residual_codes.scale
                 : decode(e->residual_codes,
                          load_bytes_up_to((const uint8_t *)e->residual + at, lanes)));
        value = to_bytes ? saturate(value, e->sum_low, e->sum_high)
                         : vec_clamp(value, e->sum_low, e->sum_high);
    }
    if (to_bytes)
        store_bytes_up_to((uint8_t *)e->output + at, lanes, encode(value, e->output_zero));
    else
        vec_store_up_to((float *)e->output + at, lanes, value);
}

/* The kinds are constants, for the usual ones. */
VECTOR_INLINE void store_columns(const struct gemm_tile *tile, const struct integer_epilogue *e,
                                 tile_sums sums, int v, int lanes, enum element_kind residual,
                                 enum element_kind output)
{
    const int64_t column = tile->group * e->group_columns + tile->column + v * LANES;
    const int64_t stride = tile->output_stride, rows = tile->row_count;
    const uvec offset = load_words_up_to(e->offsets + column, lanes);
    const vec scale = vec_load_up_to(e->scales + column, lanes);
    const vec bias = vec_load_up_to(e->biases + column, lanes);

    for (int64_t row = 0, at = tile->at + v * LANES; row < rows; row++, at += stride) {
        ivec sum = (ivec)((uvec)sums[row][v] + offset);

        if (output == ELEMENTS_INT32)
            vec_store_up_to((float *)e->output + at, lanes, (vec)sum);
        else
            store_value(e, residual, output, __builtin_convertvector(sum, vec) * scale + bias, at,
                        lanes);
    }
}

/* Returns how many vectors it has stored: the whole ones. */
VECTOR_INLINE int store_whole(const struct gemm_tile *tile, tile_sums sums,
                              enum element_kind residual, enum element_kind output)
{
    /* A copy, which the stores to the output cannot alias. */
    struct integer_epilogue e = *tile->integer;
    const int count = tile->column_count / LANES;

    for (int v = 0; v < count; v++)
        store_columns(tile, &e, sums, v, LANES, residual, output);
    return count;
}

static void store_sums(const struct gemm_tile *tile, tile_sums sums)
{
    const enum element_kind residual = tile->integer->residual_kind;
    const enum element_kind output = tile->integer->output_kind;
    int v = 0;

    if (output == ELEMENTS_BYTES && residual == ELEMENTS_BYTES)
        v = store_whole(tile, sums, ELEMENTS_BYTES, ELEMENTS_BYTES);
    else if (output == ELEMENTS_BYTES && !residual)
        v = store_whole(tile, sums, ELEMENTS_NONE, ELEMENTS_BYTES);
    else if (output == ELEMENTS_FLOAT && residual == ELEMENTS_FLOAT)
        v = store_whole(tile, sums, ELEMENTS_FLOAT, ELEMENTS_FLOAT);
    else if (output == ELEMENTS_FLOAT && !residual)
        v = store_whole(tile, sums, ELEMENTS_NONE, ELEMENTS_FLOAT);
    for (; v * LANES < tile->column_count; v++)
        store_columns(tile, tile->integer, sums, v, tile->column_count - v * LANES, residual,
                      output);
}

__attribute__((noinline)) static void complete_sums(const struct gemm_tile *tile, tile_sums sums)
{
    if (NEEDS_SPILLS && tile->integer->spills.starts)
        add_spills(tile, sums);
    if (tile->integer->weight_zeros)
        subtract_weight_zeros(tile, sums);
    store_sums(tile, sums);
}

/* The output and the residual are often not in cache, and there is a tile's time to fetch them. */
static void prefetch_ends(const struct gemm_tile *tile)
{
    const struct integer_epilogue *e = tile->integer;
    const int64_t size = e->output_kind == ELEMENTS_BYTES ? 1 : WORD_BYTES;
    const char *residual = e->residual_kind == e->output_kind ? e->residual : NULL;

    for (int row = 0; row < tile->row_count; row++) {
        int64_t start = (tile->at + row * tile->output_stride) * size;

        for (int64_t at = start; at < start + tile->column_count * size; at += MEMORY_ALIGNMENT) {
            __builtin_prefetch((const char *)e->output + at, 0, 2);
            if (residual)
                __builtin_prefetch(residual + at, 0, 2);
        }
    }
}

VECTOR_INLINE void tile_start(const struct gemm_tile *tile, tile_sums sums, int rows, int vectors)
{
    prefetch_ends(tile);
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[row][v] = vec_set(0);
    }
}

/* Through a copy, since sums whose address is passed on would not stay in registers. */
VECTOR_INLINE void tile_finish(const struct gemm_tile *tile, tile_sums sums, int rows, int vectors)
{
    tile_sums copy;

    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            copy[row][v] = sums[row][v];
    }
    complete_sums(tile, copy);
}

#include "backend/cpu/kernels/tile.h"

static void finish_tile(const struct gemm_tile *tile)
{
    tile_sums sums;

    for (int row = 0; row < tile->row_count; row++) {
        const float *floats = tile->panel + row * tile->output_stride;

        for (int v = 0, left = tile->column_count; left > 0; v++, left -= LANES)
            sums[row][v] =
                (vec) __builtin_convertvector(vec_load_up_to(floats + v * LANES, left), ivec);
    }
    store_sums(tile, sums);
}

const struct integer_kernels KERNEL_TABLE = {
    .needs_spills = NEEDS_SPILLS,
    .input_shift = INPUT_SHIFT,
    .gemm_tile = gemm_tile,
#ifdef PAIRED_TABLE
    .paired = &PAIRED_TABLE,
#endif
    .finish_tile = finish_tile,
    .quantize = quantize,
    .dequantize = dequantize,
    .range = range,
};
