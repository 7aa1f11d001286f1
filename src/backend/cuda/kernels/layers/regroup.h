/* The arguments of the kernel that goes before and after Einsum's and Gemm's products. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_REGROUP_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_REGROUP_H

#include "backend/cuda/kernels/arguments.h"

/* Operand 0 of `kept` = alpha * its operand 1, summed over `summed`, + beta * its operand 2 if that
 * has an address. Of `summed`, only operand 0's strides count. `lanes` threads share a sum: 1, or
 * GPU_WARP. */
struct regroup_arguments {
    struct gpu_walk kept, summed;
    float alpha, beta;
    int lanes;
};

#endif
