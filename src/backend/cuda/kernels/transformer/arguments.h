/* The kernels for transformers, and their arguments. */
#ifndef FRL_BACKEND_CUDA_KERNELS_TRANSFORMER_ARGUMENTS_H
#define FRL_BACKEND_CUDA_KERNELS_TRANSFORMER_ARGUMENTS_H

#include "backend/cuda/kernels/arguments.h"

/* clang-format off */
#define TRANSFORMER_KERNELS(ROW) \
    ROW(epilogue_f32) ROW(epilogue_f16) ROW(epilogue_bf16) \
    ROW(layer_norm_f32) ROW(layer_norm_f16) ROW(layer_norm_bf16) \
    ROW(attention_32_f32) ROW(attention_32_f16) ROW(attention_32_bf16) \
    ROW(attention_64_f32) ROW(attention_64_f16) ROW(attention_64_bf16) \
    ROW(attention_128_f32) ROW(attention_128_f16) ROW(attention_128_bf16) \
    ROW(attention_256_f32) ROW(attention_256_f16) ROW(attention_256_bf16) \
    ROW(rotate) ROW(token_positions) ROW(write_cache)
/* clang-format on */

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
    bool uncentered, packed;
};

/* A tensor of attention heads, with its strides in elements. */
struct gpu_heads {
    void *data;
    int64_t image, head, token, feature;
    frl_dtype dtype;
    bool packed; /* it can be read in aligned runs: 16 bytes of features, or two of a mask's keys */
};

enum {
    ATTENTION_BLOCK_ROWS = 64,
    ATTENTION_LEAST_DEPTH = 32,
    ATTENTION_MOST_DEPTH = 256,
    /* Behind each row in shared memory, so that eight rows lie in different banks. */
    ATTENTION_ROW_PADDING_BYTES = 16,
    /* Behind each row of a split's sums: its largest logit, and the total of its weights. */
    ATTENTION_ROW_FIGURES = 2
};

/* The keys that a block takes at a time, if its kernel is for this depth and size of element. */
#define ATTENTION_TILE_KEYS(depth, size) \
    ((depth) * (size) <= 128 ? 256 / (size) : 16384 / ((depth) * (size)))

/* As in struct attention_problem. A row is one query of one head, and a block takes rows that share
 * a key head. `splits` blocks share their keys, and the last of those to finish adds their parts.
 */
struct attention_arguments {
    struct gpu_heads query, keys, values, mask, output;
    const int64_t *counts;
    float *parts;
    unsigned *finished; /* for each set of splits; 0 before and after */
    struct fault_report report;
    int key_heads, group, queries, key_count, depth, value_depth;
    int past, before, after, visible;
    int row_blocks, splits;
    float scale, softcap;
    bool is_standard, zero_nan;
    bool keeps_float32; /* or else it rounds to TF32, or the weights to the values' type */
};

/* Of [images, heads, tokens, depth]. The caches' row for a token is its position, if there are any.
 */
struct rotate_arguments {
    struct gpu_heads input, output;
    const void *cosines, *sines, *positions;
    struct fault_report report;
    frl_dtype cache_dtype, position_dtype;
    int64_t images, heads, tokens, depth, pairs, cache_rows;
    int64_t image_stride, token_stride; /* of the positions, or else of the caches' rows */
    bool interleaved;
};

struct token_positions_arguments {
    const int32_t *last;
    int64_t *positions, *counts;
    struct fault_report report;
    int64_t images, tokens, total;
};

/* Writes `tokens` rows of each head of the cache, from its image's start on. Unless it is
 * `in_place`, it writes all the others too: the past's, or zeros behind the new ones if it
 * `clears_rest`. */
struct write_cache_arguments {
    struct gpu_heads added, past, cache;
    const void *starts; /* or NULL for 0 */
    struct fault_report report;
    frl_dtype start_dtype;
    int64_t start_stride, latest_start;
    int64_t images, heads, tokens, capacity, depth;
    bool in_place, clears_rest, circular;
};

#endif
