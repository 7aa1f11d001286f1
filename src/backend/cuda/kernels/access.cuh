/* How kernels reach their elements. */
#pragma once

#include "backend/cuda/kernels/arguments.h"
#include "backend/cuda/kernels/instructions.cuh"

#define FLOAT_KERNELS(name, type) \
    KERNEL(name##_f32, type)      \
    {                             \
        name<float>(a);           \
    }                             \
    KERNEL(name##_f16, type)      \
    {                             \
        name<__half>(a);          \
    }                             \
    KERNEL(name##_bf16, type)     \
    {                             \
        name<__nv_bfloat16>(a);   \
    }

constexpr unsigned ALL_LANES = 0xFFFFFFFF;

__device__ inline int64_t thread_index()
{
    return (int64_t)blockIdx.x * GPU_BLOCK + threadIdx.x;
}

/* Returns index % size and leaves index / size. 64-bit division is several times slower. */
__device__ inline int64_t split_off(int64_t &index, int64_t size)
{
    int64_t quotient =
        (index | size) >> 32 ? index / size : (int64_t)((uint32_t)index / (uint32_t)size);
    int64_t remainder = index - quotient * size;

    index = quotient;
    return remainder;
}

template <int OPERANDS>
__device__ inline void locate(const gpu_walk &walk, int64_t index, int64_t (&offsets)[OPERANDS])
{
#pragma unroll
    for (int operand = 0; operand < OPERANDS; operand++)
        offsets[operand] = 0;
    for (int axis = walk.rank - 1; axis >= 0; axis--) {
        int64_t position = axis ? split_off(index, walk.dims[axis]) : index;

#pragma unroll
        for (int operand = 0; operand < OPERANDS; operand++)
            offsets[operand] += position * walk.strides[operand][axis];
    }
}

__device__ inline float load_float(frl_dtype dtype, const void *data, int64_t index)
{
    if (dtype == FRL_FLOAT32)
        return ((const float *)data)[index];
    return dtype == FRL_FLOAT16 ? (float)((const __half *)data)[index]
                                : (float)((const __nv_bfloat16 *)data)[index];
}

__device__ inline void store_float(frl_dtype dtype, void *data, int64_t index, float value)
{
    if (dtype == FRL_FLOAT32)
        ((float *)data)[index] = value;
    else if (dtype == FRL_FLOAT16)
        ((__half *)data)[index] = value;
    else
        ((__nv_bfloat16 *)data)[index] = value;
}

/* N elements that move in the widest accesses. */
template <typename T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) pack {
    T items[N];
};

template <typename T, int N>
__device__ inline void load_pack(const void *data, int64_t index, float (&out)[N])
{
    pack<T, N> loaded = *(const pack<T, N> *)((const T *)data + index);

#pragma unroll
    for (int i = 0; i < N; i++)
        out[i] = (float)loaded.items[i];
}

/* Adds the elements, if there are any. */
template <typename T, int N>
__device__ inline void add_pack(const void *data, int64_t index, float (&sums)[N])
{
    float addends[N];

    if (!data)
        return;
    load_pack<T>(data, index, addends);
#pragma unroll
    for (int i = 0; i < N; i++)
        sums[i] += addends[i];
}

template <typename T, int N>
__device__ inline void store_pack(void *data, int64_t index, const float (&values)[N])
{
    pack<T, N> stored;

#pragma unroll
    for (int i = 0; i < N; i++)
        stored.items[i] = (T)values[i];
    *(pack<T, N> *)((T *)data + index) = stored;
}

/* Over each group of WIDTH neighbouring lanes. */
template <int WIDTH = GPU_WARP> __device__ inline float lanes_sum(float value)
{
#pragma unroll
    for (int distance = WIDTH / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

template <int WIDTH = GPU_WARP> __device__ inline float lanes_max(float value)
{
#pragma unroll
    for (int distance = WIDTH / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}
