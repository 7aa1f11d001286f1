/* The scalar functions, over arrays. */
#include "backend/cpu/kernels/math.h"

VECTOR_INLINE vec hard_sigmoid(vec x, float alpha, float beta)
{
    return vec_clamp(vec_fma(x, vec_set(alpha), vec_set(beta)), 0, 1);
}

VECTOR_INLINE vec leaky(vec x, vec slope)
{
    return vec_if_less(x, vec_set(0), x * slope, x);
}

/* `a` where it is NaN, and else `result`, which is NaN where the other operand is. */
VECTOR_INLINE vec keep_nan(vec a, vec result)
{
    return vec_if_less(vec_set(-1), vec_abs(a), result, a);
}

/* With AVX2's sixteen registers, more would spill. */
enum {
    GATES_TOGETHER = LANES == 8 ? 2 : TOGETHER
};

VECTOR_INLINE void sigmoids(vec *x, int count)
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
VECTOR_INLINE void approximate_gelus(vec *x, int count)
{
    const double linear = -M_2_SQRTPI * M_SQRT2 * M_LOG2E;
    vec exponent[TOGETHER];

    EACH(count,
         exponent[j] = x[j] * POLYNOMIAL(x[j] * x[j], (float)(0.044715 * linear), (float)linear));
    gated_together(x, exponent, count);
}

/* clang-format off */
#define EACH_UNARY(ROW) \
    ROW(SCALAR_IDENTITY, 1, (void)x) \
    ROW(SCALAR_RELU, TOGETHER, EACH(n, x[j] = vec_max(vec_set(0), x[j]))) \
    ROW(SCALAR_CLIP, TOGETHER, EACH(n, x[j] = vec_clamp(x[j], alpha, beta))) \
    ROW(SCALAR_LEAKY_RELU, TOGETHER, EACH(n, x[j] = leaky(x[j], vec_set(alpha)))) \
    ROW(SCALAR_HARD_SIGMOID, TOGETHER, EACH(n, x[j] = hard_sigmoid(x[j], alpha, beta))) \
    ROW(SCALAR_HARD_SWISH, TOGETHER, EACH(n, x[j] *= hard_sigmoid(x[j], alpha, beta))) \
    ROW(SCALAR_SIGMOID, GATES_TOGETHER, sigmoids(x, n)) \
    ROW(SCALAR_SWISH, GATES_TOGETHER, swishes(x, n, alpha)) \
    ROW(SCALAR_GELU, TOGETHER, gelu_together(x, n)) \
    ROW(SCALAR_GELU_TANH, TOGETHER, approximate_gelus(x, n)) \
    ROW(SCALAR_TANH, TOGETHER, tanh_together(x, n)) \
    ROW(SCALAR_ERF, TOGETHER, erf_together(x, n)) \
    ROW(SCALAR_EXP, 1, *x = vec_exp(*x)) \
    ROW(SCALAR_SQRT, 1, *x = vec_sqrt(*x)) \
    ROW(SCALAR_RECIPROCAL, 1, *x = 1 / *x) \
    ROW(SCALAR_ABS, TOGETHER, EACH(n, x[j] = vec_abs(x[j]))) \
    ROW(SCALAR_NEG, TOGETHER, EACH(n, x[j] = -x[j])) \
    ROW(SCALAR_SQUARE, TOGETHER, EACH(n, x[j] *= x[j])) \
    ROW(SCALAR_CUBE, TOGETHER, EACH(n, x[j] *= x[j] * x[j]))

#define EACH_BINARY(ROW) \
    ROW(SCALAR_ADD, x + y) \
    ROW(SCALAR_SUB, x - y) \
    ROW(SCALAR_MUL, x * y) \
    ROW(SCALAR_DIV, x / y) \
    ROW(SCALAR_MIN, keep_nan(x, vec_min(x, y))) \
    ROW(SCALAR_MAX, keep_nan(x, vec_max(x, y))) \
    ROW(SCALAR_PRELU, leaky(x, y))
/* clang-format on */

#define UNARY_FUNCTION(code, group, statement) ARRAY_FUNCTION(array_##code, group, statement)
#define UNARY_ENTRY(code, group, statement) [code] = array_##code,

EACH_UNARY(UNARY_FUNCTION)

static void unary(struct scalar_function function, const float *input, float *output, int64_t count)
{
    static void (*const functions[])(const float *, float *, int64_t, float,
                                     float) = {EACH_UNARY(UNARY_ENTRY)};

    functions[function.code](input, output, count, function.alpha, function.beta);
}

VECTOR_INLINE vec stream_load(struct stream_of_floats stream, int64_t i, int64_t count)
{
    return stream.repeats ? vec_set(*stream.data) : vec_load_up_to(stream.data + i, count - i);
}

#define BINARY_CASE(code, result)                             \
    case code:                                                \
        for (; i < plain; i += stride)                        \
            EACH(TOGETHER, {                                  \
                vec x = vec_load(left.data + i + j * LANES);  \
                vec y = vec_load(right.data + i + j * LANES); \
                vec_store(output + i + j * LANES, result);    \
            });                                               \
        for (; i < count; i += LANES) {                       \
            vec x = stream_load(left, i, count);              \
            vec y = stream_load(right, i, count);             \
            vec_store_up_to(output + i, count - i, result);   \
        }                                                     \
        break;

static void binary(enum scalar_code code, struct stream_of_floats left,
                   struct stream_of_floats right, float *output, int64_t count)
{
    const int64_t stride = (int64_t)TOGETHER * LANES;
    const int64_t plain = left.repeats || right.repeats ? 0 : count & -stride;
    int64_t i = 0;

    switch (code) {
        EACH_BINARY(BINARY_CASE)
    default:
        break;
    }
}
