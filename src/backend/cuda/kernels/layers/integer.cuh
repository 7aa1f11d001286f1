/* Products and convolutions of 8-bit codes, with exact sums. Unsigned codes and their zero points
 * are read with the top bit flipped, which takes 128 from both. Then
 *     sum (l - zl) (r - zr) = sum l r - zr sum l - zl sum r + depth zl zr,
 * all of it modulo 2^32. */
#pragma once

#include "backend/cuda/kernels/layers/integer.h"
#include "backend/cuda/kernels/layers/intrinsics.cuh"
#include "backend/cuda/kernels/layers/window.cuh"

/* One item of the batch. */
struct integer_item {
    const integer_arguments &a;
    int64_t offsets[INTEGER_ROLE_COUNT];

    __device__ integer_item(const integer_arguments &arguments, int64_t index)
        : a(arguments), offsets{}
    {
        for (int axis = a.batch_rank - 1; axis >= 0; axis--) {
            const int64_t position = split_off(index, a.batch[axis]);

#pragma unroll
            for (int role = 0; role < INTEGER_ROLE_COUNT; role++)
                offsets[role] += position * a.operands[role].batch_steps[axis];
        }
    }

    __device__ bool has(integer_role role) const
    {
        return a.operands[role].data != nullptr;
    }

    __device__ int64_t index_of(integer_role role, int64_t row, int64_t column) const
    {
        return offsets[role] + row * a.operands[role].row_step +
               column * a.operands[role].column_step;
    }

    __device__ const uint8_t *bytes(integer_role role, int64_t row, int64_t column) const
    {
        return (const uint8_t *)a.operands[role].data + index_of(role, row, column);
    }

    __device__ uint32_t flip(integer_role factor) const
    {
        return a.operands[factor].dtype == FRL_UINT8 ? 0x80 : 0;
    }

    __device__ int zero(integer_role factor, int64_t row, int64_t column) const
    {
        const integer_role role = factor == INTEGER_LEFT ? INTEGER_LEFT_ZERO : INTEGER_RIGHT_ZERO;

        return (int8_t)((has(role) ? *bytes(role, row, column) : 0) ^ flip(factor));
    }

    /* A float, or a code. */
    __device__ float number(integer_role role, int64_t row, int64_t column) const
    {
        const frl_dtype dtype = a.operands[role].dtype;

        if (dtype == FRL_UINT8 || dtype == FRL_INT8)
            return dtype == FRL_INT8 ? (float)(int8_t)*bytes(role, row, column)
                                     : (float)*bytes(role, row, column);
        return load_float(dtype, a.operands[role].data, index_of(role, row, column));
    }
};

/* NaN gives the lowest code. */
__device__ inline float saturated_code(frl_dtype dtype, float scaled, float zero)
{
    const float lowest = dtype == FRL_INT8 ? -128 : 0;

    return fminf(fmaxf(rintf(scaled) + zero, lowest), lowest + 255);
}

__device__ inline float held_as(const gpu_holding &holding, float value)
{
    return holding.dtype == FRL_FLOAT32
               ? value
               : saturated_code(holding.dtype, value / holding.scale, holding.zero);
}

/* The result as a float, or as a code. */
__device__ inline float scale_sum(const integer_item &item, int64_t row, int64_t column, float sum)
{
    const integer_arguments &a = item.a;
    const auto number = [&](integer_role role) { return item.number(role, row, column); };
    const float scale = a.alpha * number(INTEGER_LEFT_SCALE) * number(INTEGER_RIGHT_SCALE);
    float value;

    if (item.has(INTEGER_RESULT_SCALE)) {
        value = saturated_code(a.operands[INTEGER_RESULT_ZERO].dtype,
                               sum * (scale / number(INTEGER_RESULT_SCALE)),
                               number(INTEGER_RESULT_ZERO));
    } else {
        value = sum * scale;
        if (item.has(INTEGER_BIAS) && a.operands[INTEGER_BIAS].dtype != FRL_INT32)
            value += number(INTEGER_BIAS);
        if (item.has(INTEGER_LATE_BIAS))
            value += number(INTEGER_LATE_BIAS);
        value = held_as(a.first, apply(a.first_activation, value));
    }
    if (!item.has(INTEGER_ADDEND))
        return value;
    value = (value - a.first.zero) * a.first.scale +
            (number(INTEGER_ADDEND) - a.addend.zero) * a.addend.scale;
    return held_as(a.second, apply(a.second_activation, value));
}

__device__ inline void finish_sum(const integer_item &item, int64_t row, int64_t column,
                                  uint32_t sum)
{
    const integer_operand &bias = item.a.operands[INTEGER_BIAS];
    const integer_operand &result = item.a.operands[INTEGER_RESULT];
    const int64_t at = item.index_of(INTEGER_RESULT, row, column);

    if (bias.data && bias.dtype == FRL_INT32)
        sum += ((const uint32_t *)bias.data)[item.index_of(INTEGER_BIAS, row, column)];
    if (result.dtype == FRL_INT32) {
        ((uint32_t *)result.data)[at] = sum;
        return;
    }
    const float value = scale_sum(item, row, column, (float)(int32_t)sum);

    if (result.dtype == FRL_UINT8 || result.dtype == FRL_INT8)
        ((uint8_t *)result.data)[at] = (uint8_t)(int)value;
    else
        store_float(result.dtype, result.data, at, value);
}

/* Where a line's run of contiguous codes for `tap` starts, or NULL for padding. */
template <integer_role FACTOR>
__device__ inline const uint8_t *run_of_codes(const integer_item &item, int64_t line, int64_t tap)
{
    if constexpr (FACTOR == INTEGER_RIGHT) {
        return item.bytes(FACTOR, 0, line);
    } else {
        const int64_t pixel = pixel_under(item.a.window, line, tap);

        return pixel < 0 ? nullptr : item.bytes(FACTOR, pixel, 0);
    }
}

/* The signed codes of a line from `first` on, and 0 beyond the factor. Padding is the zero point,
 * of which an image has only one. */
template <integer_role FACTOR>
__device__ inline uint4 load_chunk(const integer_item &item, int64_t line, int64_t first)
{
    const integer_arguments &a = item.a;
    const int64_t run_length = FACTOR == INTEGER_LEFT ? a.channels : a.depth;
    const uint32_t flip = item.flip(FACTOR), flips = flip * 0x01010101U;

    if (line >= (FACTOR == INTEGER_LEFT ? a.rows : a.columns) || first >= a.depth)
        return {0, 0, 0, 0};
    int64_t tap = FACTOR == INTEGER_LEFT ? first : 0;
    int64_t within = FACTOR == INTEGER_LEFT ? split_off(tap, run_length) : first;
    const uint8_t *run = run_of_codes<FACTOR>(item, line, tap);

    if (run_length % INTEGER_CHUNK == 0) {
        if (!run) {
            const uint32_t padding = (uint8_t)item.zero(FACTOR, 0, 0) * 0x01010101U;

            return {padding, padding, padding, padding};
        }
        const uint4 codes = *(const uint4 *)(run + within);

        return {codes.x ^ flips, codes.y ^ flips, codes.z ^ flips, codes.w ^ flips};
    }
    uint64_t low = 0, high = 0;

#pragma unroll 1
    for (int i = 0; i < INTEGER_CHUNK && first + i < a.depth; i++, within++) {
        if (within == run_length) {
            within = 0;
            run = run_of_codes<FACTOR>(item, line, ++tap);
        }
        const uint64_t code = (uint8_t)(run ? run[within] ^ flip : item.zero(FACTOR, 0, 0));

        low |= i < 8 ? code << 8 * (i % 8) : 0;
        high |= i < 8 ? 0 : code << 8 * (i % 8);
    }
    return {(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)};
}

__device__ inline uint32_t add_chunk_products(uint4 left, uint4 right, uint32_t sum)
{
    sum = add_byte_products(left.x, right.x, sum);
    sum = add_byte_products(left.y, right.y, sum);
    sum = add_byte_products(left.z, right.z, sum);
    return add_byte_products(left.w, right.w, sum);
}

constexpr int SLICE_CHUNKS = 8; /* of each line in shared memory at once */
constexpr int LOADED_LINES = GPU_BLOCK / SLICE_CHUNKS;
/* The block's threads as a grid over the tile. */
constexpr int THREADS_ACROSS = 16, THREADS_DOWN = GPU_BLOCK / THREADS_ACROSS;

/* A tile's lines of one factor. The spare chunk puts neighbouring lines in different banks. */
template <int TILE> struct factor_slice {
    uint4 chunks[TILE][SLICE_CHUNKS + 1];
    uint32_t line_sums[TILE];
};

/* A thread's share in bringing a factor's slices to shared memory, and in summing its lines. */
template <integer_role FACTOR, int TILE> struct slice_loader {
    static constexpr int LINES = TILE / LOADED_LINES;
    uint4 ahead[LINES];
    uint32_t sums[LINES];

    __device__ static int line(int i)
    {
        return threadIdx.x / SLICE_CHUNKS + i * LOADED_LINES;
    }

    __device__ void fetch(const integer_item &item, int64_t first_line, int64_t depth)
    {
#pragma unroll
        for (int i = 0; i < LINES; i++)
            ahead[i] = load_chunk<FACTOR>(item, first_line + line(i),
                                          depth + threadIdx.x % SLICE_CHUNKS * INTEGER_CHUNK);
    }

    __device__ void publish(factor_slice<TILE> &slice)
    {
        const uint32_t ones = 0x01010101;

#pragma unroll
        for (int i = 0; i < LINES; i++) {
            slice.chunks[line(i)][threadIdx.x % SLICE_CHUNKS] = ahead[i];
            sums[i] = add_chunk_products(ahead[i], {ones, ones, ones, ones}, sums[i]);
        }
    }

    __device__ void publish_sums(factor_slice<TILE> &slice)
    {
#pragma unroll
        for (int i = 0; i < LINES; i++) {
#pragma unroll
            for (int distance = SLICE_CHUNKS / 2; distance > 0; distance /= 2)
                sums[i] += __shfl_xor_sync(ALL_LANES, sums[i], distance);
            if (threadIdx.x % SLICE_CHUNKS == 0)
                slice.line_sums[line(i)] = sums[i];
        }
    }
};

template <int TILE>
__device__ inline void multiply_slices(const factor_slice<TILE> &left,
                                       const factor_slice<TILE> &right,
                                       uint32_t (&sums)[TILE / THREADS_DOWN][TILE / THREADS_ACROSS])
{
#pragma unroll 2
    for (int chunk = 0; chunk < SLICE_CHUNKS; chunk++) {
        uint4 columns[TILE / THREADS_ACROSS];

#pragma unroll
        for (int j = 0; j < TILE / THREADS_ACROSS; j++)
            columns[j] = right.chunks[threadIdx.x % THREADS_ACROSS + j * THREADS_ACROSS][chunk];
#pragma unroll
        for (int i = 0; i < TILE / THREADS_DOWN; i++) {
            const uint4 row = left.chunks[threadIdx.x / THREADS_ACROSS + i * THREADS_DOWN][chunk];

#pragma unroll
            for (int j = 0; j < TILE / THREADS_ACROSS; j++)
                sums[i][j] = add_chunk_products(row, columns[j], sums[i][j]);
        }
    }
}

/* A block makes a square tile of one item. */
template <int TILE> __device__ inline void integer_tile(const integer_arguments &a)
{
    __shared__ factor_slice<TILE> left, right;
    __shared__ uint32_t products[TILE][TILE];
    int64_t index = blockIdx.x;
    const int64_t first_column = split_off(index, (a.columns + TILE - 1) / TILE) * TILE;
    const int64_t first_row = split_off(index, (a.rows + TILE - 1) / TILE) * TILE;
    const integer_item item(a, index);
    slice_loader<INTEGER_LEFT, TILE> left_loader = {};
    slice_loader<INTEGER_RIGHT, TILE> right_loader = {};
    uint32_t sums[TILE / THREADS_DOWN][TILE / THREADS_ACROSS] = {};

    /* Each round fetches a slice while it multiplies the one before. */
    for (int64_t depth = 0;; depth += SLICE_CHUNKS * INTEGER_CHUNK) {
        left_loader.fetch(item, first_row, depth);
        right_loader.fetch(item, first_column, depth);
        if (depth > 0)
            multiply_slices(left, right, sums);
        if (depth >= a.depth)
            break;
        __syncthreads();
        left_loader.publish(left);
        right_loader.publish(right);
        __syncthreads();
    }
    left_loader.publish_sums(left);
    right_loader.publish_sums(right);
#pragma unroll
    for (int i = 0; i < TILE / THREADS_DOWN; i++) {
#pragma unroll
        for (int j = 0; j < TILE / THREADS_ACROSS; j++)
            products[threadIdx.x / THREADS_ACROSS + i * THREADS_DOWN]
                    [threadIdx.x % THREADS_ACROSS + j * THREADS_ACROSS] = sums[i][j];
    }
    __syncthreads();
    const int j = threadIdx.x % TILE;
    const int64_t column = first_column + j;

#pragma unroll 1
    for (int i = threadIdx.x / TILE; i < TILE && first_row + i < a.rows && column < a.columns;
         i += GPU_BLOCK / TILE) {
        const uint32_t left_zero = item.zero(INTEGER_LEFT, first_row + i, column);
        const uint32_t right_zero = item.zero(INTEGER_RIGHT, first_row + i, column);

        finish_sum(item, first_row + i, column,
                   products[i][j] - right_zero * left.line_sums[i] -
                       left_zero * (right.line_sums[j] - (uint32_t)a.depth * right_zero));
    }
}

KERNEL(integer_product_32, integer_arguments)
{
    integer_tile<32>(a);
}

KERNEL(integer_product_64, integer_arguments)
{
    integer_tile<64>(a);
}

/* A convolution whose groups have few filters. A thread makes one filter of one pixel. */
KERNEL(integer_direct, integer_arguments)
{
    int64_t row = thread_index();
    const int64_t column = split_off(row, a.columns);
    const integer_item item(a, split_off(row, a.batch[0]));
    int64_t image = row;
    int place[GPU_SPATIAL];
    uint32_t sum = 0;

    if (row >= a.rows)
        return;
    const int left_zero = item.zero(INTEGER_LEFT, row, column);
    const int right_zero = item.zero(INTEGER_RIGHT, row, column);

    split_pixel(a.window, image, place);
    for_each_tap<false>(a.window, image, place, [&](int64_t pixel, int64_t tap) {
        const uint8_t *left = item.bytes(INTEGER_LEFT, pixel, 0);
        const uint8_t *right = item.bytes(INTEGER_RIGHT, 0, column) + tap * a.channels;

        for (int64_t i = 0; i < a.channels; i++)
            sum += ((int8_t)(left[i] ^ item.flip(INTEGER_LEFT)) - left_zero) *
                   ((int8_t)(right[i] ^ item.flip(INTEGER_RIGHT)) - right_zero);
    });
    finish_sum(item, row, column, sum);
}
