/* What the arguments of this family's kernels are made of. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARRAYS_OPERANDS_H
#define FRL_BACKEND_CUDA_KERNELS_ARRAYS_OPERANDS_H

#include "backend/cuda/kernels/arguments.h"

enum {
    GPU_LAUNCH_OPERANDS = 16,
    GPU_WIDEST_ACCESS = 16 /* bytes */
};

/* The first member, named `operands`, of every kernel's arguments. */
struct gpu_operands {
    struct fault_report report;
    void *data[GPU_LAUNCH_OPERANDS]; /* NULL for one that is left out */
    frl_dtype dtypes[GPU_LAUNCH_OPERANDS];
};

/* A struct walk. Where threads take packs, its last axis counts those. */
struct gpu_nest {
    int64_t count;
    int rank;
    int64_t dims[GPU_RANK];
    int64_t strides[GPU_OPERANDS][GPU_RANK];
};

/* How the elements of a pack lie. */
struct gpu_packing {
    int64_t steps[GPU_OPERANDS];
    unsigned whole; /* a bit for each operand whose packs move in one access */
};

#endif
