/* The arguments of the kernels that move elements by their indices or their positions. Operand 0
 * is the output. A thread moves one unit of `size` bytes, and strides count those. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARRAYS_INDEXED_H
#define FRL_BACKEND_CUDA_KERNELS_ARRAYS_INDEXED_H

#include "backend/cuda/kernels/arrays/operands.h"

enum indexed_operand {
    INDEXED_OUTPUT,
    INDEXED_SOURCE, /* a gather's data, or a scatter's updates */
    INDEXED_INDICES,
    INDEXED_TARGETS, /* int64: for each update, the slice of the output that it goes to */
    /* int32: for each slice of the output, its last update. For a reduction, int64: the updates in
     * the order of the targets, which are sorted. */
    INDEXED_ORDER,
    INDEXED_OPERANDS
};

/* The data is a row of slices of `units`. For each one that is selected, `slices` gives the number
 * of its `depth` indices, and the slice that zeros would select. */
struct indexed_arguments {
    struct gpu_operands operands;
    struct gpu_nest slices;
    int64_t units;
    int size;
    int depth;
    int64_t dims[GPU_RANK], strides[GPU_RANK]; /* for each index; in slices */
    int combine;                               /* a scatter's binary scalar_code */
    const char *op_name;                       /* on the host, for messages */
};

enum border {
    BORDER_CONSTANT,
    BORDER_REFLECT,
    BORDER_EDGE,
    BORDER_WRAP
};

struct padded_axis {
    int64_t size;         /* in the output, which is dense */
    int64_t before, kept; /* the middle, which the input has */
    int64_t stride;       /* in the input */
};

/* Operand 1 is the input. Operand 2 is the constant, if that is not `pattern`. */
struct pad_arguments {
    struct gpu_operands operands;
    struct padded_axis axes[GPU_RANK];
    int rank;
    int size;
    int64_t count;
    enum border border;
    uint64_t pattern; /* the constant, repeated */
};

/* Over [outer, inner, units], of which one of the first two is time. The indices are lengths. */
struct reverse_arguments {
    struct gpu_operands operands;
    int64_t outer, inner, units;
    int size;
    bool time_is_outer;
};

enum {
    BLOCKS_SCALES = INDEXED_INDICES + 1,
    BLOCKS_ZEROS,
    BLOCKS_OPERANDS
};

/* GatherBlockQuantized. A thread makes one element of [outer, picks, inner]. */
struct gather_blocks_arguments {
    struct gpu_operands operands;
    int64_t count, picks, length, inner;
    int rank, quantize_axis;
    int64_t dims[GPU_RANK]; /* of the table, in codes */
    int64_t scale_strides[GPU_RANK];
    int64_t block_size;
    int64_t scale_width, zero_width; /* of their last axes, in codes */
    int bits;                        /* of each code in uint8 */
};

enum random_operand {
    RANDOM_OUTPUT,
    RANDOM_CALLS,  /* a count that all runs of the node share */
    RANDOM_STREAM, /* this run's state */
    RANDOM_OPERANDS
};

/* Uniform from `first` up to `second`, or normal with those as the mean and the deviation. */
struct random_arguments {
    struct gpu_operands operands;
    int64_t count;
    uint64_t seed;
    bool normal;
    float first, second;
};

#endif
