/* Bringing operands into the form that loops read: dense, and of their type. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/elementwise/loops.h"

typedef uint8_t boolean_t;
typedef float float32_t;
typedef double float64_t;

#define CAST(from, to) BLOCK_LOOP(from##_to_##to, from##_t, to##_t, x)
#define TRUTH(from, to) BLOCK_LOOP(from##_to_##to, from##_t, to##_t, x != 0)

/* NaN gives 0, and what is out of range the nearer end. */
#define SATURATED(x, type, least, most)                        \
    ((x) > (double)(least) && (x) < (double)(most) ? (type)(x) \
     : (x) > 0                                     ? (most)    \
     : (x) < 0                                     ? (least)   \
                                                   : 0)

CAST(uint8, float32)
CAST(uint8, int32)
CAST(uint8, int64)
CAST(int8, float32)
CAST(int8, int32)
CAST(int8, int64)
CAST(int16, float32)
CAST(int16, int32)
CAST(int16, int64)
CAST(uint16, float32)
CAST(uint16, int32)
CAST(uint16, int64)
CAST(uint32, int64)
CAST(int32, float32)
CAST(int32, float64)
CAST(int32, uint8)
CAST(int32, uint16)
CAST(int32, int64)
CAST(int64, float32)
CAST(int64, float64)
CAST(int64, uint8)
CAST(int64, uint16)
CAST(int64, uint32)
CAST(float32, float64)
CAST(float64, float32)
TRUTH(boolean, float32)
TRUTH(boolean, int32)
TRUTH(boolean, int64)
TRUTH(uint8, boolean)
TRUTH(int32, boolean)
TRUTH(int64, boolean)
TRUTH(float32, boolean)
BLOCK_LOOP(float64_to_int64, double, int64_t, SATURATED(x, int64_t, INT64_MIN, INT64_MAX))
BLOCK_LOOP(float64_to_int32, double, int32_t, SATURATED(x, int32_t, INT32_MIN, INT32_MAX))

/* `top` is the largest float that is in range. */
VECTOR_INLINE uvec saturated(vec x, float least, float top, int32_t most)
{
    const vec number = vec_if_less(vec_set(-1), vec_abs(x), x, vec_set(0));
    const ivec whole = __builtin_convertvector(vec_clamp(number, least, top), ivec);

    return (uvec)vec_if_less(vec_set(top), x, (vec)(most + (ivec){0}), (vec)whole);
}

VECTOR_INLINE void store_shorts(void *data, uvec value)
{
    const half_vec shorts = __builtin_convertvector(value, half_vec);

    memcpy(data, &shorts, sizeof shorts);
}

VECTOR_INLINE void store_as(frl_dtype dtype, void *data, vec x)
{
    if (dtype == FRL_FLOAT16)
        vec_store_float16(data, x);
    else if (dtype == FRL_BFLOAT16)
        vec_store_bfloat16(data, x);
    else if (dtype == FRL_UINT8)
        vec_store_bytes(data, saturated(x, 0, UINT8_MAX, UINT8_MAX));
    else if (dtype == FRL_INT8)
        vec_store_bytes(data, saturated(x, INT8_MIN, INT8_MAX, INT8_MAX));
    else if (dtype == FRL_INT16)
        store_shorts(data, saturated(x, INT16_MIN, INT16_MAX, INT16_MAX));
    else if (dtype == FRL_INT32)
        vec_store(data, (vec)saturated(x, -0x1p31F, 0x1.fffffep30F, INT32_MAX));
    else
        vec_store(data, x);
}

VECTOR_INLINE vec load_as(frl_dtype dtype, const void *data)
{
    return dtype == FRL_FLOAT16    ? vec_load_float16(data)
           : dtype == FRL_BFLOAT16 ? vec_load_bfloat16(data)
                                   : vec_load(data);
}

VECTOR_INLINE void convert(const struct block *block, frl_dtype from, int64_t from_size,
                           frl_dtype to, int64_t to_size)
{
    const char *input = block->inputs[0];
    char *output = block->output;
    int64_t count = block->count;

    for (; count >= LANES; count -= LANES, input += LANES * from_size, output += LANES * to_size)
        store_as(to, output, load_as(from, input));
    if (count == 0)
        return;
    vec last = {0};

    memcpy(&last, input, (size_t)(count * from_size));
    store_as(to, &last, load_as(from, &last));
    memcpy(output, &last, (size_t)(count * to_size));
}

#define VECTOR_CAST(name, ...)            \
    static void name(struct block *block) \
    {                                     \
        convert(block, __VA_ARGS__);      \
    }

VECTOR_CAST(float16_to_float32, FRL_FLOAT16, 2, FRL_FLOAT32, 4)
VECTOR_CAST(bfloat16_to_float32, FRL_BFLOAT16, 2, FRL_FLOAT32, 4)
VECTOR_CAST(float32_to_float16, FRL_FLOAT32, 4, FRL_FLOAT16, 2)
VECTOR_CAST(float32_to_bfloat16, FRL_FLOAT32, 4, FRL_BFLOAT16, 2)
VECTOR_CAST(float32_to_uint8, FRL_FLOAT32, 4, FRL_UINT8, 1)
VECTOR_CAST(float32_to_int8, FRL_FLOAT32, 4, FRL_INT8, 1)
VECTOR_CAST(float32_to_int16, FRL_FLOAT32, 4, FRL_INT16, 2)
VECTOR_CAST(float32_to_int32, FRL_FLOAT32, 4, FRL_INT32, 4)

/* Through int32, which vectors can convert to; and then those that were out of its range. */
static void float32_to_int64(struct block *block)
{
    typedef int64_t long_vec __attribute__((vector_size(LANES * sizeof(int64_t))));
    const float *input = block->inputs[0];
    int64_t *output = block->output;
    const int64_t whole = block->count & -LANES;
    vec largest = {0};

    for (int64_t i = 0; i < whole; i += LANES) {
        const vec x = vec_load(input + i);
        const long_vec wide = __builtin_convertvector(
            (ivec)saturated(x, -0x1p31F, 0x1.fffffep30F, INT32_MAX), long_vec);

        memcpy(output + i, &wide, sizeof wide);
        largest = vec_max(vec_abs(x), largest);
    }
    for (int64_t i = vec_reduce(largest, true) < 0x1p31F ? whole : 0; i < block->count; i++)
        output[i] = SATURATED(input[i], int64_t, INT64_MIN, INT64_MAX);
}

typedef uint64_t word_vec __attribute__((vector_size(sizeof(vec))));

VECTOR_INLINE void repeat_elements(struct patch patch, char *destination, int64_t size)
{
    const uint64_t spread = UINT64_MAX / (UINT64_MAX >> (64 - 8 * size));
    const int64_t bytes = patch.length * size;

    for (int64_t row = 0; row < patch.rows; row++, destination += bytes) {
        const char *source = patch.source + row * patch.stride;
        uint64_t element = 0;

        memcpy(&element, source, (size_t)size);
        const vec repeated = size == sizeof(float) ? vec_repeat_word(source)
                                                   : (vec)(element * spread + (word_vec){0});

        for (int64_t i = 0; i < bytes; i += (int64_t)sizeof repeated)
            memcpy(destination + i, &repeated, sizeof repeated);
    }
}

/* Of at least `piece` bytes. A row's last piece overlaps the one before. */
VECTOR_INLINE void copy_rows(struct patch patch, char *destination, int64_t piece)
{
    const int64_t bytes = patch.length * patch.size, last = bytes - piece;

    for (int64_t row = 0; row < patch.rows; row++, destination += bytes) {
        const char *source = patch.source + row * patch.stride;

        for (int64_t i = 0; i < last; i += piece)
            memcpy(destination + i, source + i, (size_t)piece);
        memcpy(destination + last, source + last, (size_t)piece);
    }
}

VECTOR_INLINE void copy_elements(char *destination, int64_t spacing, const char *source,
                                 int64_t step, int64_t count, int64_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(destination + i * spacing, source + i * step, (size_t)size);
}

VECTOR_INLINE void lay_out_elements(struct patch patch, char *destination, int64_t size)
{
    const int64_t bytes = patch.length * size;

    if (patch.step == 0) {
        repeat_elements(patch, destination, size);
    } else if (patch.rows > patch.length) {
        for (int64_t i = 0; i < patch.length; i++)
            copy_elements(destination + i * size, bytes, patch.source + i * patch.step,
                          patch.stride, patch.rows, size);
    } else {
        for (int64_t row = 0; row < patch.rows; row++)
            copy_elements(destination + row * bytes, size, patch.source + row * patch.stride,
                          patch.step, patch.length, size);
    }
}

static void lay_out(const struct patch *given, char *destination)
{
    struct patch patch = *given;
    const size_t adjacent = patch.step == patch.size ? (size_t)(patch.length * patch.size) : 0;

    /* A row of the size of an element moves as one. */
    if (adjacent == 2 || adjacent == 4 || adjacent == 8)
        patch = (struct patch){patch.source, 1, patch.rows, 0, patch.stride, (int64_t)adjacent};
    if (adjacent >= sizeof(vec))
        copy_rows(patch, destination, sizeof(vec));
    else if (adjacent > sizeof(uint64_t))
        copy_rows(patch, destination, sizeof(uint64_t));
    else if (patch.size == 4)
        lay_out_elements(patch, destination, 4);
    else if (patch.size == 8)
        lay_out_elements(patch, destination, 8);
    else if (patch.size == 2)
        lay_out_elements(patch, destination, 2);
    else
        lay_out_elements(patch, destination, 1);
}

/* Narrowing an integer wraps, whatever the sign. */
const struct transfer_loops
    ISA_NAME(transfer_loops) =
        {
            .casts =
                {
                    [FRL_BOOL] = {[FRL_FLOAT32] = boolean_to_float32,
                                  [FRL_INT32] = boolean_to_int32,
                                  [FRL_INT64] = boolean_to_int64,
                                  [FRL_UINT8] = uint8_to_boolean,
                                  [FRL_INT8] = uint8_to_boolean},
                    [FRL_UINT8] = {[FRL_FLOAT32] = uint8_to_float32,
                                   [FRL_INT32] = uint8_to_int32,
                                   [FRL_INT64] = uint8_to_int64,
                                   [FRL_BOOL] = uint8_to_boolean},
                    [FRL_INT8] = {[FRL_FLOAT32] = int8_to_float32,
                                  [FRL_INT32] = int8_to_int32,
                                  [FRL_INT64] = int8_to_int64,
                                  [FRL_BOOL] = uint8_to_boolean},
                    [FRL_INT16] = {[FRL_FLOAT32] = int16_to_float32,
                                   [FRL_INT32] = int16_to_int32,
                                   [FRL_INT64] = int16_to_int64},
                    [FRL_UINT16] = {[FRL_FLOAT32] = uint16_to_float32,
                                    [FRL_INT32] = uint16_to_int32,
                                    [FRL_INT64] = uint16_to_int64},
                    [FRL_UINT32] = {[FRL_INT64] = uint32_to_int64},
                    [FRL_INT32] = {[FRL_FLOAT32] = int32_to_float32,
                                   [FRL_FLOAT64] = int32_to_float64,
                                   [FRL_UINT8] = int32_to_uint8,
                                   [FRL_INT8] = int32_to_uint8,
                                   [FRL_UINT16] = int32_to_uint16,
                                   [FRL_INT16] = int32_to_uint16,
                                   [FRL_INT64] = int32_to_int64,
                                   [FRL_BOOL] = int32_to_boolean},
                    [FRL_INT64] = {[FRL_FLOAT32] = int64_to_float32,
                                   [FRL_FLOAT64] = int64_to_float64,
                                   [FRL_UINT8] = int64_to_uint8,
                                   [FRL_INT8] = int64_to_uint8,
                                   [FRL_UINT16] = int64_to_uint16,
                                   [FRL_INT16] = int64_to_uint16,
                                   [FRL_UINT32] = int64_to_uint32,
                                   [FRL_INT32] = int64_to_uint32,
                                   [FRL_BOOL] = int64_to_boolean},
                    [FRL_FLOAT16] = {[FRL_FLOAT32] = float16_to_float32},
                    [FRL_BFLOAT16] = {[FRL_FLOAT32] = bfloat16_to_float32},
                    [FRL_FLOAT32] = {[FRL_FLOAT16] = float32_to_float16,
                                     [FRL_BFLOAT16] = float32_to_bfloat16,
                                     [FRL_FLOAT64] = float32_to_float64,
                                     [FRL_UINT8] = float32_to_uint8,
                                     [FRL_INT8] = float32_to_int8,
                                     [FRL_INT16] = float32_to_int16,
                                     [FRL_INT32] = float32_to_int32,
                                     [FRL_INT64] = float32_to_int64,
                                     [FRL_BOOL] = float32_to_boolean},
                    [FRL_FLOAT64] = {[FRL_FLOAT32] = float64_to_float32,
                                     [FRL_INT32] = float64_to_int32,
                                     [FRL_INT64] = float64_to_int64},
                },
            .lay_out = lay_out,
};
