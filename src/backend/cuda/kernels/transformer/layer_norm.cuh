/* Layer normalization, with a warp for each row. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/transformer/arguments.h"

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
    mean = a.uncentered ? 0 : lanes_sum(mean) / (float)a.length;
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
