/* The kernel that pads, tiles and fills. */
#pragma once

#include "backend/cuda/kernels/arrays/elements.cuh"
#include "backend/cuda/kernels/arrays/indexed.h"

/* Which of `size` elements the one at `position`, outside them, repeats. */
__device__ inline int64_t border_source(border kind, int64_t position, int64_t size)
{
    if (kind == BORDER_EDGE || size == 1)
        return position < 0 ? 0 : size - 1;
    const int64_t period = kind == BORDER_WRAP ? size : 2 * (size - 1);
    int64_t distance = position < 0 ? ~position : position;
    const int64_t rest = split_off(distance, period);
    const int64_t phase = position < 0 ? period - 1 - rest : rest;

    return phase < size ? phase : period - phase;
}

__device__ inline void fill_bytes(int size, void *to, int64_t index, uint64_t pattern)
{
    const uint32_t low = (uint32_t)pattern, high = (uint32_t)(pattern >> 32);

    if (size == 16)
        ((uint4 *)to)[index] = {low, high, low, high};
    else if (size == 8)
        ((uint64_t *)to)[index] = pattern;
    else if (size == 4)
        ((uint32_t *)to)[index] = low;
    else if (size == 2)
        ((uint16_t *)to)[index] = (uint16_t)low;
    else
        ((uint8_t *)to)[index] = (uint8_t)low;
}

KERNEL(pad, pad_arguments)
{
    int64_t rest = thread_index();
    int64_t offset = 0;
    bool is_constant = false;

    if (rest >= a.count)
        return;
    for (int level = a.rank - 1; level >= 0 && !is_constant; level--) {
        const padded_axis &axis = a.axes[level];
        int64_t position = (level ? split_off(rest, axis.size) : rest) - axis.before;

        if (position < 0 || position >= axis.kept) {
            is_constant = a.border == BORDER_CONSTANT;
            position = is_constant ? 0 : border_source(a.border, position, axis.kept);
        }
        offset += position * axis.stride;
    }
    if (!is_constant)
        move_bytes(a.size, a.operands.data[0], thread_index(), a.operands.data[1], offset);
    else if (a.operands.data[2])
        move_bytes(a.size, a.operands.data[0], thread_index(), a.operands.data[2], 0);
    else
        fill_bytes(a.size, a.operands.data[0], thread_index(), a.pattern);
}
