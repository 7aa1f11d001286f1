/* Products with half-precision weights, for a device whose tuned kernels are float32. Their
 * portable kernels compute in float32 too, so the results differ by rounding alone. */
#include "ops/expansion.h"
#include "passes/rewrite.h"

static frl_status expand_wide(const struct node *node, struct expansion *e)
{
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i])
            expansion_add(e, "wide%zu = Cast $%zu to=%d", i, i, FRL_FLOAT32);
    }
    expansion_add(e, "product = %s wide0 wide1 %s *", node->type,
                  node->input_count > 2 && node->inputs[2] ? "wide2" : "");
    expansion_add(e, "@0 = Cast product to=%d", node->inputs[1]->constant->view.dtype);
    return FRL_OK;
}

frl_status widen_product(struct graph *graph, struct node *node)
{
    static const struct op widened = {.name = "Widened", .expand = expand_wide};
    bool is_product = node_is(node, "MatMul") || node_is(node, "Gemm") || node_is(node, "Conv") ||
                      node_is(node, "ConvTranspose");
    const struct constant *weights = is_product ? node->inputs[1]->constant : NULL;

    if (!weights || !dtype_in(weights->view.dtype, DTYPES_HALF))
        return FRL_OK;
    node->op = &widened;
    return node_expand(graph, node);
}
