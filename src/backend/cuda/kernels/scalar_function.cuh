/* The scalar functions. */
#pragma once

#include <math.h>

#include "backend/cuda/kernels/access.cuh"

/* A NaN stays one. */
template <typename T> __device__ inline T clamp_to(T x, float low, float high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

template <typename T> __device__ inline T gated(T x, T gate)
{
    return x / (1 + exp(-gate));
}

template <typename T> __device__ inline T normal_share_below(T x)
{
    if constexpr (std::is_same_v<T, float>)
        return normcdff(x);
    else
        return erfc(-x * M_SQRT1_2) / 2;
}

/* In float or double. With a constant code, only that case is left of it. */
template <typename T> __device__ __forceinline__ T scalar_result(scalar_function function, T x, T y)
{
    constexpr T gelu_slope = T(M_2_SQRTPI * M_SQRT2);
    constexpr T gelu_curve = T(M_2_SQRTPI * M_SQRT2 * 0.044715);

    /* clang-format off */
    switch (function.code) {
    case SCALAR_RELU:         return x < 0 ? 0 : x;
    case SCALAR_CLIP:         return clamp_to(x, function.alpha, function.beta);
    case SCALAR_LEAKY_RELU:   return x < 0 ? function.alpha * x : x;
    case SCALAR_HARD_SIGMOID: return clamp_to(function.alpha * x + function.beta, 0, 1);
    case SCALAR_HARD_SWISH:   return x * clamp_to(function.alpha * x + function.beta, 0, 1);
    case SCALAR_SIGMOID:      return gated<T>(1, x);
    case SCALAR_SWISH:        return gated(x, function.alpha * x);
    case SCALAR_GELU:         return x * normal_share_below(x);
    case SCALAR_GELU_TANH:    return gated(x, x * (gelu_slope + gelu_curve * x * x));
    case SCALAR_TANH:         return tanh(x);
    case SCALAR_ERF:          return erf(x);
    case SCALAR_EXP:          return exp(x);
    case SCALAR_SQRT:         return sqrt(x);
    case SCALAR_RECIPROCAL:   return 1 / x;
    case SCALAR_ABS:          return fabs(x);
    case SCALAR_NEG:          return -x;
    case SCALAR_SQUARE:       return x * x;
    case SCALAR_CUBE:         return x * x * x;
    case SCALAR_ADD:          return x + y;
    case SCALAR_SUB:          return x - y;
    case SCALAR_MUL:          return x * y;
    case SCALAR_DIV:          return x / y;
    case SCALAR_MIN:          return x < y || isnan(x) ? x : y;
    case SCALAR_MAX:          return x > y || isnan(x) ? x : y;
    case SCALAR_PRELU:        return x < 0 ? x * y : x;
    default:                  return x;
    }
    /* clang-format on */
}

__device__ __noinline__ float apply_rare(scalar_function function, float x, float y)
{
    return scalar_result(function, x, y);
}

__device__ inline float apply(scalar_function function, float x, float y = 0)
{
    if (function.code == SCALAR_IDENTITY)
        return x;
    if (function.code == SCALAR_RELU)
        return x < 0 ? 0 : x;
    return function.code == SCALAR_CLIP ? clamp_to(x, function.alpha, function.beta)
                                        : apply_rare(function, x, y);
}
