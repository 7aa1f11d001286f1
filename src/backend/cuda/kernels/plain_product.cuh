/* The product or convolution that NVIDIA's libraries have no kernel for. A thread makes one sum. */
#pragma once

#include "backend/cuda/kernels/access.cuh"

KERNEL(plain_product, plain_product_arguments)
{
    int64_t image = thread_index();
    float sum = 0;

    if (image >= a.count)
        return;
    const int64_t filter = split_off(image, a.filters);
    const int64_t first_channel = filter / a.group_filters * a.group_channels;
    const int left = (int)split_off(image, a.across.output) * a.across.stride - a.across.pad_before;
    const int top = (int)split_off(image, a.down.output) * a.down.stride - a.down.pad_before;

    for (int row = 0, y = top; row < a.down.kernel; row++, y += a.down.dilation) {
        for (int tap = 0, x = left; tap < a.across.kernel; tap++, x += a.across.dilation) {
            if (y < 0 || y >= a.down.input || x < 0 || x >= a.across.input)
                continue;
            const int64_t pixel = (image * a.down.input + y) * a.across.input + x;
            const int64_t input = pixel * a.pixel_stride + first_channel;
            const int64_t weight =
                ((filter * a.down.kernel + row) * a.across.kernel + tap) * a.group_channels;

            for (int64_t channel = 0; channel < a.group_channels; channel++)
                sum += load_float(a.dtype, a.input, input + channel) *
                       load_float(a.dtype, a.weights, weight + channel);
        }
    }
    store_float(a.dtype, a.output, thread_index(), sum);
}
