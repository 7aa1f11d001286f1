/* What the ONNX reader's files share. Each reads one of onnx.proto's messages. */
#ifndef FRL_FORMATS_ONNX_READER_H
#define FRL_FORMATS_ONNX_READER_H

#include "base/containers/map.h"
#include "formats/formats.h"
#include "formats/wire.h"

struct scope;

struct inlining_cost {
    uint64_t nodes, bytes;
};

struct onnx_reader {
    const struct model_file *file;
    struct wire_file *wire;
    struct module *module;
    struct region *kept;    /* the module's */
    struct region *scratch; /* freed when the file has been read */
    struct map opsets;      /* domain -> int */
    struct map data_files;  /* location -> struct source */
    struct map functions;   /* domain, name and overload -> struct onnx_function */
    struct map weights;     /* position in the file -> a weight that a function has read */
    int64_t ir_version;
    int call_depth;
    /* Inside a call, the cost of all but inlining; outside, that of inlining. */
    struct inlining_cost settled;
    uint64_t expanded_bytes; /* of sparse tensors */
};

struct onnx_function {
    const char *name, *domain, *overload;
    LIST(const char *) inputs;
    LIST(const char *) outputs;
    LIST(struct wire) nodes;
    struct map opsets;   /* domain -> int */
    struct map defaults; /* name -> the wire of an AttributeProto */
};

struct onnx_call {
    const struct onnx_function *function;
    const struct onnx_call *caller; /* of the function in whose text the call is */
    struct map attributes;          /* name -> struct onnx_attribute */
};

struct onnx_attribute {
    struct attribute attribute;
    /* For ATTRIBUTE_GRAPH: its message, and the scope in which that was written. */
    struct wire graph;
    struct scope *home;
};

/* A node whose inputs are still names and whose subgraphs are still unread: those need every name
 * of the enclosing graph, and files do not always list nodes in order. */
struct onnx_node {
    struct node *node;
    const struct onnx_function *function; /* that it calls, if any */
    LIST(const char *) inputs;
    LIST(const char *) outputs;
    LIST(struct onnx_attribute) attributes; /* one for each of the node's */
};

/* Maps the standard's other name, "ai.onnx", to "". */
frl_status onnx_read_domain(struct onnx_reader *reader, struct wire wire, const char **out);

frl_status onnx_read_graph(struct onnx_reader *reader, struct wire message, struct graph **out);
frl_status onnx_read_opset(struct onnx_reader *reader, struct wire message, struct map *opsets);
frl_status onnx_read_node(struct scope *scope, struct wire message, struct onnx_node *out);
frl_status onnx_read_tensor(struct onnx_reader *reader, struct wire message, const char **name,
                            struct constant **out);
frl_status onnx_read_sparse(struct onnx_reader *reader, struct wire message, const char **name,
                            struct constant **out);
frl_status onnx_read_type(struct onnx_reader *reader, struct wire message, struct port *out);
frl_status onnx_read_port(struct onnx_reader *reader, struct wire message, struct port *out);

/* Either of the two kinds of tensor. All calls of a function share the ones in its text. */
frl_status onnx_read_weight(struct onnx_reader *reader, struct wire message, bool sparse,
                            const char **name, struct constant **out);

/* Leaves `*out` alone unless the caller has a replacement for this TensorProto. */
frl_status onnx_read_replaced(struct onnx_reader *reader, struct wire message, const char **name,
                              struct constant **out);

/* Adds to the reader's functions. Their nodes are not read until they are called. */
frl_status onnx_read_function(struct onnx_reader *reader, struct wire message);

/* Gives NULL if the node is an operator. */
frl_status onnx_find_function(struct onnx_reader *reader, const struct node *node,
                              const char *overload, const struct onnx_function **out);

/* Puts the function's nodes in the place of a call whose inputs are resolved. */
frl_status onnx_inline_call(struct scope *caller, const struct onnx_node *site);

/* Fails once inlining has passed its limits. Call it wherever a file can multiply work. */
frl_status onnx_check_inlining(const struct onnx_reader *reader);

#endif
