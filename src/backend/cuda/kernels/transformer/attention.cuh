/* Attention on the tensor cores in every precision, with a running softmax, so that scores stay in
 * registers. A block takes 64 rows, 16 to a warp, through the keys a tile at a time; the next keys
 * arrive while the values are used, and the next values while the keys are. Lanes hold their
 * scores and sums as multiply_add leaves them: `side` 0 is a lane's upper row, and 1 its lower. */
#pragma once

#include "backend/cuda/kernels/transformer/heads.cuh"

constexpr int WARP_ROWS = 16;
constexpr float LOG2_E = 1.44269504F;

/* What is left of a float when its first 11 bits are taken away. */
__device__ inline uint32_t tf32_rest(uint32_t word)
{
    return __float_as_uint(__uint_as_float(word) - __uint_as_float(word & 0xFFFFE000));
}

/* Three products of TF32 parts have the accuracy of one in float32. */
template <typename T>
__device__ inline void multiply_add(bool keeps_float32, float (&sums)[4], const uint32_t (&left)[4],
                                    uint32_t right_low, uint32_t right_high)
{
    if (std::is_same_v<T, float> && keeps_float32) {
        const uint32_t rests[] = {tf32_rest(left[0]), tf32_rest(left[1]), tf32_rest(left[2]),
                                  tf32_rest(left[3])};
        /* The tensor cores truncate their sums, which would add up over many keys. */
        float product[4] = {};

        multiply_add<T>(product, rests, right_low, right_high);
        multiply_add<T>(product, left, tf32_rest(right_low), tf32_rest(right_high));
        multiply_add<T>(product, left, right_low, right_high);
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i] += product[i];
    } else {
        multiply_add<T>(sums, left, right_low, right_high);
    }
}

/* The rows that one block has, and the keys that they see. */
struct attention_rows {
    const attention_arguments &a;
    int split, set, image, key_head, first, count;
    int first_position, key_end;

    __device__ explicit attention_rows(const attention_arguments &arguments) : a(arguments)
    {
        split = blockIdx.x % a.splits;
        set = blockIdx.x / a.splits;
        first = set % a.row_blocks * ATTENTION_BLOCK_ROWS;
        key_head = set / a.row_blocks % a.key_heads;
        image = set / a.row_blocks / a.key_heads;
        count = min(a.queries * a.group - first, (int)ATTENTION_BLOCK_ROWS);
        first_position = a.past;
        key_end = a.visible;
        if (!a.counts)
            return;
        int64_t keys = a.counts[image];

        if (keys < 0 || keys > a.key_count) {
            if (threadIdx.x == 0)
                raise_fault(a.report, keys, a.key_count);
            keys = 0;
        }
        first_position = (int)keys - a.queries;
        key_end = min((int)keys, a.visible);
    }

    __device__ int query(int row) const
    {
        return a.group == 1 ? first + row : (first + row) / a.group;
    }

    __device__ int64_t offset(const gpu_heads &heads, int row) const
    {
        return heads_offset(heads, image, (key_head - query(row)) * a.group + first + row,
                            query(row));
    }

    __device__ int first_key(int row) const
    {
        return max(first_position + query(row) - a.before, 0);
    }

    __device__ int end_key(int row) const
    {
        return min(first_position + query(row) + a.after + 1, key_end);
    }

    /* By which a row's sums are to be multiplied; or 0, if it is to be all zeros. */
    __device__ float factor(float total) const
    {
        return (a.zero_nan && !(total > 0)) || (a.is_standard && total == 0) ? 0 : 1 / total;
    }
};

template <typename T, int DEPTH> struct attention_block {
    static constexpr int PACK = 16 / sizeof(T);
    static constexpr int STRIDE = DEPTH + ATTENTION_ROW_PADDING_BYTES / sizeof(T);
    static constexpr int KEYS = ATTENTION_TILE_KEYS(DEPTH, (int)sizeof(T));
    static constexpr int PART_STRIDE = DEPTH + ATTENTION_ROW_FIGURES;

    const attention_arguments &a;
    const attention_rows rows{a};
    const int lane = threadIdx.x % GPU_WARP;
    const int warp_row = threadIdx.x / GPU_WARP * WARP_ROWS;
    T (*const queries)[STRIDE] = (T(*)[STRIDE])shared_memory();
    T (*const keys)[STRIDE] = queries + ATTENTION_BLOCK_ROWS;
    T (*const values)[STRIDE] = keys + KEYS;
    float scores[KEYS / 8][4];
    float sums[DEPTH / 8][4] = {};
    float largest[2] = {-INFINITY, -INFINITY};
    float total[2] = {};

    __device__ int row_of(int side) const
    {
        return warp_row + 8 * side + lane / 4;
    }

    /* What lies beyond `count` rows or `depth` features becomes zeros. */
    template <int ROWS, typename Offset>
    __device__ void stage(T (*tile)[STRIDE], const gpu_heads &heads, int count, int depth,
                          Offset offset_of) const
    {
        const T *data = (const T *)heads.data;

        if (heads.packed) {
            const int column = threadIdx.x % (DEPTH / PACK) * PACK;

#pragma unroll
            for (int i = 0; i < ROWS * DEPTH / PACK; i += GPU_BLOCK) {
                const int row = (i + threadIdx.x) / (DEPTH / PACK);
                const bool present = row < count && column < depth;

                copy_ahead(&tile[row][column], present ? data + offset_of(row) + column : data,
                           present);
            }
        } else {
#pragma unroll 4
            for (int i = threadIdx.x; i < ROWS * DEPTH; i += GPU_BLOCK) {
                const int row = i / DEPTH, column = i % DEPTH;

                tile[row][column] = row < count && column < depth
                                        ? data[offset_of(row) + column * heads.feature]
                                        : (T)0.0F;
            }
        }
    }

    __device__ void stage_tokens(T (*tile)[STRIDE], const gpu_heads &heads, int depth, int first,
                                 int end) const
    {
        const int64_t start = heads_offset(heads, rows.image, rows.key_head, first);

        if (first < end)
            stage<KEYS>(tile, heads, end - first, depth,
                        [&](int row) { return start + row * heads.token; });
        commit_copies();
    }

    __device__ void score()
    {
#pragma unroll
        for (int n = 0; n < KEYS / 8; n++)
            scores[n][0] = scores[n][1] = scores[n][2] = scores[n][3] = 0;
#pragma unroll(sizeof(T) == 2 ? DEPTH / 16 : 1)
        for (int k = 0; k < DEPTH; k += 2 * PACK) {
            uint32_t left[4], right[4];

            load_matrices<false>(&queries[warp_row + lane % 16][k + lane / 16 * PACK], left);
#pragma unroll
            for (int n = 0; n < KEYS / 8; n += 2) {
                load_matrices<false>(&keys[(n + lane / 16) * 8 + lane % 8][k + lane / 8 % 2 * PACK],
                                     right);
                multiply_add<T>(a.keeps_float32, scores[n], left, right[0], right[1]);
                multiply_add<T>(a.keeps_float32, scores[n + 1], left, right[2], right[3]);
            }
        }
    }

    /* Calls visit(logit, key) on this lane's scores in one row. */
    template <typename Visit> __device__ void each_logit(int side, int first, Visit visit)
    {
#pragma unroll
        for (int i = 0; i < KEYS / 4; i++)
            visit(scores[i / 2][2 * side + i % 2], first + i / 2 * 8 + lane % 4 * 2 + i % 2);
    }

    __device__ float biased(float logit, float bias) const
    {
        return a.is_standard && bias == -INFINITY ? bias : logit + bias;
    }

    __device__ void add_mask(int side, int row, int first)
    {
        const int64_t start = rows.offset(a.mask, row);

        if (a.mask.packed && first + KEYS <= rows.key_end) {
            const float2 *pairs = (const float2 *)((const float *)a.mask.data + start + first);

#pragma unroll
            for (int n = 0; n < KEYS / 8; n++) {
                const float2 pair = pairs[n * 4 + lane % 4];

                scores[n][2 * side] = biased(scores[n][2 * side], pair.x);
                scores[n][2 * side + 1] = biased(scores[n][2 * side + 1], pair.y);
            }
        } else if (a.mask.dtype == FRL_BOOL) {
            const bool *flags = (const bool *)a.mask.data + start;

            each_logit(side, first, [&](float &logit, int key) {
                logit = flags[min(key, rows.key_end - 1) * a.mask.feature] ? logit : -INFINITY;
            });
        } else {
            const float *biases = (const float *)a.mask.data + start;

            each_logit(side, first, [&](float &logit, int key) {
                logit = biased(logit, biases[min(key, rows.key_end - 1) * a.mask.feature]);
            });
        }
    }

    /* Turns one row's scores into weights, and rescales what the earlier tiles gave. */
    __device__ void weigh(int side, int first)
    {
        /* Rows beyond the end repeat the last one, and are not stored. */
        const int row = min(row_of(side), rows.count - 1);
        const int low = rows.first_key(row), high = rows.end_key(row);
        float peak = largest[side];

        each_logit(side, first, [&](float &logit, int) { logit *= a.scale; });
        if (a.softcap > 0)
            each_logit(side, first, [&](float &logit, int) { logit = capped(logit, a.softcap); });
        if (a.mask.data)
            add_mask(side, row, first);
        if (first < low || first + KEYS > high)
            each_logit(side, first, [&](float &logit, int key) {
                logit = key >= low && key < high ? logit : -INFINITY;
            });
        each_logit(side, first, [&](float &logit, int) { peak = fmaxf(peak, logit); });
        peak = lanes_max<4>(peak);
        const float shift = peak == -INFINITY ? 0 : peak;
        const float decay = fast_exp2((largest[side] - shift) * LOG2_E);

        largest[side] = peak;
        total[side] *= decay;
        each_logit(side, first, [&](float &logit, int) {
            logit = fast_exp2((logit - shift) * LOG2_E);
            total[side] += logit;
        });
#pragma unroll
        for (int i = 0; i < DEPTH / 4; i++)
            sums[i / 2][2 * side + i % 2] *= decay;
    }

    static __device__ __noinline__ float capped(float logit, float cap)
    {
        return cap * tanhf(logit / cap);
    }

    /* A hidden key's value may be NaN, which a weight of 0 would pass on. So such a value becomes
     * zeros, and is marked in its row's padding; a query that does see it gets NaN from its total.
     */
    __device__ void screen_values(int first)
    {
        if (threadIdx.x < KEYS) {
            T *row = values[threadIdx.x];
            float probe = 0, some[PACK];

            for (int column = 0; column < DEPTH; column += PACK) {
                load_pack<T>(row, column, some);
#pragma unroll
                for (int i = 0; i < PACK; i++)
                    probe = fmaf(some[i], 0, probe);
            }
            for (int column = 0; probe != 0 && column < DEPTH; column++)
                row[column] = (T)0.0F;
            *(float *)&row[DEPTH] = probe;
        }
        __syncthreads();
#pragma unroll
        for (int side = 0; side < 2 && warp_row < rows.count; side++)
            each_logit(side, first, [&](float &weight, int key) {
                total[side] += weight != 0 ? *(const float *)&values[key - first][DEPTH] : 0;
            });
    }

    /* In half precision the weights are rounded, and with `keeps_rest` what that lost stays. */
    __device__ void accumulate(bool keeps_rest)
    {
        if constexpr (std::is_same_v<T, float>) {
            /* A lane has the weights of two neighbouring keys, so the values go in that order. */
#pragma unroll
            for (int k = 0; k < KEYS / 8; k++) {
                const uint32_t weights[] = {
                    __float_as_uint(scores[k][0]), __float_as_uint(scores[k][2]),
                    __float_as_uint(scores[k][1]), __float_as_uint(scores[k][3])};
                const T *column = &values[k * 8 + lane % 4 * 2][lane / 4];

#pragma unroll
                for (int n = 0; n < DEPTH / 8; n++)
                    multiply_add<T>(a.keeps_float32, sums[n], weights,
                                    __float_as_uint(column[n * 8]),
                                    __float_as_uint(column[n * 8 + STRIDE]));
            }
        } else {
#pragma unroll
            for (int k = 0; k < KEYS / 16; k++) {
                uint32_t weights[4], right[4];

#pragma unroll
                for (int i = 0; i < 4; i++)
                    weights[i] = take_pair<T>(scores[2 * k + i / 2][i % 2 * 2],
                                              scores[2 * k + i / 2][i % 2 * 2 + 1], keeps_rest);
#pragma unroll
                for (int n = 0; n < DEPTH / 16; n++) {
                    load_matrices<true>(&values[k * 16 + lane % 16][n * 16 + lane / 16 * 8], right);
                    multiply_add<T>(sums[2 * n], weights, right[0], right[1]);
                    multiply_add<T>(sums[2 * n + 1], weights, right[2], right[3]);
                }
            }
        }
    }

    /* By way of the warp's own queries in shared memory, so that it writes whole lines. */
    __device__ void store()
    {
        T *output = (T *)a.output.data;

#pragma unroll
        for (int side = 0; side < 2; side++) {
            const float factor = rows.factor(lanes_sum<4>(total[side]));

#pragma unroll
            for (int n = 0; n < DEPTH / 8; n++) {
                const float pair[] = {factor == 0 ? 0 : sums[n][2 * side] * factor,
                                      factor == 0 ? 0 : sums[n][2 * side + 1] * factor};

                store_pack<T>(queries[row_of(side)], n * 8 + lane % 4 * 2, pair);
            }
        }
        __syncwarp();
#pragma unroll 4
        for (int i = lane; i < WARP_ROWS * DEPTH / PACK; i += GPU_WARP) {
            const int row = warp_row + i / (DEPTH / PACK), column = i % (DEPTH / PACK) * PACK;

            if (row >= rows.count || column >= a.value_depth)
                continue;
            T *place = output + rows.offset(a.output, row) + column;

            if (a.output.packed)
                *(uint4 *)place = *(const uint4 *)&queries[row][column];
            for (int j = 0; !a.output.packed && j < min(PACK, a.value_depth - column); j++)
                place[j] = queries[row][column + j];
        }
    }

    __device__ float *part_of(int split, int row) const
    {
        const int64_t height = min(a.queries * a.group, (int)ATTENTION_BLOCK_ROWS);

        return a.parts + (((int64_t)rows.set * a.splits + split) * height + row) * PART_STRIDE;
    }

    __device__ void store_part()
    {
#pragma unroll
        for (int side = 0; side < 2; side++) {
            const float figures[] = {largest[side], lanes_sum<4>(total[side])};
            float *part = part_of(rows.split, row_of(side));

            if (row_of(side) >= rows.count)
                continue;
#pragma unroll
            for (int n = 0; n < DEPTH / 8; n++)
                store_pack<float, 2>(part, n * 8 + lane % 4 * 2,
                                     {sums[n][2 * side], sums[n][2 * side + 1]});
            if (lane % 4 == 0)
                store_pack<float>(part, DEPTH, figures);
        }
    }

    /* Whether every other split has stored its part. */
    __device__ bool is_last_of(int splits) const
    {
        unsigned *rank = (unsigned *)keys;

        __threadfence();
        __syncthreads();
        if (threadIdx.x == 0) {
            *rank = atomicAdd(&a.finished[rows.set], 1U) + 1;
            if (*rank == splits)
                a.finished[rows.set] = 0;
            __threadfence();
        }
        __syncthreads();
        return *rank == splits;
    }

    /* In the order of the splits, so the bits do not depend on which block does it. */
    __device__ void add_parts(int splits) const
    {
        for (int i = threadIdx.x; i < rows.count * a.value_depth; i += GPU_BLOCK) {
            const int row = i / a.value_depth, column = i % a.value_depth;
            float peak = -INFINITY, weights = 0, sum = 0;

#pragma unroll 8
            for (int split = 0; split < splits; split++) {
                const float *part = part_of(split, row);
                const float own_peak = __ldcg(part + DEPTH), higher = fmaxf(peak, own_peak);
                const float shift = higher == -INFINITY ? 0 : higher;
                const float decay = fast_exp2((peak - shift) * LOG2_E),
                            own = fast_exp2((own_peak - shift) * LOG2_E);

                weights = weights * decay + __ldcg(part + DEPTH + 1) * own;
                sum = sum * decay + __ldcg(part + column) * own;
                peak = higher;
            }
            const float factor = rows.factor(weights);

            ((T *)a.output.data)[rows.offset(a.output, row) + column] =
                (T)(factor == 0 ? 0 : sum * factor);
        }
    }

    __device__ void run()
    {
        const int start = rows.first_key(0) / KEYS * KEYS, end = rows.end_key(rows.count - 1);
        const int splits = max(min((end - start + KEYS - 1) / KEYS, a.splits), 1);
        const int step = splits * KEYS;
        const bool has_rows = warp_row < rows.count;
        int first = start + rows.split * KEYS;

        if (rows.split >= splits)
            return;
        stage<ATTENTION_BLOCK_ROWS>(queries, a.query, rows.count, a.depth,
                                    [&](int row) { return rows.offset(a.query, row); });
        stage_tokens(keys, a.keys, a.depth, first, end);
        for (; first < end; first += step) {
            stage_tokens(values, a.values, a.value_depth, first, end);
            await_copies<1>();
            __syncthreads();
            if (has_rows) {
                score();
                weigh(0, first);
                weigh(1, first);
            }
            await_copies<0>();
            __syncthreads();
            stage_tokens(keys, a.keys, a.depth, first + step, end);
            if (a.is_standard && (a.mask.data || first < rows.first_key(rows.count - 1) ||
                                  min(first + KEYS, end) > rows.end_key(0)))
                screen_values(first);
            if (has_rows && sizeof(T) < sizeof(float) && a.keeps_float32)
                accumulate(true);
            if (has_rows)
                accumulate(false);
            __syncthreads();
        }
        /* With no key to see, the queries are still on their way to where the result goes. */
        if (start >= end) {
            await_copies<0>();
            __syncthreads();
        }
        if (splits == 1)
            return store();
        store_part();
        if (is_last_of(splits))
            add_parts(splits);
    }
};

#define ATTENTION_KERNEL(depth, suffix, T, blocks)                    \
    KERNEL(attention_##depth##_##suffix, attention_arguments, blocks) \
    {                                                                 \
        attention_block<T, depth>{a}.run();                           \
    }

#define ATTENTION_KERNELS(depth, blocks)         \
    ATTENTION_KERNEL(depth, f32, float, blocks)  \
    ATTENTION_KERNEL(depth, f16, __half, blocks) \
    ATTENTION_KERNEL(depth, bf16, __nv_bfloat16, blocks)

ATTENTION_KERNELS(32, 3)
ATTENTION_KERNELS(64, 3)
ATTENTION_KERNELS(128, 2)
ATTENTION_KERNELS(256, 1)
