/* Giving an integer layer its bias, residual, activations and quantization. */
#include "passes/quantized/quantized.h"
#include "passes/tools/fusion.h"
#include "passes/tools/rewrites.h"

struct chain {
    struct fusion fusion;
    struct node *root;
    struct value *inputs[INTEGER_INPUT_COUNT];
    struct fused_integer_params params;
};

/* The root's only user, if it is an `op` or that is NULL. */
static struct node *next_node(const struct chain *chain, const struct op *op)
{
    const struct value *result = chain->root->outputs[0];

    return op ? sole_user(result, op) : result->use_count == 1 ? result->user : NULL;
}

static void take(struct chain *chain, struct node *node)
{
    chain->root = fusion_add(&chain->fusion, node);
}

static bool is_clamp(struct scalar_function function)
{
    return function.code == SCALAR_IDENTITY || function.code == SCALAR_RELU ||
           function.code == SCALAR_CLIP;
}

static void take_bias(struct chain *chain)
{
    const bool is_conv = chain->params.layer.layer->kind == LAYER_CONV;
    const struct constant *weights =
        integer_layer_input(chain->root, is_conv ? ROLE_A : ROLE_B)->constant;
    struct node *add = next_node(chain, &op_add);
    struct value *bias = add ? other_input(add, chain->root->outputs[0]) : NULL;

    if (!bias || !bias->constant || !weights || weights->view.shape.rank < 2 ||
        chain->params.layer.gemm.transpose_b)
        return;
    const struct shape *shape = &bias->constant->view.shape, *layer = &weights->view.shape;
    const int axis = shape->rank - (is_conv ? layer->rank - 1 : 1);
    const int64_t columns = layer->dims[is_conv ? 0 : layer->rank - 1];

    if (bias->constant->view.dtype != FRL_FLOAT32 || axis < 0 || axis > is_conv ||
        shape->dims[axis] != columns || shape_count(shape) != columns)
        return;
    chain->inputs[INTEGER_ADDED_BIAS] = bias;
    take(chain, add);
}

static void take_stage(struct chain *chain, struct integer_stage *stage)
{
    struct node *user = next_node(chain, NULL);
    struct scalar_function function;
    struct value *operands[2];

    stage->result = (struct holding){FRL_FLOAT32, {.scale = 1}};
    if (user && as_scalar_function(user, &function, operands) &&
        function.code < SCALAR_FIRST_BINARY) {
        stage->activation = function;
        take(chain, user);
    }
    user = next_node(chain, &op_quantize_linear);
    if (is_clamp(stage->activation) &&
        is_plain_conversion(user, &op_quantize_linear, &stage->result))
        take(chain, user);
}

static bool take_residual(struct chain *chain)
{
    const struct integer_stage *first = &chain->params.first;
    struct holding again;

    if (first->result.dtype != FRL_FLOAT32) {
        struct node *back = next_node(chain, &op_dequantize_linear);

        if (!is_plain_conversion(back, &op_dequantize_linear, &again) ||
            again.dtype != first->result.dtype ||
            again.affine.scale != first->result.affine.scale ||
            again.affine.zero != first->result.affine.zero)
            return false;
        take(chain, back);
    }
    struct node *add = next_node(chain, &op_add);
    struct value *residual = add ? other_input(add, chain->root->outputs[0]) : NULL;

    if (!residual || residual->constant || !is_clamp(first->activation))
        return false;
    struct node *decoder = sole_producer(residual, &op_dequantize_linear);

    chain->params.residual = (struct holding){FRL_FLOAT32, {.scale = 1}};
    if (is_plain_conversion(decoder, &op_dequantize_linear, &chain->params.residual))
        residual = fusion_add(&chain->fusion, decoder)->inputs[0];
    chain->inputs[INTEGER_RESIDUAL] = residual;
    take(chain, add);
    take_stage(chain, &chain->params.second);
    return true;
}

frl_status fuse_integer(struct graph *graph, struct node *node)
{
    struct chain chain = {0};

    if (!(NODE_IS_ANY(node, &op_matmul_integer_to_float, &op_conv_integer_to_float,
                      &op_qlinear_conv, &op_qlinear_matmul, &op_qgemm)) ||
        !fused_integer_start(node, &chain.params))
        return FRL_OK;
    for (size_t i = 0; i < node->input_count; i++)
        chain.inputs[i] = node->inputs[i];
    take(&chain, node);
    if (chain.params.first.result.dtype == FRL_FLOAT32) {
        take_bias(&chain);
        take_stage(&chain, &chain.params.first);
    }
    struct chain longer = chain;

    if (take_residual(&longer))
        chain = longer;
    if (chain.fusion.count == 1)
        return FRL_OK;
    return fusion_commit(graph, &chain.fusion,
                         &(struct fused_node){.op = &op_fused_integer,
                                              .root = chain.root,
                                              .inputs = chain.inputs,
                                              .input_count = INTEGER_INPUT_COUNT,
                                              .params = &chain.params});
}
