/* FunctionProto. A call is replaced by the function's nodes, read anew each time. */
#include <string.h>

#include "formats/onnx/scope.h"
#include "ops/table.h"

enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13
};
enum {
    ATTRIBUTE_NAME = 1
};

/* A few functions that each call the next twice stand for billions of nodes. The limits are for the
 * whole model, and several times what large language models need. */
enum {
    MAX_CALL_DEPTH = 64,
    MAX_INLINED_NODES = 250000,
    MAX_INLINING_MIB = 512
};

static frl_status key_of(struct region *region, const char *domain, const char *name,
                         const char *overload, frl_string *out)
{
    size_t length = strlen(domain) + strlen(name) + strlen(overload) + 3;
    char *key = NULL;

    FRL_TRY(REGION_NEW(region, key, length));
    stpcpy(stpcpy(stpcpy(key, domain) + 1, name) + 1, overload);
    *out = (frl_string){key, length};
    return FRL_OK;
}

static frl_status add_default(struct onnx_reader *reader, struct wire message,
                              struct onnx_function *function)
{
    const char *name = "";
    struct wire *whole = NULL;

    FRL_TRY(REGION_NEW(reader->scratch, whole, 1));
    *whole = message;
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == ATTRIBUTE_NAME)
            FRL_TRY(wire_name(field.body, reader->scratch, &name));
    }
    return map_put(reader->scratch, &function->defaults, name, strlen(name), whole);
}

static frl_status read_field(struct onnx_reader *reader, const struct wire_field *field,
                             struct onnx_function *function)
{
    const char *name = NULL;

    switch (field->number) {
    case FUNCTION_NAME:
        return wire_name(field->body, reader->scratch, &function->name);
    case FUNCTION_DOMAIN:
        return onnx_read_domain(reader, field->body, &function->domain);
    case FUNCTION_OVERLOAD:
        return wire_name(field->body, reader->scratch, &function->overload);
    case FUNCTION_INPUT:
        FRL_TRY(wire_name(field->body, reader->scratch, &name));
        return LIST_PUSH(reader->scratch, function->inputs, name);
    case FUNCTION_OUTPUT:
        FRL_TRY(wire_name(field->body, reader->scratch, &name));
        return LIST_PUSH(reader->scratch, function->outputs, name);
    case FUNCTION_NODE:
        return LIST_PUSH(reader->scratch, function->nodes, field->body);
    case FUNCTION_OPSET:
        return onnx_read_opset(reader, field->body, &function->opsets);
    case FUNCTION_DEFAULT:
        return add_default(reader, field->body, function);
    default:
        return FRL_OK;
    }
}

frl_status onnx_read_function(struct onnx_reader *reader, struct wire message)
{
    struct onnx_function *function = NULL;
    frl_string key = {0};

    FRL_TRY(REGION_NEW(reader->scratch, function, 1));
    *function = (struct onnx_function){.name = "", .domain = "", .overload = ""};
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        FRL_TRY(read_field(reader, &field, function));
    }
    FRL_TRY(key_of(reader->scratch, function->domain, function->name, function->overload, &key));
    FRL_CHECK(!map_get(&reader->functions, key.data, key.length), FRL_BAD_MODEL,
              "the function %s is defined twice", function->name);
    return map_put(reader->scratch, &reader->functions, key.data, key.length, function);
}

frl_status onnx_find_function(struct onnx_reader *reader, const struct node *node,
                              const char *overload, const struct onnx_function **out)
{
    frl_string key = {0};

    *out = NULL;
    if (reader->functions.count == 0 && !*overload)
        return FRL_OK;
    FRL_TRY(key_of(reader->scratch, node->domain, node->type, overload, &key));
    *out = map_get(&reader->functions, key.data, key.length);
    FRL_CHECK(*out || !*overload, FRL_BAD_MODEL, "the function %s has no overload \"%s\"",
              node->type, overload);
    /* Such a function is a fallback for runtimes that lack the operator. */
    if (*out && !*overload &&
        (op_find(node->domain, node->type, node->opset) ||
         custom_find(reader->file->operators, node)))
        *out = NULL;
    return FRL_OK;
}

/* Running totals. Bytes that are read count too, since skipping fields costs time but no memory. */
static struct inlining_cost cost_now(const struct onnx_reader *reader)
{
    return (struct inlining_cost){reader->module->node_count, reader->kept->total +
                                                                  reader->scratch->total +
                                                                  reader->wire->bytes_read};
}

/* Inside a call, gives the cost of all inlining from the cost of all else. Outside, the reverse. */
static struct inlining_cost other_cost(const struct onnx_reader *reader)
{
    struct inlining_cost now = cost_now(reader);

    return (struct inlining_cost){now.nodes - reader->settled.nodes,
                                  now.bytes - reader->settled.bytes};
}

frl_status onnx_check_inlining(const struct onnx_reader *reader)
{
    if (reader->call_depth == 0)
        return FRL_OK;
    struct inlining_cost cost = other_cost(reader);

    FRL_CHECK(cost.nodes <= MAX_INLINED_NODES, FRL_UNSUPPORTED,
              "the model's functions expand to more than %d nodes", MAX_INLINED_NODES);
    FRL_CHECK(cost.bytes <= (uint64_t)MAX_INLINING_MIB << 20, FRL_UNSUPPORTED,
              "the model's functions expand to more than %d MiB", MAX_INLINING_MIB);
    return FRL_OK;
}

static frl_status check_call(const struct scope *caller, const struct onnx_node *site)
{
    const struct onnx_function *function = site->function;
    const int *opset = map_get(&function->opsets, "", 0);

    for (const struct onnx_call *call = caller->call; call; call = call->caller) {
        FRL_CHECK(call->function != function, FRL_BAD_MODEL, "the function %s calls itself",
                  function->name);
    }
    FRL_CHECK(caller->reader->call_depth <= MAX_CALL_DEPTH, FRL_UNSUPPORTED,
              "function calls nest more than %d deep", MAX_CALL_DEPTH);
    FRL_CHECK(site->inputs.count <= function->inputs.count &&
                  site->outputs.count <= function->outputs.count,
              FRL_BAD_MODEL, "the function %s has only %zu inputs and %zu outputs", function->name,
              function->inputs.count, function->outputs.count);
    FRL_CHECK(!opset || *opset <= NEWEST_OPSET, FRL_UNSUPPORTED,
              "the opset of the function %s, %d, is newer than %d", function->name, *opset,
              NEWEST_OPSET);
    return onnx_check_inlining(caller->reader);
}

/* The caller's value may be in use already, so an Identity makes it. The passes remove that. */
static frl_status hand_back(struct scope *body, const char *name, struct value *output)
{
    struct graph *graph = body->closure->graph;
    struct node *identity = NULL;

    if (!*output->name)
        return FRL_OK;
    FRL_TRY(graph_new_node(graph, "Identity", 1, 1, &identity));
    FRL_TRY(scope_resolve(body, name, &identity->inputs[0]), "the function's outputs");
    FRL_CHECK(identity->inputs[0], FRL_BAD_MODEL, "the output \"%s\" is an input that is left out",
              name);
    identity->opset = NEWEST_OPSET;
    identity->outputs[0] = output;
    output->producer = identity;
    node_list_insert(&graph->nodes, body->position, identity);
    return FRL_OK;
}

static frl_status expand(struct scope *caller, const struct onnx_node *site)
{
    const struct onnx_function *function = site->function;
    struct onnx_reader *reader = caller->reader;
    struct node *node = site->node;
    struct onnx_call call = {.function = function, .caller = caller->call};
    struct scope body = {
        .reader = reader, .closure = caller->closure, .call = &call, .position = node};

    FRL_TRY(check_call(caller, site));
    for (size_t i = 0; i < site->attributes.count; i++) {
        struct onnx_attribute *given = &site->attributes.items[i];

        FRL_TRY(map_put(reader->scratch, &call.attributes, given->attribute.name,
                        strlen(given->attribute.name), given));
    }
    for (size_t i = 0; i < function->inputs.count; i++)
        FRL_TRY(scope_bind(&body, function->inputs.items[i],
                           i < node->input_count ? node->inputs[i] : NULL));
    for (size_t i = 0; i < function->nodes.count; i++)
        FRL_TRY(scope_add_node(&body, function->nodes.items[i]));
    FRL_TRY(scope_connect_nodes(&body));
    for (size_t i = 0; i < node->output_count; i++)
        FRL_TRY(hand_back(&body, function->outputs.items[i], node->outputs[i]));
    node_list_remove(&caller->closure->graph->nodes, node);
    return FRL_OK;
}

frl_status onnx_inline_call(struct scope *caller, const struct onnx_node *site)
{
    struct onnx_reader *reader = caller->reader;

    if (reader->call_depth++ == 0)
        reader->settled = other_cost(reader);
    frl_status status = expand(caller, site);

    if (--reader->call_depth > 0)
        return status;
    reader->settled = other_cost(reader);
    /* Naming every call on the way would crowd out the cause. */
    FRL_TRY(status, "inlining %s", node_format(site->node).text);
    return FRL_OK;
}
