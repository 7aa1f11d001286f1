/* Gathers and scatters. */
#pragma once

#include "backend/cuda/kernels/arrays/elements.cuh"
#include "backend/cuda/kernels/arrays/functions.cuh"
#include "backend/cuda/kernels/arrays/indexed.h"

__device__ inline int64_t index_at(const gpu_operands &operands, int64_t position)
{
    const void *indices = operands.data[INDEXED_INDICES];

    return operands.dtypes[INDEXED_INDICES] == FRL_INT64 ? ((const int64_t *)indices)[position]
                                                         : ((const int32_t *)indices)[position];
}

/* A bad index counts as 0, so that what follows stays in bounds until the error is seen. */
__device__ inline int64_t selected_slice(const indexed_arguments &a, int64_t number, bool reports)
{
    int64_t offsets[2];

    locate(a.slices, number, offsets);
#pragma unroll 1
    for (int level = 0; level < a.depth; level++) {
        const int64_t index = index_at(a.operands, offsets[0] * a.depth + level);
        const int64_t size = a.dims[level];

        if (index >= -size && index < size)
            offsets[1] += (index < 0 ? index + size : index) * a.strides[level];
        else if (reports)
            raise_fault(a.operands.report, index, size, (int64_t)a.op_name);
    }
    return offsets[1];
}

KERNEL(gather, indexed_arguments)
{
    int64_t number = thread_index();
    const int64_t unit = split_off(number, a.units);

    if (number < a.slices.count)
        move_bytes(a.size, a.operands.data[INDEXED_OUTPUT], thread_index(),
                   a.operands.data[INDEXED_SOURCE],
                   selected_slice(a, number, unit == 0) * a.units + unit);
}

/* Also clears the targets' last updates, if those are wanted. */
KERNEL(scatter_targets, indexed_arguments)
{
    if (thread_index() >= a.slices.count)
        return;
    const int64_t target = selected_slice(a, thread_index(), true);

    ((int64_t *)a.operands.data[INDEXED_TARGETS])[thread_index()] = target;
    if (a.operands.data[INDEXED_ORDER])
        atomicExch((int *)a.operands.data[INDEXED_ORDER] + target, 0);
}

KERNEL(scatter_claim, indexed_arguments)
{
    const int64_t *targets = (const int64_t *)a.operands.data[INDEXED_TARGETS];

    if (thread_index() < a.slices.count)
        atomicMax((int *)a.operands.data[INDEXED_ORDER] + targets[thread_index()],
                  (int)thread_index());
}

KERNEL(scatter_last, indexed_arguments)
{
    int64_t number = thread_index();
    const int64_t unit = split_off(number, a.units);

    if (number >= a.slices.count)
        return;
    const int64_t target = ((const int64_t *)a.operands.data[INDEXED_TARGETS])[number];

    if (((const int *)a.operands.data[INDEXED_ORDER])[target] == number)
        move_bytes(a.size, a.operands.data[INDEXED_OUTPUT], target * a.units + unit,
                   a.operands.data[INDEXED_SOURCE], thread_index());
}

/* As the output would hold it. */
__device__ inline double rounded_to(frl_dtype dtype, double value)
{
    if (dtype == FRL_FLOAT16)
        return (float)__double2half(value);
    if (dtype == FRL_BFLOAT16)
        return (float)__double2bfloat16(value);
    return dtype == FRL_FLOAT32 ? (float)value : value;
}

/* The thread of a target's first update applies them all, in their order. A unit is an element. */
template <typename T> __device__ inline void combine_updates(const indexed_arguments &a)
{
    const int64_t *targets = (const int64_t *)a.operands.data[INDEXED_TARGETS];
    const int64_t *order = (const int64_t *)a.operands.data[INDEXED_ORDER];
    int64_t first = thread_index();
    const int64_t unit = split_off(first, a.units);

    if (first >= a.slices.count || (first > 0 && targets[first - 1] == targets[first]))
        return;
    T total = load_as<T>(a.operands, INDEXED_OUTPUT, targets[first] * a.units + unit);

    for (int64_t at = first; at < a.slices.count && targets[at] == targets[first]; at++) {
        const T update = load_as<T>(a.operands, INDEXED_SOURCE, order[at] * a.units + unit);

        if constexpr (std::is_integral_v<T>)
            total = integer_result(a.combine, total, update, a.operands.report);
        else
            total = rounded_to(a.operands.dtypes[INDEXED_OUTPUT],
                               rare_result(a.combine, 0, 0, total, update));
    }
    store_as(a.operands, INDEXED_OUTPUT, targets[first] * a.units + unit, total);
}

KERNEL(scatter_f64, indexed_arguments)
{
    combine_updates<double>(a);
}

KERNEL(scatter_i64, indexed_arguments)
{
    combine_updates<int64_t>(a);
}

/* Of uint8, whose codes may lie several to a byte, or of a 4-bit type. */
__device__ inline float code_at(const gather_blocks_arguments &a, int operand, int64_t index)
{
    const uint8_t *bytes = (const uint8_t *)a.operands.data[operand];

    if (a.operands.dtypes[operand] != FRL_UINT8)
        return load_as<float>(a.operands, operand, index);
    return bytes[index * a.bits >> 3] >> (index * a.bits & 7) & ((1 << a.bits) - 1);
}

/* This operator defines an index out of range to give zeros. */
KERNEL(gather_blocks, gather_blocks_arguments)
{
    int64_t outer = thread_index();

    if (outer >= a.count)
        return;
    const int64_t column = split_off(outer, a.inner);
    int64_t row = index_at(a.operands, split_off(outer, a.picks));

    row += row < 0 ? a.length : 0;
    if (row < 0 || row >= a.length)
        return store_as(a.operands, INDEXED_OUTPUT, thread_index(), 0.0F);
    int64_t rest = (outer * a.length + row) * a.inner + column;
    const float code = code_at(a, INDEXED_SOURCE, rest);
    float zero = a.operands.dtypes[INDEXED_SOURCE] == FRL_UINT8 ? 1 << (a.bits - 1) : 0;
    int64_t block = 0;

#pragma unroll 1
    for (int axis = a.rank - 1; axis >= 0; axis--) {
        int64_t position = split_off(rest, a.dims[axis]);

        if (axis == a.quantize_axis)
            split_off(position, a.block_size);
        block += position * a.scale_strides[axis];
    }
    const float scale = load_as<float>(a.operands, BLOCKS_SCALES, block);

    if (a.operands.data[BLOCKS_ZEROS]) {
        const int64_t within = split_off(block, a.scale_width);

        zero = code_at(a, BLOCKS_ZEROS, block * a.zero_width + within);
    }
    store_as(a.operands, INDEXED_OUTPUT, thread_index(), (code - zero) * scale);
}

KERNEL(reverse_sequence, reverse_arguments)
{
    int64_t outer = thread_index();
    const int64_t unit = split_off(outer, a.units);
    const int64_t inner = split_off(outer, a.inner);

    if (outer >= a.outer)
        return;
    const int64_t step = a.time_is_outer ? outer : inner;
    const int64_t steps = a.time_is_outer ? a.outer : a.inner;
    const int64_t length = index_at(a.operands, a.time_is_outer ? inner : outer);
    const bool is_bad = length < 0 || length > steps;
    const int64_t shift = !is_bad && step < length ? length - 1 - 2 * step : 0;

    if (is_bad && step == 0 && unit == 0)
        raise_fault(a.operands.report, length, steps);
    move_bytes(a.size, a.operands.data[INDEXED_OUTPUT], thread_index(),
               a.operands.data[INDEXED_SOURCE],
               thread_index() + shift * (a.time_is_outer ? a.inner : 1) * a.units);
}
