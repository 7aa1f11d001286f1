/* Weights as codes of 2, 4 or 8 bits: weight = (code - zero point) * scale, by blocks of the depth.
 *
 * They lie in strips of 16 columns, so that each lane of a vector is another output, and no sum
 * crosses lanes. A strip is its blocks, one after another. A block is 16 scales, then 16 zero
 * points if they differ, and then rows of 16 words. A word has the codes of one column, the
 * earliest in its low bits. The layout is the same for every instruction set. */
#ifndef FRL_BACKEND_CPU_COMPACT_CODES_H
#define FRL_BACKEND_CPU_COMPACT_CODES_H

#include "backend/cpu/lowerings.h"

enum {
    STRIP_COLUMNS = 16,
    WORD_BITS = 32,
    WORD_ROW_BYTES = STRIP_COLUMNS * WORD_BYTES,
    /* Every block's depth is a multiple of this, which is whole words of any codes. */
    GRAIN = 16
};

struct coded_weights {
    int64_t depth, columns;
    int64_t block_depth, blocks;
    int bits;
    int zero;         /* of all, if `zeros` is FRL_UNDEFINED */
    frl_dtype scales; /* a half type, or float32 */
    frl_dtype zeros;  /* uint8 or float32 */
    int64_t zeros_offset, words_offset, block_bytes;
    const char *data;
};

static inline const char *block_at(const struct coded_weights *weights, int64_t column,
                                   int64_t block)
{
    return weights->data +
           (column / STRIP_COLUMNS * weights->blocks + block) * weights->block_bytes;
}

/* Whether the constant is made from codes that have this form. */
bool is_coded(const struct constant *weights);

/* The tensor starts with its struct coded_weights. */
frl_status coded_weights_pack(const struct backend *backend, const struct constant *weights,
                              struct tensor **out);

/* Writes a column's `depth` weights. */
void coded_weights_read(const struct coded_weights *weights, int64_t column, float *out);

/* The half type that holds each of the floats exactly; or else float32. */
frl_dtype exact_storage(const struct backend *backend, const float *values, int64_t count);

#endif
