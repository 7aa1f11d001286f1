/* Names, and the graphs whose values they stand for. The two nest apart: an inlined function has
 * names of its own in its caller's graph, and a graph that is passed to a function keeps the names
 * of the place where it was written. */
#ifndef FRL_FORMATS_ONNX_SCOPE_H
#define FRL_FORMATS_ONNX_SCOPE_H

#include "formats/onnx/reader.h"

/* A graph that is being read. */
struct closure {
    struct graph *graph;
    struct closure *outer;
    int depth;
    struct map imports;            /* the address of a value further out -> this graph's */
    LIST(struct value *) captured; /* the outer graph's values */
};

struct scope {
    struct onnx_reader *reader;
    struct closure *closure;
    struct scope *outer;          /* where a name that is not here is looked for */
    const struct onnx_call *call; /* of the function in whose text this is, if any */
    struct node *position;        /* new nodes go before it; NULL for the end */
    struct map names;
    LIST(struct onnx_node) nodes;
};

/* NULL unless this very scope has the name. */
struct value *scope_find(const struct scope *scope, const char *name);

/* Names a value of the scope's graph; or, with NULL, an input that is left out. */
frl_status scope_bind(struct scope *scope, const char *name, struct value *value);

/* Makes a value. `name` must last as long as the module. */
frl_status scope_define(struct scope *scope, const char *name, struct value **out);

/* Gives a value of the scope's graph, capturing it if need be; NULL for an input that is left out.
 */
frl_status scope_resolve(struct scope *scope, const char *name, struct value **out);

/* Reading takes two rounds: every node's outputs are named, and then its inputs are found. */
frl_status scope_add_node(struct scope *scope, struct wire message);
frl_status scope_connect_nodes(struct scope *scope);

#endif
