/* The fusions that passes make. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(fused_attention) \
    ROW(fused_conv) \
    ROW(fused_conv_transpose) \
    ROW(fused_dense) \
    ROW(fused_group_norm) \
    ROW(fused_integer) \
    ROW(fused_layer_norm) \
    ROW(fused_lookup) \
    ROW(fused_pointwise) \
    ROW(gather_columns) \
    ROW(scaled_sum)
/* clang-format on */

OP_FAMILY(fused);
