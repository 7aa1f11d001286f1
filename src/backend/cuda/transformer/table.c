/* Which operators this family has. */
#include "backend/cuda/transformer/transformer.h"
#include "ops/fused/attention.h"

static const struct lowering_row rows[] = {
    {"AppendCache", .plan = gpu_plan_append_cache, .may_be_empty = INPUT_BIT(3)},
    {"Attention", .plan = gpu_plan_attention, .may_be_empty = ATTENTION_PASTS},
    {"FusedAttention", .plan = gpu_plan_attention},
    {"FusedDense", .lower = gpu_lower_matmul},
    {"FusedLayerNorm", .plan = gpu_plan_layer_norm},
    {"MatMul", .lower = gpu_lower_matmul},
    {"RotaryEmbedding", .plan = gpu_plan_rotary},
    {"TensorScatter", .plan = gpu_plan_tensor_scatter},
    {"TokenPositions", .plan = gpu_plan_token_positions},
};

frl_status gpu_lower_transformer(struct lowering *lowering, const struct node *node,
                                 struct kernel *out)
{
    return lower_by_table(rows, COUNT_OF(rows), lowering, node, out);
}
