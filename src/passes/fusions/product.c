/* Giving a convolution or a product with constant weights its bias, residual and activation. */
#include "ops/nn/conv_transpose.h"
#include "passes/tools/fusion.h"
#include "passes/tools/rewrites.h"

static bool is_fusable_conv(const struct node *node, const struct op *op)
{
    const struct constant *weights = node_is(node, op) ? node->inputs[1]->constant : NULL;

    return weights && is_weight(node->inputs[1], weights->view.shape.rank) &&
           (!node->inputs[2] || node->inputs[2]->constant);
}

/* Takes the residual and the activation that follow `root`, and returns the last node. */
static struct node *add_epilogue(struct fusion *fusion, struct node *root, struct value **inputs,
                                 struct scalar_function *activation)
{
    struct node *add = sole_user(root->outputs[0], &op_add);

    if (add && !other_input(add, root->outputs[0])->constant) {
        inputs[FUSED_RESIDUAL] = other_input(add, root->outputs[0]);
        root = fusion_add(fusion, add);
    }
    struct node *user = root->outputs[0]->use_count == 1 ? root->outputs[0]->user : NULL;
    struct scalar_function function;
    struct value *operands[2];

    if (user && as_scalar_function(user, &function, operands) &&
        function.code < SCALAR_FIRST_BINARY) {
        *activation = function;
        root = fusion_add(fusion, user);
    }
    return root;
}

/* Exporters also write a bias as a matrix of one row. */
static struct node *row_add_of(const struct node *matmul)
{
    const struct view *weights = &matmul->inputs[1]->constant->view;
    struct node *add = sole_user(matmul->outputs[0], &op_add);
    const struct value *bias = add ? other_input(add, matmul->outputs[0]) : NULL;

    if (!is_weight(bias, 2))
        return bias_add_of(matmul);
    const struct view *row = &bias->constant->view;

    return row->dtype == weights->dtype &&
                   shape_equal(&row->shape, &(struct shape){2, {1, weights->shape.dims[1]}})
               ? add
               : NULL;
}

frl_status fuse_product(struct graph *graph, struct node *node)
{
    bool is_conv = is_fusable_conv(node, &op_conv);

    if (!is_conv && !(node_is(node, &op_matmul) && is_weight(node->inputs[1], 2)))
        return FRL_OK;
    struct value *inputs[FUSED_INPUT_COUNT] = {node->inputs[0], node->inputs[1],
                                               is_conv ? node->inputs[2] : NULL};
    struct fused_product_params params = {0};
    struct fusion fusion = {0};
    struct node *root = fusion_add(&fusion, node);
    struct node *add = is_conv ? NULL : row_add_of(node);

    if (is_conv)
        params.conv = *(const struct conv_params *)node->params;
    if (add) {
        inputs[FUSED_BIAS] = other_input(add, root->outputs[0]);
        root = fusion_add(&fusion, add);
    }
    root = add_epilogue(&fusion, root, inputs, &params.activation);
    if (fusion.count == 1)
        return FRL_OK;
    return fusion_commit(graph, &fusion,
                         &(struct fused_node){.op = is_conv ? &op_fused_conv : &op_fused_dense,
                                              .root = root,
                                              .inputs = inputs,
                                              .input_count = FUSED_INPUT_COUNT,
                                              .params = &params});
}

frl_status fuse_transposed_conv(struct graph *graph, struct node *node)
{
    if (!is_fusable_conv(node, &op_conv_transpose))
        return FRL_OK;
    struct value *inputs[FUSED_INPUT_COUNT] = {node->inputs[0], node->inputs[1], node->inputs[2]};
    struct fused_transposed_params params = {*(const struct conv_transpose_params *)node->params};
    struct fusion fusion = {0};
    struct node *root =
        add_epilogue(&fusion, fusion_add(&fusion, node), inputs, &params.activation);

    if (fusion.count == 1)
        return FRL_OK;
    return fusion_commit(graph, &fusion,
                         &(struct fused_node){.op = &op_fused_conv_transpose,
                                              .root = root,
                                              .inputs = inputs,
                                              .input_count = FUSED_INPUT_COUNT,
                                              .params = &params});
}
