/* Reaching the elements of attention heads. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/transformer/arguments.h"

__device__ inline int64_t heads_offset(const gpu_heads &heads, int64_t image, int64_t head,
                                       int64_t token, int64_t feature = 0)
{
    return image * heads.image + head * heads.head + token * heads.token + feature * heads.feature;
}

template <typename T> __device__ inline uint32_t pair_of(float low, float high)
{
    uint32_t bits;

    if constexpr (std::is_same_v<T, __half>) {
        const __half2 pair = __floats2half2_rn(low, high);

        memcpy(&bits, &pair, sizeof bits);
    } else {
        const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);

        memcpy(&bits, &pair, sizeof bits);
    }
    return bits;
}
