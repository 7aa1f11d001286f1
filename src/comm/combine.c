/* The reductions' arithmetic. */
#include <string.h>

#include "comm/exchange.h"

enum {
    BLOCK_BYTES = 4096
};

/* `result` may be either operand, which keeps no element from being done with its neighbours. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Under sanitizers the request to vectorise cannot be met. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

#define LOOP(type, expression)                                                \
    INDEPENDENT                                                               \
    for (size_t i = 0; i < bytes / sizeof(type); i++) {                       \
        const type a = ((const type *)left)[i], b = ((const type *)right)[i]; \
        ((type *)result)[i] = (type)(expression);                             \
    }                                                                         \
    break

/* Sums and products are taken in `wide`, where integers wrap. Only a NaN differs from itself. */
#define DEFINE_PAIR(name, type, wide)                                                            \
    static void name(frl_reduction reduction, const void *left, const void *right, void *result, \
                     size_t bytes)                                                               \
    {                                                                                            \
        switch (reduction) {                                                                     \
        case FRL_REDUCE_SUM:                                                                     \
            LOOP(type, (wide)a + (wide)b);                                                       \
        case FRL_REDUCE_PRODUCT:                                                                 \
            LOOP(type, (wide)a *(wide)b);                                                        \
        case FRL_REDUCE_MIN:                                                                     \
            LOOP(type, ((b < a) | IS_NAN(b)) ? b : a);                                           \
        default:                                                                                 \
            LOOP(type, ((b > a) | IS_NAN(b)) ? b : a);                                           \
        }                                                                                        \
    }

#define IS_NAN(x) false
DEFINE_PAIR(pair_int8, int8_t, int32_t)
DEFINE_PAIR(pair_uint8, uint8_t, uint32_t)
DEFINE_PAIR(pair_int16, int16_t, int32_t)
DEFINE_PAIR(pair_uint16, uint16_t, uint32_t)
DEFINE_PAIR(pair_int32, int32_t, uint32_t)
DEFINE_PAIR(pair_uint32, uint32_t, uint32_t)
DEFINE_PAIR(pair_int64, int64_t, uint64_t)
DEFINE_PAIR(pair_uint64, uint64_t, uint64_t)
#undef IS_NAN
#define IS_NAN(x) ((x) != (x))
DEFINE_PAIR(pair_float32, float, float)
DEFINE_PAIR(pair_float64, double, double)

static void (*const pairs[])(frl_reduction, const void *, const void *, void *, size_t) = {
    [FRL_INT8] = pair_int8,       [FRL_UINT8] = pair_uint8,     [FRL_INT16] = pair_int16,
    [FRL_UINT16] = pair_uint16,   [FRL_INT32] = pair_int32,     [FRL_UINT32] = pair_uint32,
    [FRL_INT64] = pair_int64,     [FRL_UINT64] = pair_uint64,   [FRL_FLOAT32] = pair_float32,
    [FRL_FLOAT64] = pair_float64, [FRL_FLOAT16] = pair_float32, [FRL_BFLOAT16] = pair_float32};

bool can_reduce(frl_dtype dtype)
{
    return (size_t)dtype < COUNT_OF(pairs) && pairs[dtype];
}

static void combine_halves(frl_dtype dtype, frl_reduction reduction, const char *const *terms,
                           int count, char *result, size_t bytes)
{
    float sum[BLOCK_BYTES / 2], term[BLOCK_BYTES / 2];

    for (size_t at = 0; at < bytes; at += BLOCK_BYTES) {
        const int64_t length = min64((int64_t)(bytes - at), BLOCK_BYTES) / 2;

        dtype_convert(FRL_FLOAT32, sum, dtype, terms[0] + at, length);
        for (int i = 1; i < count; i++) {
            dtype_convert(FRL_FLOAT32, term, dtype, terms[i] + at, length);
            pair_float32(reduction, sum, term, sum, (size_t)length * sizeof *sum);
        }
        dtype_convert(dtype, result + at, FRL_FLOAT32, sum, length);
    }
}

void combine(frl_dtype dtype, frl_reduction reduction, const char *const *terms, int count,
             char *result, size_t bytes)
{
    _Alignas(MEMORY_ALIGNMENT) char sum[BLOCK_BYTES];

    if (count == 1) {
        memmove(result, terms[0], bytes);
    } else if (dtype_in(dtype, DTYPES_HALF)) {
        combine_halves(dtype, reduction, terms, count, result, bytes);
    } else {
        for (size_t at = 0; at < bytes; at += BLOCK_BYTES) {
            for (int i = 1; i < count; i++)
                pairs[dtype](reduction, i == 1 ? terms[0] + at : sum, terms[i] + at,
                             i + 1 == count ? result + at : sum,
                             (size_t)min64((int64_t)(bytes - at), BLOCK_BYTES));
        }
    }
}
