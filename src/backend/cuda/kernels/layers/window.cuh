/* Depthwise convolution and pooling. A thread makes a few channels of one pixel. */
#pragma once

#include "backend/cuda/kernels/layers/window.h"
#include "backend/cuda/kernels/scalar_function.cuh"

/* Takes a pixel's place off `position`, which counts through the output, and leaves its image. */
__device__ inline void split_pixel(const gpu_window &window, int64_t &position,
                                   int (&place)[GPU_SPATIAL])
{
#pragma unroll
    for (int i = GPU_SPATIAL - 1; i >= 0; i--)
        place[i] =
            i < GPU_SPATIAL - window.rank ? 0 : (int)split_off(position, window.axes[i].output);
}

/* Along one axis, the input position that `tap` of output `position` reads; or -1 for padding. */
template <bool TRANSPOSED>
__device__ inline int tap_source(const gpu_window_axis &axis, int position, int tap)
{
    if constexpr (TRANSPOSED) {
        int64_t reach = position + axis.pad_before - (int64_t)tap * axis.dilation;

        return reach >= 0 && (int)reach % axis.stride == 0 && (int)reach / axis.stride < axis.input
                   ? (int)reach / axis.stride
                   : -1;
    } else {
        int at = position * axis.stride - axis.pad_before + tap * axis.dilation;

        return at < axis.input && at >= 0 ? at : -1;
    }
}

/* Calls visit(input pixel, tap) for the taps that fall inside the input, in row-major order. Pixels
 * count through all the images. */
template <bool TRANSPOSED, typename Visit>
__device__ inline void for_each_tap(const gpu_window &window, int64_t image,
                                    const int (&place)[GPU_SPATIAL], Visit visit)
{
    const gpu_window_axis &deep = window.axes[0], &down = window.axes[1], &across = window.axes[2];

    for (int i = 0; i < deep.kernel; i++) {
        const int z = tap_source<TRANSPOSED>(deep, place[0], i);

        for (int j = 0; z >= 0 && j < down.kernel; j++) {
            const int y = tap_source<TRANSPOSED>(down, place[1], j);
            const int64_t line = ((image * deep.input + z) * down.input + y) * across.input;
            const int64_t first_tap = ((int64_t)i * down.kernel + j) * across.kernel;

            for (int k = 0; y >= 0 && k < across.kernel; k++) {
                const int x = tap_source<TRANSPOSED>(across, place[2], k);

                if (x >= 0)
                    visit(line + x, first_tap + k);
            }
        }
    }
}

/* The input pixel under one tap of one output pixel, or -1. Both count through all the images. */
__device__ inline int64_t pixel_under(const gpu_window &window, int64_t position, int64_t tap)
{
    int64_t pixel = 0, size = 1;

    for (int i = GPU_SPATIAL - 1; i >= GPU_SPATIAL - window.rank; i--) {
        const gpu_window_axis &axis = window.axes[i];
        const int at = tap_source<false>(axis, (int)split_off(position, axis.output),
                                         (int)split_off(tap, axis.kernel));

        if (at < 0)
            return -1;
        pixel += at * size;
        size *= axis.input;
    }
    return position * size + pixel;
}

/* How many taps an average counts. */
__device__ inline float counted_taps(const gpu_window &window, bool count_padding,
                                     const int (&place)[GPU_SPATIAL])
{
    float product = 1;

#pragma unroll
    for (int i = 0; i < GPU_SPATIAL; i++) {
        const gpu_window_axis &axis = window.axes[i];
        const int low = count_padding ? -axis.pad_before : 0;
        const int end = axis.input + (count_padding ? axis.pad_after : 0);
        int at = place[i] * axis.stride - axis.pad_before;
        int count = 0;

        for (int tap = 0; tap < axis.kernel; tap++, at += axis.dilation)
            count += at >= low && at < end;
        product *= (float)count;
    }
    return product;
}

template <typename T, int N>
__device__ inline void finish_pixel(const window_arguments &a, int64_t channel, float (&sums)[N])
{
    add_pack<T>(a.bias, channel, sums);
    add_pack<T>(a.residual, thread_index() * N, sums);
#pragma unroll
    for (int i = 0; i < N; i++)
        sums[i] = apply(a.activation, sums[i]);
    store_pack<T>(a.output, thread_index() * N, sums);
}

template <typename T, int N>
__device__ inline void window_pack(const window_arguments &a, float lowest = -INFINITY)
{
    int64_t image = thread_index() * N;
    int place[GPU_SPATIAL];
    float sums[N];

    if (image >= a.count)
        return;
    const int64_t channel = split_off(image, a.channels);

    split_pixel(a.window, image, place);
    for (int i = 0; i < N; i++)
        sums[i] = a.kind == GPU_MAXIMUM ? lowest : 0;
    for_each_tap<false>(a.window, image, place, [&](int64_t pixel, int64_t tap) {
        float values[N], weights[N] = {};

        load_pack<T>(a.input, pixel * a.channels + channel, values);
        if (a.kind == GPU_DEPTHWISE)
            load_pack<T>(a.weights, tap * a.channels + channel, weights);
        for (int i = 0; i < N; i++)
            sums[i] = a.kind == GPU_MAXIMUM
                          ? fmaxf(sums[i], values[i])
                          : sums[i] + values[i] * (a.kind == GPU_DEPTHWISE ? weights[i] : 1);
    });
    if (a.kind == GPU_AVERAGE) {
        const float divisor = counted_taps(a.window, a.count_padding, place);

        for (int i = 0; i < N; i++)
            sums[i] /= divisor;
    }
    finish_pixel<T>(a, channel, sums);
}

template <typename T> __device__ inline void window(const window_arguments &a)
{
    a.packed ? window_pack<T, GPU_PACK>(a) : window_pack<T, 1>(a);
}

FLOAT_KERNELS(window, window_arguments)

KERNEL(byte_pool, window_arguments)
{
    if (a.dtype == FRL_INT8)
        a.packed ? window_pack<int8_t, GPU_PACK>(a, -128) : window_pack<int8_t, 1>(a, -128);
    else
        a.packed ? window_pack<uint8_t, GPU_PACK>(a, 0) : window_pack<uint8_t, 1>(a, 0);
}

/* An index counts through [image][channel][pixel], and names the first of equal maxima. */
KERNEL(indexed_pool, window_arguments)
{
    const gpu_window_axis *axes = a.window.axes;
    const int64_t pixels = (int64_t)axes[0].input * axes[1].input * axes[2].input;
    int64_t image = thread_index(), chosen = -1;
    int place[GPU_SPATIAL];
    float largest = -INFINITY;

    if (image >= a.count)
        return;
    const int64_t channel = split_off(image, a.channels);

    split_pixel(a.window, image, place);
    for_each_tap<false>(a.window, image, place, [&](int64_t pixel, int64_t) {
        const float value = load_float(a.dtype, a.input, pixel * a.channels + channel);

        if (value > largest || (chosen < 0 && value == largest)) {
            largest = value;
            chosen = pixel - image * pixels;
        }
    });
    if (chosen >= 0 && a.column_major_indices) {
        int64_t rest = chosen;

        chosen = 0;
        for (int i = GPU_SPATIAL - 1; i >= 0; i--)
            chosen = chosen * axes[i].input + split_off(rest, axes[i].input);
    }
    store_float(a.dtype, a.output, thread_index(), largest);
    a.indices[thread_index()] = chosen < 0 ? -1 : (image * a.channels + channel) * pixels + chosen;
}

KERNEL(global_pool, global_pool_arguments)
{
    __shared__ float results[GPU_BLOCK];
    const int own = threadIdx.x;
    int64_t image = blockIdx.x;
    const int64_t channel =
        split_off(image, (a.channels + a.width - 1) / a.width) * a.width + own % a.width;
    const int64_t slice = split_off(image, a.slices);
    const int64_t first = slice * a.slice_pixels;
    const int64_t end = a.pixels < first + a.slice_pixels ? a.pixels : first + a.slice_pixels;
    const int64_t plane = image * a.image_stride + channel * a.channel_stride;
    const int step = GPU_BLOCK / a.width;
    float result = a.takes_maximum ? -INFINITY : 0;

    if (channel < a.channels) {
#pragma unroll 4
        for (int64_t pixel = first + own / a.width; pixel < end; pixel += step) {
            const float value = load_float(a.input_dtype, a.input, plane + pixel * a.pixel_stride);

            result = a.takes_maximum ? fmaxf(result, value) : result + value;
        }
    }
    /* In each round the upper half of those left hand their results to the lower. */
    for (int half = GPU_BLOCK / 2; half >= a.width; half /= 2) {
        if (own >= half && own < 2 * half)
            results[own] = result;
        __syncthreads();
        if (own < half)
            result =
                a.takes_maximum ? fmaxf(result, results[own + half]) : result + results[own + half];
    }
    if (own < a.width && channel < a.channels)
        store_float(a.output_dtype, a.output, (image * a.slices + slice) * a.channels + channel,
                    result / a.divisor);
}
