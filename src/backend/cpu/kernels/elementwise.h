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

VECTOR_INLINE void sigmoids(vec *x, int count, float alpha)
{
    vec exponent[TOGETHER];

    EACH(count, exponent[j] = x[j] * (float)-M_LOG2E);
    EACH(count, x[j] = vec_set(1));
    gated_together(x, exponent, count);
}

VECTOR_INLINE void swishes(vec *x, int count, float alpha)
{
    vec exponent[TOGETHER];

    EACH(count, exponent[j] = x[j] * (alpha * (float)-M_LOG2E));
    gated_together(x, exponent, count);
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
VECTOR_INLINE void approximate_gelus(vec *x, int count, float alpha)
{
    const double linear = -M_2_SQRTPI * M_SQRT2 * M_LOG2E;
    vec exponent[TOGETHER];

    EACH(count,
         exponent[j] = x[j] * POLYNOMIAL(x[j] * x[j], (float)(0.044715 * linear), (float)linear));
    gated_together(x, exponent, count);
}

VECTOR_INLINE void gelus(vec *x, int count, float alpha)
{
    gelu_together(x, count);
}

VECTOR_INLINE void hyperbolic_tangents(vec *x, int count, float alpha)
{
    tanh_together(x, count);
}

ARRAY_FUNCTION(sigmoid_array, sigmoids)
ARRAY_FUNCTION(swish_array, swishes)
ARRAY_FUNCTION(gelu_array, gelus)
ARRAY_FUNCTION(approximate_gelu_array, approximate_gelus)
ARRAY_FUNCTION(tanh_array, hyperbolic_tangents)

/* clang-format off */
#define EACH_UNARY(ROW) \
    ROW(SCALAR_IDENTITY, x) \
    ROW(SCALAR_RELU, vec_max(vec_set(0), x)) \
    ROW(SCALAR_CLIP, vec_clamp(x, alpha, beta)) \
    ROW(SCALAR_LEAKY_RELU, vec_if_less(x, vec_set(0), x * alpha, x)) \
    ROW(SCALAR_HARD_SIGMOID, hard_sigmoid(x, alpha, beta)) \
    ROW(SCALAR_HARD_SWISH, x * hard_sigmoid(x, alpha, beta)) \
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

#define UNARY_CASE(code, result)                         \
    case code:                                           \
        for (; i + LANES <= count; i += LANES) {         \
            x = vec_load(input + i);                     \
            vec_store(output + i, result);               \
        }                                                \
        if (i == count)                                  \
            return;                                      \
        x = vec_load_first(input + i, (int)(count - i)); \
        x = (result);                                    \
        break;

static void unary(struct scalar_function function, const float *input, float *output, int64_t count)
{
    static void (*const long_functions[SCALAR_CODE_COUNT])(const float *, float *, int64_t,
                                                           float) = {
        [SCALAR_SIGMOID] = sigmoid_array, [SCALAR_SWISH] = swish_array,
        [SCALAR_GELU] = gelu_array,       [SCALAR_GELU_TANH] = approximate_gelu_array,
        [SCALAR_TANH] = tanh_array,
    };
    const float alpha = function.alpha, beta = function.beta;
    int64_t i = 0;
    vec x;

    switch (function.code) {
        EACH_UNARY(UNARY_CASE)
    default:
        long_functions[function.code](input, output, count, alpha);
        return;
    }
    vec_store_first(output + i, (int)(count - i), x);
}

VECTOR_INLINE vec stream_load(struct stream_of_floats stream, int64_t i, int64_t count)
{
    return stream.repeats ? vec_set(*stream.data) : vec_load_up_to(stream.data + i, count - i);
}

#define BINARY_CASE(code, result)                                          \
    case code:                                                             \
        for (; i < plain; i += LANES) {                                    \
            vec x = vec_load(left.data + i), y = vec_load(right.data + i); \
            vec_store(output + i, result);                                 \
        }                                                                  \
        for (; i < count; i += LANES) {                                    \
            vec x = stream_load(left, i, count);                           \
            vec y = stream_load(right, i, count);                          \
            vec_store_up_to(output + i, count - i, result);                \
        }                                                                  \
        break;

static void binary(enum scalar_code code, struct stream_of_floats left,
                   struct stream_of_floats right, float *output, int64_t count)
{
    const int64_t plain = left.repeats || right.repeats ? 0 : count & -LANES;
    int64_t i = 0;

    switch (code) {
        EACH_BINARY(BINARY_CASE)
    default:
        break;
    }
}
