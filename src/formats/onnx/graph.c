/* GraphProto: its weights, nodes, inputs and outputs. */
#include <string.h>

#include "formats/onnx/scope.h"
#include "ops/sequence/optional.h"

enum {
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INITIALIZER = 5,
    GRAPH_DESCRIPTION = 10,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_SPARSE = 15
};

/* Bounds the recursion of everything that walks subgraphs. */
enum {
    MAX_NESTING = 32
};

/* Earlier files had to list every weight among the inputs, so there that means nothing. */
enum {
    DEFAULTS_SINCE_IR = 4
};

typedef LIST(struct port) port_list;

static frl_status read_scope(struct scope *scope, struct wire message);

static frl_status add_constant(struct scope *scope, const char *name, struct constant *constant)
{
    struct value *value = NULL;

    FRL_TRY(scope_define(scope, name, &value));
    value->constant = constant;
    return FRL_OK;
}

/* A Constant node's value is its one attribute. */
static frl_status constant_of_node(struct module *module, const struct node *node,
                                   struct constant **out)
{
    static const frl_dtype dtypes[] = {[ATTRIBUTE_FLOATS] = FRL_FLOAT32,
                                       [ATTRIBUTE_INTS] = FRL_INT64,
                                       [ATTRIBUTE_STRINGS] = FRL_STRING};
    FRL_AUTO(tensor) *tensor = NULL;

    FRL_CHECK(node->attribute_count == 1 && node->output_count == 1, FRL_BAD_MODEL,
              "it must have one attribute and one output");
    const struct attribute *value = &node->attributes[0];
    if (value->type == ATTRIBUTE_TENSOR) {
        *out = value->tensor;
        return FRL_OK;
    }
    FRL_CHECK(value->type < COUNT_OF(dtypes) && dtypes[value->type], FRL_UNSUPPORTED,
              "its attribute \"%s\" is not supported", value->name);
    bool is_list =
        value->count != 1 || (*value->name && value->name[strlen(value->name) - 1] == 's');
    struct view view = {
        dtypes[value->type], {is_list, {(int64_t)value->count}}, (void *)value->ints};
    FRL_TRY(tensor_borrow(&view, NULL, NULL, &tensor));
    return module_add_tensor(module, tensor, out);
}

frl_status scope_add_node(struct scope *scope, struct wire message)
{
    struct onnx_node parsed = {0};
    struct constant *constant = NULL;

    FRL_TRY(onnx_read_node(scope, message, &parsed));
    struct node *node = parsed.node;
    if (!parsed.function && !*node->domain && strcmp(node->type, "Constant") == 0) {
        FRL_TRY(constant_of_node(scope->reader->module, node, &constant), "%s",
                node_format(node).text);
        return add_constant(scope, parsed.outputs.items[0], constant);
    }
    /* Most inputs were named just before, and are found far sooner now than in the second round. */
    for (size_t i = 0; i < parsed.inputs.count; i++) {
        if (scope_find(scope, parsed.inputs.items[i])) {
            FRL_TRY(scope_resolve(scope, parsed.inputs.items[i], &node->inputs[i]));
            parsed.inputs.items[i] = "";
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        FRL_TRY(scope_define(scope, parsed.outputs.items[i], &node->outputs[i]));
        node->outputs[i]->producer = node;
    }
    node_list_insert(&scope->closure->graph->nodes, scope->position, node);
    return LIST_PUSH(scope->reader->scratch, scope->nodes, parsed);
}

static frl_status read_text(struct scope *scope, const struct wire_field *field)
{
    struct metadata *metadata = &scope->reader->module->metadata;
    frl_string text;

    if (scope->closure->depth > 0)
        return FRL_OK;
    FRL_TRY(wire_string(field->body, scope->reader->kept, &text));
    *(field->number == GRAPH_NAME ? &metadata->graph_name : &metadata->graph_description) =
        text.data;
    return FRL_OK;
}

static frl_status read_field(struct scope *scope, const struct wire_field *field, port_list *inputs)
{
    struct onnx_reader *reader = scope->reader;
    struct constant *constant = NULL;
    const char *name = "";
    struct port port;

    switch (field->number) {
    case GRAPH_NODE:
        return scope_add_node(scope, field->body);
    case GRAPH_NAME:
    case GRAPH_DESCRIPTION:
        return read_text(scope, field);
    case GRAPH_INITIALIZER:
    case GRAPH_SPARSE:
        if (field->number == GRAPH_INITIALIZER && scope->closure->depth == 0)
            FRL_TRY(onnx_read_replaced(reader, field->body, &name, &constant));
        if (!constant)
            FRL_TRY(onnx_read_weight(reader, field->body, field->number == GRAPH_SPARSE, &name,
                                     &constant));
        return add_constant(scope, name, constant);
    case GRAPH_INPUT:
        FRL_TRY(onnx_read_port(reader, field->body, &port));
        return LIST_PUSH(reader->scratch, *inputs, port);
    case GRAPH_OUTPUT:
        FRL_TRY(onnx_read_port(reader, field->body, &port));
        return LIST_PUSH(reader->kept, scope->closure->graph->output_ports, port);
    default:
        return FRL_OK;
    }
}

static frl_status add_input(struct graph *graph, const struct port *port, struct value *value)
{
    FRL_TRY(LIST_PUSH(&graph->module->region, graph->inputs, value));
    return LIST_PUSH(&graph->module->region, graph->input_ports, *port);
}

/* The weight becomes the output of a node, which chooses between a new input and the old value. */
static frl_status override_default(struct scope *scope, struct port port)
{
    struct graph *graph = scope->closure->graph;
    struct value *value = scope_find(scope, port.name);
    struct node *node = NULL;

    FRL_CHECK(value->constant, FRL_INVALID_ARGUMENT, "\"%s\" is named twice in `overridable`",
              port.name);
    FRL_TRY(graph_new_node(graph, op_given_or_default.name, 2, 1, &node));
    FRL_TRY(graph_add_value(graph, port.name, &node->inputs[0]));
    FRL_TRY(graph_add_value(graph, port.name, &node->inputs[1]));
    node->op = &op_given_or_default;
    node->domain = node->op->domain;
    node->inputs[1]->constant = FRL_MOVE(value->constant);
    node->outputs[0] = value;
    value->producer = node;
    node_list_insert(&graph->nodes, graph->nodes.first, node);
    port.optional = true;
    return add_input(graph, &port, node->inputs[0]);
}

static frl_status define_inputs(struct scope *scope, const port_list *inputs)
{
    struct onnx_reader *reader = scope->reader;
    struct module *module = reader->module;
    const bool has_defaults = scope->closure->depth == 0 && reader->ir_version >= DEFAULTS_SINCE_IR;

    for (size_t i = 0; i < inputs->count; i++) {
        struct port port = inputs->items[i];
        struct value *value = scope_find(scope, port.name);

        if (!value || !value->constant) {
            FRL_TRY(scope_define(scope, port.name, &value));
            FRL_TRY(add_input(scope->closure->graph, &port, value));
        } else if (has_defaults) {
            port.dtype = value->constant->view.dtype;
            port.kind = port.dtype == FRL_STRING ? FRL_KIND_STRING : FRL_KIND_DENSE;
            FRL_TRY(LIST_PUSH(reader->kept, module->defaults, port));
        }
    }
    for (size_t i = 0; has_defaults && i < reader->file->overridable_count; i++) {
        const struct port *port = module_find_default(module, reader->file->overridable[i]);

        if (port)
            FRL_TRY(override_default(scope, *port));
    }
    return FRL_OK;
}

static frl_status read_subgraph(struct scope *scope, struct node *node,
                                const struct onnx_attribute *parsed, struct graph **out)
{
    struct closure inner = {.outer = scope->closure, .depth = scope->closure->depth + 1};
    struct scope names = {.reader = scope->reader,
                          .closure = &inner,
                          .outer = parsed->home,
                          .call = parsed->home->call};
    struct value **inputs = NULL;

    FRL_CHECK(inner.depth <= MAX_NESTING, FRL_UNSUPPORTED, "subgraphs nest more than %d deep",
              MAX_NESTING);
    FRL_TRY(onnx_check_inlining(scope->reader));
    FRL_TRY(read_scope(&names, parsed->graph));
    FRL_TRY(REGION_NEW(scope->reader->kept, inputs, node->input_count + inner.captured.count));
    memcpy(inputs, node->inputs, node->input_count * sizeof(struct value *));
    inner.graph->first_capture = node->input_count;
    for (size_t i = 0; i < inner.captured.count; i++)
        inputs[node->input_count++] = inner.captured.items[i];
    node->inputs = inputs;
    *out = inner.graph;
    return FRL_OK;
}

static frl_status connect_node(struct scope *scope, const struct onnx_node *parsed)
{
    struct node *node = parsed->node;

    for (size_t i = 0; i < parsed->inputs.count; i++) {
        if (*parsed->inputs.items[i])
            FRL_TRY(scope_resolve(scope, parsed->inputs.items[i], &node->inputs[i]), "%s",
                    node_format(node).text);
    }
    if (parsed->function)
        return onnx_inline_call(scope, parsed);
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (node->attributes[i].type == ATTRIBUTE_GRAPH)
            FRL_TRY(read_subgraph(scope, node, &parsed->attributes.items[i],
                                  &node->attributes[i].graph));
    }
    return FRL_OK;
}

frl_status scope_connect_nodes(struct scope *scope)
{
    for (size_t i = 0; i < scope->nodes.count; i++)
        FRL_TRY(connect_node(scope, &scope->nodes.items[i]));
    return FRL_OK;
}

static frl_status read_scope(struct scope *scope, struct wire message)
{
    port_list inputs = {0};

    FRL_TRY(module_add_graph(scope->reader->module, &scope->closure->graph));
    struct graph *graph = scope->closure->graph;

    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        FRL_TRY(read_field(scope, &field, &inputs));
    }
    FRL_TRY(define_inputs(scope, &inputs));
    FRL_TRY(scope_connect_nodes(scope));
    FRL_CHECK(graph->output_ports.count > 0, FRL_BAD_MODEL, "a graph has no outputs");
    for (size_t i = 0; i < graph->output_ports.count; i++) {
        struct value *value = NULL;

        FRL_TRY(scope_resolve(scope, graph->output_ports.items[i].name, &value),
                "the graph's outputs");
        FRL_CHECK(value, FRL_BAD_MODEL, "the output \"%s\" is an input that is left out",
                  graph->output_ports.items[i].name);
        FRL_TRY(LIST_PUSH(scope->reader->kept, graph->outputs, value));
    }
    return graph_sort(graph);
}

frl_status onnx_read_graph(struct onnx_reader *reader, struct wire message, struct graph **out)
{
    struct closure closure = {0};
    struct scope scope = {.reader = reader, .closure = &closure};

    FRL_TRY(read_scope(&scope, message));
    *out = closure.graph;
    return FRL_OK;
}
