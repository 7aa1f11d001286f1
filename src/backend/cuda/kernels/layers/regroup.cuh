/* Reordering, summing and scaling an array. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/layers/regroup.h"

KERNEL(regroup, regroup_arguments)
{
    const gpu_walk &kept = a.kept;
    const int64_t index = a.lanes > 1 ? thread_index() / GPU_WARP : thread_index();
    const int lane = a.lanes > 1 ? threadIdx.x % GPU_WARP : 0;
    int64_t offsets[3];
    /* Kahan's sum, as there may be millions of terms. */
    float sum = 0, excess = 0;

    /* Lanes that share a sum leave together. */
    if (index >= kept.count)
        return;
    locate(kept, index, offsets);
    for (int64_t term = lane; term < a.summed.count; term += a.lanes) {
        int64_t further[1];

        locate(a.summed, term, further);
        const float value =
            load_float(kept.dtypes[1], kept.data[1], offsets[1] + further[0]) - excess;
        const float next = sum + value;

        excess = isfinite(next) ? next - sum - value : 0;
        sum = next;
    }
    sum = a.alpha * (a.lanes > 1 ? lanes_sum(sum) : sum);
    if (kept.data[2])
        sum += a.beta * load_float(kept.dtypes[2], kept.data[2], offsets[2]);
    if (lane == 0)
        store_float(kept.dtypes[0], kept.data[0], offsets[0], sum);
}
