/* The arguments of the kernels for the QLinear operators that are no product. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_QLINEAR_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_QLINEAR_H

#include "backend/cuda/kernels/layers/window.h"

enum {
    QLINEAR_OPERANDS = 3
};

/* One tensor's scale and zero point. */
struct code_meaning {
    const void *scale;
    const uint8_t *zero; /* or NULL */
    frl_dtype scale_dtype;
};

/* Operand 0 is the output. All are codes of type `dtype`. */
struct qlinear_arguments {
    struct gpu_walk walk;
    struct code_meaning meanings[QLINEAR_OPERANDS];
    frl_dtype dtype;
    struct scalar_function function;
    /* For an average, of channels-last images; of the walk it has only the count and the data.
     * `lanes` threads share a sum: 1, or GPU_WARP. */
    struct gpu_window window;
    int64_t channels;
    int lanes;
    bool count_padding;
};

#endif
