/* Random numbers: the CPU's, since any draw of SplitMix64 can be had without those before it. */
#pragma once

#include "backend/cuda/kernels/arrays/elements.cuh"
#include "backend/cuda/kernels/arrays/indexed.h"

__device__ inline uint64_t random_bits(uint64_t state, uint64_t draw)
{
    uint64_t bits = state + (draw + 1) * 0x9E3779B97F4A7C15;

    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

/* In [0, 1). */
__device__ inline double random_fraction(uint64_t state, uint64_t draw)
{
    return (double)(random_bits(state, draw) >> 11) * 0x1p-53;
}

/* The count is on the device, because a replayed launch has the same arguments each time. */
KERNEL(random_open, random_arguments)
{
    if (thread_index() > 0)
        return;
    const uint64_t calls = atomicAdd((unsigned long long *)a.operands.data[RANDOM_CALLS], 1ULL);

    *(uint64_t *)a.operands.data[RANDOM_STREAM] = random_bits(random_bits(a.seed, 0) + calls, 0);
}

KERNEL(random_draw, random_arguments)
{
    const uint64_t state = *(const uint64_t *)a.operands.data[RANDOM_STREAM];
    const int64_t index = thread_index();

    if (index >= a.count)
        return;
    if (a.normal) {
        const double radius = a.second * sqrt(-2 * log(1 - random_fraction(state, index & ~1)));
        const double angle = 2 * M_PI * random_fraction(state, index | 1);

        return store_as(a.operands, RANDOM_OUTPUT, index,
                        a.first + radius * (index & 1 ? sin(angle) : cos(angle)));
    }
    store_as(a.operands, RANDOM_OUTPUT, index,
             a.first + ((double)a.second - a.first) * random_fraction(state, index));
    /* Rounding can reach the bound, which is outside the interval. */
    if (load_as<double>(a.operands, RANDOM_OUTPUT, index) == a.second)
        store_as(a.operands, RANDOM_OUTPUT, index, a.first);
}
