/* The arguments of the kernel for DFT and STFT. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_FOURIER_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_FOURIER_H

#include "backend/cuda/kernels/arguments.h"

struct gpu_phasor {
    double real, imaginary;
};

/* One of Stockham's passes over every line, with the sizes of struct fourier_lines. The first has
 * no `source` and reads the input; the last has no `target` and writes the output. */
struct fourier_arguments {
    const void *input, *window;
    void *output;
    frl_dtype input_dtype, window_dtype, output_dtype;
    const struct gpu_phasor *roots, *source;
    struct gpu_phasor *target;
    int64_t lines, samples, inner, frames, frame_step, bins, length;
    int input_parts, output_parts;
    bool inverse, mirrored;
    int64_t radix, done; /* `done` is the product of the earlier passes' radixes */
};

#endif
