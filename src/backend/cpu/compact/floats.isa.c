/* The kernels of floats.h. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/compact/vectors.h"

VECTOR_INLINE vec code_of(uvec words, int index, int bits)
{
    return __builtin_convertvector((ivec)(words >> index * bits & ((1U << bits) - 1)), vec);
}

/* It writes whole words, for which a slice of whole grains has room. */
VECTOR_INLINE void expand_vector(const struct coded_weights *weights, int64_t column,
                                 int64_t offset, int64_t depth, float *panel, int64_t width,
                                 int bits)
{
    const int per_word = WORD_BITS / bits;
    struct cursor cursor = cursor_at(weights, column);
    int64_t within = offset % weights->block_depth;

    cursor.block += offset / weights->block_depth * weights->block_bytes;
    for (; depth > 0; within = 0, cursor.block += weights->block_bytes) {
        const vec scales = scales_at(weights, cursor), zeros = zeros_at(weights, cursor);

        for (; within < weights->block_depth && depth > 0; within += per_word, depth -= per_word) {
            const int64_t place = weights->words_offset + within / per_word * WORD_ROW_BYTES;
            const uvec words = words_at(cursor, place);

            prefetch_words(cursor, place);
            UNROLLED
            for (int i = 0; i < per_word; i++, panel += width)
                vec_store(panel, (code_of(words, i, bits) - zeros) * scales);
        }
    }
}

static void expand(const struct coded_weights *given, int64_t column, int64_t width, int64_t offset,
                   int64_t depth, float *panel)
{
    const struct coded_weights weights = *given;

    for (int64_t i = 0; i < width; i += LANES)
        FOR_BITS(weights.bits, expand_vector, &weights, column + i, offset, depth, panel + i,
                 width);
}

VECTOR_INLINE void multiply_pass(const struct column_range *range, const float *input,
                                 const int64_t *columns, int bits)
{
    const int per_word = WORD_BITS / bits;
    const struct coded_weights weights = *range->weights;
    struct cursor cursors[ROW_VECTORS];
    vec totals[ROW_VECTORS] = {0};

    UNROLLED
    for (int v = 0; v < ROW_VECTORS; v++)
        cursors[v] = cursor_at(&weights, columns[v]);
    for (int64_t block = 0; block < weights.blocks; block++) {
        vec sums[ROW_VECTORS] = {0}, zeros[ROW_VECTORS];

        UNROLLED
        for (int v = 0; v < ROW_VECTORS; v++)
            zeros[v] = zeros_at(&weights, cursors[v]);
        for (int64_t place = weights.words_offset; place < weights.block_bytes;
             place += WORD_ROW_BYTES, input += per_word) {
            UNROLLED
            for (int v = 0; v < ROW_VECTORS; v++) {
                const uvec words = words_at(cursors[v], place);

                prefetch_words(cursors[v], place);
                UNROLLED
                for (int i = 0; i < per_word; i++)
                    sums[v] =
                        vec_fma(code_of(words, i, bits) - zeros[v], vec_set(input[i]), sums[v]);
            }
        }
        UNROLLED
        for (int v = 0; v < ROW_VECTORS; v++) {
            totals[v] = vec_fma(sums[v], scales_at(&weights, cursors[v]), totals[v]);
            cursors[v].block += weights.block_bytes;
        }
    }
    UNROLLED
    for (int v = 0; v < ROW_VECTORS; v++)
        finish_sums(range, 0, columns[v], totals[v]);
}

static void multiply_row(const struct column_range *range, const float *input)
{
    int64_t columns[ROW_VECTORS];

    for (int64_t pass = 0; columns_of_pass(range, pass, columns); pass++)
        FOR_BITS(range->weights->bits, multiply_pass, range, input, columns);
}

/* A mask takes every second code of 4 bits from a word, or every fourth of 2. */
VECTOR_INLINE void store_grain(int8_t *place, const uint8_t *codes, int bits)
{
    uint8_t __attribute__((vector_size(GRAIN))) grain;

    memcpy(&grain, codes, sizeof grain);
    if (bits == 4)
        grain = __builtin_shufflevector(grain, grain, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11,
                                        13, 15);
    if (bits == 2)
        grain = __builtin_shufflevector(grain, grain, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7,
                                        11, 15);
    memcpy(place, &grain, sizeof grain);
}

VECTOR_INLINE vec inputs_at(const float *input, int64_t index, int64_t depth)
{
    return index < depth ? vec_load_up_to(input + index, depth - index) : vec_set(0);
}

static void quantize(const struct coded_weights *given, const float *input, int64_t row,
                     const struct coded_rows *rows)
{
    const struct coded_weights weights = *given;
    const int64_t within = row % DOT_ROWS, first = row - within;
    const int64_t height = min64(DOT_ROWS, rows->count - first);
    int8_t *codes = rows->codes + first * weights.blocks * weights.block_depth + within * GRAIN;
    struct block_terms *terms = rows->terms + first * weights.blocks + within;

    for (int64_t start = 0; start < weights.depth; start += weights.block_depth, terms += height) {
        const int64_t end = start + weights.block_depth;
        vec sizes = vec_set(0), sums = {0};

        for (int64_t i = start; i < end; i += LANES)
            sizes = vec_max(vec_abs(inputs_at(input, i, weights.depth)), sizes);
        /* Below this the factor would overflow. */
        const float size = vec_reduce(sizes, true), factor = size > 0x1p-120F ? INT8_MAX / size : 0;

        for (int64_t i = start; i < end; i += GRAIN, codes += height * GRAIN) {
            uint8_t grain[GRAIN];

            UNROLLED
            for (int lane = 0; lane < GRAIN; lane += LANES) {
                const vec scaled = inputs_at(input, i + lane, weights.depth) * factor + rounder;

                vec_store_bytes(grain + lane, (uvec)scaled);
                sums += scaled - rounder;
            }
            store_grain(codes, grain, weights.bits);
        }
        const float sum = vec_reduce(sums, false);

        /* An infinity or a NaN has made the sum NaN, and so makes the outputs. */
        *terms = isnan(sum) ? (struct block_terms){sum}
                            : (struct block_terms){size * (1.0F / INT8_MAX), sum,
                                                   -weights.zero * (int32_t)sum};
    }
}

const struct compact_kernels ISA_NAME(compact_kernels) = {DOT_ROWS, expand, multiply_row, quantize};
