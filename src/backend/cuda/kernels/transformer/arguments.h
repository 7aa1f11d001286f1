/* The kernels for transformers, and their arguments. */
#ifndef FRL_BACKEND_CUDA_KERNELS_TRANSFORMER_ARGUMENTS_H
#define FRL_BACKEND_CUDA_KERNELS_TRANSFORMER_ARGUMENTS_H

#include "backend/cuda/kernels/arguments.h"

/* clang-format off */
#define TRANSFORMER_KERNELS(ROW) \
    ROW(epilogue_f32) ROW(epilogue_f16) ROW(epilogue_bf16) \
    ROW(layer_norm_f32) ROW(layer_norm_f16) ROW(layer_norm_bf16) \
    ROW(attention_32_f16) ROW(attention_32_bf16) ROW(attention_64_f16) ROW(attention_64_bf16) \
    ROW(attention_128_f16) ROW(attention_128_bf16)
/* clang-format on */

enum {
    ATTENTION_BLOCK_QUERIES = 64
};

/* In place: activation(data + bias + residual), over rows of `columns`. */
struct epilogue_arguments {
    void *data;
    const void *bias, *residual;
    int64_t count, columns;
    struct scalar_function activation;
    bool packed;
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
