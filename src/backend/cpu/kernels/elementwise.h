/* The scalar functions, over arrays. */
#include "backend/cpu/kernels/math.h"

VECTOR_INLINE vec hard_sigmoid(vec x, float alpha, float beta)
{
    return vec_clamp(vec_fma(x, vec_set(alpha), vec_set(beta)), 0, 1);
}

/* `a` where it is NaN, and else `result`, which is NaN where the other operand is. */
VECTOR_INLINE vec keep_nan(vec a, vec result)
{
    return vec_if_less(vec_set(-1), vec_abs(a), result, a);
}

/* clang-format off */
#define EACH_UNARY(ROW) \
    ROW(SCALAR_IDENTITY, x) \
    ROW(SCALAR_RELU, vec_max(vec_set(0), x)) \
    ROW(SCALAR_CLIP, vec_clamp(x, alpha, beta)) \
    ROW(SCALAR_LEAKY_RELU, vec_if_less(x, vec_set(0), x * alpha, x)) \
    ROW(SCALAR_HARD_SIGMOID, hard_sigmoid(x, alpha, beta)) \
    ROW(SCALAR_HARD_SWISH, x * hard_sigmoid(x, alpha, beta)) \
    ROW(SCALAR_SIGMOID, vec_gated(vec_set(1), x)) \
    ROW(SCALAR_SWISH, vec_gated(x, x * alpha)) \
    ROW(SCALAR_GELU, vec_gelu(x)) \
    ROW(SCALAR_GELU_TANH, vec_gated(x, x * POLYNOMIAL(x * x, 0.0713548163F, 1.59576912F))) \
    ROW(SCALAR_TANH, vec_tanh(x)) \
    ROW(SCALAR_ERF, vec_erf(x)) \
    ROW(SCALAR_EXP, vec_exp(x)) \
    ROW(SCALAR_SQRT, vec_sqrt(x)) \
    ROW(SCALAR_RECIPROCAL, 1 / x) \
    ROW(SCALAR_ABS, vec_abs(x)) \
    ROW(SCALAR_NEG, -x) \
    ROW(SCALAR_SQUARE, x * x) \
    ROW(SCALAR_CUBE, x * x * x)

#define EACH_BINARY(ROW) \
    ROW(SCALAR_ADD, x + y) \
    ROW(SCALAR_SUB, x - y) \
    ROW(SCALAR_MUL, x * y) \
    ROW(SCALAR_DIV, x / y) \
    ROW(SCALAR_MIN, keep_nan(x, vec_min(x, y))) \
    ROW(SCALAR_MAX, keep_nan(x, vec_max(x, y))) \
    ROW(SCALAR_PRELU, vec_if_less(x, vec_set(0), x * y, x))
/* clang-format on */

#define UNARY_CASE(code, result)                            \
    case code:                                              \
        for (int64_t i = 0; i < count; i += LANES) {        \
            vec x = vec_load_up_to(input + i, count - i);   \
            vec_store_up_to(output + i, count - i, result); \
        }                                                   \
        break;

static void unary(struct scalar_function function, const float *input, float *output, int64_t count)
{
    const float alpha = function.alpha;
    const float beta = function.beta;

    for (; function.code == SCALAR_GELU && count >= TOGETHER * LANES; count -= TOGETHER * LANES) {
        vec x[TOGETHER];

        EACH(TOGETHER, x[j] = vec_load(input + j * LANES));
        gelu_together(x, TOGETHER);
        EACH(TOGETHER, vec_store(output + j * LANES, x[j]));
        input += TOGETHER * LANES;
        output += TOGETHER * LANES;
    }
    switch (function.code) {
        EACH_UNARY(UNARY_CASE)
    default:
        break;
    }
}

VECTOR_INLINE vec stream_load(struct stream_of_floats stream, int64_t i, int64_t count)
{
    return stream.repeats ? vec_set(*stream.data) : vec_load_up_to(stream.data + i, count - i);
}

#define BINARY_CASE(code, result)                           \
    case code:                                              \
        for (int64_t i = 0; i < count; i += LANES) {        \
            vec x = stream_load(left, i, count);            \
            vec y = stream_load(right, i, count);           \
            vec_store_up_to(output + i, count - i, result); \
        }                                                   \
        break;

static void binary(enum scalar_code code, struct stream_of_floats left,
                   struct stream_of_floats right, float *output, int64_t count)
{
    switch (code) {
        EACH_BINARY(BINARY_CASE)
    default:
        break;
    }
}
