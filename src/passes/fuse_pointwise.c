/* Turning element-wise nodes into programs, so that back ends have one kernel for all, and chaining
 * those, so that the values between them never leave the cache. */
#include "passes/rewrite.h"

struct chain {
    struct fusion fusion;
    struct pointwise_program program;
    struct value *inputs[POINTWISE_MAX_INPUTS];
};

/* The register of an input; -1 if there is no room for another. */
static int input_register(struct chain *chain, struct value *value)
{
    int index = 0;

    while (index < chain->program.input_count && chain->inputs[index] != value)
        index++;
    if (index == POINTWISE_MAX_INPUTS)
        return -1;
    chain->inputs[index] = value;
    chain->program.input_count += index == chain->program.input_count;
    return index;
}

static int add_instruction(struct chain *chain, struct scalar_function function, int left,
                           int right)
{
    if (left < 0 || right < 0 || chain->program.count == POINTWISE_MAX_INSTRUCTIONS)
        return -1;
    chain->program.instructions[chain->program.count] =
        (struct pointwise_instruction){function, (uint8_t)left, (uint8_t)right};
    return POINTWISE_MAX_INPUTS + chain->program.count++;
}

static frl_status commit(struct graph *graph, struct chain *chain, struct node *root)
{
    return fusion_commit(graph, &chain->fusion,
                         &(struct fused_node){"FusedPointwise", root, chain->inputs,
                                              (size_t)chain->program.input_count, &chain->program});
}

static bool is_integer_constant(const struct value *value)
{
    return value->constant && !dtype_in(value->constant->view.dtype, DTYPES_FLOAT);
}

static frl_status wrap(struct graph *graph, struct node *node)
{
    struct chain chain = {.fusion = {{node}, 1}};
    struct scalar_function function;
    struct value *operands[2];

    if (!as_scalar_function(node, &function, operands) || is_integer_constant(operands[0]) ||
        is_integer_constant(operands[1]))
        return FRL_OK;
    int left = input_register(&chain, operands[0]);
    add_instruction(&chain, function, left, input_register(&chain, operands[1]));
    return commit(graph, &chain, node);
}

/* Bodies too, so that a fusion that does not hold falls back to tuned kernels. This spoils the
 * counts of uses, which wrapping does not read. */
frl_status wrap_pointwise(struct graph *graph, struct node *node)
{
    struct graph inner = {.module = graph->module, .nodes = node->body};

    if (!node->body.first)
        return wrap(graph, node);
    if (node_is(node, "FusedPointwise"))
        return FRL_OK;
    NODE_LIST_FOR_EACH (member, inner.nodes)
        FRL_TRY(wrap_pointwise(&inner, member));
    node->body = inner.nodes;
    for (size_t i = 0; i < node->output_count; i++)
        node->outputs[i]->producer = node;
    return FRL_OK;
}

static bool is_single_instruction(const struct node *node)
{
    return node_is(node, "FusedPointwise") &&
           ((const struct pointwise_program *)node->params)->count == 1;
}

/* Adds a one-instruction node, and as many of those that serve only it as `budget` allows. */
static int add_tree(struct chain *chain, struct node *node, int *budget)
{
    struct scalar_function function;
    struct value *operands[2];
    int registers[2];

    as_scalar_function(node, &function, operands);
    fusion_add(&chain->fusion, node);
    for (int side = 0; side < 2; side++) {
        struct node *producer = sole_producer(operands[side], "FusedPointwise");

        if (side == 1 && operands[1] == operands[0]) {
            registers[1] = registers[0];
        } else if (*budget > 0 && is_single_instruction(producer)) {
            --*budget;
            registers[side] = add_tree(chain, producer, budget);
        } else {
            registers[side] = input_register(chain, operands[side]);
        }
    }
    return add_instruction(chain, function, registers[0], registers[1]);
}

frl_status chain_pointwise(struct graph *graph, struct node *node)
{
    /* A chain is built from its end. What does not fit starts another, further up. */
    while (is_single_instruction(node) &&
           !is_single_instruction(sole_user(node->outputs[0], "FusedPointwise"))) {
        struct chain chain = {0};
        int budget = POINTWISE_MAX_INPUTS - 2; /* n binary nodes have at most n + 1 inputs */

        if (add_tree(&chain, node, &budget) < 0 || chain.program.count == 1)
            break;
        FRL_TRY(commit(graph, &chain, node));
        node = NULL;
        for (int i = 0; i < chain.program.input_count && !node; i++)
            node = sole_producer(chain.inputs[i], "FusedPointwise");
    }
    return FRL_OK;
}
