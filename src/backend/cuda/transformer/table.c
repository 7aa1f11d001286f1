/* Which operators this family has. */
#include "backend/cuda/transformer/transformer.h"

static const struct lowering_row rows[] = {
    {"FusedAttention", .plan = gpu_plan_attention},
    {"FusedDense", .lower = gpu_lower_matmul},
    {"FusedLayerNorm", .plan = gpu_plan_layer_norm},
    {"MatMul", .lower = gpu_lower_matmul},
};

frl_status gpu_lower_transformer(struct lowering *lowering, const struct node *node,
                                 struct kernel *out)
{
    return lower_by_table(rows, COUNT_OF(rows), lowering, node, out);
}
