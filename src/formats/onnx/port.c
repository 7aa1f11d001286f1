/* ValueInfoProto and TypeProto: what a graph declares of its inputs and outputs. */
#include "formats/onnx/reader.h"

enum {
    VALUE_NAME = 1,
    VALUE_TYPE
};
enum {
    TYPE_TENSOR = 1,
    TYPE_SEQUENCE = 4,
    TYPE_MAP = 5,
    TYPE_SPARSE = 8,
    TYPE_OPTIONAL = 9
};
enum {
    TENSOR_DTYPE = 1,
    TENSOR_SHAPE
};
enum {
    MAP_KEY = 1,
    MAP_VALUE
};
enum {
    DIM_VALUE = 1,
    DIM_NAME
};
/* The one field of a shape, and of a sequence's or an optional's type. */
enum {
    CONTENT = 1
};

static frl_status read_dim(struct onnx_reader *reader, struct wire message, struct port *port)
{
    int axis = port->shape.rank;

    FRL_TRY(shape_append(&port->shape, -1));
    port->dim_names[axis] = "";
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == DIM_VALUE)
            port->shape.dims[axis] = max64(field.value, -1);
        else if (field.number == DIM_NAME)
            FRL_TRY(wire_name(field.body, reader->kept, &port->dim_names[axis]));
    }
    return FRL_OK;
}

static frl_status read_tensor_type(struct onnx_reader *reader, struct wire message,
                                   struct port *port)
{
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == TENSOR_DTYPE) {
            FRL_CHECK(field.value == FRL_UNDEFINED || dtype_is_valid(field.value), FRL_UNSUPPORTED,
                      "the element type %" PRId64 " is unknown", field.value);
            port->dtype = (frl_dtype)field.value;
        }
        if (field.number != TENSOR_SHAPE)
            continue;
        port->ranked = true;
        for (struct wire_field dim; wire_more(&field.body);) {
            FRL_TRY(wire_field(&field.body, &dim));
            if (dim.number == CONTENT)
                FRL_TRY(read_dim(reader, dim.body, port));
        }
    }
    if (port->dtype == FRL_STRING && port->kind == FRL_KIND_DENSE)
        port->kind = FRL_KIND_STRING;
    return FRL_OK;
}

static frl_status read_container(struct onnx_reader *reader, struct wire_field container,
                                 struct port *port)
{
    FRL_CHECK(kind_is_dense(port->kind) && (container.number == TYPE_SEQUENCE || !port->optional),
              FRL_UNSUPPORTED, "sequences and optionals are not supported inside other values");
    if (container.number == TYPE_SEQUENCE)
        port->kind = FRL_KIND_SEQUENCE;
    else
        port->optional = true;
    for (struct wire_field field; wire_more(&container.body);) {
        FRL_TRY(wire_field(&container.body, &field));
        if (field.number == CONTENT)
            FRL_TRY(onnx_read_type(reader, field.body, port));
    }
    return FRL_OK;
}

static frl_status read_map(struct onnx_reader *reader, struct wire message, struct port *port)
{
    FRL_CHECK(!kind_has_maps(port->kind), FRL_UNSUPPORTED, "maps of maps are not supported");
    port->kind = port->kind == FRL_KIND_SEQUENCE ? FRL_KIND_MAP_SEQUENCE : FRL_KIND_MAP;
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == MAP_KEY)
            port->key_dtype = dtype_is_valid(field.value) ? (frl_dtype)field.value : FRL_UNDEFINED;
        else if (field.number == MAP_VALUE)
            FRL_TRY(onnx_read_type(reader, field.body, port));
    }
    FRL_CHECK(port->key_dtype == FRL_INT64 || port->key_dtype == FRL_STRING, FRL_UNSUPPORTED,
              "a map's keys must be int64 or strings, not %s", frl_dtype_name(port->key_dtype));
    /* Its values are scalars, whatever shape an exporter has given them. */
    port->ranked = false;
    port->shape.rank = 0;
    return FRL_OK;
}

frl_status onnx_read_type(struct onnx_reader *reader, struct wire message, struct port *out)
{
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        FRL_CHECK(field.number != TYPE_SPARSE, FRL_UNSUPPORTED, "sparse tensors are not supported");
        if (field.number == TYPE_TENSOR)
            FRL_TRY(read_tensor_type(reader, field.body, out));
        else if (field.number == TYPE_MAP)
            FRL_TRY(read_map(reader, field.body, out));
        else if (field.number == TYPE_SEQUENCE || field.number == TYPE_OPTIONAL)
            FRL_TRY(read_container(reader, field, out));
    }
    return FRL_OK;
}

frl_status onnx_read_port(struct onnx_reader *reader, struct wire message, struct port *out)
{
    *out = (struct port){.name = ""};
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == VALUE_NAME)
            FRL_TRY(wire_name(field.body, reader->kept, &out->name));
        else if (field.number == VALUE_TYPE)
            FRL_TRY(onnx_read_type(reader, field.body, out), "\"%s\"", out->name);
    }
    return FRL_OK;
}
