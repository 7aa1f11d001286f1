/* MatMulNBits and MatMulBnb4: a few rows straight from the codes, or all the weights decoded. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/layers/low_bit.h"

__device__ inline int code_in(const uint8_t *bytes, int64_t index, int bits)
{
    return bytes[index * bits >> 3] >> (index * bits & 7) & ((1 << bits) - 1);
}

__device__ inline float block_zero(const low_bit_arguments &a, int64_t line, int64_t block)
{
    if (!a.zeros)
        return (float)(1 << (a.bits - 1));
    if (a.zero_dtype != FRL_UINT8)
        return load_float(a.zero_dtype, a.zeros, line * a.blocks + block);
    return (float)code_in((const uint8_t *)a.zeros + line * ((a.blocks * a.bits + 7) >> 3), block,
                          a.bits);
}

__device__ inline float block_scale(const low_bit_arguments &a, int64_t line, int64_t block)
{
    return load_float(a.scale_dtype, a.scales, line * a.blocks + block);
}

/* The weights of a line from `first` on, less their zero point; returns their scale. */
template <int BITS>
__device__ inline float decode_unit(const low_bit_arguments &a, int64_t line, int64_t first,
                                    float (&weights)[LOW_BIT_UNIT])
{
    using unit = pack<uint32_t, LOW_BIT_UNIT * BITS / 32>;
    const unit codes =
        ((const unit *)
             a.codes)[(uint64_t)((line * a.blocks << a.block_shift) + first) / LOW_BIT_UNIT];
    const float zero = block_zero(a, line, first >> a.block_shift);

#pragma unroll
    for (int i = 0; i < LOW_BIT_UNIT; i++) {
        const uint32_t code = codes.items[i * BITS / 32] >> i * BITS % 32 & ((1 << BITS) - 1);

        /* As the last bits of 2^23, since the instruction that converts is eight times slower. */
        weights[i] = (__uint_as_float(0x4B000000 | code) - 8388608.0F) - zero;
    }
    return block_scale(a, line, first >> a.block_shift);
}

/* A warp makes one column of ROWS rows. Past the input, its last row repeats. */
template <typename T, int BITS, int ROWS>
__device__ inline void multiply_by_line(const low_bit_arguments &a)
{
    const int lane = threadIdx.x % GPU_WARP;
    int64_t line = thread_index() / GPU_WARP;
    const int64_t first_row = split_off(line, (a.rows + ROWS - 1) / ROWS) * ROWS;
    float sums[ROWS] = {};

    /* Whole warps leave here. */
    if (line >= a.n)
        return;
#pragma unroll 2
    for (int64_t first = lane * LOW_BIT_UNIT; first < a.k; first += GPU_WARP * LOW_BIT_UNIT) {
        float weights[LOW_BIT_UNIT];
        const float scale = decode_unit<BITS>(a, line, first, weights);

#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            const int64_t row = first_row + i < a.rows ? first_row + i : a.rows - 1;
            float values[LOW_BIT_UNIT], sum = 0;

            load_pack<T>(a.input, row * a.k + first, values);
#pragma unroll
            for (int j = 0; j < LOW_BIT_UNIT; j++)
                sum += values[j] * weights[j];
            sums[i] += scale * sum;
        }
    }
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        float result[1] = {lanes_sum(sums[i])};

        if (lane == 0 && first_row + i < a.rows) {
            add_pack<T>(a.bias, line, result);
            store_pack<T>(a.output, (first_row + i) * a.n + line, result);
        }
    }
}

template <typename T, int BITS> __device__ inline void multiply_by_lines(const low_bit_arguments &a)
{
    a.rows == 1 ? multiply_by_line<T, BITS, 1>(a) : multiply_by_line<T, BITS, LOW_BIT_ROWS>(a);
}

template <typename T> __device__ inline void low_bit_rows(const low_bit_arguments &a)
{
    if (a.bits == 4)
        multiply_by_lines<T, 4>(a);
    else
        a.bits == 8 ? multiply_by_lines<T, 8>(a) : multiply_by_lines<T, 2>(a);
}

FLOAT_KERNELS(low_bit_rows, low_bit_arguments)

__device__ inline float decode_weight(const low_bit_arguments &a, int64_t line, int64_t index)
{
    if (a.has_levels) {
        const int64_t at = a.transposed ? index * a.n + line : line * a.k + index;

        return a.levels[code_in(a.codes, at ^ 1, 4)] *
               load_float(a.scale_dtype, a.scales, at >> a.block_shift);
    }
    int64_t block = a.groups ? a.groups[index] : index >> a.block_shift;

    if (block < 0 || block >= a.blocks) {
        if (line == 0)
            raise_fault(a.report, block, a.blocks);
        block = 0;
    }
    const int code = code_in(a.codes, (line * a.blocks << a.block_shift) + index, a.bits);

    return ((float)code - block_zero(a, line, block)) * block_scale(a, line, block);
}

/* A thread decodes a unit of one line. */
template <typename T> __device__ inline void low_bit_decode(const low_bit_arguments &a)
{
    int64_t line = thread_index();
    const int64_t first = split_off(line, (a.k + LOW_BIT_UNIT - 1) / LOW_BIT_UNIT) * LOW_BIT_UNIT;
    float weights[LOW_BIT_UNIT];

    if (line >= a.n)
        return;
    if (a.has_levels || a.groups || a.k % LOW_BIT_UNIT != 0) {
        for (int64_t i = first; i < first + LOW_BIT_UNIT && i < a.k; i++)
            ((T *)a.output)[line * a.k + i] = (T)decode_weight(a, line, i);
        return;
    }
    const float scale = a.bits == 4   ? decode_unit<4>(a, line, first, weights)
                        : a.bits == 8 ? decode_unit<8>(a, line, first, weights)
                                      : decode_unit<2>(a, line, first, weights);

#pragma unroll
    for (int i = 0; i < LOW_BIT_UNIT; i++)
        weights[i] *= scale;
    store_pack<T>(a.output, line * a.k + first, weights);
}

FLOAT_KERNELS(low_bit_decode, low_bit_arguments)
