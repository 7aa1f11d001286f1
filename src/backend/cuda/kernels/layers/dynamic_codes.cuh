/* Quantizing DynamicQuantizeMatMul's left factor to the range that it spans. */
#pragma once

#include "backend/cuda/kernels/layers/integer.cuh"

/* Gives every thread the block's range. */
__device__ inline void widen_over_block(float &low, float &high)
{
    __shared__ float lows[GPU_BLOCK / GPU_WARP], highs[GPU_BLOCK / GPU_WARP];

    low = -lanes_max(-low);
    high = lanes_max(high);
    if (threadIdx.x % GPU_WARP == 0) {
        lows[threadIdx.x / GPU_WARP] = low;
        highs[threadIdx.x / GPU_WARP] = high;
    }
    __syncthreads();
    for (int warp = 0; warp < GPU_BLOCK / GPU_WARP; warp++) {
        low = fminf(low, lows[warp]);
        high = fmaxf(high, highs[warp]);
    }
}

/* The range always holds 0, and passes over NaN. */
KERNEL(factor_range, dynamic_codes_arguments)
{
    float low = 0, high = 0;

#pragma unroll 4
    for (int64_t i = thread_index(); i < a.count; i += a.range_count * GPU_BLOCK) {
        const float value = load_float(a.dtype, a.values, i);

        low = fminf(low, value);
        high = fmaxf(high, value);
    }
    widen_over_block(low, high);
    if (threadIdx.x == 0) {
        a.ranges[2 * blockIdx.x] = low;
        a.ranges[2 * blockIdx.x + 1] = high;
    }
}

/* A block makes GPU_PACK codes for each thread. */
KERNEL(factor_codes, dynamic_codes_arguments)
{
    const bool has_part = (int)threadIdx.x < a.range_count;
    float low = has_part ? a.ranges[2 * threadIdx.x] : 0;
    float high = has_part ? a.ranges[2 * threadIdx.x + 1] : 0;

    widen_over_block(low, high);
    const float scale = high == low ? 1 : (high - low) / 255;
    const float zero = saturated_code(FRL_UINT8, -low / scale, 0);

    if (thread_index() == 0) {
        *a.scale = scale;
        *a.zero = (uint8_t)zero;
    }
    for (int part = 0; part < GPU_PACK; part++) {
        const int64_t i = ((int64_t)blockIdx.x * GPU_PACK + part) * GPU_BLOCK + threadIdx.x;

        if (i < a.count)
            a.codes[i] =
                (uint8_t)saturated_code(FRL_UINT8, load_float(a.dtype, a.values, i) / scale, zero);
    }
}
