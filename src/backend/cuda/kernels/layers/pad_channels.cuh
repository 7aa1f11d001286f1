/* Giving an image whole vectors of channels. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/layers/window.h"

/* A thread writes four channels of one pixel. */
KERNEL(pad_channels, pad_channels_arguments)
{
    int64_t index = thread_index();
    int64_t first = split_off(index, a.padded_channels / 4) * 4;
    float values[4];

    if (index >= a.pixels)
        return;
    int64_t offset = split_off(index, a.width) * a.strides[3];
    offset += split_off(index, a.height) * a.strides[2];
    offset += index * a.strides[0];
#pragma unroll
    for (int i = 0; i < 4; i++)
        values[i] = first + i < a.channels
                        ? load_float(a.input_dtype, a.input, offset + (first + i) * a.strides[1])
                        : 0;
    if (a.output_dtype == FRL_FLOAT32)
        store_pack<float>(a.output, thread_index() * 4, values);
    else if (a.output_dtype == FRL_FLOAT16)
        store_pack<__half>(a.output, thread_index() * 4, values);
    else
        store_pack<__nv_bfloat16>(a.output, thread_index() * 4, values);
}
