/* Replacing a node with nodes of other operators, each given as a line of text:
 *
 *     expansion_add(e, "sum = Add $0 $1");
 *     expansion_add(e, "left right = Split sum axis=-1 num_outputs=2");
 *     expansion_add(e, "@0 = Transpose left perm=[0,2,1]");
 *
 * Words are separated by spaces. A name may be defined again, and then means the newer value.
 *
 *     Results       name, or @N for the old node's output N   @... (all its outputs)
 *     Inputs        name   @N   $N (the old node's input N, which may be left out)
 *                   name... (every value that has had that name, oldest first)
 *                   3   [1,2] (int64 constants)
 *                   number~value (a named number, as a scalar of that value's type)
 *     Attributes    key=3   key=[1,2]   key='text'   key={one,two} (texts)   key=number
 *                   key=$other (the old node's attribute, if it has that)   * (all of those)
 *
 * Real numbers go by name because printf would write them in the host's locale. After a failure the
 * calls do nothing, and node_expand reports it. */
#ifndef FRL_OPS_EXPANSION_H
#define FRL_OPS_EXPANSION_H

#include "ops/op.h"

/* A standard operator, as of the newest opset. */
void expansion_add(struct expansion *expansion, const char *format, ...) FRL_PRINTF(2, 3);

/* An operator that is not in the table, and so cannot come from a file. */
void expansion_add_private(struct expansion *expansion, const struct op *op, const char *format,
                           ...) FRL_PRINTF(3, 4);

/* A line in which * stands for the attributes of `model`. */
void expansion_add_like(struct expansion *expansion, const struct node *model, const char *format,
                        ...) FRL_PRINTF(3, 4);

/* Takes over the nodes of one of the old node's subgraphs, which has one input and one output. The
 * name `value` gives the first, and then means the second. */
void expansion_inline(struct expansion *expansion, struct graph *subgraph, const char *value);

/* For a failure of the caller's, so that no later line replaces its message. FRL_OK does nothing.
 */
void expansion_stop(struct expansion *expansion, frl_status status);

void expansion_name_number(struct expansion *expansion, const char *name, float number);

/* A NULL `value` stands for an input that is left out. */
void expansion_name_value(struct expansion *expansion, const char *name, struct value *value);

/* A copy of `view`, converted to `dtype`. */
void expansion_name_constant(struct expansion *expansion, const char *name, frl_dtype dtype,
                             const struct view *view);

/* Puts the bound nodes of a bound node's expansion in its place, under its name. The uses of its
 * outputs must have been counted. */
frl_status node_expand(struct graph *graph, struct node *node);

#endif
