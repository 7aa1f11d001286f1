/* The kernels that meet codes with float32 inputs. */
#ifndef FRL_BACKEND_CPU_COMPACT_FLOATS_H
#define FRL_BACKEND_CPU_COMPACT_FLOATS_H

#include "backend/cpu/compact/codes.h"

/* The columns first .. end - 1 of a product; `first` starts a strip. The epilogue is of column 0.
 */
struct column_range {
    const struct coded_weights *weights;
    int64_t first, end;
    float *output;
    struct epilogue epilogue;
};

/* One block of a row of inputs, as 8-bit codes: input = code * scale. */
struct block_terms {
    float scale, sum; /* of the codes */
    int32_t start;    /* what the weights' common zero point takes from a sum */
};

/* Rows of inputs that are quantized in the weights' blocks. They lie in tiles of `tile_rows`, and
 * the last has the rest. A tile's codes are [grain][row][GRAIN], each grain in the order in which
 * masks take the codes out of a word; and its terms are [block][row]. */
struct coded_rows {
    int64_t count;
    int8_t *codes;
    struct block_terms *terms;
};

struct dot_product {
    struct column_range range; /* the output and the residual are of the rows' first */
    struct coded_rows rows;
};

struct compact_kernels {
    int tile_rows; /* of coded_rows */
    /* Writes weights as a panel of floats, [depth][width]. All but `depth` are whole vectors, and
     * `offset` whole grains. */
    void (*expand)(const struct coded_weights *weights, int64_t column, int64_t width,
                   int64_t offset, int64_t depth, float *panel);
    /* One row of inputs, which is padded with zeros to whole blocks. */
    void (*multiply_row)(const struct column_range *range, const float *input);
    void (*quantize)(const struct coded_weights *weights, const float *input, int64_t row,
                     const struct coded_rows *rows);
};

ISA_TABLES(compact_kernels)

#endif
