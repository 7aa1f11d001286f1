/* Kernels that copy between layouts, and between the types that a float is stored in. */
#pragma once

#include "backend/cuda/kernels/arrays/copy.h"
#include "backend/cuda/kernels/arrays/elements.cuh"

template <int N>
__device__ inline void convert_pack(frl_dtype to_dtype, void *to, frl_dtype from_dtype,
                                    const void *from, const int64_t (&offsets)[2])
{
    raw_pack<N> loaded = {};
    float values[N];

    loaded.load_floats(from_dtype, from, offsets[1]);
    loaded.unpack_floats(from_dtype, values);
    store_floats(to_dtype, to, offsets[0], values);
}

__device__ inline void copy_unit(const gpu_operands &operands, void *to, int source,
                                 const copy_piece &piece, int64_t index)
{
    const frl_dtype to_dtype = operands.dtypes[0], from_dtype = operands.dtypes[source];
    const void *from = operands.data[source];
    int64_t offsets[2];

    if (index >= piece.count)
        return;
    locate(piece, index, offsets);
    if (to_dtype == from_dtype)
        move_bytes(piece.size, to, offsets[0], from, offsets[1]);
    else if (piece.size == 8)
        convert_pack<8>(to_dtype, to, from_dtype, from, offsets);
    else if (piece.size == 4)
        convert_pack<4>(to_dtype, to, from_dtype, from, offsets);
    else
        store_float(to_dtype, to, offsets[0], load_float(from_dtype, from, offsets[1]));
}

KERNEL(copy, piece_arguments)
{
    copy_unit(a.operands, a.operands.data[0], 1, a.piece, thread_index());
}

KERNEL(copy_pieces, pieces_arguments)
{
    int64_t first_block = 0;
    int own = 0;

    while (blockIdx.x >= a.end_blocks[own])
        first_block = a.end_blocks[own++];
    copy_unit(a.operands, (char *)a.operands.data[0] + a.byte_offsets[own], own + 1, a.pieces[own],
              thread_index() - first_block * GPU_BLOCK);
}

/* The padding puts a column's words in different banks. */
using transposed_tile = uint32_t[TILE_ROWS][TILE_COLUMNS + 1];

struct tile_place {
    int64_t offsets[2];
    int rows, columns; /* that lie inside the matrix */
};

template <typename T>
__device__ inline void read_tile(const transpose_arguments &a, const tile_place &place,
                                 transposed_tile &tile)
{
    constexpr int WARPS = GPU_BLOCK / GPU_WARP;
    const int column = threadIdx.x % GPU_WARP, first = threadIdx.x / GPU_WARP;
    const T *from =
        (const T *)a.operands.data[1] + place.offsets[1] + first * a.row_stride + column;
    const int rows = column < place.columns ? place.rows : 0;
    uint32_t words[TILE_ROWS / WARPS];

#pragma unroll
    for (int i = 0; i < TILE_ROWS / WARPS; i++)
        words[i] = first + i * WARPS < rows ? from[i * WARPS * a.row_stride] : 0;
#pragma unroll
    for (int i = 0; i < TILE_ROWS / WARPS; i++)
        tile[first + i * WARPS][column] = words[i];
}

template <typename T, typename Convert>
__device__ inline void write_tile(const transpose_arguments &a, const tile_place &place,
                                  const transposed_tile &tile, Convert convert)
{
    constexpr int STEP = GPU_BLOCK / TILE_ROWS;
    const int row = threadIdx.x % TILE_ROWS, first = threadIdx.x / TILE_ROWS;
    T *to = (T *)a.operands.data[0] + place.offsets[0] + first * a.column_stride + row;
    const int columns = row < place.rows ? place.columns : 0;

#pragma unroll
    for (int i = 0; i < TILE_COLUMNS; i += STEP) {
        if (first + i < columns)
            to[i * a.column_stride] = (T)convert(tile[row][first + i]);
    }
}

KERNEL(transpose, transpose_arguments)
{
    __shared__ transposed_tile tile;
    const frl_dtype to = a.operands.dtypes[0], from = a.operands.dtypes[1];
    const auto as_is = [](uint32_t word) { return word; };
    const auto as_float = [from](uint32_t word) {
        return from == FRL_FLOAT16 ? (float)__ushort_as_half((uint16_t)word)
                                   : __uint_as_float(from == FRL_BFLOAT16 ? word << 16 : word);
    };
    int64_t rest = blockIdx.x;
    int64_t columns = a.columns - split_off(rest, a.tiles.dims[a.tiles.rank - 1]) * TILE_COLUMNS;
    int64_t rows = a.rows - split_off(rest, a.tiles.dims[a.tiles.rank - 2]) * TILE_ROWS;
    tile_place place = {{},
                        rows < TILE_ROWS ? (int)rows : TILE_ROWS,
                        columns < TILE_COLUMNS ? (int)columns : TILE_COLUMNS};

    locate(a.tiles, blockIdx.x, place.offsets);
    if (a.tiles.size == 4)
        read_tile<uint32_t>(a, place, tile);
    else if (a.tiles.size == 2)
        read_tile<uint16_t>(a, place, tile);
    else
        read_tile<uint8_t>(a, place, tile);
    __syncthreads();
    if (to == from && a.tiles.size == 4)
        write_tile<uint32_t>(a, place, tile, as_is);
    else if (to == from && a.tiles.size == 2)
        write_tile<uint16_t>(a, place, tile, as_is);
    else if (to == from)
        write_tile<uint8_t>(a, place, tile, as_is);
    else if (to == FRL_FLOAT32)
        write_tile<float>(a, place, tile, as_float);
    else if (to == FRL_FLOAT16)
        write_tile<__half>(a, place, tile, as_float);
    else
        write_tile<__nv_bfloat16>(a, place, tile, as_float);
}
