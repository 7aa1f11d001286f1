/* The kernels for folds that keep every partial result. */
#pragma once

#include "backend/cuda/kernels/arrays/fold_states.cuh"

template <typename T> __device__ inline T scanned(fold_code code, T total, T x)
{
    if constexpr (!std::is_integral_v<T>) {
        if (code == FOLD_EXPONENTIALS) {
            const fold_state<T> both = merged<FOLD_EXPONENTIALS, T>({total, 0}, {x, 0});

            return both.first + log1p(both.second);
        }
    }
    return code == FOLD_SUM ? (wrapping<T>)total + (wrapping<T>)x
                            : (wrapping<T>)total * (wrapping<T>)x;
}

template <typename T> __device__ inline void run_scan(const scan_arguments &a)
{
    const T *carries = (const T *)a.operands.data[SCAN_CARRIES];
    int64_t outer = thread_index();

    if (outer >= a.threads)
        return;
    const int64_t column = split_off(outer, a.inner);
    const int64_t first = split_off(outer, a.chunks) * a.chunk_length;
    const int64_t end = min(first + a.chunk_length, a.length);
    T total = a.code == FOLD_EXPONENTIALS ? lowest_of<T>() : T(a.code == FOLD_PRODUCT);

    if (carries)
        total = carries[thread_index()];
    for (int64_t at = first; at < end; at++) {
        const int64_t offset =
            (outer * a.length + (a.reverse ? a.length - 1 - at : at)) * a.inner + column;
        const T next = scanned(a.code, total, load_as<T>(a.operands, SCAN_INPUT, offset));

        if (a.operands.data[SCAN_OUTPUT])
            store_as(a.operands, SCAN_OUTPUT, offset, a.exclusive ? total : next);
        total = next;
    }
    if (a.operands.data[SCAN_TOTALS])
        ((T *)a.operands.data[SCAN_TOTALS])[thread_index()] = total;
}

KERNEL(scan_f64, scan_arguments)
{
    run_scan<double>(a);
}

KERNEL(scan_i64, scan_arguments)
{
    run_scan<int64_t>(a);
}
