/* NodeProto and AttributeProto. */
#include <string.h>

#include "formats/onnx/scope.h"
#include "ops/table.h"

enum {
    NODE_INPUT = 1,
    NODE_OUTPUT,
    NODE_NAME,
    NODE_TYPE,
    NODE_ATTRIBUTE,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD
};

enum {
    FIELD_NAME = 1,
    FIELD_FLOAT,
    FIELD_INT,
    FIELD_STRING,
    FIELD_TENSOR,
    FIELD_GRAPH,
    FIELD_FLOATS,
    FIELD_INTS,
    FIELD_STRINGS,
    FIELD_TYPE_PROTO = 14,
    FIELD_DECLARED_TYPE = 20,
    FIELD_REFERENCE,
    FIELD_SPARSE,
};

struct attribute_fields {
    const char *name;
    const char *reference; /* the function's attribute that gives the value, or "" */
    int64_t declared_type;
    LIST(float) floats;
    LIST(int64_t) ints;
    LIST(frl_string) strings;
    struct wire tensor, graph, type;
    bool sparse;
};

static frl_status read_attribute_field(struct region *region, struct wire_field *field,
                                       struct attribute_fields *fields)
{
    frl_string text = {0};

    switch (field->number) {
    case FIELD_NAME:
        return wire_name(field->body, region, &fields->name);
    case FIELD_FLOAT:
    case FIELD_FLOATS:
        for (float value = 0; wire_more(&field->body);) {
            FRL_TRY(wire_bytes(&field->body, sizeof value, &value));
            FRL_TRY(LIST_PUSH(region, fields->floats, value));
        }
        return FRL_OK;
    case FIELD_INT:
    case FIELD_INTS:
        for (int64_t value = 0; wire_more(&field->body);) {
            FRL_TRY(wire_varint(&field->body, &value));
            FRL_TRY(LIST_PUSH(region, fields->ints, value));
        }
        return FRL_OK;
    case FIELD_STRING:
    case FIELD_STRINGS:
        FRL_TRY(wire_string(field->body, region, &text));
        return LIST_PUSH(region, fields->strings, text);
    case FIELD_REFERENCE:
        return wire_name(field->body, region, &fields->reference);
    case FIELD_TENSOR:
    case FIELD_SPARSE:
        fields->sparse = field->number == FIELD_SPARSE;
        fields->tensor = field->body;
        return FRL_OK;
    case FIELD_GRAPH:
        fields->graph = field->body;
        return FRL_OK;
    case FIELD_TYPE_PROTO:
        fields->type = field->body;
        return FRL_OK;
    case FIELD_DECLARED_TYPE:
        fields->declared_type = field->value;
        return FRL_OK;
    default:
        return FRL_OK;
    }
}

/* Writers leave out a scalar that is zero or empty; then only the declared type tells. The type
 * numbers are one less than those of the fields that hold their values. */
static void take_list(const struct attribute_fields *fields, struct attribute *out)
{
    static const float zero_float[1];
    static const int64_t zero_int[1];
    static const frl_string empty_string[1] = {{"", 0}};
    int64_t field = clamp64(fields->declared_type, 0, FIELD_DECLARED_TYPE) + 1;
    size_t count = fields->floats.count + fields->ints.count + fields->strings.count;

    out->count = count ? count : field <= FIELD_STRING;
    if (count ? fields->floats.count == count : field == FIELD_FLOAT || field == FIELD_FLOATS) {
        out->type = ATTRIBUTE_FLOATS;
        out->floats = count ? fields->floats.items : zero_float;
    } else if (count ? fields->ints.count == count : field == FIELD_INT || field == FIELD_INTS) {
        out->type = ATTRIBUTE_INTS;
        out->ints = count ? fields->ints.items : zero_int;
    } else if (count ? fields->strings.count == count
                     : field == FIELD_STRING || field == FIELD_STRINGS) {
        out->type = ATTRIBUTE_STRINGS;
        out->strings = count ? fields->strings.items : empty_string;
    }
}

static frl_status read_attribute_fields(struct onnx_reader *reader, struct wire message,
                                        struct attribute_fields *out)
{
    *out = (struct attribute_fields){.name = "", .reference = ""};
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        FRL_TRY(read_attribute_field(reader->kept, &field, out));
    }
    return onnx_check_inlining(reader);
}

static frl_status take_value(struct scope *scope, const struct attribute_fields *fields,
                             struct onnx_attribute *parsed)
{
    struct attribute *out = &parsed->attribute;
    const char *unused_name = NULL;

    *parsed = (struct onnx_attribute){{.name = fields->name, .count = 1}, fields->graph, scope};
    if (fields->tensor.file) {
        out->type = ATTRIBUTE_TENSOR;
        return onnx_read_weight(scope->reader, fields->tensor, fields->sparse, &unused_name,
                                &out->tensor);
    }
    if (fields->graph.file) {
        out->type = ATTRIBUTE_GRAPH;
        return FRL_OK;
    }
    if (fields->type.file) {
        out->type = ATTRIBUTE_TYPE; /* only checked, since no operator needs it */
        return onnx_read_type(scope->reader, fields->type, &(struct port){0});
    }
    take_list(fields, out);
    return FRL_OK;
}

/* A reference takes the call's value, or else the function's default, or else is left out. */
static frl_status add_attribute(struct scope *scope, struct wire message, struct onnx_node *owner)
{
    const struct onnx_attribute *given = NULL;
    struct attribute_fields fields;
    struct onnx_attribute parsed;

    FRL_TRY(read_attribute_fields(scope->reader, message, &fields));
    const char *name = fields.name;
    size_t length = strlen(fields.reference);

    if (length > 0) {
        FRL_CHECK(scope->call, FRL_BAD_MODEL,
                  "the attribute \"%s\" is a reference, but is not in a function", name);
        const struct wire *fallback =
            map_get(&scope->call->function->defaults, fields.reference, length);

        given = map_get(&scope->call->attributes, fields.reference, length);
        if (!given && !fallback)
            return FRL_OK;
        if (!given)
            FRL_TRY(read_attribute_fields(scope->reader, *fallback, &fields));
        FRL_CHECK(given || !*fields.reference, FRL_BAD_MODEL,
                  "the default of the attribute \"%s\" is a reference", fields.name);
    }
    if (given)
        parsed = *given;
    else
        FRL_TRY(take_value(scope, &fields, &parsed));
    parsed.attribute.name = name;
    return LIST_PUSH(scope->reader->scratch, owner->attributes, parsed);
}

/* Whether the standard defined the operator once, in opset 1, and not again up to OLDEST_OPSET. */
static bool is_unchanged_since_first(const char *type)
{
    static const char *const names[] = {
        "ArgMax",        "ArgMin",    "Constant",   "Conv",
        "ConvTranspose", "Flatten",   "Gather",     "GlobalAveragePool",
        "GlobalMaxPool", "Identity",  "LogSoftmax", "LRN",
        "MatMul",        "MaxPool",   "Not",        "Shape",
        "Size",          "Slice",     "Softmax",    "Squeeze",
        "TopK",          "Transpose", "Unsqueeze"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(type, names[i]) == 0)
            return true;
    }
    return false;
}

/* A function has its own opsets, and the model's for the domains that it does not name. */
static frl_status assign_opset(const struct scope *scope, struct node *node)
{
    size_t length = strlen(node->domain);
    const int *version =
        scope->call ? map_get(&scope->call->function->opsets, node->domain, length) : NULL;

    if (!version)
        version = map_get(&scope->reader->opsets, node->domain, length);
    FRL_CHECK(strcmp(node->domain, FUSED_DOMAIN) != 0, FRL_BAD_MODEL, "the domain %s is reserved",
              FUSED_DOMAIN);
    FRL_CHECK(version || *node->domain, FRL_BAD_MODEL,
              "it names no opset for the standard operators");
    node->opset = version ? *version : 1;
    if (!*node->domain && node->opset > 0 && node->opset < OLDEST_OPSET &&
        is_unchanged_since_first(node->type))
        node->opset = OLDEST_OPSET;
    FRL_CHECK(*node->domain || node->opset >= OLDEST_OPSET, FRL_UNSUPPORTED,
              "its opset, %d, is older than %d. Upgrade it with onnx.version_converter",
              node->opset, OLDEST_OPSET);
    return FRL_OK;
}

frl_status onnx_read_node(struct scope *scope, struct wire message, struct onnx_node *out)
{
    struct onnx_reader *reader = scope->reader;
    struct node header = {.name = "", .domain = "", .type = ""};
    const char *overload = "";
    const char *name = NULL;

    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == NODE_INPUT) {
            FRL_TRY(wire_name(field.body, reader->scratch, &name));
            FRL_TRY(LIST_PUSH(reader->scratch, out->inputs, name));
        } else if (field.number == NODE_OUTPUT) {
            FRL_TRY(wire_name(field.body, reader->kept, &name));
            FRL_TRY(LIST_PUSH(reader->scratch, out->outputs, name));
        } else if (field.number == NODE_NAME || field.number == NODE_TYPE) {
            FRL_TRY(wire_name(field.body, reader->kept,
                              field.number == NODE_NAME ? &header.name : &header.type));
        } else if (field.number == NODE_DOMAIN) {
            FRL_TRY(onnx_read_domain(reader, field.body, &header.domain));
        } else if (field.number == NODE_ATTRIBUTE) {
            FRL_TRY(add_attribute(scope, field.body, out));
        } else if (field.number == NODE_OVERLOAD) {
            FRL_TRY(wire_name(field.body, reader->scratch, &overload));
        }
    }
    /* Split's unnamed outputs still take their share of the input. */
    while (out->outputs.count > 1 && !*out->outputs.items[out->outputs.count - 1] &&
           strcmp(header.type, "Split") != 0)
        out->outputs.count--;
    FRL_CHECK(out->outputs.count > 0, FRL_BAD_MODEL, "%s has no outputs",
              node_format(&header).text);
    FRL_TRY(graph_new_node(scope->closure->graph, header.type, out->inputs.count,
                           out->outputs.count, &out->node));
    out->node->name = header.name;
    out->node->domain = header.domain;
    FRL_TRY(REGION_NEW(reader->kept, out->node->attributes, out->attributes.count));
    for (size_t i = 0; i < out->attributes.count; i++)
        out->node->attributes[out->node->attribute_count++] = out->attributes.items[i].attribute;
    FRL_TRY(assign_opset(scope, out->node));
    FRL_TRY(onnx_find_function(reader, out->node, overload, &out->function));
    return onnx_check_inlining(reader);
}
