/* Takes the place of the plug-in's header of this name, and of what nvcc has built in. */
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "stand_in.h"

#undef __shared__
#undef __noinline__
#define __shared__ static
#define __noinline__ inline

#define KERNEL(name, type)                                                                         \
    static void name##_body(const type &a);                                                        \
    static const bool name##_is_known = stand_in::add_kernel(                                      \
        {#name, sizeof(type), [](const void *a) { name##_body(*static_cast<const type *>(a)); }}); \
    static void name##_body(const type &a)

using std::isfinite, std::isinf, std::isnan, std::max, std::min;

extern uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace stand_in
{

struct lane_words {
    uint32_t words[6];
};

/* Waits for the warp's other lanes, and returns what each has offered. */
const lane_words *meet_warp(const lane_words &offer);

template <typename T> lane_words offer_of(const T &value)
{
    lane_words offer;

    static_assert(sizeof value <= sizeof offer);
    memcpy(&offer, &value, sizeof value);
    return offer;
}

template <typename T> T value_of(const void *bytes)
{
    T value;

    memcpy(static_cast<void *>(&value), bytes, sizeof value);
    return value;
}

inline int lane()
{
    return static_cast<int>(threadIdx.x % 32);
}

} // namespace stand_in

void __syncthreads();

inline void __syncwarp()
{
    stand_in::meet_warp({});
}

template <typename T> T __shfl_sync(unsigned, T value, int source)
{
    return stand_in::value_of<T>(&stand_in::meet_warp(stand_in::offer_of(value))[source % 32]);
}

template <typename T> T __shfl_xor_sync(unsigned mask, T value, int distance)
{
    return __shfl_sync(mask, value, stand_in::lane() ^ distance);
}

inline unsigned __ballot_sync(unsigned, bool vote)
{
    const stand_in::lane_words *votes = stand_in::meet_warp({{vote}});
    unsigned bits = 0;

    for (int lane = 0; lane < 32; lane++)
        bits |= votes[lane].words[0] << lane;
    return bits;
}

inline bool __any_sync(unsigned mask, bool vote)
{
    return __ballot_sync(mask, vote) != 0;
}

template <typename T> T atomicExch(T *address, T value)
{
    return std::exchange(*address, value);
}

/* clang-format off */
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline float normcdff(float x) { return std::erfc(-x * 0.707106781F) / 2; }
#define __expf expf
/* clang-format on */

template <typename T>
void multiply_add(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low,
                  uint32_t right_high)
{
    constexpr int per_word = sizeof(uint32_t) / sizeof(T);
    const stand_in::lane_words *lanes =
        stand_in::meet_warp({{left[0], left[1], left[2], left[3], right_low, right_high}});
    const auto element = [&](int lane, int word, int index) {
        const uint32_t bits = lanes[lane].words[word] >> 16 * index;

        return static_cast<float>(stand_in::value_of<T>(&bits));
    };

    for (int i = 0; i < 4; i++) {
        const int row = stand_in::lane() / 4, column = stand_in::lane() % 4 * 2 + i % 2;

        for (int k = 0; k < 8 * per_word; k++) {
            const int word = k / per_word, index = k % per_word;

            sums[i] += element(row * 4 + word % 4, word / 4 * 2 + i / 2, index) *
                       element(column * 4 + word % 4, 4 + word / 4, index);
        }
    }
}

template <bool TRANSPOSED> void load_matrices(const void *row, uint32_t (&out)[4])
{
    const stand_in::lane_words *rows = stand_in::meet_warp(stand_in::offer_of(row));

    for (int matrix = 0; matrix < 4; matrix++) {
        out[matrix] = 0;
        for (int part = 0; part < 2; part++) {
            const int i = stand_in::lane() / 4, j = stand_in::lane() % 4 * 2 + part;
            const auto *line =
                stand_in::value_of<const char *>(&rows[matrix * 8 + (TRANSPOSED ? j : i)]);

            out[matrix] |= uint32_t{stand_in::value_of<uint16_t>(line + 2 * (TRANSPOSED ? i : j))}
                           << 16 * part;
        }
    }
    __syncwarp();
}
