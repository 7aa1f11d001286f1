/* What the kernels' arguments share. This header, and each family's, is both C and CUDA C++.
 *
 * A family lists its kernels in a macro. Those for a type come in the order float32, float16,
 * bfloat16. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARGUMENTS_H
#define FRL_BACKEND_CUDA_KERNELS_ARGUMENTS_H

#include <ferrule/tensor.h>

#include "ops/fused/scalar_function.h"

enum {
    GPU_RANK = 8,
    GPU_OPERANDS = 8,
    GPU_INSTRUCTIONS = 16,
    GPU_BLOCK = 128, /* threads, in every kernel */
    GPU_WARP = 32,
    GPU_PACK = 8, /* elements that a thread loads at once where sizes and addresses allow */
};

/* A struct walk with its operands. Operand 0 is the output. */
struct gpu_walk {
    int64_t count;
    int rank;
    int operand_count;
    int64_t dims[GPU_RANK];
    int64_t strides[GPU_OPERANDS][GPU_RANK];
    void *data[GPU_OPERANDS];
    frl_dtype dtypes[GPU_OPERANDS];
};

/* Bad data that a kernel has met, in page-locked host memory. Only the first thread writes it. */
struct kernel_fault {
    int raised;
    frl_status (*describe)(const int64_t *figures); /* on the host, once the run has ended */
    int64_t figures[3];
};

/* What a kernel needs in order to raise one. */
struct fault_report {
    struct kernel_fault *fault;
    frl_status (*describe)(const int64_t *figures);
};

#endif
