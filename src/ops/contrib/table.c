/* The floating-point operators that ONNX Runtime's optimizers write. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(contrib_attention) \
    ROW(contrib_bias_gelu) \
    ROW(contrib_embed_layer_normalization) \
    ROW(contrib_fast_gelu) \
    ROW(contrib_fused_conv) \
    ROW(contrib_fused_gemm) \
    ROW(contrib_fused_matmul) \
    ROW(contrib_gelu) \
    ROW(contrib_group_query_attention) \
    ROW(contrib_multi_head_attention) \
    ROW(contrib_quantized_attention) \
    ROW(contrib_quantized_embed_layer_normalization) \
    ROW(contrib_quick_gelu) \
    ROW(contrib_rotary_embedding) \
    ROW(contrib_simplified_layer_normalization) \
    ROW(contrib_skip_layer_normalization) \
    ROW(contrib_skip_simplified_layer_normalization)
/* clang-format on */

OP_FAMILY(contrib);
