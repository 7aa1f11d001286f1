/* Kernels in which a warp takes one line: reductions and softmax. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/arrays/arguments.h"

/* The elements of this warp's line that fall to this lane. */
struct line {
    int64_t index, first, end, step;

    __device__ explicit line(const line_arguments &a)
        : index(thread_index() / GPU_WARP), step(GPU_WARP * a.inner)
    {
        int64_t outer = index;
        int64_t start = split_off(outer, a.inner);

        start += outer * a.length * a.inner;
        first = start + threadIdx.x % GPU_WARP * a.inner;
        end = start + a.length * a.inner;
    }
};

KERNEL(reduce, line_arguments)
{
    line own(a);
    float sign = a.code == LINE_SMALLEST ? -1 : 1;
    float largest = -INFINITY;
    float sum = 0;
    bool has_nan = false;

    if (own.index >= a.lines)
        return;
    for (int64_t i = own.first; i < own.end; i += own.step) {
        float value = load_float(a.dtype, a.input, i);

        sum += value;
        largest = fmaxf(largest, sign * value);
        has_nan |= isnan(value);
    }
    sum = lanes_sum(sum) / (a.code == LINE_MEAN ? (float)a.length : 1);
    largest = __any_sync(ALL_LANES, has_nan) ? NAN : sign * lanes_max(largest);
    if (threadIdx.x % GPU_WARP == 0)
        store_float(a.dtype, a.output, own.index,
                    a.code == LINE_LARGEST || a.code == LINE_SMALLEST ? largest : sum);
}

KERNEL(softmax, line_arguments)
{
    line own(a);
    float largest = -INFINITY;
    /* The terms that are 1 are kept apart, so that a logarithm near 0 keeps its digits. */
    float ones = 0;
    float rest = 0;

    if (own.index >= a.lines)
        return;
    for (int64_t i = own.first; i < own.end; i += own.step)
        largest = fmaxf(largest, load_float(a.dtype, a.input, i));
    largest = lanes_max(largest);
    for (int64_t i = own.first; i < own.end; i += own.step) {
        float shifted = load_float(a.dtype, a.input, i) - largest;

        (shifted == 0 ? ones : rest) += expf(shifted);
    }
    rest = lanes_sum(rest) + (lanes_sum(ones) - 1);
    for (int64_t i = own.first; i < own.end; i += own.step) {
        float shifted = load_float(a.dtype, a.input, i) - largest;

        store_float(a.dtype, a.output, i,
                    a.code == LINE_SOFTMAX ? expf(shifted) / (1 + rest) : shifted - log1pf(rest));
    }
}
