/* Depthwise and transposed convolution, and pooling. A thread makes a few channels of one pixel. */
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

/* The input position whose `tap` lands on `position` of a transposed convolution's result, or -1.
 */
__device__ inline int source_of(const gpu_window_axis &axis, int position, int tap)
{
    int64_t reach = position + axis.pad_before - (int64_t)tap * axis.dilation;

    return reach >= 0 && (int)reach % axis.stride == 0 && (int)reach / axis.stride < axis.input
               ? (int)reach / axis.stride
               : -1;
}

template <typename T, int N> __device__ inline void transposed_pack(const window_arguments &a)
{
    const int64_t at = thread_index() * N, taps = (int64_t)a.down.kernel * a.across.kernel;
    int64_t image = at;
    float sums[N] = {};

    if (at >= a.count)
        return;
    int64_t filter = split_off(image, a.channels);
    int column = (int)split_off(image, a.across.output),
        line = (int)split_off(image, a.down.output);

    for (int row = 0; row < a.down.kernel; row++) {
        for (int tap = 0, y = source_of(a.down, line, row); y >= 0 && tap < a.across.kernel;
             tap++) {
            int x = source_of(a.across, column, tap);
            int64_t pixel = ((image * a.down.input + y) * a.across.input + x) * a.input_channels;

            for (int64_t channel = 0; x >= 0 && channel < a.input_channels; channel++) {
                float value[1], weights[N];

                load_pack<T>(a.input, pixel + channel, value);
                load_pack<T>(a.weights,
                             (channel * taps + (int64_t)row * a.across.kernel + tap) * a.channels +
                                 filter,
                             weights);
                for (int i = 0; i < N; i++)
                    sums[i] += value[0] * weights[i];
            }
        }
    }
    add_pack<T>(a.bias, filter, sums);
    store_pack<T>(a.output, at, sums);
}

template <typename T> __device__ inline void window(const window_arguments &a)
{
    if (a.kind == GPU_TRANSPOSED)
        return a.packed ? transposed_pack<T, GPU_PACK>(a) : transposed_pack<T, 1>(a);
    a.packed ? window_pack<T, GPU_PACK>(a) : window_pack<T, 1>(a);
}

FLOAT_KERNELS(window, window_arguments)
