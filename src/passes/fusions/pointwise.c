/* Turning element-wise nodes into programs, so that back ends have one kernel for all, and chaining
 * those, so that the values between them never leave the cache. */
#include <string.h>

#include "ops/fused/pointwise.h"
#include "passes/tools/fusion.h"
#include "passes/tools/rewrites.h"

static frl_status commit(struct graph *graph, struct fusion *fusion, struct value *const *inputs,
                         struct pointwise_program program)
{
    struct pointwise_instruction *kept = NULL;

    FRL_TRY(REGION_NEW(&graph->module->region, kept, program.count));
    program.instructions = memcpy(kept, program.instructions, (size_t)program.count * sizeof *kept);
    return fusion_commit(graph, fusion,
                         &(struct fused_node){.op = &op_fused_pointwise,
                                              .root = fusion->members[0],
                                              .inputs = inputs,
                                              .input_count = (size_t)program.input_count,
                                              .params = &program});
}

frl_status fusion_commit_function(struct graph *graph, struct fusion *fusion,
                                  struct scalar_function function, struct value *x)
{
    struct pointwise_instruction instruction = {(int)function.code, function.alpha, function.beta,
                                                .dtypes = DTYPES_FLOAT};

    return commit(graph, fusion, &x, (struct pointwise_program){1, 1, &instruction});
}

static bool is_integer_constant(const struct value *value)
{
    return value->constant && !dtype_in(value->constant->view.dtype, DTYPES_FLOAT);
}

static frl_status wrap(struct graph *graph, struct node *node)
{
    struct fusion fusion = {{node}, 1};
    struct pointwise_instruction instruction;
    struct scalar_function function;
    struct value *operands[2];

    if (!as_scalar_function(node, &function, operands) || is_integer_constant(operands[0]) ||
        is_integer_constant(operands[1]))
        return FRL_OK;
    /* A power or a clip, whose constants have become part of the function. */
    if (!pointwise_describe(node, &instruction) || instruction.code != (int)function.code ||
        function.code == SCALAR_CLIP)
        return fusion_commit_function(graph, &fusion, function, operands[0]);
    instruction.operands[1] = operands[0] != operands[1];
    return commit(graph, &fusion, operands,
                  (struct pointwise_program){1 + instruction.operands[1], 1, &instruction});
}

/* Bodies too, so that a fusion that does not hold falls back to tuned kernels. This spoils the
 * counts of uses, which wrapping does not read. */
frl_status wrap_pointwise(struct graph *graph, struct node *node)
{
    struct graph inner = {.module = graph->module, .nodes = node->body};

    if (!node->body.first)
        return wrap(graph, node);
    if (node_is(node, &op_fused_pointwise))
        return FRL_OK;
    NODE_LIST_FOR_EACH (member, inner.nodes)
        FRL_TRY(wrap_pointwise(&inner, member));
    node->body = inner.nodes;
    for (size_t i = 0; i < node->output_count; i++)
        node->outputs[i]->producer = node;
    return FRL_OK;
}

/* It grows from its end: a node joins once all that read its result are members. An accelerator's
 * are trees, since it gives up on the whole chain if one part is smaller than the result. */
struct chain {
    bool for_cpu;
    struct fusion fusion;
    int length, input_count;
    struct value *inputs[POINTWISE_MAX_INPUTS];
    size_t reads[POINTWISE_MAX_INPUTS];
};

static int input_index(const struct chain *chain, const struct value *value)
{
    int index = 0;

    while (index < chain->input_count && chain->inputs[index] != value)
        index++;
    return index;
}

static bool can_join(const struct node *node, bool for_cpu)
{
    return node && (for_cpu ? !node->op->shape_inputs && pointwise_length(node) > 0
                            : node_is(node, &op_fused_pointwise));
}

/* False, with the chain as it was, if the node does not fit. */
static bool join(struct chain *chain, struct node *node)
{
    const int most_inputs = chain->for_cpu ? POINTWISE_MAX_INPUTS : SCALAR_PROGRAM_INPUTS;
    const int longest = chain->for_cpu ? POINTWISE_MAX_INSTRUCTIONS : SCALAR_PROGRAM_INSTRUCTIONS;
    const int made = input_index(chain, node->outputs[0]);
    struct chain next = *chain;

    if (made < next.input_count) {
        next.input_count--;
        next.inputs[made] = next.inputs[next.input_count];
        next.reads[made] = next.reads[next.input_count];
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const int index = input_index(&next, node->inputs[i]);

        if (!node->inputs[i])
            continue;
        if (index == most_inputs)
            return false;
        next.inputs[index] = node->inputs[i];
        next.reads[index] = index < next.input_count ? next.reads[index] + 1 : 1;
        next.input_count += index == next.input_count;
    }
    next.length += pointwise_length(node);
    if (next.length > longest || !fusion_add(&next.fusion, node))
        return false;
    *chain = next;
    return true;
}

static void grow(struct chain *chain)
{
    for (int i = 0; i < chain->input_count;) {
        const struct value *input = chain->inputs[i];
        const bool joined = input->use_count == (chain->for_cpu ? chain->reads[i] : 1) &&
                            can_join(input->producer, chain->for_cpu) &&
                            join(chain, input->producer);

        i = joined ? 0 : i + 1;
    }
}

static frl_status commit_chain(struct graph *graph, struct chain *chain)
{
    struct node *const *members = chain->fusion.members;
    struct pointwise_instruction instructions[POINTWISE_MAX_INSTRUCTIONS];
    struct pointwise_program program = {chain->input_count, 0, instructions};
    int results[FUSION_MAX_MEMBERS], registers[POINTWISE_MAX_INPUTS] = {0};
    struct chain order = {0}; /* the inputs as they are first read */

    for (int m = chain->fusion.count - 1; m >= 0; m--) {
        for (size_t i = 0; i < members[m]->input_count; i++) {
            struct value *input = members[m]->inputs[i];
            int maker = m + 1;

            while (maker < chain->fusion.count && members[maker]->outputs[0] != input)
                maker++;
            registers[i] =
                maker < chain->fusion.count ? results[maker] : input_index(&order, input);
            if (input && maker == chain->fusion.count && registers[i] == order.input_count)
                order.inputs[order.input_count++] = input;
        }
        results[m] = pointwise_append(&program, members[m], registers);
    }
    return commit(graph, &chain->fusion, order.inputs, program);
}

frl_status chain_pointwise(struct graph *graph, bool for_cpu)
{
    graph_count_uses(graph);
    for (struct node *node = graph->nodes.last; node; node = node->previous) {
        if (!can_join(node, for_cpu))
            continue;
        struct chain chain = {for_cpu};

        if (join(&chain, node))
            grow(&chain);
        if (chain.fusion.count < 2)
            continue;
        FRL_TRY(commit_chain(graph, &chain));
        node = node->outputs[0]->producer;
    }
    return graph_verify(graph);
}
