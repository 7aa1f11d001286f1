/* Finishing a product in place. */
#pragma once

#include "backend/cuda/kernels/scalar_function.cuh"
#include "backend/cuda/kernels/transformer/arguments.h"

template <typename T, int N> __device__ inline void finish_pack(const epilogue_arguments &a)
{
    int64_t index = thread_index() * N;
    int64_t row = index;
    float values[N];

    if (index >= a.count)
        return;
    load_pack<T>(a.data, index, values);
    add_pack<T>(a.bias, split_off(row, a.columns), values);
    add_pack<T>(a.residual, index, values);
#pragma unroll
    for (int i = 0; i < N; i++)
        values[i] = apply(a.activation, values[i]);
    store_pack<T>(a.data, index, values);
}

template <typename T> __device__ inline void epilogue(const epilogue_arguments &a)
{
    a.packed ? finish_pack<T, GPU_PACK>(a) : finish_pack<T, 1>(a);
}

FLOAT_KERNELS(epilogue, epilogue_arguments)
