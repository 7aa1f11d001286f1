/* Codes are the elements of a quantized tensor: a code q stands for (q - zero point) * scale. This
 * moves runs of them to and from float32. */
#ifndef FRL_OPS_QUANTIZE_CODES_H
#define FRL_OPS_QUANTIZE_CODES_H

#include "ops/arguments.h"

#define MICROSOFT_DOMAIN "com.microsoft"

#define DTYPES_BYTE (DTYPE_BIT(FRL_INT8) | DTYPE_BIT(FRL_UINT8))
#define DTYPES_NIBBLE (DTYPE_BIT(FRL_INT4) | DTYPE_BIT(FRL_UINT4))
#define DTYPES_SCALE (DTYPE_BIT(FRL_FLOAT32) | DTYPES_HALF)

enum {
    /* The longest run, so that a few fit on the stack. */
    RUN_LENGTH = 1024,
    /* The elements of one task, for operators that work element by element. */
    TASK_LENGTH = 16 * RUN_LENGTH,
    LANES = 16
};

/* A loop over i in 0 .. count - 1 that is simple enough to be vectorised. */
#define FOR_LANES(count, statement)             \
    do {                                        \
        for (int64_t i = 0; i < (count); i++) { \
            statement;                          \
        }                                       \
    } while (0)

/* Reads `count` elements of any real type from `first` on. `step` is 1, or 0 to repeat the first.
 * An input that is left out reads as zeros. */
void codes_load(const struct view *view, int64_t first, int64_t step, int64_t count,
                float *restrict out);

/* Writes a run to an integer type of at most 16 bits: rounds to nearest even, adds the zero points
 * and saturates. NaN gives the lowest code. */
void codes_store(const struct view *view, int64_t first, int64_t count, const float *values,
                 const float *zeros);

/* Code `index` of those that lie 8 / bits to a byte, the first in its low bits. */
static inline int packed_code(const uint8_t *bytes, int64_t index, int bits)
{
    return bytes[index * bits >> 3] >> (index * bits & 7) & ((1 << bits) - 1);
}

/* One scale and zero point for a whole tensor. */
struct affine {
    float scale, zero;
};

/* `pair` is two inputs in a row: a scale, and a zero point that may be left out. `what` names the
 * tensor, of type `dtype`, that they belong to. */
frl_status affine_check(const struct view *pair, frl_dtype dtype, const char *what);
struct affine affine_read(const struct view *pair);

/* Both take any number of elements. */
void affine_decode(struct affine affine, const struct view *view, int64_t first, int64_t step,
                   int64_t count, float *restrict out);
void affine_encode(struct affine affine, const struct view *view, int64_t first, int64_t count,
                   const float *values);

#endif
