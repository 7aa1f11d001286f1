/* Kernels that move elements. */
#pragma once

#include "backend/cuda/kernels/access.cuh"

__device__ inline void move_bytes(int size, void *to, int64_t to_index, const void *from,
                                  int64_t from_index)
{
    if (size == 16)
        ((uint4 *)to)[to_index] = ((const uint4 *)from)[from_index];
    else if (size == 8)
        ((uint64_t *)to)[to_index] = ((const uint64_t *)from)[from_index];
    else if (size == 4)
        ((uint32_t *)to)[to_index] = ((const uint32_t *)from)[from_index];
    else if (size == 2)
        ((uint16_t *)to)[to_index] = ((const uint16_t *)from)[from_index];
    else
        ((uint8_t *)to)[to_index] = ((const uint8_t *)from)[from_index];
}

KERNEL(copy, copy_arguments)
{
    const gpu_walk &walk = a.walk;
    int64_t offsets[2];

    if (thread_index() >= walk.count)
        return;
    locate(walk, thread_index(), offsets);
    if (walk.dtypes[0] == walk.dtypes[1])
        move_bytes(a.size, walk.data[0], offsets[0], walk.data[1], offsets[1]);
    else
        store_float(walk.dtypes[0], walk.data[0], offsets[0],
                    load_float(walk.dtypes[1], walk.data[1], offsets[1]));
}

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

/* A bad index reads row 0, so that what follows stays in bounds until the error is seen. */
KERNEL(gather, gather_arguments)
{
    int64_t outer = thread_index();

    if (outer >= a.count)
        return;
    int64_t unit = split_off(outer, a.units);
    int64_t position = split_off(outer, a.index_count);
    int64_t row = a.index_dtype == FRL_INT64 ? ((const int64_t *)a.indices)[position]
                                             : ((const int32_t *)a.indices)[position];

    if (row < -a.length || row >= a.length) {
        if (unit == 0 && outer == 0 && atomicExch(&a.fault->raised, 1) == 0)
            *a.fault = {1, row, a.length};
        row = 0;
    }
    row += row < 0 ? a.length : 0;
    move_bytes(a.size, a.output, thread_index(), a.data, (outer * a.length + row) * a.units + unit);
}

KERNEL(resize, resize_arguments)
{
    const gpu_walk &walk = a.walk;
    const resize_tap *down = a.taps[0];
    const resize_tap *across = a.taps[1];
    int64_t index = thread_index();
    int64_t offset = 0;
    float sum = 0;

    if (index >= walk.count)
        return;
    for (int axis = walk.rank - 1; axis >= 0; axis--) {
        int64_t position = split_off(index, walk.dims[axis]);

        offset += position * walk.strides[1][axis];
        down += axis == a.axes[0] ? position * a.tap_counts[0] : 0;
        across += axis == a.axes[1] ? position * a.tap_counts[1] : 0;
    }
    for (int i = 0; i < a.tap_counts[0]; i++) {
        for (int j = 0; j < a.tap_counts[1]; j++) {
            float weight = down[i].weight * across[j].weight;

            if (weight != 0)
                sum += weight * load_float(walk.dtypes[1], walk.data[1],
                                           offset + down[i].offset + across[j].offset);
        }
    }
    store_float(walk.dtypes[0], walk.data[0], thread_index(), sum);
}
