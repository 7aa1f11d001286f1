/* The functions of enum element_code, with the CPU's answers at the edges. */
#pragma once

#include "backend/cuda/kernels/arrays/formula.h"
#include "backend/cuda/kernels/scalar_function.cuh"

template <typename T> __device__ inline T softplus(T x)
{
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

template <typename T> __device__ inline T floored_remainder(T x, T y)
{
    T rest = fmod(x, y);

    if (rest == 0)
        return copysign(T(0), y);
    return (rest < 0) != (y < 0) ? rest + y : rest;
}

template <typename T> __device__ __forceinline__ T truth_of(int code, T x, T y)
{
    /* clang-format off */
    switch (code) {
    case ELEMENT_EQUAL:            return x == y;
    case ELEMENT_LESS:             return x < y;
    case ELEMENT_LESS_OR_EQUAL:    return x <= y;
    case ELEMENT_GREATER:          return x > y;
    case ELEMENT_GREATER_OR_EQUAL: return x >= y;
    case ELEMENT_NOT:              return x == 0;
    default:                       return x;
    }
    /* clang-format on */
}

/* With a constant code, only that case is left of it. */
template <typename T>
__device__ __forceinline__ T real_result(int code, float alpha, float beta, T x, T y)
{
    if (code < SCALAR_CODE_COUNT)
        return scalar_result({(scalar_code)code, alpha, beta}, x, y);
    /* clang-format off */
    switch (code) {
    case ELEMENT_ACOS:             return acos(x);
    case ELEMENT_ACOSH:            return acosh(x);
    case ELEMENT_ASIN:             return asin(x);
    case ELEMENT_ASINH:            return asinh(x);
    case ELEMENT_ATAN:             return atan(x);
    case ELEMENT_ATANH:            return atanh(x);
    case ELEMENT_COS:              return cos(x);
    case ELEMENT_COSH:             return cosh(x);
    case ELEMENT_SIN:              return sin(x);
    case ELEMENT_SINH:             return sinh(x);
    case ELEMENT_TAN:              return tan(x);
    case ELEMENT_CEIL:             return ceil(x);
    case ELEMENT_FLOOR:            return floor(x);
    case ELEMENT_ROUND:            return rint(x);
    case ELEMENT_SIGN:             return isnan(x) ? x : T((x > 0) - (x < 0));
    case ELEMENT_EXPM1:            return expm1(x);
    case ELEMENT_LOG:              return log(x);
    case ELEMENT_LOG1P:            return log1p(x);
    case ELEMENT_POW:              return y == 2 ? x * x : pow(x, y);
    case ELEMENT_MOD:              return floored_remainder(x, y);
    case ELEMENT_FMOD:             return fmod(x, y);
    case ELEMENT_CELU:             return x > 0 ? x : alpha * expm1(x / alpha);
    case ELEMENT_ELU:              return x < 0 ? alpha * expm1(x) : x;
    case ELEMENT_HARD_SWISH:       return x * clamp_to(x / 6 + T(0.5), 0, 1);
    case ELEMENT_MISH:             return x * tanh(softplus(x));
    case ELEMENT_SELU:             return beta * (x > 0 ? x : alpha * expm1(x));
    case ELEMENT_SHRINK:           return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
    case ELEMENT_SOFTPLUS:         return softplus(x);
    case ELEMENT_SOFTSIGN:         return x / (1 + fabs(x));
    case ELEMENT_THRESHOLDED_RELU: return x > alpha ? x : 0;
    case ELEMENT_IS_INF:           return x == alpha || x == beta;
    case ELEMENT_IS_NAN:           return isnan(x) ? 1 : 0;
    case ELEMENT_ADD_ZERO_POINT:   return isnan(x) ? -INFINITY : rint(x) + y;
    default:                       return truth_of(code, x, y);
    }
    /* clang-format on */
}

template <typename T>
__device__ __noinline__ T rare_result(int code, float alpha, float beta, T x, T y)
{
    return real_result(code, alpha, beta, x, y);
}

/* What a division by zero gives. */
__device__ inline int64_t no_quotient(const fault_report &report)
{
    raise_fault(report, 0);
    return 0;
}

/* A negative exponent gives the fraction, truncated. The base is not 0 then. */
__device__ inline uint64_t integer_power(int64_t base, int64_t exponent)
{
    uint64_t power = exponent >= 0 || base == 1 || base == -1;

    for (uint64_t factor = base, bits = exponent; bits; bits >>= 1, factor *= factor)
        power *= bits & 1 ? factor : 1;
    return power;
}

__device__ inline int64_t integer_remainder(int64_t x, int64_t y, bool floored)
{
    int64_t rest = y == -1 ? 0 : x % y;

    return floored && rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* Results wrap around. */
__device__ inline int64_t integer_result(int code, int64_t x, int64_t y, const fault_report &report)
{
    const uint64_t u = x, v = y;

    /* clang-format off */
    switch (code) {
    case SCALAR_RELU:         return x < 0 ? 0 : x;
    case SCALAR_ABS:          return x < 0 ? 0 - u : u;
    case SCALAR_NEG:          return 0 - u;
    case SCALAR_ADD:          return u + v;
    case SCALAR_SUB:          return u - v;
    case SCALAR_MUL:          return u * v;
    case SCALAR_DIV:          return y == 0 ? no_quotient(report) : y == -1 ? 0 - u : x / y;
    case SCALAR_MIN:          return x < y ? x : y;
    case SCALAR_MAX:          return x > y ? x : y;
    case SCALAR_PRELU:        return x < 0 ? u * v : u;
    case ELEMENT_POW:         return x == 0 && y < 0 ? no_quotient(report) : integer_power(x, y);
    case ELEMENT_MOD:
    case ELEMENT_FMOD:        return y ? integer_remainder(x, y, code == ELEMENT_MOD) : no_quotient(report);
    case ELEMENT_BITWISE_NOT: return ~x;
    case ELEMENT_BITWISE_AND: return x & y;
    case ELEMENT_BITWISE_OR:  return x | y;
    case ELEMENT_BITWISE_XOR: return x ^ y;
    case ELEMENT_SHIFT_LEFT:  return v < 64 ? u << v : 0;
    case ELEMENT_SHIFT_RIGHT: return x >> (v < 64 ? v : 63);
    default:                  return truth_of(code, x, y);
    }
    /* clang-format on */
}
