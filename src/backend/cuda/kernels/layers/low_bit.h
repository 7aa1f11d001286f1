/* The arguments of the kernels for weights of a few bits. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_LOW_BIT_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_LOW_BIT_H

#include "backend/cuda/kernels/arguments.h"

enum {
    LOW_BIT_UNIT = 16, /* weights that a lane decodes at once: the least that a block has */
    LOW_BIT_ROWS = 4,  /* that a warp multiplies by one line of weights */
    LOW_BIT_LEVELS = 16
};

/* The arrays are as in ops/quantize/low_bit_matmul.h, and NULL if the node lacks them. */
struct low_bit_arguments {
    const void *input, *scales, *zeros, *bias;
    const uint8_t *codes;
    const int32_t *groups;
    void *output; /* [rows, n]; or the weights, decoded, as [n, k] */
    frl_dtype scale_dtype, zero_dtype;
    int64_t rows, n, k, blocks; /* blocks of a line */
    int bits, block_shift;
    bool has_levels, transposed;
    float levels[LOW_BIT_LEVELS];
    struct fault_report report;
};

#endif
