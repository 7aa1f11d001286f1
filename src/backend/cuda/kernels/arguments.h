/* The GPU kernels and their arguments, for both sides: this header is C and CUDA C++. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARGUMENTS_H
#define FRL_BACKEND_CUDA_KERNELS_ARGUMENTS_H

#include <ferrule/tensor.h>

#include "ops/scalar_function.h"

/* Those for a type come in the order float32, float16, bfloat16. */
/* clang-format off */
#define GPU_KERNELS(ROW) \
    ROW(copy) ROW(pad_channels) ROW(pointwise) ROW(exact) ROW(gather) ROW(reduce) ROW(softmax) \
    ROW(resize) ROW(plain_product) \
    ROW(epilogue_f32) ROW(epilogue_f16) ROW(epilogue_bf16) \
    ROW(window_f32) ROW(window_f16) ROW(window_bf16) \
    ROW(layer_norm_f32) ROW(layer_norm_f16) ROW(layer_norm_bf16) \
    ROW(attention_32_f16) ROW(attention_32_bf16) ROW(attention_64_f16) ROW(attention_64_bf16) \
    ROW(attention_128_f16) ROW(attention_128_bf16)
/* clang-format on */

enum {
    GPU_RANK = 12,
    GPU_OPERANDS = 8,
    GPU_INSTRUCTIONS = 16,
    GPU_BLOCK = 128, /* threads, in every kernel */
    GPU_WARP = 32,
    GPU_PACK = 8, /* elements that a thread loads at once where sizes and addresses allow */
    ATTENTION_BLOCK_QUERIES = 64,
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

/* Moves `size` bytes an element, or converts between floats if the types differ. */
struct copy_arguments {
    struct gpu_walk walk;
    int size;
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

struct gpu_instruction {
    struct scalar_function function;
    int left, right;
};

/* The first GPU_OPERANDS - 1 registers are the inputs, and each instruction writes the next. */
struct pointwise_arguments {
    struct gpu_walk walk;
    int count;
    struct gpu_instruction instructions[GPU_INSTRUCTIONS];
};

/* Operators on any types, computed in int64 or in double. */
enum exact_code {
    EXACT_CAST,
    EXACT_WHERE,
    EXACT_NOT,
    EXACT_IS_NAN,
    EXACT_EQUAL,
    EXACT_LESS,
    EXACT_LESS_OR_EQUAL,
    EXACT_GREATER,
    EXACT_GREATER_OR_EQUAL,
    EXACT_AND,
    EXACT_OR,
    EXACT_XOR,
    EXACT_ADD,
    EXACT_SUB,
    EXACT_MUL,
    EXACT_POW,
};

struct exact_arguments {
    struct gpu_walk walk;
    enum exact_code code;
    bool real;
};

/* In page-locked host memory. Only the first thread that meets a bad index writes it. */
struct index_fault {
    int raised;
    int64_t index, length;
};

/* Rows of `units` pieces of `size` bytes. A bad index is reported through `fault`. */
struct gather_arguments {
    const void *data, *indices;
    void *output;
    struct index_fault *fault;
    frl_dtype index_dtype;
    int size;
    int64_t count, index_count, length, units;
};

/* The input is [outer, length, inner], and a warp takes one line along `length`. */
enum line_code {
    LINE_SUM,
    LINE_MEAN,
    LINE_LARGEST,
    LINE_SMALLEST,
    LINE_SOFTMAX,
    LINE_LOG_SOFTMAX
};

struct line_arguments {
    const void *input;
    void *output;
    frl_dtype dtype;
    enum line_code code;
    int64_t lines, length, inner;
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

/* In place: activation(data + bias + residual), over rows of `columns`. */
struct epilogue_arguments {
    void *data;
    const void *bias, *residual;
    int64_t count, columns;
    struct scalar_function activation;
    bool packed;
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

/* A channels-last convolution, of which a dense layer is the case of one tap. The weights are
 * [filter][tap][channel of its group]. */
struct plain_product_arguments {
    const void *input, *weights;
    void *output;
    frl_dtype dtype;
    int64_t count, filters, group_filters, group_channels, pixel_stride;
    struct gpu_window_axis down, across;
};

struct layer_norm_arguments {
    const void *input, *residual;
    const float *scale, *bias;
    void *output;
    int64_t rows, length;
    float epsilon;
    bool packed;
};

/* Strides by image, head and token. Each token's features are contiguous and 16-byte aligned. */
struct attention_arguments {
    const void *query, *keys, *values;
    const float *mask;
    void *output;
    int64_t query_strides[3], key_strides[3], value_strides[3], output_strides[3], mask_strides[4];
    int heads, queries, key_count, query_blocks;
    float scale;
    bool zero_nan;
};

#endif
