/* Resampling along two axes. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/layers/arguments.h"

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
