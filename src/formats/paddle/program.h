/* The graph that either reader builds from its file's operators. */
#ifndef FRL_FORMATS_PADDLE_PROGRAM_H
#define FRL_FORMATS_PADDLE_PROGRAM_H

#include "base/containers/map.h"
#include "formats/formats.h"
#include "formats/paddle/translation/op.h"

/* A variable from outside a block, with its values at the block's start and end. */
struct paddle_use {
    struct paddle_variable *variable;
    struct paddle_variable before;
    struct value *input, *last;
};

/* A block, and the graph that it becomes. */
struct paddle_scope {
    struct graph *graph;
    struct paddle_scope *outer;
    int depth;
    LIST(struct paddle_use) uses;
};

struct paddle_port {
    int64_t column;
    size_t position;
    struct paddle_variable variable;
    bool is_optional;
};

struct paddle_reader {
    const struct model_file *file;
    struct module *module;
    struct region *kept, *scratch;
    struct paddle_scope *scope; /* that is being read */
    LIST(struct paddle_port) inputs, outputs;
    LIST(struct paddle_variable) weights;
};

frl_status paddle_begin(struct paddle_reader *reader);

/* Of the block that is being read, with no type and no value. */
frl_status paddle_new_variable(struct paddle_reader *reader, const char *name,
                               struct paddle_variable **out);

/* Does nothing if there are no arguments. */
frl_status paddle_add_slot(struct paddle_reader *reader, struct paddle_op *op, const char *name,
                           paddle_variables arguments);

/* Each gives the variables their values. A node is a standard one, with its inputs left to fill. */
frl_status paddle_add_input(struct paddle_reader *reader, int64_t column,
                            struct paddle_variable *variable);
frl_status paddle_add_weight(struct paddle_reader *reader, struct paddle_variable *variable);
frl_status paddle_add_op(struct paddle_reader *reader, struct paddle_op *op,
                         paddle_variables results);
frl_status paddle_add_node(struct paddle_reader *reader, const char *type, size_t input_count,
                           paddle_variables results, struct node **out);

frl_status paddle_add_output(struct paddle_reader *reader, int64_t column,
                             struct paddle_variable variable);

/* Orders the inputs and outputs, and finds the weights. */
frl_status paddle_finish(struct paddle_reader *reader);

#endif
