/* The kernels that fold lines: reductions, and the norms that then go over the line again. A thread
 * has a state for each element of its pack. The order of merges depends on the arguments alone. */
#pragma once

#include "backend/cuda/kernels/arrays/fold_states.cuh"

/* Packs that a thread loads before it uses one, so that it has several loads under way. */
constexpr int FOLD_BATCH = 4;

__device__ __noinline__ int64_t offset_in_nest(const gpu_nest &nest, int operand, int64_t index)
{
    int64_t offset = 0;

#pragma unroll 1
    for (int axis = nest.rank - 1; axis >= 0; axis--)
        offset += split_off(index, nest.dims[axis]) * nest.strides[operand][axis];
    return offset;
}

template <fold_code CODE, typename T, int N> struct folder {
    /* Packs are of the floats up to float32. */
    using loaded = std::conditional_t<N == 1, T, float>;
    using state = fold_state<T>;

    const fold_arguments &a;
    int lane;
    bool active;
    int lines; /* that this thread has a share of: N or 1 */
    int64_t first_line, part, begin, end;
    int64_t bases[FOLD_ARRAYS];
    T origins[N] = {};
    state states[N];

    __device__ explicit folder(const fold_arguments &arguments) : a(arguments), part(blockIdx.x)
    {
        const int across = GPU_BLOCK / a.lanes;
        const int64_t entry = split_off(part, a.tiles) * across +
                              (a.side_by_side ? threadIdx.x % across : threadIdx.x / a.lanes);

        lane = a.side_by_side ? threadIdx.x / across : threadIdx.x % a.lanes;
        active = entry < a.kept.count;
        lines = a.side_by_side ? N : 1;
        first_line = entry * lines;
        begin = part * a.part_length + lane;
        end = active ? min((part + 1) * a.part_length, a.reduced.count) : 0;
        locate(a.kept, active ? entry : 0, bases);
#pragma unroll
        for (int i = 0; i < N; i++) {
            states[i] = empty_state<CODE, T>();
            if (CODE == FOLD_MOMENTS)
                origins[i] = load_as<T>(a.operands, FOLD_INPUT, bases[0] + (i < lines ? i : 0));
        }
    }

    __device__ int64_t position(int64_t at, int i) const
    {
        return a.side_by_side ? at : at * N + i;
    }

    __device__ __forceinline__ int64_t offset_of_pack(int operand, int64_t at) const
    {
        const int64_t *strides = a.reduced.strides[operand];
        const uint32_t row = (uint64_t)(uint32_t)at * a.columns.factor >> a.columns.shift;
        const uint32_t column = (uint32_t)at - row * a.columns.value;

        return bases[operand] + (a.columns.value ? row * strides[0] + column * strides[1]
                                                 : offset_in_nest(a.reduced, operand, at));
    }

    /* `Stored` is void for any type. */
    template <typename Stored>
    __device__ __forceinline__ void load_batch(const int64_t (&offsets)[FOLD_BATCH],
                                               loaded (&values)[FOLD_BATCH][N]) const
    {
        const void *data = a.operands.data[FOLD_INPUT];

#pragma unroll
        for (int b = 0; b < FOLD_BATCH; b++) {
            if constexpr (std::is_void_v<Stored> || std::is_integral_v<T>)
                values[b][0] = (loaded)load_as<T>(a.operands, FOLD_INPUT, offsets[b]);
            else if constexpr (N == 1)
                values[b][0] = (float)((const Stored *)data)[offsets[b]];
            else
                load_pack<Stored>(data, offsets[b], values[b]);
        }
    }

    /* Calls visit(at, values) for each of this thread's packs. A batch that would pass the end
     * loads the last pack again. */
    template <typename Visit> __device__ __forceinline__ void for_each_pack(Visit visit) const
    {
        const frl_dtype dtype = a.operands.dtypes[FOLD_INPUT];

#pragma unroll 1
        for (int64_t first = begin; first < end; first += FOLD_BATCH * a.lanes) {
            int64_t offsets[FOLD_BATCH];
            loaded values[FOLD_BATCH][N];

#pragma unroll
            for (int b = 0; b < FOLD_BATCH; b++)
                offsets[b] = offset_of_pack(FOLD_INPUT, min(first + b * a.lanes, end - 1));
            if (std::is_integral_v<T>)
                load_batch<void>(offsets, values);
            else if (dtype == FRL_FLOAT32)
                load_batch<float>(offsets, values);
            else if (dtype == FRL_FLOAT16)
                load_batch<__half>(offsets, values);
            else if (N > 1)
                load_batch<__nv_bfloat16>(offsets, values);
            else
                load_batch<void>(offsets, values);
#pragma unroll
            for (int b = 0; b < FOLD_BATCH; b++) {
                if (first + b * a.lanes < end)
                    visit(first + b * a.lanes, values[b]);
            }
        }
    }

    __device__ __forceinline__ void fold_elements()
    {
        for_each_pack([&](int64_t at, const loaded(&values)[N]) {
#pragma unroll
            for (int i = 0; i < N; i++)
                states[i] = merged<CODE>(
                    states[i], state_of<CODE, T>(a.rule, values[i], position(at, i), origins[i]));
        });
#pragma unroll
        for (int i = 1; i < N; i++) {
            if (!a.side_by_side)
                states[0] = merged<CODE>(states[0], states[i]);
        }
    }

    __device__ __forceinline__ void fold_parts()
    {
        const state *parts = (const state *)a.operands.data[FOLD_STATES_IN];

#pragma unroll 1
        for (int64_t at = lane; active && at < a.states_in; at += a.lanes) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                if (i < lines)
                    states[i] = merged<CODE>(states[i], parts[(first_line + i) * a.states_in + at]);
            }
        }
    }

    /* The whole block comes here. Every lane ends with the same bits. */
    __device__ __forceinline__ state merged_over_lanes(state own, state *mail) const
    {
        const int nearest = a.side_by_side ? GPU_BLOCK / a.lanes : 1;

#pragma unroll 1
        for (int distance = nearest; distance < nearest * a.lanes; distance *= 2) {
            state other;

            if (distance < GPU_WARP) {
                other = {__shfl_xor_sync(ALL_LANES, own.first, distance),
                         __shfl_xor_sync(ALL_LANES, own.second, distance)};
            } else {
                mail[threadIdx.x] = own;
                __syncthreads();
                other = mail[threadIdx.x ^ distance];
                __syncthreads();
            }
            const bool is_later = threadIdx.x & distance;

            own = merged<CODE>(is_later ? other : own, is_later ? own : other);
        }
        return own;
    }

    __device__ int64_t offset_of_line(int operand, int i) const
    {
        return bases[operand] + i * a.packing.steps[operand];
    }

    __device__ __forceinline__ void store_lines() const
    {
#pragma unroll
        for (int i = 0; i < N; i++) {
            if (i >= lines)
                continue;
            if (a.rule.ending == END_STATE)
                ((state *)a.operands.data[FOLD_STATES_OUT])[(first_line + i) * a.parts + part] =
                    states[i];
            else
                store_result(a, states[i], offset_of_line(FOLD_OUTPUT, i));
        }
    }

    /* A pack of them is whole, or else one element repeated. */
    __device__ __forceinline__ void load_factors(int operand, int64_t offset,
                                                 loaded (&out)[N]) const
    {
        const frl_dtype dtype = a.operands.dtypes[operand];
        const void *data = a.operands.data[operand];

        if constexpr (N == 1) {
            out[0] = load_as<T>(a.operands, operand, offset);
        } else if (a.packing.whole >> operand & 1) {
            raw_pack<N> factors = {};

            factors.load_floats(dtype, data, offset);
            factors.unpack_floats(dtype, out);
        } else {
            const float repeated = load_float(dtype, data, offset);

#pragma unroll
            for (int i = 0; i < N; i++)
                out[i] = repeated;
        }
    }

    __device__ __forceinline__ void write_pack(int64_t at, const loaded (&values)[N]) const
    {
        const int64_t place = offset_of_pack(FOLD_OUTPUT, at);
        loaded results[N], factors[N];

#pragma unroll
        for (int i = 0; i < N; i++)
            results[i] = (loaded)swept<CODE, T>(a.rule, states[i], values[i], position(at, i));
#pragma unroll
        for (int operand = FOLD_SCALE; operand <= FOLD_BIAS; operand++) {
            if (CODE != FOLD_MOMENTS || !a.operands.data[operand])
                continue;
            load_factors(operand, offset_of_pack(operand, at), factors);
#pragma unroll
            for (int i = 0; i < N; i++)
                results[i] =
                    operand == FOLD_SCALE ? results[i] * factors[i] : results[i] + factors[i];
        }
        if constexpr (N > 1)
            store_floats(a.operands.dtypes[FOLD_OUTPUT], a.operands.data[FOLD_OUTPUT], place,
                         results);
        else
            store_as(a.operands, FOLD_OUTPUT, place, results[0]);
    }

    __device__ __forceinline__ void sweep()
    {
#pragma unroll
        for (int i = 0; i < N; i++) {
            states[i] = i < lines ? sweep_terms<CODE>(a, states[i], origins[i]) : states[0];
            if (CODE != FOLD_MOMENTS || i >= lines || begin != 0)
                continue;
            if (a.operands.data[FOLD_STATISTIC])
                store_as(a.operands, FOLD_STATISTIC, offset_of_line(FOLD_STATISTIC, i),
                         states[i].first);
            if (a.operands.data[FOLD_SECOND_STATISTIC])
                store_as(a.operands, FOLD_SECOND_STATISTIC,
                         offset_of_line(FOLD_SECOND_STATISTIC, i), states[i].second);
        }
        for_each_pack([&](int64_t at, const loaded(&values)[N]) { write_pack(at, values); });
    }

    __device__ __forceinline__ void run(state *mail)
    {
        constexpr bool can_sweep = !std::is_integral_v<T> && CODE != FOLD_SUM &&
                                   CODE != FOLD_PRODUCT && CODE != FOLD_RANGE;

        if (a.states_in)
            fold_parts();
        else
            fold_elements();
#pragma unroll
        for (int i = 0; i < N; i++) {
            if (i < lines)
                states[i] = merged_over_lanes(states[i], mail);
        }
        if (active && a.rule.ending < END_FIRST_SWEEP && lane == 0)
            store_lines();
        if constexpr (can_sweep) {
            if (active && a.rule.ending >= END_FIRST_SWEEP)
                sweep();
        }
    }
};

/* Runs the one of CODES that the arguments name. */
template <typename T, int N, fold_code... CODES>
__device__ __forceinline__ void run_fold(const fold_arguments &a)
{
    __shared__ fold_state<T> mail[GPU_BLOCK];

    ((a.rule.code == CODES ? folder<CODES, T, N>(a).run(mail) : void()), ...);
}

#define FOLD_KERNEL(name, T, N, ...)    \
    KERNEL(name, fold_arguments)        \
    {                                   \
        run_fold<T, N, __VA_ARGS__>(a); \
    }
#define SUMS FOLD_SUM, FOLD_MAGNITUDES, FOLD_SQUARES
#define COMPARISONS FOLD_EXTREME, FOLD_EXPONENTIALS, FOLD_RANGE

FOLD_KERNEL(fold_f32x4, float, 4, COMPARISONS)
FOLD_KERNEL(fold_f32x1, float, 1, COMPARISONS)
FOLD_KERNEL(fold_f64x4, double, 4, SUMS)
FOLD_KERNEL(fold_f64x1, double, 1, SUMS, FOLD_PRODUCT, COMPARISONS)
FOLD_KERNEL(fold_i64x1, int64_t, 1, SUMS, FOLD_PRODUCT, FOLD_EXTREME)
FOLD_KERNEL(moments_x4, double, 4, FOLD_MOMENTS)
FOLD_KERNEL(moments_x2, double, 2, FOLD_MOMENTS)
FOLD_KERNEL(moments_x1, double, 1, FOLD_MOMENTS)

#undef SUMS
#undef COMPARISONS

KERNEL(lrn, lrn_arguments)
{
    int64_t offsets[3];
    float squares = 0;

    if (thread_index() >= a.nest.count)
        return;
    locate(a.nest, thread_index(), offsets);
    const int64_t last = min(a.after, a.channels - 1 - offsets[2]);

    for (int64_t neighbor = -min(a.before, offsets[2]); neighbor <= last; neighbor++) {
        float value = load_as<float>(a.operands, 1, offsets[1] + neighbor * a.channel_stride);

        squares += value * value;
    }
    const float base = a.bias + a.gain * squares;
    const float divisor = a.beta == 0.75F ? sqrtf(base * sqrtf(base)) : powf(base, a.beta);

    store_as(a.operands, 0, offsets[0], load_as<float>(a.operands, 1, offsets[1]) / divisor);
}
