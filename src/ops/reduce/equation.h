/* Einsum's equation: its syntax, and how it names the axes of tensors. */
#ifndef FRL_OPS_REDUCE_EQUATION_H
#define FRL_OPS_REDUCE_EQUATION_H

#include "ops/op.h"

/* A label is a number: first those of the axes that an ellipsis covers, aligned to the last as in
 * broadcasting, then A to Z and a to z. That is also the order of an implicit output. */
enum {
    FIRST_LETTER_LABEL = MAX_RANK,
    LABEL_COUNT = FIRST_LETTER_LABEL + 2 * 26
};

_Static_assert(LABEL_COUNT <= 64, "a set of labels is one word");

#define LABEL_BIT(label) (UINT64_C(1) << (label))

struct labels {
    int count;
    uint8_t items[MAX_RANK];
};

struct term {
    struct labels letters;
    int ellipsis; /* how many letters come before it; -1 if there is none */
};

struct equation {
    struct term *inputs; /* one for each of the node's */
    struct term output;
};

/* What an equation means for given inputs. */
struct label_sizes {
    int64_t of[LABEL_COUNT];
    struct labels output;
};

frl_status equation_parse(const struct node *node, struct region *region, void *params);

/* Checks the call's inputs against its equation. */
frl_status equation_resolve(const struct op_call *call, struct label_sizes *out);

struct term_text {
    char text[MAX_RANK + sizeof "..."];
};

struct term_text term_format(const struct term *term);

/* The label of each axis, for a rank that equation_resolve has accepted. */
struct labels term_labels(const struct term *term, int rank);

#endif
