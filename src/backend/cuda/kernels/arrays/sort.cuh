/* The kernels that find the best k of each line, in order. No two entries of a line are equal, so
 * there is one answer. */
#pragma once

#include "backend/cuda/kernels/arrays/elements.cuh"
#include "backend/cuda/kernels/arrays/fold.h"

__device__ inline bool precedes(const sort_entry &a, const sort_entry &b)
{
    return a.key > b.key || (a.key == b.key && a.position < b.position);
}

/* NaN is the largest, and the two zeros are equal. */
__device__ inline int64_t sort_key(const sort_arguments &a, int64_t offset)
{
    int64_t key = 0;

    if (a.is_real) {
        const double value = load_as<double>(a.operands, SORT_INPUT, offset);

        memcpy(&key, &value, sizeof key);
        key = isnan(value) ? INT64_MAX : key < 0 ? -(key & INT64_MAX) : key;
    } else {
        key = load_as<int64_t>(a.operands, SORT_INPUT, offset);
    }
    return a.smallest ? ~key : key;
}

__device__ inline int64_t runs_of(const sort_arguments &a, int64_t span)
{
    return (a.length + span - 1) / span;
}

/* Stores the entry that has `rank` in a run of `span`, if that is among the best. */
__device__ inline void place_entry(const sort_arguments &a, int64_t span, int64_t line,
                                   int64_t rank, const sort_entry &entry)
{
    int64_t offsets[2];

    if (rank >= a.k)
        return;
    if (span < a.length) {
        const int64_t run = line * runs_of(a, span) + entry.position / span;

        ((sort_entry *)a.operands.data[SORT_RUNS_OUT])[run * min(a.k, span) + rank] = entry;
        return;
    }
    locate(a.lines, line, offsets);
    offsets[1] += rank * a.steps[1];
    move_bytes(a.size, a.operands.data[SORT_VALUES], offsets[1], a.operands.data[SORT_INPUT],
               offsets[0] + entry.position * a.steps[0]);
    if (a.operands.data[SORT_POSITIONS])
        ((int64_t *)a.operands.data[SORT_POSITIONS])[offsets[1]] = entry.position;
}

/* A bitonic sort of each `span` entries, which is a power of two. */
__device__ inline void sort_shared(sort_entry *entries, int span)
{
    for (int size = 2; size <= span; size *= 2) {
        for (int distance = size / 2; distance > 0; distance /= 2) {
            for (int pair = threadIdx.x; pair < SORT_BLOCK_ENTRIES / 2; pair += GPU_BLOCK) {
                const int low = 2 * pair - (pair & (distance - 1));
                const sort_entry first = entries[low], second = entries[low + distance];

                if (precedes(second, first) == (size == span || (low & size) == 0)) {
                    entries[low] = second;
                    entries[low + distance] = first;
                }
            }
            __syncthreads();
        }
    }
}

/* Lines are padded to whole runs, with entries that come last. */
KERNEL(sort_runs, sort_arguments)
{
    __shared__ sort_entry entries[SORT_BLOCK_ENTRIES];
    const int64_t padded = runs_of(a, a.span) * a.span;

#pragma unroll 1
    for (int slot = threadIdx.x; slot < SORT_BLOCK_ENTRIES; slot += GPU_BLOCK) {
        int64_t line = (int64_t)blockIdx.x * SORT_BLOCK_ENTRIES + slot;
        sort_entry entry = {INT64_MIN, split_off(line, padded)};
        int64_t offset[1];

        if (line < a.lines.count && entry.position < a.length) {
            locate(a.lines, line, offset);
            entry.key = sort_key(a, offset[0] + entry.position * a.steps[0]);
        }
        entries[slot] = entry;
    }
    __syncthreads();
    sort_shared(entries, (int)a.span);
#pragma unroll 1
    for (int slot = threadIdx.x; slot < SORT_BLOCK_ENTRIES; slot += GPU_BLOCK) {
        int64_t line = (int64_t)blockIdx.x * SORT_BLOCK_ENTRIES + slot;

        split_off(line, padded);
        if (line < a.lines.count && entries[slot].position < a.length)
            place_entry(a, a.span, line, slot & (a.span - 1), entries[slot]);
    }
}

__device__ inline int64_t count_preceding(const sort_entry *run, int64_t count,
                                          const sort_entry &entry)
{
    int64_t low = 0;

    for (int64_t high = count; low < high;) {
        const int64_t middle = (low + high) / 2;

        if (precedes(run[middle], entry))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A thread finds one entry's rank among the runs that become one. */
KERNEL(merge_runs, sort_arguments)
{
    const int64_t runs = runs_of(a, a.span), room = min(a.k, a.span);
    int64_t line = thread_index();
    int64_t rank = split_off(line, room);
    const int64_t own = split_off(line, runs);
    const int64_t first = own - own % SORT_FAN_IN;

    if (line >= a.lines.count || own * a.span + rank >= a.length)
        return;
    const sort_entry *entries =
        (const sort_entry *)a.operands.data[SORT_RUNS_IN] + line * runs * room;
    const sort_entry entry = entries[own * room + rank];

    for (int64_t run = first; run < min(first + SORT_FAN_IN, runs) && rank < a.k; run++) {
        if (run != own)
            rank +=
                count_preceding(entries + run * room, min(room, a.length - run * a.span), entry);
    }
    place_entry(a, a.span * SORT_FAN_IN, line, rank, entry);
}
