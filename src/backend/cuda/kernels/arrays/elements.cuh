/* Reading and writing elements whose type is known only at run time, by the rules of dtype.h. */
#pragma once

#include <math.h>

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/arrays/operands.h"

__device__ inline bool is_half(frl_dtype dtype)
{
    return dtype == FRL_FLOAT16 || dtype == FRL_BFLOAT16;
}

/* Truncates, and saturates at -2^bits or 0 and at 2^bits - 1. NaN gives 0. */
__device__ inline int64_t narrowed(double value, int bits, bool is_signed)
{
    const int64_t highest = INT64_MAX >> (63 - bits);
    const int64_t lowest = is_signed ? ~highest : 0;

    if (value >= (double)highest)
        return highest;
    return value <= (double)lowest ? lowest : isnan(value) ? 0 : (int64_t)value;
}

/* An integer wraps when it is stored. */
__device__ inline int64_t narrowed(int64_t value, int bits, bool is_signed)
{
    return value;
}

template <typename T> __device__ inline T from_real(double value)
{
    if constexpr (std::is_integral_v<T>)
        return narrowed(value, 63, true);
    else
        return (T)value;
}

template <typename T>
__device__ __noinline__ T load_rare(frl_dtype dtype, const void *data, int64_t index)
{
    /* clang-format off */
    switch (dtype) {
    case FRL_UNDEFINED: return (T)index;
    case FRL_BOOL:      return (T)(((const uint8_t *)data)[index] != 0);
    case FRL_UINT4:     return (T)(((const uint8_t *)data)[index] & 15);
    case FRL_INT4:      return (T)(((((const uint8_t *)data)[index] & 15) ^ 8) - 8);
    case FRL_UINT8:     return (T)((const uint8_t *)data)[index];
    case FRL_INT8:      return (T)((const int8_t *)data)[index];
    case FRL_UINT16:    return (T)((const uint16_t *)data)[index];
    case FRL_INT16:     return (T)((const int16_t *)data)[index];
    case FRL_UINT32:    return (T)((const uint32_t *)data)[index];
    case FRL_INT32:     return (T)((const int32_t *)data)[index];
    case FRL_INT64:     return (T)((const int64_t *)data)[index];
    case FRL_FLOAT64:   return from_real<T>(((const double *)data)[index]);
    default:            return from_real<T>(load_float(dtype, data, index));
    }
    /* clang-format on */
}

/* T is float, double or int64_t. */
template <typename T>
__device__ inline T load_as(const gpu_operands &operands, int operand, int64_t index)
{
    const frl_dtype dtype = operands.dtypes[operand];
    const void *data = operands.data[operand];

    if constexpr (std::is_integral_v<T>) {
        if (dtype == FRL_INT64)
            return ((const int64_t *)data)[index];
    } else if (dtype == FRL_FLOAT32 || is_half(dtype)) {
        return load_float(dtype, data, index);
    }
    return load_rare<T>(dtype, data, index);
}

template <typename T>
__device__ __noinline__ void store_rare(frl_dtype dtype, void *data, int64_t index, T value)
{
    /* clang-format off */
    switch (dtype) {
    case FRL_BOOL:     ((uint8_t *)data)[index] = value != 0; break;
    case FRL_UINT4:    ((uint8_t *)data)[index] = narrowed(value, 4, false) & 15; break;
    case FRL_INT4:     ((uint8_t *)data)[index] = narrowed(value, 3, true) & 15; break;
    case FRL_UINT8:    ((uint8_t *)data)[index] = (uint8_t)narrowed(value, 8, false); break;
    case FRL_INT8:     ((uint8_t *)data)[index] = (uint8_t)narrowed(value, 7, true); break;
    case FRL_UINT16:   ((uint16_t *)data)[index] = (uint16_t)narrowed(value, 16, false); break;
    case FRL_INT16:    ((uint16_t *)data)[index] = (uint16_t)narrowed(value, 15, true); break;
    case FRL_UINT32:   ((uint32_t *)data)[index] = (uint32_t)narrowed(value, 32, false); break;
    case FRL_INT32:    ((uint32_t *)data)[index] = (uint32_t)narrowed(value, 31, true); break;
    case FRL_INT64:    ((int64_t *)data)[index] = narrowed(value, 63, true); break;
    case FRL_FLOAT16:  ((__half *)data)[index] = __double2half((double)value); break;
    case FRL_BFLOAT16: ((__nv_bfloat16 *)data)[index] = __double2bfloat16((double)value); break;
    case FRL_FLOAT32:  ((float *)data)[index] = (float)value; break;
    default:           ((double *)data)[index] = (double)value;
    }
    /* clang-format on */
}

template <typename T>
__device__ inline void store_as(const gpu_operands &operands, int operand, int64_t index, T value)
{
    const frl_dtype dtype = operands.dtypes[operand];
    void *data = operands.data[operand];

    if constexpr (!std::is_same_v<T, float>)
        store_rare(dtype, data, index, value);
    else if (dtype == FRL_FLOAT32 || is_half(dtype))
        store_float(dtype, data, index, value);
    else
        store_rare<double>(dtype, data, index, value);
}

/* N elements as they lie in memory. A thread waits for a load only when it unpacks it, so it can
 * have several under way. Whole packs are of the floats up to float32, int32, bytes or bools. */
template <int N> struct raw_pack {
    uint32_t words[N];

    template <int WORDS> __device__ void read(const void *address)
    {
        const pack<uint32_t, WORDS> loaded = *(const pack<uint32_t, WORDS> *)address;

#pragma unroll
        for (int i = 0; i < WORDS; i++)
            words[i] = loaded.items[i];
    }

    __device__ void load_floats(frl_dtype dtype, const void *data, int64_t index)
    {
        if (is_half(dtype))
            read<N / 2>((const uint16_t *)data + index);
        else
            read<N>((const uint32_t *)data + index);
    }

    __device__ void load(frl_dtype dtype, const void *data, int64_t index)
    {
        if (dtype == FRL_BOOL || dtype == FRL_INT8 || dtype == FRL_UINT8)
            read<N / 4>((const uint8_t *)data + index);
        else
            load_floats(dtype, data, index);
    }

#define EACH(expression)                                                 \
    _Pragma("unroll") for (int i = 0; i < N; i++) out[i] = (expression); \
    break
    /* clang-format off */
    __device__ void unpack_floats(frl_dtype dtype, float (&out)[N]) const
    {
        switch (dtype) {
        case FRL_FLOAT32: EACH(__uint_as_float(words[i]));
        case FRL_FLOAT16: EACH((float)__ushort_as_half((uint16_t)(words[i / 2] >> i % 2 * 16)));
        default:          EACH(__uint_as_float(words[i / 2] >> i % 2 * 16 << 16));
        }
    }

    __device__ void unpack(frl_dtype dtype, float (&out)[N]) const
    {
        switch (dtype) {
        case FRL_INT32: EACH((float)(int32_t)words[i]);
        case FRL_INT8:  EACH((float)(int8_t)(words[i / 4] >> i % 4 * 8));
        case FRL_UINT8: EACH((float)(uint8_t)(words[i / 4] >> i % 4 * 8));
        case FRL_BOOL:  EACH((uint8_t)(words[i / 4] >> i % 4 * 8) ? 1.0F : 0.0F);
        default:        unpack_floats(dtype, out);
        }
    }
    /* clang-format on */
#undef EACH
};

/* A pack that is not whole. Those past `width` repeat the last. */
template <typename T, int N>
__device__ inline void load_apart(const gpu_operands &operands, int operand, int64_t index,
                                  int64_t step, int width, T (&out)[N])
{
    out[0] = load_as<T>(operands, operand, index);
#pragma unroll
    for (int i = 1; i < N; i++)
        out[i] = step && i < width ? load_as<T>(operands, operand, index + i * step) : out[i - 1];
}

template <int N>
__device__ inline void store_floats(frl_dtype dtype, void *data, int64_t index,
                                    const float (&values)[N])
{
    if (dtype == FRL_FLOAT32)
        store_pack<float>(data, index, values);
    else if (dtype == FRL_FLOAT16)
        store_pack<__half>(data, index, values);
    else
        store_pack<__nv_bfloat16>(data, index, values);
}

/* A whole pack, of any of their types but int32. */
template <int N>
__device__ inline void store_whole(frl_dtype dtype, void *data, int64_t index,
                                   const float (&values)[N])
{
    const float lowest = dtype == FRL_INT8 ? INT8_MIN : 0;
    pack<uint8_t, N> bytes;

    if (dtype == FRL_FLOAT32 || is_half(dtype))
        return store_floats(dtype, data, index, values);
#pragma unroll
    for (int i = 0; i < N; i++) {
        float code = isnan(values[i]) ? 0 : fminf(fmaxf(values[i], lowest), lowest + UINT8_MAX);

        bytes.items[i] = dtype == FRL_BOOL ? values[i] != 0 : (uint8_t)(int)code;
    }
    *(pack<uint8_t, N> *)((uint8_t *)data + index) = bytes;
}

/* One unit of 1, 2, 4, 8 or 16 bytes. */
__device__ inline void move_bytes(int size, void *to, int64_t to_index, const void *from,
                                  int64_t from_index)
{
    if (size == 16)
        ((uint4 *)to)[to_index] = ((const uint4 *)from)[from_index];
    else if (size == 8)
        ((uint64_t *)to)[to_index] = ((const uint64_t *)from)[from_index];
    else if (size == 4)
        ((uint32_t *)to)[to_index] = ((const uint32_t *)from)[from_index];
    else if (size == 2)
        ((uint16_t *)to)[to_index] = ((const uint16_t *)from)[from_index];
    else
        ((uint8_t *)to)[to_index] = ((const uint8_t *)from)[from_index];
}
