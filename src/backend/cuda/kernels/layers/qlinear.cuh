/* What lies between the integer products of a model in ONNX Runtime's QOperator form. */
#pragma once

#include "backend/cuda/kernels/layers/integer.cuh"
#include "backend/cuda/kernels/layers/qlinear.h"

__device__ inline float code_number(frl_dtype dtype, uint8_t code)
{
    return dtype == FRL_INT8 ? (float)(int8_t)code : (float)code;
}

__device__ inline gpu_holding holding_of(const qlinear_arguments &a, int operand)
{
    const code_meaning &meaning = a.meanings[operand];

    return {a.dtype, load_float(meaning.scale_dtype, meaning.scale, 0),
            meaning.zero ? code_number(a.dtype, *meaning.zero) : 0};
}

__device__ inline float code_value(const gpu_holding &holding, const void *codes, int64_t index)
{
    return (code_number(holding.dtype, ((const uint8_t *)codes)[index]) - holding.zero) *
           holding.scale;
}

__device__ inline void store_as_code(const qlinear_arguments &a, int64_t index, float value)
{
    ((uint8_t *)a.walk.data[0])[index] = (uint8_t)(int)held_as(holding_of(a, 0), value);
}

KERNEL(qlinear_map, qlinear_arguments)
{
    const gpu_walk &walk = a.walk;
    int64_t offsets[QLINEAR_OPERANDS];

    if (thread_index() >= walk.count)
        return;
    locate(walk, thread_index(), offsets);
    const float x = code_value(holding_of(a, 1), walk.data[1], offsets[1]);
    const float y = walk.data[2] ? code_value(holding_of(a, 2), walk.data[2], offsets[2]) : 0;

    store_as_code(a, offsets[0], apply(a.function, x, y));
}

/* In double, as on the CPU: an average of codes often lies halfway between two. */
KERNEL(qlinear_average, qlinear_arguments)
{
    int64_t index = thread_index();
    const int lane = (int)split_off(index, a.lanes);
    int64_t position = index;
    int place[GPU_SPATIAL];
    double sum = 0;

    /* Lanes that share a sum leave together. */
    if (index >= a.walk.count)
        return;
    const int64_t channel = split_off(position, a.channels);
    const gpu_holding input = holding_of(a, 1);

    for (int64_t tap = lane; tap < a.window.taps; tap += a.lanes) {
        const int64_t pixel = pixel_under(a.window, position, tap);

        sum += pixel < 0 ? 0 : code_value(input, a.walk.data[1], pixel * a.channels + channel);
    }
    for (int distance = a.lanes / 2; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    split_pixel(a.window, position, place);
    if (lane == 0)
        store_as_code(a, index, (float)(sum / counted_taps(a.window, a.count_padding, place)));
}
