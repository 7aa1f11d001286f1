/* The float32 functions that are not among the scalar functions. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/elementwise/elementary.h"
#include "backend/cpu/elementwise/loops.h"

/* Defines a loop whose result is `expression` of x, alpha and beta. */
#define VECTOR_LOOP(name, expression)                                                 \
    static void name##_loop(struct block *block)                                      \
    {                                                                                 \
        __attribute__((unused)) const float alpha = block->alpha, beta = block->beta; \
        const float *input = block->inputs[0];                                        \
        float *output = block->output;                                                \
                                                                                      \
        for (int64_t i = 0, count = block->count; i < count; i += LANES) {            \
            const vec x = vec_load_up_to(input + i, count - i);                       \
                                                                                      \
            vec_store_up_to(output + i, count - i, expression);                       \
        }                                                                             \
    }

ARRAY_FUNCTION(affine_array, TOGETHER, EACH(n, x[j] = x[j] * alpha + beta))

static void affine_loop(struct block *block)
{
    affine_array(block->inputs[0], block->output, block->count, block->alpha, block->beta);
}

VECTOR_INLINE void multiply_add(struct block block, int64_t first, int64_t available, bool clamps)
{
    const vec sum = vec_load_up_to((const float *)block.inputs[0] + first, available) *
                        vec_load_up_to((const float *)block.inputs[1] + first, available) +
                    vec_load_up_to((const float *)block.inputs[2] + first, available);

    vec_store_up_to((float *)block.output + first, available,
                    clamps ? vec_clamp(sum, block.alpha, block.beta) : sum);
}

static void multiply_add_loop(struct block *given)
{
    const struct block block = *given;
    const int64_t stride = (int64_t)TOGETHER * LANES;
    int64_t i = 0;

    for (; block.alpha == -INFINITY && block.beta == INFINITY && i + stride <= block.count;
         i += stride)
        EACH(TOGETHER, multiply_add(block, i + (int64_t)j * LANES, LANES, false));
    for (; i + stride <= block.count; i += stride)
        EACH(TOGETHER, multiply_add(block, i + (int64_t)j * LANES, LANES, true));
    for (; i < block.count; i += LANES)
        multiply_add(block, i, block.count - i, true);
}

VECTOR_INLINE vec exponential_unit(vec x, float alpha)
{
    return vec_if_less(x, vec_set(0), expm1_of_small(x) * alpha, x);
}

VECTOR_INLINE vec softplus(vec x)
{
    const vec fall = vec_exp(-vec_abs(x));

    return vec_max(vec_set(0), x) + log1p_from(fall, log_of_positive(fall + 1));
}

/* tanh(log(1 + e)) is ((1 + e)^2 - 1) / ((1 + e)^2 + 1), which rounds to 1 long before x is 20. */
VECTOR_INLINE vec mish(vec x)
{
    const vec growth = vec_exp(vec_min(vec_set(20), x)), excess = growth * (growth + 2);

    return x * (excess / (excess + 2));
}

VECTOR_INLINE vec shrink(vec x, float threshold, float bias)
{
    return vec_if_less(x, vec_set(-threshold), x + bias,
                       vec_if_less(vec_set(threshold), x, x - bias, vec_set(0)));
}

VECTOR_LOOP(fractional_power, vec_fractional_power(x, alpha))
VECTOR_LOOP(half_power, vec_if_less(x, vec_set(-FLT_MAX), -x, vec_sqrt(x + 0.0F)))
VECTOR_LOOP(floor, vec_floor(x))
VECTOR_LOOP(ceil, -vec_floor(-x))
VECTOR_LOOP(round, vec_round(x))
VECTOR_LOOP(sign, vec_if_less(vec_set(0), vec_abs(x), vec_with_sign(vec_set(1), x), x + 0.0F))
VECTOR_LOOP(log, vec_log(x))
VECTOR_LOOP(log1p, vec_log1p(x))
VECTOR_LOOP(expm1, vec_expm1(x))
VECTOR_LOOP(asin, vec_asin(x))
VECTOR_LOOP(acos, vec_acos(x))
VECTOR_LOOP(atan, vec_copy_sign(angle_of(vec_set(1), vec_abs(x)), x))
VECTOR_LOOP(sinh, vec_sinh(x))
VECTOR_LOOP(cosh, hyperbolic(x, 1))
VECTOR_LOOP(asinh, vec_asinh(x))
VECTOR_LOOP(acosh, vec_acosh(x))
VECTOR_LOOP(atanh, vec_atanh(x))
VECTOR_LOOP(elu, exponential_unit(x, alpha))
VECTOR_LOOP(celu, vec_if_less(vec_set(0), x, x, vec_expm1(x / alpha) * alpha))
VECTOR_LOOP(selu, exponential_unit(x, alpha) * beta)
VECTOR_LOOP(softplus, softplus(x))
VECTOR_LOOP(softsign, x / (1 + vec_abs(x)))
VECTOR_LOOP(mish, mish(x))
VECTOR_LOOP(shrink, shrink(x, alpha, beta))
VECTOR_LOOP(thresholded_relu, vec_if_less(vec_set(alpha), x, x, vec_set(0)))

VECTOR_INLINE void tangents(vec *x, int count)
{
    vec divisors[TOGETHER];

    EACH(count, divisors[j] = x[j]);
    sines_together(divisors, count, 0.5F);
    sines_together(x, count, 0);
    EACH(count, x[j] /= divisors[j]);
}

ARRAY_FUNCTION(sine_array, TOGETHER, sines_together(x, n, 0))
ARRAY_FUNCTION(cosine_array, TOGETHER, sines_together(x, n, 0.5F))
ARRAY_FUNCTION(tangent_array, 1, tangents(x, n))

/* The C library's function takes over the angles that are too large. */
static void mend_large_angles(const struct block *block, float (*exact)(float))
{
    const float *angles = block->inputs[0];
    float *results = block->output;
    const int64_t stride = (int64_t)TOGETHER * LANES, whole = block->count & -stride;
    vec largest[TOGETHER] = {0};

    for (int64_t i = 0; i < whole; i += stride)
        EACH(TOGETHER, largest[j] = vec_max(vec_abs(vec_load(angles + i + j * LANES)), largest[j]));
    EACH(TOGETHER, largest[0] = vec_max(largest[j], largest[0]));
    for (int64_t i = vec_reduce(largest[0], true) > largest_angle ? 0 : whole; i < block->count;
         i++) {
        if (fabsf(angles[i]) > largest_angle)
            results[i] = exact(angles[i]);
    }
}

static void sin_loop(struct block *block)
{
    sine_array(block->inputs[0], block->output, block->count, 0, 0);
    mend_large_angles(block, sinf);
}

static void cos_loop(struct block *block)
{
    cosine_array(block->inputs[0], block->output, block->count, 0, 0);
    mend_large_angles(block, cosf);
}

static void tan_loop(struct block *block)
{
    tangent_array(block->inputs[0], block->output, block->count, 0, 0);
    mend_large_angles(block, tanf);
}

const struct function_loops ISA_NAME(function_loops) = {
    .by_code =
        {
            [POINTWISE_FLOOR] = floor_loop,
            [POINTWISE_CEIL] = ceil_loop,
            [POINTWISE_ROUND] = round_loop,
            [POINTWISE_SIGN] = sign_loop,
            [POINTWISE_LOG] = log_loop,
            [POINTWISE_LOG1P] = log1p_loop,
            [POINTWISE_EXPM1] = expm1_loop,
            [POINTWISE_SIN] = sin_loop,
            [POINTWISE_COS] = cos_loop,
            [POINTWISE_TAN] = tan_loop,
            [POINTWISE_ASIN] = asin_loop,
            [POINTWISE_ACOS] = acos_loop,
            [POINTWISE_ATAN] = atan_loop,
            [POINTWISE_SINH] = sinh_loop,
            [POINTWISE_COSH] = cosh_loop,
            [POINTWISE_ASINH] = asinh_loop,
            [POINTWISE_ACOSH] = acosh_loop,
            [POINTWISE_ATANH] = atanh_loop,
            [POINTWISE_ELU] = elu_loop,
            [POINTWISE_CELU] = celu_loop,
            [POINTWISE_SELU] = selu_loop,
            [POINTWISE_SOFTPLUS] = softplus_loop,
            [POINTWISE_SOFTSIGN] = softsign_loop,
            [POINTWISE_MISH] = mish_loop,
            [POINTWISE_SHRINK] = shrink_loop,
            [POINTWISE_THRESHOLDED_RELU] = thresholded_relu_loop,
        },
    .affine = affine_loop,
    .multiply_add = multiply_add_loop,
    .half_power = half_power_loop,
    .fractional_power = fractional_power_loop,
};
