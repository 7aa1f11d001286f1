/* Codes times 8-bit inputs, for a file of integer kernels. That has defined tile_accumulate and
 * INPUT_SHIFT; and SUMS_ARE_SHORT if it is x86 without VNNI. The codes take the place of its
 * unsigned operand. In the inlined functions, `rows`, `vectors` and `bits` are constants. */
#include "backend/cpu/compact/vectors.h"

#ifdef SUMS_ARE_SHORT
/* The products of so many grains of small codes fit 16 bits. */
enum {
    MOST_GRAINS = 2
};

/* Two products of whole bytes could overflow, so those go by halves. */
VECTOR_INLINE void add_products(vec *sum, uvec codes, vec inputs, int bits)
{
    if (bits < 8) {
        add_shorts(sum, pair_products((vec)codes, inputs));
        return;
    }
    add_words(sum, widened(pair_products((vec)(codes & 0x0F0F0F0F), inputs), (vec)short_ones));
    add_words(sum, widened(pair_products((vec)(codes >> 4 & 0x0F0F0F0F), inputs),
                           (vec)(short_ones << 4)));
}

VECTOR_INLINE vec first_sum(const struct block_terms *terms, int bits)
{
    return vec_set(0);
}

VECTOR_INLINE ivec whole_sum(vec sum, const struct block_terms *terms, int bits)
{
    return (ivec)(bits < 8 ? widened(sum, (vec)short_ones) : sum) + terms->start;
}
#else
enum {
    MOST_GRAINS = 0 /* any number */
};

/* Small codes are the same with a sign, so they undo the shift; for bytes, the sum's start does. */
VECTOR_INLINE void add_products(vec *sum, uvec codes, vec inputs, int bits)
{
    tile_accumulate(sum, (vec)(bits < 8 ? codes ^ INPUT_SHIFT * 0x01010101U : codes), inputs);
}

VECTOR_INLINE vec first_sum(const struct block_terms *terms, int bits)
{
    if (INPUT_SHIFT && bits == 8)
        return (vec)((ivec){0} + (terms->start + INPUT_SHIFT * (int32_t)terms->sum));
    return vec_repeat_word(&terms->start);
}

VECTOR_INLINE ivec whole_sum(vec sum, const struct block_terms *terms, int bits)
{
    return (ivec)sum;
}
#endif

#define EACH_DOT(statement)                \
    UNROLLED                               \
    for (int row = 0; row < rows; row++) { \
        UNROLLED                           \
        for (int v = 0; v < vectors; v++)  \
            (statement);                   \
    }

VECTOR_INLINE void add_grain(vec sums[][ROW_VECTORS], const struct cursor *cursors, int64_t place,
                             const int8_t *inputs, int rows, int vectors, int bits)
{
    const uint32_t mask = ((1U << bits) - 1) * 0x01010101U;

    UNROLLED
    for (int word = 0; word < GRAIN * bits / WORD_BITS; word++, place += WORD_ROW_BYTES) {
        uvec words[ROW_VECTORS];

        UNROLLED
        for (int v = 0; v < vectors; v++) {
            words[v] = words_at(cursors[v], place);
            if (rows < DOT_ROWS && v % STRIP_VECTORS == 0)
                prefetch_words(cursors[v], place);
        }
        UNROLLED
        for (int shift = 0; shift < 8; shift += bits, inputs += WORD_BYTES)
            EACH_DOT(add_products(&sums[row][v], words[v] >> shift & mask,
                                  vec_repeat_word(inputs + row * GRAIN), bits))
    }
}

/* Where a tile is, and what it is to prefetch for each block. */
struct dot_tile {
    const struct dot_product *product;
    int64_t first_row;
    int64_t columns[ROW_VECTORS];
    uintptr_t ahead, ahead_bytes;
};

/* Adds `grains` of a block, from `place` on. The zero points go with `zero_terms`. */
VECTOR_INLINE void add_part(vec totals[][ROW_VECTORS], const struct coded_weights *weights,
                            const struct cursor *cursors, int64_t place, int64_t grains,
                            const int8_t *inputs, const struct block_terms *terms,
                            const struct block_terms *zero_terms, int rows, int vectors, int bits)
{
    const bool is_usual = __builtin_constant_p(grains) && grains == 2;
    const int64_t grain_bytes = GRAIN * bits / WORD_BITS * WORD_ROW_BYTES;
    vec sums[DOT_ROWS][ROW_VECTORS], scales[ROW_VECTORS], zeros[ROW_VECTORS];

    EACH_DOT(sums[row][v] = first_sum(&zero_terms[row], bits))
    if (is_usual) {
        add_grain(sums, cursors, place, inputs, rows, vectors, bits);
        add_grain(sums, cursors, place + grain_bytes, inputs + rows * GRAIN, rows, vectors, bits);
    }
    for (int64_t i = 0; !is_usual && (i == 0 || i < grains); i++)
        add_grain(sums, cursors, place + i * grain_bytes, inputs + i * rows * GRAIN, rows, vectors,
                  bits);
    EACH_DOT(sums[row][v] =
                 __builtin_convertvector(whole_sum(sums[row][v], &zero_terms[row], bits), vec))
    if (weights->zeros) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            zeros[v] = -zeros_at(weights, cursors[v]);
        EACH_DOT(vec_accumulate(&sums[row][v], zeros[v], vec_repeat_word(&zero_terms[row].sum)))
    }
    UNROLLED
    for (int v = 0; v < vectors; v++)
        scales[v] = scales_at(weights, cursors[v]);
    EACH_DOT(vec_accumulate(&totals[row][v], sums[row][v],
                            scales[v] * vec_repeat_word(&terms[row].scale)))
}

/* `grains` are those of a block. */
VECTOR_INLINE void dot_sized(const struct dot_tile *tile, int64_t grains, int rows, int vectors,
                             int bits)
{
    static const struct block_terms no_terms[DOT_ROWS];
    const struct dot_product *product = tile->product;
    const struct coded_weights weights = *product->range.weights;
    const int8_t *inputs =
        product->rows.codes + tile->first_row * weights.blocks * weights.block_depth;
    const struct block_terms *terms = product->rows.terms + tile->first_row * weights.blocks;
    struct cursor cursors[ROW_VECTORS];
    vec totals[DOT_ROWS][ROW_VECTORS];
    uintptr_t ahead = tile->ahead;

    EACH_DOT(totals[row][v] = vec_set(0))
    UNROLLED
    for (int v = 0; v < vectors; v++)
        cursors[v] = cursor_at(&weights, tile->columns[v]);
    for (int64_t block = 0; block < weights.blocks; block++, ahead += tile->ahead_bytes) {
        if (rows == DOT_ROWS) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            __builtin_prefetch((const void *)(ahead + MEMORY_ALIGNMENT), 0, 2);
        }
        /* If a block's sum is taken in parts, the zero points go with the first. */
        for (int64_t done = 0; done == 0 || (MOST_GRAINS > 0 && done < grains);
             done += MOST_GRAINS ? MOST_GRAINS : 1)
            add_part(totals, &weights, cursors,
                     weights.words_offset + done * GRAIN * bits / WORD_BITS * WORD_ROW_BYTES,
                     MOST_GRAINS ? min64(MOST_GRAINS, grains - done) : grains,
                     inputs + done * rows * GRAIN, terms, done ? no_terms : terms, rows, vectors,
                     bits);
        inputs += grains * rows * GRAIN;
        terms += rows;
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            if (rows < DOT_ROWS)
                prefetch_words(cursors[v], 0);
            cursors[v].block += weights.block_bytes;
        }
    }
    EACH_DOT(finish_sums(&product->range, tile->first_row + row, tile->columns[v], totals[row][v]))
}

/* Nearly all models have blocks of 32 codes of 4 bits, whose loop is then unrolled. */
VECTOR_INLINE void dot_any(const struct dot_tile *tile, int rows, int vectors)
{
    const struct coded_weights *weights = tile->product->range.weights;

    if (weights->bits == 4 && weights->block_depth == 2 * GRAIN &&
        (rows == DOT_ROWS || vectors == ROW_VECTORS))
        dot_sized(tile, 2, rows, vectors, 4);
    else
        FOR_BITS(weights->bits, dot_sized, tile, weights->block_depth / GRAIN, rows, vectors);
}

#define DOT_VARIANT(name, rows, vectors)          \
    static void name(const struct dot_tile *tile) \
    {                                             \
        dot_any(tile, rows, vectors);             \
    }
DOT_VARIANT(dot_row, 1, ROW_VECTORS)
DOT_VARIANT(dot_1, 1, DOT_VECTORS)
DOT_VARIANT(dot_2, 2, DOT_VECTORS)
DOT_VARIANT(dot_3, 3, DOT_VECTORS)
DOT_VARIANT(dot_4, 4, DOT_VECTORS)
#if TILE_VECTORS > 2
DOT_VARIANT(dot_5, 5, DOT_VECTORS)
DOT_VARIANT(dot_6, 6, DOT_VECTORS)
static void (*const dot_variants[DOT_ROWS])(const struct dot_tile *) = {dot_1, dot_2, dot_3,
                                                                        dot_4, dot_5, dot_6};
#else
static void (*const dot_variants[DOT_ROWS])(const struct dot_tile *) = {dot_1, dot_2, dot_3, dot_4};
#endif

/* A tile's weights stay in L1 while all the rows pass, and meanwhile the next are fetched. */
static void multiply_codes(const struct dot_product *product)
{
    const struct column_range *range = &product->range;
    const struct coded_weights *weights = range->weights;
    const int64_t width = DOT_VECTORS * LANES, step = max64(width, STRIP_COLUMNS);
    const int64_t rows = product->rows.count;
    struct dot_tile tile = {product};

    for (int64_t pass = 0; rows == 1 && columns_of_pass(range, pass, tile.columns); pass++)
        dot_row(&tile);
    tile.ahead_bytes = (uintptr_t)min64(
        ceil_div(step / STRIP_COLUMNS * weights->block_bytes, max64(rows / DOT_ROWS, 1)),
        2 * MEMORY_ALIGNMENT);
    for (int64_t column = range->first; rows > 1 && column < range->end; column += width) {
        tile.ahead = (uintptr_t)block_at(weights, column, 0) +
                     (uintptr_t)(step / STRIP_COLUMNS * weights->blocks * weights->block_bytes);
        tile.columns[0] = column;
        tile.columns[1] = column + LANES < range->end ? column + LANES : column;
        for (tile.first_row = 0; tile.first_row < rows; tile.first_row += DOT_ROWS) {
            dot_variants[min64(DOT_ROWS, rows - tile.first_row) - 1](&tile);
            tile.ahead += tile.ahead_bytes * (uintptr_t)weights->blocks;
        }
    }
}
