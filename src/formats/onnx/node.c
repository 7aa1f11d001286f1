/* NodeProto and AttributeProto. */
#include <string.h>

#include "formats/onnx/reader.h"
#include "ops/fused/fused.h"
#include "ops/table.h"

enum {
    NODE_INPUT = 1,
    NODE_OUTPUT,
    NODE_NAME,
    NODE_TYPE,
    NODE_ATTRIBUTE,
    NODE_DOMAIN = 7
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
};

struct attribute_fields {
    const char *name;
    int64_t declared_type;
    LIST(float) floats;
    LIST(int64_t) ints;
    LIST(frl_string) strings;
    struct wire tensor, graph, type;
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
    case FIELD_TENSOR:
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

static frl_status read_attribute(struct onnx_reader *reader, struct wire message,
                                 struct onnx_node *owner, struct attribute *out)
{
    struct attribute_fields fields = {.name = ""};
    const char *unused_name = NULL;
    struct port *declared = NULL;

    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        FRL_TRY(read_attribute_field(reader->kept, &field, &fields));
    }
    *out = (struct attribute){.name = fields.name, .count = 1};
    if (fields.tensor.file) {
        out->type = ATTRIBUTE_TENSOR;
        return onnx_read_tensor(reader, fields.tensor, &unused_name, &out->tensor);
    }
    if (fields.graph.file) {
        out->type = ATTRIBUTE_GRAPH;
        return LIST_PUSH(reader->scratch, owner->subgraphs, fields.graph);
    }
    if (fields.type.file) {
        FRL_TRY(REGION_NEW(reader->kept, declared, 1));
        out->type = ATTRIBUTE_TYPE;
        out->declared = declared;
        return onnx_read_type(reader, fields.type, declared);
    }
    take_list(&fields, out);
    return FRL_OK;
}

static frl_status assign_opset(const struct onnx_reader *reader, struct node *node)
{
    const int *version = map_get(&reader->opsets, node->domain, strlen(node->domain));

    FRL_CHECK(strcmp(node->domain, FUSED_DOMAIN) != 0, FRL_BAD_MODEL, "the domain %s is reserved",
              FUSED_DOMAIN);
    FRL_CHECK(version || *node->domain, FRL_BAD_MODEL,
              "it names no opset for the standard operators");
    node->opset = version ? *version : 1;
    FRL_CHECK(*node->domain || node->opset >= OLDEST_OPSET, FRL_UNSUPPORTED,
              "its opset, %d, is older than %d. Upgrade it with onnx.version_converter",
              node->opset, OLDEST_OPSET);
    return FRL_OK;
}

frl_status onnx_read_node(struct onnx_reader *reader, struct wire message, struct graph *graph,
                          struct onnx_node *out)
{
    LIST(struct attribute) attributes = {0};
    struct node header = {.name = "", .domain = "", .type = ""};
    struct attribute attribute;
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
            FRL_TRY(read_attribute(reader, field.body, out, &attribute));
            FRL_TRY(LIST_PUSH(reader->kept, attributes, attribute));
        }
    }
    /* Split's unnamed outputs still take their share of the input. */
    while (out->outputs.count > 1 && !*out->outputs.items[out->outputs.count - 1] &&
           strcmp(header.type, "Split") != 0)
        out->outputs.count--;
    FRL_CHECK(out->outputs.count > 0, FRL_BAD_MODEL, "%s has no outputs",
              node_format(&header).text);
    FRL_TRY(graph_new_node(graph, header.type, out->inputs.count, out->outputs.count, &out->node));
    out->node->name = header.name;
    out->node->domain = header.domain;
    out->node->attributes = attributes.items;
    out->node->attribute_count = attributes.count;
    return assign_opset(reader, out->node);
}
