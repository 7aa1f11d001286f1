/* The arguments of the kernels for convolutions and pools. Images are channels-last. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_WINDOW_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_WINDOW_H

#include "backend/cuda/kernels/arguments.h"

enum {
    GPU_SPATIAL = 3
};

/* From [images, channels, height, width] with any strides, to channels-last with zeros added. */
struct pad_channels_arguments {
    const void *input;
    void *output;
    frl_dtype input_dtype, output_dtype;
    int64_t pixels, height, width;
    int64_t strides[4];
    int channels, padded_channels;
};

struct gpu_window_axis {
    int input, output, kernel, stride, dilation, pad_before, pad_after;
};

/* Its own axes are the last `rank`; those before them have size 1. */
struct gpu_window {
    struct gpu_window_axis axes[GPU_SPATIAL];
    int rank;
    int64_t taps;
};

enum gpu_window_kind {
    GPU_DEPTHWISE,
    GPU_MAXIMUM,
    GPU_AVERAGE
};

/* The weights of a depthwise convolution are [tap][channel], of any other [filter][tap][channel of
 * the group], and of a transposed one [channel][tap][filter of the group]. */
struct window_arguments {
    const void *input, *weights, *bias, *residual;
    void *output;
    int64_t count, channels; /* of the output */
    int64_t groups, group_channels, group_filters;
    struct gpu_window window;
    struct scalar_function activation;
    enum gpu_window_kind kind;
    bool count_padding, packed;
    /* For a transposed convolution, if not 0: the input is that many pixels already multiplied by
     * the weights, as [group][pixel][tap][filter of the group]. */
    int64_t multiplied_pixels;
    /* For the maximum pools of bytes, and of those that tell where each maximum was. */
    frl_dtype dtype;
    int64_t *indices;
    bool column_major_indices;
};

/* Writes [position][tap][channel] for the output's positions from `first` on. */
struct unfold_arguments {
    const void *input;
    void *output;
    int64_t first, count, channels;
    struct gpu_window window;
    bool packed;
};

/* From [images][pixels][channels] with any strides, to a dense [images][slices][channels]. A block
 * takes one slice of the pixels, for `width` channels: a power of two up to GPU_BLOCK. */
struct global_pool_arguments {
    const void *input;
    void *output;
    frl_dtype input_dtype, output_dtype;
    int64_t pixels, channels, slices, slice_pixels;
    int64_t image_stride, pixel_stride, channel_stride;
    int width;
    float divisor;
    bool takes_maximum;
};

#endif
