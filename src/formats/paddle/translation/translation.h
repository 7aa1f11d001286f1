/* Spelling a Paddle operator in standard ones, as lines of ops/expansion.h in which each slot
 * stands by its name. Adding one takes a function, its name in translators.h and a row in table.c.
 */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_TRANSLATION_H
#define FRL_FORMATS_PADDLE_TRANSLATION_TRANSLATION_H

#include "formats/paddle/translation/op.h"
#include "ops/expansion.h"
#include "ops/paddle/operators.h"

struct translator {
    const struct paddle_op *op;
    const struct node *node;
    struct expansion *expansion;
    struct region scratch;
    frl_status status; /* a getter's failure, after which they give their defaults */
};

typedef frl_status translate(struct translator *t);

struct translation {
    const char *protobuf_names, *json_names;
    /* In the order of the JSON form's operands, and then any others. ? marks the optional. X@lod
     * stands for the offsets of the sequences in X. */
    const char *slots;
    translate *function; /* NULL for control flow, which the readers build */
    const char *detail;  /* for a function that serves several: often the standard operator */
    /* The older form's output slots, in the order of the JSON form's results; NULL for the usual
     * one. @lod adds a last result, the first's new offsets; ?@lod only if the input has some. */
    const char *results;
};

#define EMIT(...) expansion_add(t->expansion, __VA_ARGS__)
#define EMIT_PRIVATE(op, ...) expansion_add_private(t->expansion, &(op), __VA_ARGS__)
#define DETAIL (t->op->translation->detail)

#endif
