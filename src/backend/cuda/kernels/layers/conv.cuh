/* The convolutions that cuDNN is not asked for: directly, or before and after a product. */
#pragma once

#include "backend/cuda/kernels/layers/window.cuh"

/* For narrow groups. A thread makes one filter of one pixel. */
template <typename T> __device__ inline void direct_conv(const window_arguments &a)
{
    int64_t image = thread_index();
    int place[GPU_SPATIAL];
    float sum[1] = {};

    if (image >= a.count)
        return;
    const int64_t filter = split_off(image, a.channels);
    const int64_t group = filter / a.group_filters;

    split_pixel(a.window, image, place);
    for_each_tap<false>(a.window, image, place, [&](int64_t pixel, int64_t tap) {
        const T *values = (const T *)a.input + (pixel * a.groups + group) * a.group_channels;
        const T *weights = (const T *)a.weights + (filter * a.window.taps + tap) * a.group_channels;

        for (int64_t i = 0; i < a.group_channels; i++)
            sum[0] += (float)values[i] * (float)weights[i];
    });
    finish_pixel<T>(a, filter, sum);
}

FLOAT_KERNELS(direct_conv, window_arguments)

template <typename T, int N> __device__ inline void unfold_pack(const unfold_arguments &a)
{
    int64_t position = thread_index() * N;
    float values[N] = {};

    if (position >= a.count)
        return;
    const int64_t channel = split_off(position, a.channels);
    const int64_t tap = split_off(position, a.window.taps);
    const int64_t pixel = pixel_under(a.window, a.first + position, tap);

    if (pixel >= 0)
        load_pack<T>(a.input, pixel * a.channels + channel, values);
    store_pack<T>(a.output, thread_index() * N, values);
}

template <typename T> __device__ inline void unfold(const unfold_arguments &a)
{
    a.packed ? unfold_pack<T, GPU_PACK>(a) : unfold_pack<T, 1>(a);
}

FLOAT_KERNELS(unfold, unfold_arguments)

/* A thread gathers what lands on N filters, all of one group, of its pixel. */
template <typename T, int N> __device__ inline void transposed_pack(const window_arguments &a)
{
    const int64_t line = a.window.taps * a.group_filters;
    int64_t image = thread_index() * N;
    int place[GPU_SPATIAL];
    float sums[N] = {};

    if (image >= a.count)
        return;
    const int64_t filter = split_off(image, a.channels);
    int64_t group = filter;
    const int64_t member = split_off(group, a.group_filters);

    split_pixel(a.window, image, place);
    for_each_tap<true>(a.window, image, place, [&](int64_t pixel, int64_t tap) {
        const int64_t column = tap * a.group_filters + member;

        if (a.multiplied_pixels) {
            add_pack<T>(a.input, (group * a.multiplied_pixels + pixel) * line + column, sums);
            return;
        }
        const T *values = (const T *)a.input + (pixel * a.groups + group) * a.group_channels;

        for (int64_t channel = 0; channel < a.group_channels; channel++) {
            float weights[N];

            load_pack<T>(a.weights, (group * a.group_channels + channel) * line + column, weights);
            for (int i = 0; i < N; i++)
                sums[i] += (float)values[channel] * weights[i];
        }
    });
    finish_pixel<T>(a, filter, sums);
}

template <typename T> __device__ inline void transposed_conv(const window_arguments &a)
{
    a.packed ? transposed_pack<T, GPU_PACK>(a) : transposed_pack<T, 1>(a);
}

FLOAT_KERNELS(transposed_conv, window_arguments)
