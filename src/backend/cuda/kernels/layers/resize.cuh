/* Resampling along up to three axes. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/layers/resize.h"

__device__ inline float resample(const resize_arguments &a,
                                 const resize_tap *const (&taps)[GPU_RESIZED_AXES], int64_t offset)
{
    float sum = 0;

    for (int i = 0; i < a.tap_counts[0]; i++) {
        for (int j = 0; j < a.tap_counts[1]; j++) {
            for (int k = 0; k < a.tap_counts[2]; k++) {
                float weight = taps[0][i].weight * taps[1][j].weight * taps[2][k].weight;
                int64_t at = offset + taps[0][i].offset + taps[1][j].offset + taps[2][k].offset;

                if (weight != 0)
                    sum += weight * load_float(a.walk.dtypes[1], a.walk.data[1], at);
            }
        }
    }
    return sum;
}

KERNEL(resize, resize_arguments)
{
    const gpu_walk &walk = a.walk;
    const resize_tap *taps[GPU_RESIZED_AXES] = {a.taps[0], a.taps[1], a.taps[2]};
    int64_t index = thread_index();
    int64_t offset = 0;

    if (index >= walk.count)
        return;
    for (int axis = walk.rank - 1; axis >= 0; axis--) {
        int64_t position = split_off(index, walk.dims[axis]);

        offset += position * walk.strides[1][axis];
#pragma unroll
        for (int i = 0; i < GPU_RESIZED_AXES; i++)
            taps[i] += axis == a.axes[i] ? position * a.tap_counts[i] : 0;
    }
    if (a.moved_bytes) {
        offset += taps[0]->offset + taps[1]->offset + taps[2]->offset;
        for (int i = 0; i < a.moved_bytes; i++)
            ((char *)walk.data[0])[thread_index() * a.moved_bytes + i] =
                ((const char *)walk.data[1])[offset * a.moved_bytes + i];
        return;
    }
    bool outside = taps[0]->outside || taps[1]->outside || taps[2]->outside;
    store_float(walk.dtypes[0], walk.data[0], thread_index(),
                outside ? a.extrapolation : resample(a, taps, offset));
}
