/* Writes small ONNX models, so that the examples and tests need no files. It ends the program if
 * memory runs out. */
#ifndef ONNX_WRITER_H
#define ONNX_WRITER_H

#include <ferrule/ferrule.h>

/* A protobuf message: a graph being built, or a finished model. All zeros is empty. */
struct onnx {
    char *data;
    size_t size;
};

/* A shape is text, such as "batch,3,224"; "" is a scalar's, and NULL leaves it undeclared. */
void onnx_input(struct onnx *graph, const char *name, frl_dtype dtype, const char *shape);
void onnx_output(struct onnx *graph, const char *name, frl_dtype dtype, const char *shape);
void onnx_weight(struct onnx *graph, const char *name, frl_dtype dtype, const char *shape,
                 const void *data);

/* Adds a node from a line such as "y = Conv x w pads=[1,1,1,1] group=2". An attribute with a point
 * is a float. Each one whose value is @ takes, and frees, the next `struct onnx *` as its graph. An
 * input named - is left out. */
void onnx_node(struct onnx *graph, const char *line, ...);

/* Turns the graph into a model of opset 17. The caller frees its data. */
struct onnx onnx_finish(struct onnx *graph);

/* Publishes a model as a reload wants it: written under another name, and then renamed. Frees it.
 */
bool onnx_save(struct onnx model, const char *path);

#endif
