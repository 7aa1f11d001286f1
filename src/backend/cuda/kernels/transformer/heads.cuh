/* Reaching the elements of attention heads. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/transformer/arguments.h"

__device__ inline int64_t heads_offset(const gpu_heads &heads, int64_t image, int64_t head,
                                       int64_t token, int64_t feature = 0)
{
    return image * heads.image + head * heads.head + token * heads.token + feature * heads.feature;
}

/* Two numbers as one word of T. With `keeps_rest`, they are left as what it lacks of them. */
template <typename T> __device__ inline uint32_t take_pair(float &low, float &high, bool keeps_rest)
{
    std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162> pair;
    uint32_t bits;

    if constexpr (std::is_same_v<T, __half>)
        pair = __floats2half2_rn(low, high);
    else
        pair = __floats2bfloat162_rn(low, high);
    if (keeps_rest) {
        low -= (float)pair.x;
        high -= (float)pair.y;
    }
    memcpy(&bits, &pair, sizeof bits);
    return bits;
}
