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
    .value_inputs = INPUT_BIT(0),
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

static frl_status parse_scan_axes(const struct node *node, const char *axes_name,
                                  const char *directions_name, size_t count, struct scan_axis *out)
{
    struct int_list axes = {0};
    struct int_list directions = {0};

    FRL_TRY(attribute_ints(node, axes_name, &axes));
    FRL_TRY(attribute_ints(node, directions_name, &directions));
    FRL_CHECK(!axes.count || axes.count == count, FRL_BAD_MODEL, "%s must have %zu entries",
              axes_name, count);
    FRL_CHECK(!directions.count || directions.count == count, FRL_BAD_MODEL,
              "%s must have %zu entries", directions_name, count);
    for (size_t i = 0; i < axes.count; i++)
        out[i].axis = axes.items[i];
    for (size_t i = 0; i < directions.count; i++) {
        FRL_CHECK(directions.items[i] == 0 || directions.items[i] == 1, FRL_BAD_MODEL,
                  "%s must hold only 0 and 1", directions_name);
        out[i].reversed = directions.items[i];
    }
    return FRL_OK;
}

/* A body that takes the node's inputs from `first` on, and gives its outputs. */
static frl_status parse_matching_body(const struct node *node, size_t first, struct graph **out)
{
    FRL_TRY(parse_subgraph(node, "body", out));
    const struct graph *body = *out;

    FRL_CHECK(body->first_capture > first, FRL_BAD_MODEL, "it has nothing to go through");
    FRL_CHECK(body->inputs.count - body->capture_count == body->first_capture - first &&
                  body->outputs.count == node->output_count,
              FRL_BAD_MODEL, "its body must take %zu inputs and give %zu outputs",
              body->first_capture - first, node->output_count);
    for (size_t i = first; i < body->first_capture; i++)
        FRL_CHECK(node->inputs[i], FRL_BAD_MODEL, "its input %zu is left out", i);
    return FRL_OK;
}

static frl_status scan_parse(const struct node *node, struct region *region, void *params)
{
    struct control_params *control = params;
    bool batched = node->opset < SCAN_UNBATCHED_SINCE;
    int64_t scanned = 0;

    FRL_TRY(parse_matching_body(node, batched, &control->graphs[0]));
    size_t own_inputs = control->graphs[0]->first_capture - batched;

    FRL_CHECK(!batched || !node->inputs[0], FRL_UNSUPPORTED,
              "sequence_lens, which only opset 8 has, is not supported");
    FRL_TRY(attribute_int(node, "num_scan_inputs", &scanned));
    FRL_CHECK(scanned > 0 && (size_t)scanned <= own_inputs, FRL_BAD_MODEL,
              "num_scan_inputs must be from 1 to %zu", own_inputs);
    control->scanned_count = (size_t)scanned;
    control->carried_count = own_inputs - control->scanned_count;
    FRL_CHECK(node->output_count >= control->carried_count, FRL_BAD_MODEL,
              "it has %zu states, and needs an output for each", control->carried_count);
    size_t stacked = node->output_count - control->carried_count;

    FRL_TRY(REGION_NEW(region, control->scanned, scanned));
    FRL_TRY(REGION_NEW(region, control->stacked, stacked));
    FRL_TRY(parse_scan_axes(node, "scan_input_axes",
                            batched ? "directions" : "scan_input_directions",
                            control->scanned_count, control->scanned));
    return parse_scan_axes(node, "scan_output_axes", "scan_output_directions", stacked,
                           control->stacked);
}

const struct op op_scan = {
    .name = "Scan",
    .since = 8,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = VARIADIC,
    .flags = OP_CONTROL,
    .params_size = sizeof(struct control_params),
    .parse = scan_parse,
};

static frl_status sequence_map_parse(const struct node *node, struct region *region, void *params)
{
    return parse_matching_body(node, 0, &((struct control_params *)params)->graphs[0]);
}

const struct op op_sequence_map = {
    .name = "SequenceMap",
    .since = 17,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = VARIADIC,
    .flags = OP_CONTROL,
    .params_size = sizeof(struct control_params),
    .parse = sequence_map_parse,
};
