/* The kernels for image layers, and their arguments. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_ARGUMENTS_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_ARGUMENTS_H

#include "backend/cuda/kernels/arguments.h"

/* clang-format off */
#define LAYERS_KERNELS(ROW) \
    ROW(pad_channels) ROW(resize) ROW(window_f32) ROW(window_f16) ROW(window_bf16)
/* clang-format on */

/* From [images, channels, height, width] with any strides, to channels-last with zeros added. */
struct pad_channels_arguments {
    const void *input;
    void *output;
    frl_dtype input_dtype, output_dtype;
    int64_t pixels, height, width;
    int64_t strides[4];
    int channels, padded_channels;
};

struct resize_tap {
    int64_t offset;
    float weight;
};

/* Operand 1 has no stride along the two resampled axes; the taps give its offsets there. */
struct resize_arguments {
    struct gpu_walk walk;
    const struct resize_tap *taps[2];
    int tap_counts[2];
    int axes[2];
};

enum gpu_window_kind {
    GPU_DEPTHWISE,
    GPU_MAXIMUM,
    GPU_AVERAGE,
    GPU_TRANSPOSED
};

struct gpu_window_axis {
    int input, output, kernel, stride, dilation, pad_before, pad_after;
};

/* Channels-last. The weights are [tap][channel], for each input channel if it is transposed. */
struct window_arguments {
    const void *input, *weights, *bias, *residual;
    void *output;
    int64_t count, channels, input_channels;
    struct gpu_window_axis down, across;
    struct scalar_function activation;
    enum gpu_window_kind kind;
    bool count_padding, packed;
};

#endif
