/* The protobuf encoding of the few ONNX messages that a small model needs. */
#include "onnx_writer.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, WIRE_FLOAT = 5 };
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_WEIGHT = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_TYPE = 4, NODE_ATTRIBUTE = 5 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_FLOAT, ATTRIBUTE_INT, ATTRIBUTE_GRAPH = 6, ATTRIBUTE_INTS = 8,
       ATTRIBUTE_KIND = 20 };
enum { KIND_FLOAT = 1, KIND_INT = 2, KIND_GRAPH = 5, KIND_INTS = 7 };
enum { TENSOR_DIM = 1, TENSOR_DTYPE = 2, TENSOR_NAME = 8, TENSOR_DATA = 9 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2, TYPE_TENSOR = 1, TYPE_DTYPE = 1, TYPE_SHAPE = 2 };
enum { SHAPE_DIM = 1, DIM_SIZE = 1, DIM_NAME = 2 };
enum { IR_VERSION = 8, OPSET = 17 };
/* clang-format on */

static void append(struct onnx *message, const void *data, size_t size)
{
    if (size == 0)
        return;
    char *grown = realloc(message->data, message->size + size);

    if (!grown) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    memcpy(grown + message->size, data, size);
    *message = (struct onnx){grown, message->size + size};
}

static void append_varint(struct onnx *message, uint64_t value)
{
    do {
        append(message, &(uint8_t){(uint8_t)((value & 0x7F) | (value > 0x7F ? 0x80 : 0))}, 1);
        value >>= 7;
    } while (value);
}

static void put_number(struct onnx *message, unsigned field, int64_t value)
{
    append_varint(message, field << 3 | WIRE_NUMBER);
    append_varint(message, (uint64_t)value);
}

static void put_bytes(struct onnx *message, unsigned field, const void *data, size_t size)
{
    append_varint(message, field << 3 | WIRE_BYTES);
    append_varint(message, size);
    append(message, data, size);
}

static void put_message(struct onnx *message, unsigned field, struct onnx *inner)
{
    put_bytes(message, field, inner->data, inner->size);
    free(inner->data);
    *inner = (struct onnx){0};
}

static const char *next_item(const char *text, const char *separators)
{
    text += strcspn(text, separators);
    return text + strspn(text, separators);
}

static void put_value(struct onnx *graph, unsigned field, const char *name, frl_dtype dtype,
                      const char *shape)
{
    struct onnx value = {0}, type = {0}, tensor = {0}, dims = {0}, dim = {0};

    for (const char *item = shape; item && *item; item = next_item(item, ",")) {
        if (*item >= '0' && *item <= '9')
            put_number(&dim, DIM_SIZE, strtoll(item, NULL, 10));
        else
            put_bytes(&dim, DIM_NAME, item, strcspn(item, ","));
        put_message(&dims, SHAPE_DIM, &dim);
    }
    put_number(&tensor, TYPE_DTYPE, dtype);
    if (shape)
        put_message(&tensor, TYPE_SHAPE, &dims);
    put_message(&type, TYPE_TENSOR, &tensor);
    put_bytes(&value, VALUE_NAME, name, strlen(name));
    put_message(&value, VALUE_TYPE, &type);
    put_message(graph, field, &value);
}

void onnx_input(struct onnx *graph, const char *name, frl_dtype dtype, const char *shape)
{
    put_value(graph, GRAPH_INPUT, name, dtype, shape);
}

void onnx_output(struct onnx *graph, const char *name, frl_dtype dtype, const char *shape)
{
    put_value(graph, GRAPH_OUTPUT, name, dtype, shape);
}

void onnx_weight(struct onnx *graph, const char *name, frl_dtype dtype, const char *shape,
                 const void *data)
{
    struct onnx tensor = {0};
    size_t bytes = frl_dtype_size(dtype);

    for (const char *item = shape; *item; item = next_item(item, ",")) {
        put_number(&tensor, TENSOR_DIM, strtoll(item, NULL, 10));
        bytes *= strtoull(item, NULL, 10);
    }
    put_number(&tensor, TENSOR_DTYPE, dtype);
    put_bytes(&tensor, TENSOR_NAME, name, strlen(name));
    put_bytes(&tensor, TENSOR_DATA, data, bytes);
    put_message(graph, GRAPH_WEIGHT, &tensor);
}

static void put_graph(struct onnx *message, unsigned field, struct onnx *graph)
{
    put_bytes(graph, GRAPH_NAME, "graph", strlen("graph"));
    put_message(message, field, graph);
}

static void put_attribute(struct onnx *node, const char *word, va_list *graphs)
{
    struct onnx attribute = {0};
    const char *value = strchr(word, '=') + 1;

    put_bytes(&attribute, ATTRIBUTE_NAME, word, strcspn(word, "="));
    if (*value == '@') {
        put_number(&attribute, ATTRIBUTE_KIND, KIND_GRAPH);
        put_graph(&attribute, ATTRIBUTE_GRAPH, va_arg(*graphs, struct onnx *));
    } else if (*value == '[') {
        put_number(&attribute, ATTRIBUTE_KIND, KIND_INTS);
        for (const char *item = value; *item != ']'; item += 1 + strcspn(item + 1, ",]"))
            put_number(&attribute, ATTRIBUTE_INTS, strtoll(item + 1, NULL, 10));
    } else if (memchr(value, '.', strcspn(value, " "))) {
        put_number(&attribute, ATTRIBUTE_KIND, KIND_FLOAT);
        append_varint(&attribute, ATTRIBUTE_FLOAT << 3 | WIRE_FLOAT);
        append(&attribute, &(float){strtof(value, NULL)}, sizeof(float));
    } else {
        put_number(&attribute, ATTRIBUTE_KIND, KIND_INT);
        put_number(&attribute, ATTRIBUTE_INT, strtoll(value, NULL, 10));
    }
    put_message(node, NODE_ATTRIBUTE, &attribute);
}

void onnx_node(struct onnx *graph, const char *line, ...)
{
    struct onnx node = {0};
    va_list graphs;

    va_start(graphs, line);
    for (; *line != '='; line = next_item(line, " "))
        put_bytes(&node, NODE_OUTPUT, line, strcspn(line, " "));
    line = next_item(line, " ");
    put_bytes(&node, NODE_TYPE, line, strcspn(line, " "));
    for (line = next_item(line, " "); *line; line = next_item(line, " ")) {
        if (memchr(line, '=', strcspn(line, " ")))
            put_attribute(&node, line, &graphs);
        else
            put_bytes(&node, NODE_INPUT, line, *line == '-' ? 0 : strcspn(line, " "));
    }
    va_end(graphs);
    put_message(graph, GRAPH_NODE, &node);
}

struct onnx onnx_finish(struct onnx *graph)
{
    struct onnx model = {0}, opset = {0};

    put_number(&model, MODEL_IR_VERSION, IR_VERSION);
    put_graph(&model, MODEL_GRAPH, graph);
    put_number(&opset, OPSET_VERSION, OPSET);
    put_message(&model, MODEL_OPSET, &opset);
    return model;
}

bool onnx_save(struct onnx model, const char *path)
{
    char partial[PATH_MAX];

    snprintf(partial, sizeof partial, "%s.partial", path);
    FILE *file = fopen(partial, "wb");
    bool written = file && fwrite(model.data, 1, model.size, file) == model.size;

    free(model.data);
    return file && fclose(file) == 0 && written && rename(partial, path) == 0;
}
