/* The arguments of the kernels that copy. Operand 0 is the destination. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARRAYS_COPY_H
#define FRL_BACKEND_CUDA_KERNELS_ARRAYS_COPY_H

#include "backend/cuda/kernels/arrays/operands.h"

/* For gpu_copy, which moves `size` bytes an element, or converts between floats if the types
 * differ. */
struct copy_arguments {
    struct gpu_walk walk;
    int size;
};

/* A thread moves a unit of `size` bytes, in which the strides count. If the types differ it
 * converts `size` floats, and the strides count elements. */
struct copy_piece {
    int64_t count;
    int rank;
    int size;
    int64_t dims[GPU_RANK];
    int64_t strides[2][GPU_RANK];
};

struct piece_arguments {
    struct gpu_operands operands;
    struct copy_piece piece;
};

enum {
    GPU_PIECES = GPU_LAUNCH_OPERANDS - 1
};

/* Piece i comes from operand i + 1, and has the blocks up to its end. */
struct pieces_arguments {
    struct gpu_operands operands;
    int64_t end_blocks[GPU_PIECES];
    int64_t byte_offsets[GPU_PIECES]; /* in the destination */
    struct copy_piece pieces[GPU_PIECES];
};

/* Rows are contiguous in the source, and columns in the destination. */
enum {
    TILE_ROWS = 2 * GPU_WARP,
    TILE_COLUMNS = GPU_WARP
};

/* A block moves one tile of a matrix, and `tiles` walks over them: its last two axes go down the
 * rows and along the columns. Its size, at most 4, is that of the source's elements. */
struct transpose_arguments {
    struct gpu_operands operands;
    struct copy_piece tiles;
    int64_t rows, columns;
    int64_t row_stride;    /* in the source */
    int64_t column_stride; /* in the destination */
};

#endif
