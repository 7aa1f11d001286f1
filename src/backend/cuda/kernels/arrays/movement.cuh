/* Kernels that move elements. */
#pragma once

#include "backend/cuda/kernels/arrays/arguments.h"
#include "backend/cuda/kernels/arrays/elements.cuh"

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
