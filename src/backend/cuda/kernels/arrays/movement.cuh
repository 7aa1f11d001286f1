/* Kernels that move elements. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/arrays/arguments.h"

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
        if (unit == 0 && outer == 0)
            raise_fault(a.report, row, a.length);
        row = 0;
    }
    row += row < 0 ? a.length : 0;
    move_bytes(a.size, a.output, thread_index(), a.data, (outer * a.length + row) * a.units + unit);
}
