/* Element types, and conversion between them. */
#ifndef FRL_TENSOR_DTYPE_H
#define FRL_TENSOR_DTYPE_H

#include <ferrule/tensor.h>

enum {
    DTYPE_COUNT = FRL_FLOAT6_E3M2 + 1
};

/* Sets of types. */
#define DTYPE_BIT(dtype) (UINT64_C(1) << (dtype))
#define DTYPES_HALF (DTYPE_BIT(FRL_FLOAT16) | DTYPE_BIT(FRL_BFLOAT16))
#define DTYPES_FLOAT (DTYPE_BIT(FRL_FLOAT32) | DTYPE_BIT(FRL_FLOAT64) | DTYPES_HALF)
#define DTYPES_FLOAT8                                                                             \
    (DTYPE_BIT(FRL_FLOAT8_E4M3FN) | DTYPE_BIT(FRL_FLOAT8_E4M3FNUZ) | DTYPE_BIT(FRL_FLOAT8_E5M2) | \
     DTYPE_BIT(FRL_FLOAT8_E5M2FNUZ))
#define DTYPES_ANY_FLOAT                                                                      \
    (DTYPES_FLOAT | DTYPES_FLOAT8 | DTYPE_BIT(FRL_FLOAT8_E8M0) | DTYPE_BIT(FRL_FLOAT6_E2M3) | \
     DTYPE_BIT(FRL_FLOAT6_E3M2) | DTYPE_BIT(FRL_FLOAT4_E2M1))
#define DTYPES_INDEX (DTYPE_BIT(FRL_INT32) | DTYPE_BIT(FRL_INT64))
#define DTYPES_SIGNED (DTYPE_BIT(FRL_INT8) | DTYPE_BIT(FRL_INT16) | DTYPES_INDEX)
#define DTYPES_UNSIGNED \
    (DTYPE_BIT(FRL_UINT8) | DTYPE_BIT(FRL_UINT16) | DTYPE_BIT(FRL_UINT32) | DTYPE_BIT(FRL_UINT64))
#define DTYPES_INTEGER (DTYPES_SIGNED | DTYPES_UNSIGNED)
#define DTYPES_NUMBER (DTYPES_FLOAT | DTYPES_INTEGER)
#define DTYPES_ANY (DTYPE_BIT(DTYPE_COUNT) - 2)

enum dtype_class {
    CLASS_NONE,
    CLASS_FLOAT,
    CLASS_SIGNED,
    CLASS_UNSIGNED,
    CLASS_BOOL,
    CLASS_OTHER
};

static inline bool dtype_is_valid(int64_t dtype)
{
    return dtype > FRL_UNDEFINED && dtype < DTYPE_COUNT;
}

static inline bool dtype_in(frl_dtype dtype, uint64_t set)
{
    return set >> dtype & 1;
}

/* The type that a CPU computes it in. */
static inline frl_dtype dtype_computed(frl_dtype dtype)
{
    return dtype_in(dtype, DTYPES_HALF) ? FRL_FLOAT32 : dtype;
}

enum dtype_class dtype_class(frl_dtype dtype);

/* The bits that hold the value, which is how tightly ONNX files pack the small types. */
int dtype_bits(frl_dtype dtype);

/* Of every class but CLASS_NONE and CLASS_OTHER (strings and complex numbers). */
bool dtype_is_real(frl_dtype dtype);

/* Element `index` of an array of any real type. Slow, and meant for scalars and rare types.
 * Floats round to nearest even; a float stored as an integer is truncated and saturates, with NaN
 * as 0; an integer stored as a narrower one wraps. */
double element_get(frl_dtype dtype, const void *data, int64_t index);
int64_t element_get_int(frl_dtype dtype, const void *data, int64_t index);
void element_set(frl_dtype dtype, void *data, int64_t index, double value);
void element_set_int(frl_dtype dtype, void *data, int64_t index, int64_t value);

/* Converts `count` elements between real types by the rules above, the common pairs quickly. */
void dtype_convert(frl_dtype to, void *destination, frl_dtype from, const void *source,
                   int64_t count);

#endif
