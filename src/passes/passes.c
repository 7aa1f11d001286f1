/* The order of the passes. */
#include "passes/passes.h"

#include "base/sanitizer.h"
#include "base/text.h"
#include "ops/expansion.h"
#include "passes/quantized/quantized.h"
#include "passes/subgraphs.h"
#include "passes/tools/rewrites.h"

typedef frl_status (*rewrite)(struct graph *graph, struct node *node);

static frl_status check_supported(const struct module *module)
{
    REGION_SCOPE(scratch);
    char names[ERROR_CAPACITY / 2] = "";
    struct census census;
    size_t count = 0;

    FRL_TRY(census_take(module, &scratch, &census));
    for (size_t i = 0; i < census.count; i++) {
        if (census.entries[i].unsupported)
            text_append(names, sizeof names, "%s%s", count++ ? ", " : "", census.entries[i].name);
    }
    FRL_CHECK(count == 0, FRL_UNSUPPORTED,
              "%zu operator%s not supported (the model's opset is %d): %s", count,
              count == 1 ? " is" : "s are", module->opset, names);
    return FRL_OK;
}

/* A marker behind the node keeps the place, whatever the rewrite removes. A rewrite that changes
 * anything adds, moves or removes a node, so after one that has not, the counts still hold. */
static frl_status sweep(struct graph *graph, rewrite apply)
{
    struct node marker = {0};

    if (graph->nodes.edits > 0)
        graph_count_uses(graph);
    for (struct node *node = graph->nodes.first; node;) {
        node_list_insert(&graph->nodes, node_successor(node), &marker);
        frl_status status = apply(graph, node);
        node = marker.next;
        node_list_remove(&graph->nodes, &marker);
        graph->nodes.edits -= 2;
        FRL_TRY(status);
    }
    /* Where time does not matter, a bug is caught in the pass that has it. */
    return FRL_ASAN ? graph_verify(graph) : FRL_OK;
}

struct sweep_row {
    rewrite apply;
    bool cpu_only;
};

/* Rewrites that bring the many forms of one computation to a single one. */
static const struct sweep_row canonical_forms[] = {
    {.apply = split_gemm},
    {.apply = find_softmax},
    {.apply = spell_low_bit_product, .cpu_only = true},
    {.apply = tie_embedding, .cpu_only = true},
    {.apply = spell_qlinear, .cpu_only = true},
    {.apply = keep_as_codes, .cpu_only = true},
    {.apply = find_integer_layer, .cpu_only = true},
    {0},
};

static const struct sweep_row foldings[] = {
    {.apply = fuse_lookup, .cpu_only = true},
    {.apply = find_gather_of_one},
    {.apply = fold_into_conv},
    {0},
};

/* Larger patterns come first: each takes nodes that a later one would take singly. */
static const struct sweep_row fusions[] = {
    {.apply = fuse_activation},
    {.apply = fuse_attention},
    {.apply = fuse_integer},
    {.apply = find_code_arithmetic, .cpu_only = true},
    {.apply = fuse_product},
    /* An accelerator would lose the convolution to the CPU. */
    {.apply = fuse_transposed_conv, .cpu_only = true},
    {.apply = fuse_norm},
    {.apply = expand_into_body},
    {.apply = wrap_pointwise},
    {0},
};

static frl_status sweep_all(struct graph *graph, const struct sweep_row *row, bool for_cpu)
{
    for (; row->apply; row++) {
        if (for_cpu || !row->cpu_only)
            FRL_TRY(sweep(graph, row->apply));
    }
    return FRL_OK;
}

static frl_status optimize_graph(struct graph *graph, bool for_cpu)
{
    graph_count_uses(graph);
    FRL_TRY(sweep_all(graph, canonical_forms, for_cpu));
    if (for_cpu)
        FRL_TRY(simplify(graph, true));
    FRL_TRY(sweep_all(graph, foldings, for_cpu));
    FRL_TRY(merge_products(graph));
    FRL_TRY(sweep_all(graph, fusions, for_cpu));
    return chain_pointwise(graph, for_cpu);
}

/* Else its parts join the graph at once, and fuse with their neighbours. */
static bool stays_whole(const struct node *node, struct pass_options options)
{
    return node->op->shape && options.optimize && options.may_claim(options.device, node);
}

static frl_status prepare(struct graph *graph, struct pass_options options)
{
    graph_count_uses(graph);
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        FRL_TRY(op_bind(graph->module, node), "%s", node_format(node).text);
        if (node->op->expand && !stays_whole(node, options))
            FRL_TRY(node_expand(graph, node), "%s", node_format(node).text);
    }
    FRL_TRY(simplify(graph, options.optimize));
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        struct control_params *control = node->op->flags & OP_CONTROL ? node->params : NULL;

        if (control && options.optimize)
            FRL_TRY(pass_unchanged_constants_in(node));
        for (size_t i = 0; control && i < MAX_SUBGRAPHS && control->graphs[i]; i++) {
            pass_constants_in(node, control->graphs[i]);
            FRL_TRY(prepare(control->graphs[i], options));
        }
        /* An accelerator's sequences are on the host. */
        if (options.optimize && options.for_cpu)
            FRL_TRY(defer_appends(graph, node));
    }
    if (options.optimize)
        FRL_TRY(optimize_graph(graph, options.for_cpu));
    return graph_verify(graph);
}

frl_status passes_run(struct module *module, struct pass_options options)
{
    FRL_TRY(check_supported(module));
    FRL_TRY(prepare(module->graph, options));
    return share_recipes(module->graph);
}
