/* The arguments of the kernel that resizes. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_RESIZE_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_RESIZE_H

#include "backend/cuda/kernels/arguments.h"

enum {
    GPU_RESIZED_AXES = 3
};

struct resize_tap {
    int64_t offset;
    float weight;
    bool outside; /* the crop's input */
};

/* Operand 1 has no stride along the resampled axes; the taps give its offsets there. */
struct resize_arguments {
    struct gpu_walk walk;
    const struct resize_tap *taps[GPU_RESIZED_AXES];
    int tap_counts[GPU_RESIZED_AXES];
    int axes[GPU_RESIZED_AXES];
    float extrapolation;
    int moved_bytes; /* if not 0, each output is a copy of its one tap's element, of this size */
};

#endif
