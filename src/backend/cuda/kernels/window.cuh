/* Depthwise convolution and pooling. A thread makes a few channels of one pixel. */
#pragma once

#include "backend/cuda/kernels/scalar_function.cuh"

/* The taps of the window from `origin` that an average counts. */
__device__ inline int counted_taps(const gpu_window_axis &axis, int origin, bool count_padding)
{
    int low = count_padding ? -axis.pad_before : 0;
    int end = axis.input + (count_padding ? axis.pad_after : 0);
    int count = 0;

    for (int tap = 0, at = origin; tap < axis.kernel; tap++, at += axis.dilation)
        count += at >= low && at < end;
    return count;
}

template <typename T, int N> __device__ inline void window_pack(const window_arguments &a)
{
    const int64_t at = thread_index() * N;
    int64_t image = at;
    float sums[N];

    if (at >= a.count)
        return;
    int64_t channel = split_off(image, a.channels);
    int left = (int)split_off(image, a.across.output) * a.across.stride - a.across.pad_before;
    int top = (int)split_off(image, a.down.output) * a.down.stride - a.down.pad_before;

    for (int i = 0; i < N; i++)
        sums[i] = a.kind == GPU_MAXIMUM ? -INFINITY : 0;
    for (int row = 0, y = top; row < a.down.kernel; row++, y += a.down.dilation) {
        for (int tap = 0, x = left; tap < a.across.kernel; tap++, x += a.across.dilation) {
            float values[N];
            float weights[N];

            if (y < 0 || y >= a.down.input || x < 0 || x >= a.across.input)
                continue;
            load_pack<T>(a.input,
                         ((image * a.down.input + y) * a.across.input + x) * a.channels + channel,
                         values);
            if (a.kind == GPU_DEPTHWISE)
                load_pack<T>(a.weights,
                             ((int64_t)row * a.across.kernel + tap) * a.channels + channel,
                             weights);
            for (int i = 0; i < N; i++)
                sums[i] = a.kind == GPU_MAXIMUM
                              ? fmaxf(sums[i], values[i])
                              : sums[i] + values[i] * (a.kind == GPU_DEPTHWISE ? weights[i] : 1);
        }
    }
    if (a.kind == GPU_AVERAGE) {
        float divisor = (float)counted_taps(a.down, top, a.count_padding) *
                        (float)counted_taps(a.across, left, a.count_padding);

        for (int i = 0; i < N; i++)
            sums[i] /= divisor;
    }
    add_pack<T>(a.bias, channel, sums);
    add_pack<T>(a.residual, at, sums);
    for (int i = 0; i < N; i++)
        sums[i] = apply(a.activation, sums[i]);
    store_pack<T>(a.output, at, sums);
}

template <typename T> __device__ inline void window(const window_arguments &a)
{
    a.packed ? window_pack<T, GPU_PACK>(a) : window_pack<T, 1>(a);
}

FLOAT_KERNELS(window, window_arguments)
