/* What the two readers share. Each turns its file's operators into one form, with the slot names of
 * the older one. Those become nodes that expand into standard operators (translation.h). */
#ifndef FRL_FORMATS_PADDLE_PROGRAM_H
#define FRL_FORMATS_PADDLE_PROGRAM_H

#include "base/containers/map.h"
#include "formats/formats.h"
#include "formats/wire.h"
#include "ops/op.h"

/* As the file declares it. Its type and rank can be relied on, and its sizes cannot. */
struct paddle_type {
    frl_dtype dtype; /* FRL_UNDEFINED if it is no tensor that Ferrule has */
    struct shape shape;
    bool is_array; /* of such tensors */
};

/* It may be assigned many times. A slot has a copy, from when its operator was read. */
struct paddle_variable {
    const char *name;
    struct paddle_type type;
    struct value *value;
    int levels; /* of offsets, that the file declares; at least 1 if it relies on them */
    /* These serve only while the file is read. */
    struct paddle_scope *scope;      /* whose graph has the value */
    struct paddle_variable *offsets; /* of its sequences; NULL if it can have none */
};

typedef LIST(struct paddle_variable *) paddle_variables;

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

struct paddle_slot {
    const char *name;
    const struct paddle_variable *items;
    size_t count;
};

/* Numbers of any kind, each both ways; or text. */
struct paddle_attribute {
    const char *name;
    const char *text;
    LIST(int64_t) ints;
    LIST(double) reals;
};

/* In the module's region. */
struct paddle_op {
    struct op op;                          /* first, so that its node leads here */
    const struct translation *translation; /* NULL if it is not supported */
    const char *type;
    bool is_json;
    LIST(struct paddle_slot) slots;
    LIST(struct paddle_attribute) attributes;
    struct paddle_type result; /* the first */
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

#define PADDLE_CHECK(condition, ...) FRL_CHECK(condition, FRL_BAD_MODEL, __VA_ARGS__)

/* ---- program.c ---- */

frl_status paddle_begin(struct paddle_reader *reader);

frl_status paddle_add_int(struct region *region, struct paddle_attribute *attribute,
                          int64_t number);
frl_status paddle_add_real(struct region *region, struct paddle_attribute *attribute,
                           double number);

/* NULL if it has none. */
const struct paddle_attribute *paddle_find_attribute(const struct paddle_op *op, const char *name);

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

/* ---- blocks.c ---- */

/* Between these, operators join a new graph. */
frl_status paddle_enter(struct paddle_reader *reader, struct paddle_scope **out);
void paddle_leave(struct paddle_reader *reader);

/* Makes the variable's value, if it has one, a value of the graph that is being read. */
frl_status paddle_use(struct paddle_reader *reader, struct paddle_variable *variable);
frl_status paddle_assign(struct paddle_reader *reader, struct paddle_variable *variable,
                         struct value *value);

/* For blocks that have been left. The first branch is for a condition that holds. */
frl_status paddle_add_loop(struct paddle_reader *reader, struct paddle_scope *body,
                           struct paddle_variable *condition);
frl_status paddle_add_choice(struct paddle_reader *reader, struct paddle_scope *const branches[2],
                             struct paddle_variable *condition);

/* ---- offsets.c ---- */

/* With no value yet. */
frl_status paddle_new_offsets(struct paddle_reader *reader, const struct paddle_variable *owner,
                              struct paddle_variable **out);

/* paddle_add_op for a supported operator with results, which also takes, makes or hands on offsets.
 */
frl_status paddle_add_sequence_op(struct paddle_reader *reader, struct paddle_op *op,
                                  paddle_variables results);

/* Adds inputs and outputs for the offsets that are needed, after the others. */
frl_status paddle_finish_offsets(struct paddle_reader *reader);

/* ---- protobuf_values.c ---- */

/* Adds what a field of an attribute's message holds. */
frl_status paddle_read_value(struct region *region, const struct wire_field *field,
                             struct paddle_attribute *out);

/* ---- types.c ---- */

/* FRL_UNDEFINED for what Ferrule lacks. A name is as "float32" or "0.t_f32". */
frl_dtype paddle_dtype_of_name(const char *name);

/* The attribute may be either; NULL gives FRL_UNDEFINED. */
frl_dtype paddle_dtype_of(const struct paddle_attribute *attribute);

/* A TensorDesc message. */
frl_status paddle_read_type(struct wire message, struct paddle_type *out);

/* ---- weights.c ---- */

frl_status paddle_bind_weights(struct paddle_reader *reader);

/* ---- table.c ---- */

/* Sets `op->translation` by its type, and makes it an operator that expands. */
void paddle_look_up(struct paddle_op *op);

/* The name of slot `index`, in the order of a JSON file's operands; of length 0 past the last. */
frl_string paddle_slot_name(const struct translation *translation, size_t index);

#endif
