/* Attention in half precision on the tensor cores, with a running softmax, so that scores stay in
 * registers. A block takes 64 queries of one head, 16 to a warp, through the keys 64 at a time.
 *
 * In the m16n8k16 instruction a lane holds, of each 16 by 8 result, the columns 2 * (lane % 4) and
 * the next, in the rows lane / 4 and 8 further down. */
#pragma once

#include "backend/cuda/kernels/access.cuh"

constexpr int KEY_TILE = 64;
/* Keeps the eight rows of one matrix load in different banks. */
constexpr int ROW_PADDING = 8;

template <typename T> __device__ inline uint32_t pair_of(float low, float high)
{
    pack<T, 2> pair = {{(T)low, (T)high}};
    uint32_t bits;

    memcpy(&bits, &pair, sizeof bits);
    return bits;
}

/* Rows from `available` on become zeros. */
template <typename T, int DEPTH>
__device__ inline void stage_tile(T (*tile)[DEPTH + ROW_PADDING], const T *source, int64_t stride,
                                  int available)
{
#pragma unroll
    for (int piece = 0; piece < KEY_TILE * DEPTH / GPU_PACK; piece += GPU_BLOCK) {
        int row = (piece + threadIdx.x) / (DEPTH / GPU_PACK);
        int column = (piece + threadIdx.x) % (DEPTH / GPU_PACK) * GPU_PACK;

        *(uint4 *)&tile[row][column] =
            row < available ? *(const uint4 *)(source + row * stride + column) : uint4{};
    }
}

template <typename T, int DEPTH> struct attention_warp {
    const attention_arguments &a;
    const int lane = threadIdx.x % GPU_WARP;
    uint32_t query[DEPTH / 16][4];
    float scores[KEY_TILE / 8][4];
    float sums[DEPTH / 8][4] = {};
    /* For each of this lane's two rows. */
    const float *mask[2];
    float largest[2] = {-INFINITY, -INFINITY};
    float total[2] = {};

    __device__ void score(T (*keys)[DEPTH + ROW_PADDING])
    {
#pragma unroll
        for (int n = 0; n < KEY_TILE / 8; n++) {
            scores[n][0] = scores[n][1] = scores[n][2] = scores[n][3] = 0;
#pragma unroll
            for (int k = 0; k < DEPTH / 32; k++) {
                uint32_t right[4];

                load_matrices<false>(&keys[n * 8 + lane % 8][k * 32 + lane / 8 * 8], right);
                multiply_add<T>(scores[n], query[2 * k], right[0], right[1]);
                multiply_add<T>(scores[n], query[2 * k + 1], right[2], right[3]);
            }
        }
    }

    /* Turns one row's scores into weights, and rescales what the earlier tiles gave. */
    __device__ void weigh(int half, int first_key)
    {
        float peak = largest[half];

#pragma unroll
        for (int i = 0; i < KEY_TILE / 4; i++) {
            float &logit = scores[i / 2][2 * half + i % 2];
            int key = first_key + i / 2 * 8 + lane % 4 * 2 + i % 2;

            logit = key < a.key_count
                        ? logit * a.scale + (a.mask ? mask[half][key * a.mask_strides[3]] : 0)
                        : -INFINITY;
            peak = fmaxf(peak, logit);
        }
        peak = lanes_max<4>(peak);
        float shift = peak == -INFINITY ? 0 : peak;
        float decay = __expf(largest[half] - shift);

        largest[half] = peak;
        total[half] *= decay;
#pragma unroll
        for (int i = 0; i < KEY_TILE / 4; i++) {
            float &weight = scores[i / 2][2 * half + i % 2];

            weight = __expf(weight - shift);
            total[half] += weight;
        }
#pragma unroll
        for (int i = 0; i < DEPTH / 4; i++)
            sums[i / 2][2 * half + i % 2] *= decay;
    }

    __device__ void accumulate(T (*values)[DEPTH + ROW_PADDING])
    {
#pragma unroll
        for (int k = 0; k < KEY_TILE / 16; k++) {
            uint32_t weights[4];

#pragma unroll
            for (int i = 0; i < 4; i++)
                weights[i] = pair_of<T>(scores[2 * k + i / 2][i % 2 * 2],
                                        scores[2 * k + i / 2][i % 2 * 2 + 1]);
#pragma unroll
            for (int n = 0; n < DEPTH / 16; n++) {
                uint32_t right[4];

                load_matrices<true>(&values[k * 16 + lane % 16][n * 16 + lane / 16 * 8], right);
                multiply_add<T>(sums[2 * n], weights, right[0], right[1]);
                multiply_add<T>(sums[2 * n + 1], weights, right[2], right[3]);
            }
        }
    }

    __device__ void store(int half, T *row, bool wanted)
    {
        float factor = 1 / lanes_sum<4>(total[half]);
        bool zeros = a.zero_nan && !isfinite(factor);

#pragma unroll
        for (int n = 0; n < DEPTH / 8; n++) {
            if (wanted)
                *(uint32_t *)(row + n * 8 + lane % 4 * 2) =
                    zeros ? 0
                          : pair_of<T>(sums[n][2 * half] * factor, sums[n][2 * half + 1] * factor);
        }
    }
};

template <typename T, int DEPTH> __device__ inline void attend(const attention_arguments &a)
{
    alignas(16) __shared__ T keys[KEY_TILE][DEPTH + ROW_PADDING];
    alignas(16) __shared__ T values[KEY_TILE][DEPTH + ROW_PADDING];
    attention_warp<T, DEPTH> warp{a};
    const int head = blockIdx.x / a.query_blocks % a.heads;
    const int image = blockIdx.x / a.query_blocks / a.heads;
    const int first_row = blockIdx.x % a.query_blocks * ATTENTION_BLOCK_QUERIES +
                          threadIdx.x / GPU_WARP * 16 + warp.lane / 4;
    auto offset = [&](const int64_t *strides, int token) {
        return image * strides[0] + head * strides[1] + token * strides[2];
    };

#pragma unroll
    for (int half = 0; half < 2; half++) {
        /* Rows beyond the end repeat the last one, and are not stored. */
        int row = min(first_row + 8 * half, a.queries - 1);
        const T *query = (const T *)a.query + offset(a.query_strides, row) + warp.lane % 4 * 2;

        warp.mask[half] = a.mask + offset(a.mask_strides, row);
#pragma unroll
        for (int i = 0; i < DEPTH / 8; i++)
            warp.query[i / 2][i % 2 * 2 + half] = *(const uint32_t *)(query + i * 8);
    }
    for (int first = 0; first < a.key_count; first += KEY_TILE) {
        __syncthreads();
        stage_tile<T, DEPTH>(keys, (const T *)a.keys + offset(a.key_strides, first),
                             a.key_strides[2], a.key_count - first);
        stage_tile<T, DEPTH>(values, (const T *)a.values + offset(a.value_strides, first),
                             a.value_strides[2], a.key_count - first);
        __syncthreads();
        warp.score(keys);
        warp.weigh(0, first);
        warp.weigh(1, first);
        warp.accumulate(values);
    }
#pragma unroll
    for (int half = 0; half < 2; half++)
        warp.store(half, (T *)a.output + offset(a.output_strides, first_row + 8 * half),
                   first_row + 8 * half < a.queries);
}

#define ATTENTION_KERNELS(depth)                          \
    KERNEL(attention_##depth##_f16, attention_arguments)  \
    {                                                     \
        attend<__half, depth>(a);                         \
    }                                                     \
    KERNEL(attention_##depth##_bf16, attention_arguments) \
    {                                                     \
        attend<__nv_bfloat16, depth>(a);                  \
    }

ATTENTION_KERNELS(32)
ATTENTION_KERNELS(64)
ATTENTION_KERNELS(128)
