/* Formulas: a few standard operators, written as text, that become a graph or a part of one. */
#ifndef FRL_OPS_FORMULA_H
#define FRL_OPS_FORMULA_H

#include "tensor/shape.h"

struct graph;
struct module;
struct value;

/* With a view, a constant; with `is_left_out`, an optional input that is not there; else a number.
 */
struct formula_name {
    const char *name;
    float number;
    struct view constant;
    bool is_left_out;
};

/* Nothing of it is needed once it has become nodes. */
struct formula {
    const char *name;
    /* Those of ops/expansion.h, with semicolons between. They read $0, $1... and define @0, @1...
     */
    const char *lines;
    size_t input_count, output_count;
    const struct formula_name *names;
    size_t name_count;
};

/* Puts its nodes in front of the graph's own, or behind them. They become the producers of
 * `outputs`. */
frl_status formula_insert(const struct formula *formula, struct graph *graph, bool in_front,
                          struct value *const *inputs, struct value *const *outputs);

/* A graph of it alone, whose inputs may have any types and shapes. */
frl_status formula_to_module(const struct formula *formula, struct module **out);

#endif
