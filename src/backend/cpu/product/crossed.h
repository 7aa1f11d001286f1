/* Products with a quarter fewer multiplications, for cores whose adders work beside their
 * multipliers. Half of the terms go by Winograd's identity for inner products,
 *
 *   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1,
 *
 * whose last two terms are summed once for a row and once for a column. That rounds as little as
 * a plain sum only if inputs and weights are of one size. So the weights are balanced by a power of
 * two for each row and each column, and each slice of an input row by another. Whatever cannot be
 * balanced is summed plainly: sparse columns, and rows that are huge, tiny or not finite. */
#ifndef FRL_BACKEND_CPU_PRODUCT_CROSSED_H
#define FRL_BACKEND_CPU_PRODUCT_CROSSED_H

#include "backend/cpu/lowerings.h"

enum {
    CROSSED_DEPTH = 192,
    CROSSED_VECTORS = 2
};

/* One slice of an input row, scaled, and padded with zeros to whole vectors. */
struct crossed_row {
    _Alignas(MEMORY_ALIGNMENT) float values[CROSSED_DEPTH];
    float scale;         /* that undoes the row's own; 0 if it is all zeros */
    float cross_terms;   /* the sum of a0 a1 */
    unsigned plain_rows; /* in a tile's first row: a bit for each that is not crossed */
};

/* Row r is table[tap * count + r][offset + i], for each tap and each i below `depth`. */
struct crossed_source {
    const float *const *table;
    int64_t count, taps, offset, depth;
    const float *sizes; /* of the weights' rows */
};

/* One vector of a panel's columns. Row i starts at element i * stride. */
struct weight_column {
    const void *data;
    int64_t stride;
    frl_dtype stored;
};

/* All the rows of a block, times a vector or two of columns. The rest is as for a gemm_tile. */
struct crossed_strip {
    const struct crossed_row *rows; /* in whole tiles */
    int64_t row_count, depth;
    struct weight_column weights[CROSSED_VECTORS];
    const float *row_sizes, *column_sizes; /* of the weights; the latter in whole vectors */
    int column_count;
    bool is_plain, resumes;
    float *output;
    int64_t output_stride;
    struct epilogue epilogue;
    const void *next; /* as many weights again, to prefetch meanwhile */
};

struct crossed_kernels {
    int tile_rows;
    /* Adds to each row's sum its mean square, in units of its columns' own. */
    void (*weigh_rows)(struct weight_column weights, int64_t depth, float *sums);
    /* Writes the sizes of a vector of columns, and tells whether they are fit to be crossed. */
    bool (*size_columns)(struct weight_column weights, int64_t depth, const float *row_sizes,
                         float *column_sizes);
    /* It fills the last tile with zeros. */
    void (*scale_rows)(const struct crossed_source *source, struct crossed_row *rows);
    void (*multiply)(const struct crossed_strip *strip);
};

ISA_TABLES(crossed_kernels)

/* The power of two that is nearest to the root of a positive, normal number. */
static inline float size_of(float mean_square)
{
    union {
        float value;
        uint32_t bits;
    } number = {mean_square};

    number.bits = ((number.bits >> 24) + 64) << 23;
    return number.value;
}

/* Within these, no square or scaled value leaves float32's range. */
static inline bool can_be_sized(float mean_square)
{
    return mean_square > 0x1p-80F && mean_square < 0x1p80F;
}

#endif
