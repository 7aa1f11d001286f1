/* Kernels in which a warp takes one line: reductions, softmax and layer normalization. */
#pragma once

#include "backend/cuda/kernels/access.cuh"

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

/* A lane keeps its first HELD packs in registers, and reads any further ones again in each pass. */
template <typename T, int N, int HELD> struct norm_row {
    const layer_norm_arguments &a;
    int64_t start;
    float held[HELD][N];

    __device__ void load(int64_t column, float (&values)[N]) const
    {
        load_pack<T>(a.input, start + column, values);
        add_pack<T>(a.residual, start + column, values);
    }

    template <typename Visit> __device__ void each(bool first_pass, Visit visit)
    {
        int64_t column = threadIdx.x % GPU_WARP * N;

#pragma unroll
        for (int i = 0; i < HELD; i++) {
            if (first_pass && column + i * GPU_WARP * N < a.length)
                load(column + i * GPU_WARP * N, held[i]);
        }
#pragma unroll
        for (int i = 0; i < HELD; i++, column += GPU_WARP * N) {
            if (column < a.length)
                visit(column, held[i]);
        }
        for (float values[N]; column < a.length; column += GPU_WARP * N) {
            load(column, values);
            visit(column, values);
        }
    }
};

template <typename T, int N> __device__ inline void normalize_row(const layer_norm_arguments &a)
{
    norm_row<T, N, 4> row{a, thread_index() / GPU_WARP * a.length};
    float mean = 0;
    float variance = 0;

    row.each(true, [&](int64_t, float(&values)[N]) {
        for (int i = 0; i < N; i++)
            mean += values[i];
    });
    mean = lanes_sum(mean) / (float)a.length;
    row.each(false, [&](int64_t, float(&values)[N]) {
        for (int i = 0; i < N; i++)
            variance += (values[i] - mean) * (values[i] - mean);
    });
    float factor = rsqrtf(lanes_sum(variance) / (float)a.length + a.epsilon);
    row.each(false, [&](int64_t column, float(&values)[N]) {
        float scale[N];

        if (a.scale)
            load_pack<float>(a.scale, column, scale);
        for (int i = 0; i < N; i++)
            values[i] = (values[i] - mean) * factor * (a.scale ? scale[i] : 1);
        add_pack<float>(a.bias, column, values);
        store_pack<T>(a.output, row.start + column, values);
    });
}

template <typename T> __device__ inline void layer_norm(const layer_norm_arguments &a)
{
    if (thread_index() / GPU_WARP < a.rows)
        a.packed ? normalize_row<T, GPU_PACK>(a) : normalize_row<T, 1>(a);
}

FLOAT_KERNELS(layer_norm, layer_norm_arguments)
