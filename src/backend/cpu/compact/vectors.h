/* What the vector kernels on codes share. */
#include "backend/cpu/compact/floats.h"
#include "backend/cpu/kernels/isa/vector.h"

enum {
    /* A tile's integer sums and its float32 ones fit the registers together; with 16 registers,
     * only the first. */
    DOT_ROWS = TILE_VECTORS > 2 ? 6 : 4,
    DOT_VECTORS = 2,
    /* One row reads several parts of the weights side by side, which memory serves faster than one.
     */
    ROW_VECTORS = 4,
    STRIP_VECTORS = STRIP_COLUMNS / LANES
};

/* Calls an inlined function with the bits of a code as a constant, and as its last argument. */
#define FOR_BITS(bits, function, ...)         \
    ((bits) == 4   ? function(__VA_ARGS__, 4) \
     : (bits) == 8 ? function(__VA_ARGS__, 8) \
                   : function(__VA_ARGS__, 2))

/* One vector of a strip's columns, at some block. */
struct cursor {
    const char *block;
    int64_t lane; /* of its first column, in the strip */
};

VECTOR_INLINE struct cursor cursor_at(const struct coded_weights *weights, int64_t column)
{
    return (struct cursor){block_at(weights, column, 0), column & (STRIP_COLUMNS - LANES)};
}

VECTOR_INLINE vec scales_at(const struct coded_weights *weights, struct cursor cursor)
{
    return vec_load_as(weights->scales, cursor.block, cursor.lane);
}

VECTOR_INLINE vec zeros_at(const struct coded_weights *weights, struct cursor cursor)
{
    const void *zeros = cursor.block + weights->zeros_offset;

    if (weights->zeros == FRL_UINT8)
        return __builtin_convertvector((ivec)vec_load_bytes((const uint8_t *)zeros + cursor.lane),
                                       vec);
    return weights->zeros ? vec_load((const float *)zeros + cursor.lane)
                          : vec_set((float)weights->zero);
}

/* `offset` is of their row, in bytes from the block's start. */
VECTOR_INLINE uvec words_at(struct cursor cursor, int64_t offset)
{
    return (uvec)vec_load((const float *)(cursor.block + offset) + cursor.lane);
}

/* The hardware's own prefetching stops at every page. */
VECTOR_INLINE void prefetch_words(struct cursor cursor, int64_t offset)
{
    const uintptr_t ahead = 1024;

    __builtin_prefetch((const void *)((uintptr_t)(cursor.block + offset) + ahead));
}

/* The columns that one row takes in its pass `pass`: each strip in another part of the range. Past
 * the range's end, its last strip again. Returns false after the last pass. */
VECTOR_INLINE bool columns_of_pass(const struct column_range *range, int64_t pass, int64_t *columns)
{
    const int64_t strips = ceil_div(range->end - range->first, STRIP_COLUMNS);
    const int64_t passes = ceil_div(strips, ROW_VECTORS / STRIP_VECTORS);

    UNROLLED
    for (int v = 0; v < ROW_VECTORS; v++)
        columns[v] = range->first + v % STRIP_VECTORS * LANES +
                     min64(v / STRIP_VECTORS * passes + pass, strips - 1) * STRIP_COLUMNS;
    return pass < passes;
}

VECTOR_INLINE void finish_sums(const struct column_range *range, int64_t row, int64_t column,
                               vec sums)
{
    const struct epilogue *epilogue = &range->epilogue;
    const int64_t left = range->end - column, at = row * range->weights->columns + column;

    if (left <= 0)
        return;
    if (epilogue->bias)
        sums += vec_load_up_to(epilogue->bias + column, left);
    if (epilogue->residual)
        sums += vec_load_up_to(epilogue->residual + at, left);
    vec_store_up_to(range->output + at, left, vec_clamp(sums, epilogue->low, epilogue->high));
}
