/* The scalar functions. */
#pragma once

#include "backend/cuda/kernels/access.cuh"

/* A NaN stays one. */
__device__ inline float clamp_to(float x, float low, float high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

__device__ inline float gated(float x, float gate)
{
    return x / (1 + expf(-gate));
}

__device__ __noinline__ float apply_rare(scalar_function function, float x, float y)
{
    /* clang-format off */
    switch (function.code) {
    case SCALAR_LEAKY_RELU:   return x < 0 ? function.alpha * x : x;
    case SCALAR_HARD_SIGMOID: return clamp_to(function.alpha * x + function.beta, 0, 1);
    case SCALAR_HARD_SWISH:   return x * clamp_to(function.alpha * x + function.beta, 0, 1);
    case SCALAR_SIGMOID:      return gated(1, x);
    case SCALAR_SWISH:        return gated(x, function.alpha * x);
    case SCALAR_GELU:         return x * normcdff(x);
    case SCALAR_GELU_TANH:    return gated(x, x * (1.59576912F + 0.0713548163F * x * x));
    case SCALAR_TANH:         return tanhf(x);
    case SCALAR_ERF:          return erff(x);
    case SCALAR_EXP:          return expf(x);
    case SCALAR_SQRT:         return sqrtf(x);
    case SCALAR_RECIPROCAL:   return 1 / x;
    case SCALAR_ABS:          return fabsf(x);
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

__device__ inline float apply(scalar_function function, float x, float y = 0)
{
    if (function.code == SCALAR_IDENTITY)
        return x;
    if (function.code == SCALAR_RELU)
        return x < 0 ? 0 : x;
    return function.code == SCALAR_CLIP ? clamp_to(x, function.alpha, function.beta)
                                        : apply_rare(function, x, y);
}
