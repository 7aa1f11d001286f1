/* What the ONNX reader's files share. Each reads one of onnx.proto's messages. */
#ifndef FRL_FORMATS_ONNX_READER_H
#define FRL_FORMATS_ONNX_READER_H

#include "base/map.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/wire.h"

struct onnx_reader {
    const struct model_file *file;
    struct module *module;
    struct region *kept;    /* the module's */
    struct region *scratch; /* freed when the file has been read */
    struct map opsets;      /* domain -> int */
    struct map data_files;  /* location -> struct source */
};

/* A node whose inputs are still names and whose subgraphs are still unread: those need every name
 * of the enclosing graph, and files do not always list nodes in order. */
struct onnx_node {
    struct node *node;
    LIST(const char *) inputs;
    LIST(const char *) outputs;
    LIST(struct wire) subgraphs; /* one for each attribute of type ATTRIBUTE_GRAPH */
};

/* Maps the standard's other name, "ai.onnx", to "". */
frl_status onnx_read_domain(struct onnx_reader *reader, struct wire wire, const char **out);

frl_status onnx_read_graph(struct onnx_reader *reader, struct wire message, struct graph **out);
frl_status onnx_read_node(struct onnx_reader *reader, struct wire message, struct graph *graph,
                          struct onnx_node *out);
frl_status onnx_read_tensor(struct onnx_reader *reader, struct wire message, const char **name,
                            struct constant **out);
frl_status onnx_read_type(struct onnx_reader *reader, struct wire message, struct port *out);
frl_status onnx_read_port(struct onnx_reader *reader, struct wire message, struct port *out);

/* Opens a tensor's external file, once for all the tensors that name it. */
frl_status onnx_open_data(struct onnx_reader *reader, const char *location,
                          const struct source **out);

#endif
