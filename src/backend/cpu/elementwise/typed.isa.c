/* Arithmetic, comparisons and choices in each common type. The compiler vectorizes these. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/elementwise/loops.h"
#include "ops/math/exponential.h"

#define COMPARISONS(name, type)                   \
    BLOCK_LOOP(less_##name, type, uint8_t, x < y) \
    BLOCK_LOOP(less_or_equal_##name, type, uint8_t, x <= y)

#define COMPARISON_ROWS(name, equal)                                                  \
    [POINTWISE_LESS] = less_##name, [POINTWISE_LESS_OR_EQUAL] = less_or_equal_##name, \
    [POINTWISE_EQUAL] = equal

/* What does not depend on the sign. Integers wrap around. */
#define WRAPPING(bits)                                                   \
    BLOCK_LOOP(add_##bits, uint##bits##_t, uint##bits##_t, x + y)        \
    BLOCK_LOOP(subtract_##bits, uint##bits##_t, uint##bits##_t, x - y)   \
    BLOCK_LOOP(multiply_##bits, uint##bits##_t, uint##bits##_t, (x * y)) \
    BLOCK_LOOP(negate_##bits, uint##bits##_t, uint##bits##_t, -x)        \
    BLOCK_LOOP(and_##bits, uint##bits##_t, uint##bits##_t, (x & y))      \
    BLOCK_LOOP(or_##bits, uint##bits##_t, uint##bits##_t, x | y)         \
    BLOCK_LOOP(xor_##bits, uint##bits##_t, uint##bits##_t, x ^ y)        \
    BLOCK_LOOP(not_##bits, uint##bits##_t, uint##bits##_t, ~x)           \
    BLOCK_LOOP(equal_##bits, uint##bits##_t, uint8_t, x == y)

#define WRAPPING_ROWS(bits)                                                                    \
    [SCALAR_ADD] = add_##bits, [SCALAR_SUB] = subtract_##bits, [SCALAR_MUL] = multiply_##bits, \
    [SCALAR_NEG] = negate_##bits, [POINTWISE_BITWISE_AND] = and_##bits,                        \
    [POINTWISE_BITWISE_OR] = or_##bits, [POINTWISE_BITWISE_XOR] = xor_##bits,                  \
    [POINTWISE_BITWISE_NOT] = not_##bits

#define ORDERED(name)                                         \
    COMPARISONS(name, name##_t)                               \
    BLOCK_LOOP(min_##name, name##_t, name##_t, x < y ? x : y) \
    BLOCK_LOOP(max_##name, name##_t, name##_t, x > y ? x : y)

#define INTEGER_ROWS(name, bits) \
    WRAPPING_ROWS(bits),         \
        COMPARISON_ROWS(name, equal_##bits), [SCALAR_MIN] = min_##name, [SCALAR_MAX] = max_##name

#define SIGNED(bits)                                                                      \
    BLOCK_LOOP(abs_##bits, int##bits##_t, uint##bits##_t, x < 0 ? -(result)x : (result)x) \
    BLOCK_LOOP(relu_##bits, int##bits##_t, int##bits##_t, x > 0 ? x : 0)

#define SIGNED_ROWS(bits) \
    INTEGER_ROWS(int##bits, bits), [SCALAR_ABS] = abs_##bits, [SCALAR_RELU] = relu_##bits

WRAPPING(8)
WRAPPING(32)
WRAPPING(64)
ORDERED(uint8)
ORDERED(int8)
ORDERED(uint32)
ORDERED(int32)
ORDERED(uint64)
ORDERED(int64)
BLOCK_LOOP(abs_8, int8_t, uint8_t, x < 0 ? -x : x)
BLOCK_LOOP(relu_8, int8_t, int8_t, x > 0 ? x : 0)
SIGNED(32)
SIGNED(64)

/* A negative distance is as one that is too long. */
BLOCK_LOOP(shift_left_32, uint32_t, uint32_t, (x << (y & 31)) & -(result)(y < 32))
BLOCK_LOOP(shift_right_uint32, uint32_t, uint32_t, (x >> (y & 31)) & -(result)(y < 32))
BLOCK_LOOP(shift_right_int32, int32_t, int32_t, x >> ((uint32_t)y < 31 ? (uint32_t)y : 31))

#define SHIFT_ROWS(name) \
    [POINTWISE_SHIFT_LEFT] = shift_left_32, [POINTWISE_SHIFT_RIGHT] = shift_right_##name

/* A caller's true can be any byte but 0. */
BLOCK_LOOP(and_bool, uint8_t, uint8_t, (x != 0) & (y != 0))
BLOCK_LOOP(or_bool, uint8_t, uint8_t, (x | y) != 0)
BLOCK_LOOP(xor_bool, uint8_t, uint8_t, !x != !y)
BLOCK_LOOP(not_bool, uint8_t, uint8_t, !x)

/* The quotient of two doubles truncates to the exact one. Only -1 could take it out of range, and
 * so counts as 1, like 0. */
static void divide_int32(struct block *block)
{
    uint32_t *restrict results = block->output;
    const int32_t *xs = block->inputs[0], *ys = block->inputs[1];
    int32_t any_zero = 0;

    for (int64_t i = 0, count = block->count; i < count; i++) {
        const int32_t y = ys[i], is_zero = y == 0, negates = y == -1;
        const int32_t quotient = (int32_t)(xs[i] / (double)(y + is_zero + 2 * negates));

        results[i] = (uint32_t)(quotient ^ -negates) + (uint32_t)negates;
        any_zero |= is_zero;
    }
    block->divided_by_zero |= any_zero != 0;
}

COMPARISONS(float32, float)
BLOCK_LOOP(equal_float32, float, uint8_t, x == y)
BLOCK_LOOP(is_nan_float32, float, uint8_t, isnan(x) != 0)
BLOCK_LOOP(is_inf_float32, float, uint8_t, (x == alpha) | (x == beta))

COMPARISONS(float64, double)
BLOCK_LOOP(equal_float64, double, uint8_t, x == y)
BLOCK_LOOP(add_float64, double, double, x + y)
BLOCK_LOOP(subtract_float64, double, double, x - y)
BLOCK_LOOP(multiply_float64, double, double, (x * y))
BLOCK_LOOP(divide_float64, double, double, x / y)
BLOCK_LOOP(min_float64, double, double, ((x < y) | (isnan(x) != 0)) ? x : y)
BLOCK_LOOP(max_float64, double, double, ((x > y) | (isnan(x) != 0)) ? x : y)
BLOCK_LOOP(sqrt_float64, double, double, sqrt(x))
BLOCK_LOOP(abs_float64, double, double, fabs(x))
BLOCK_LOOP(negate_float64, double, double, -x)
BLOCK_LOOP(tanh_float64, double, double, tanh_of_double(x))

/* Both sides are read, so that there is no branch. */
#define WHERE(bits)                                                          \
    static void where_##bits(struct block *block)                            \
    {                                                                        \
        uint##bits##_t *restrict results = block->output;                    \
        const uint8_t *conditions = block->inputs[0];                        \
        const uint##bits##_t *ys = block->inputs[1], *zs = block->inputs[2]; \
                                                                             \
        for (int64_t i = 0, count = block->count; i < count; i++) {          \
            const uint##bits##_t y = ys[i], z = zs[i];                       \
                                                                             \
            results[i] = conditions[i] ? y : z;                              \
        }                                                                    \
    }

WHERE(8)
WHERE(16)
WHERE(32)
WHERE(64)

VECTOR_INLINE void rotate_head(const struct rotation *rotation, const float *restrict input,
                               float *restrict first, float *restrict second, int64_t step)
{
    const float *cosines = rotation->cosines, *sines = rotation->sines;

    for (int64_t i = 0, pairs = rotation->pairs; i < pairs; i++) {
        const float x = input[i * step], y = input[step == 1 ? i + pairs : i * step + 1];

        first[i * step] = x * cosines[i] - y * sines[i];
        (step == 1 ? second : first + 1)[i * step] = x * sines[i] + y * cosines[i];
    }
}

static void rotate(const struct rotation *rotation)
{
    for (int64_t head = 0; head < rotation->count; head++) {
        const float *input = rotation->input + head * rotation->input_stride;
        float *output = rotation->output + head * rotation->output_stride;

        if (rotation->interleaved)
            rotate_head(rotation, input, output, NULL, 2);
        else
            rotate_head(rotation, input, output, output + rotation->pairs, 1);
    }
}

const struct typed_loops ISA_NAME(typed_loops) = {
    .by_type =
        {
            [FRL_BOOL] = {[POINTWISE_AND] = and_bool,
                          [POINTWISE_OR] = or_bool,
                          [POINTWISE_XOR] = xor_bool,
                          [POINTWISE_NOT] = not_bool},
            [FRL_UINT8] = {INTEGER_ROWS(uint8, 8)},
            [FRL_INT8] = {SIGNED_ROWS(8)},
            [FRL_INT32] = {SIGNED_ROWS(32), SHIFT_ROWS(int32), [SCALAR_DIV] = divide_int32},
            [FRL_INT64] = {SIGNED_ROWS(64)},
            [FRL_UINT32] = {INTEGER_ROWS(uint32, 32), SHIFT_ROWS(uint32)},
            [FRL_UINT64] = {INTEGER_ROWS(uint64, 64)},
            [FRL_FLOAT32] =
                {COMPARISON_ROWS(float32, equal_float32), [POINTWISE_IS_NAN] = is_nan_float32,
                 [POINTWISE_IS_INF] = is_inf_float32},
            [FRL_FLOAT64] = {COMPARISON_ROWS(float64, equal_float64), [SCALAR_ADD] = add_float64,
                             [SCALAR_SUB] = subtract_float64, [SCALAR_MUL] = multiply_float64,
                             [SCALAR_DIV] = divide_float64, [SCALAR_MIN] = min_float64,
                             [SCALAR_MAX] = max_float64, [SCALAR_SQRT] = sqrt_float64,
                             [SCALAR_ABS] = abs_float64, [SCALAR_NEG] = negate_float64,
                             [SCALAR_TANH] = tanh_float64},
        },
    .where = {[1] = where_8, [2] = where_16, [4] = where_32, [8] = where_64},
    .rotate = rotate,
};
