/* Checking that control-flow nodes fit their subgraphs. */
#include "ops/core/control.h"

static frl_status parse_subgraph(const struct node *node, const char *name, struct graph **out)
{
    FRL_TRY(attribute_require(node, name));
    return attribute_graph(node, name, out);
}

static frl_status if_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const names[MAX_SUBGRAPHS] = {"then_branch", "else_branch"};
    struct control_params *control = params;

    for (size_t i = 0; i < MAX_SUBGRAPHS; i++) {
        FRL_TRY(parse_subgraph(node, names[i], &control->graphs[i]));
        const struct graph *branch = control->graphs[i];

        FRL_CHECK(branch->first_capture > 0, FRL_BAD_MODEL, "it has no condition");
        FRL_CHECK(branch->inputs.count == branch->capture_count &&
                      branch->outputs.count == node->output_count,
                  FRL_BAD_MODEL, "%s must take no inputs and give %zu outputs", names[i],
                  node->output_count);
    }
    return FRL_OK;
}

const struct op op_if = {
    .name = "If",
    .min_inputs = 1,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = VARIADIC,
    .flags = OP_CONTROL,
    .params_size = sizeof(struct control_params),
    .parse = if_parse,
};

static frl_status loop_parse(const struct node *node, struct region *region, void *params)
{
    struct control_params *control = params;

    FRL_TRY(parse_subgraph(node, "body", &control->graphs[0]));
    const struct graph *body = control->graphs[0];
    size_t own_inputs = body->first_capture;

    FRL_CHECK(own_inputs >= 2 && body->inputs.count - body->capture_count == own_inputs,
              FRL_BAD_MODEL, "its body must take as many inputs as it has, and at least 2");
    control->carried_count = own_inputs - 2;
    FRL_CHECK(body->outputs.count == node->output_count + 1 &&
                  node->output_count >= control->carried_count,
              FRL_BAD_MODEL, "its body's outputs do not fit its own");
    for (size_t i = 2; i < own_inputs; i++)
        FRL_CHECK(node->inputs[i], FRL_BAD_MODEL, "its input %zu is left out", i);
    return FRL_OK;
}

const struct op op_loop = {
    .name = "Loop",
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = VARIADIC,
    .flags = OP_CONTROL,
    .params_size = sizeof(struct control_params),
    .parse = loop_parse,
};
