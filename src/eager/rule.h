/* Rules: how each primitive operation is computed, and how a gradient goes back through it. */
#ifndef FRL_EAGER_RULE_H
#define FRL_EAGER_RULE_H

#include <ferrule/eager.h>

#include "eager/formula.h"

enum {
    MOST_ARGUMENTS = 3 * MAX_RANK
};

struct settings {
    const struct rule *rule;
    float epsilon;
    int count;
    int64_t arguments[MOST_ARGUMENTS];
};

/* An input. Going back, `tensor` is there only if a gradient's formula reads it. */
struct rule_input {
    struct tensor *tensor;
    struct view type;
};

struct rule_call {
    struct formula_cache *formulas;
    const struct settings *settings;
    const struct rule_input *inputs;
    size_t count;
    struct tensor *result, *gradient; /* going back */
};

enum rule_flags {
    RULE_PROMOTES = 1 << 0,    /* its inputs are brought to one type */
    RULE_WANTS_FLOAT = 1 << 1, /* which is a float */
    RULE_COUNTS = 1 << 2,      /* which is not bool */
    RULE_TRANSPOSES = 1 << 3,  /* its gradients read its inputs with the last two axes swapped */
};

/* Each direction has either formulas or a function. A formula's gradient is then summed, repeated
 * and converted to fit its input; an empty one passes the gradient on, and a NULL one is zero. */
struct rule {
    const char *name;
    uint8_t least_inputs, most_inputs; /* 0 as the most: any number */
    unsigned flags;
    const char *formula;
    const char *gradients[FORMULA_OPERANDS];
    frl_status (*compute)(const struct rule_call *call, struct tensor **out);
    /* Sets out[i] for each input. */
    frl_status (*spread)(const struct rule_call *call, struct tensor **out);
};

/* NULL if there is no such operation. */
const struct rule *rule_for(frl_operation operation);

frl_status rule_compute(const struct rule_call *call, struct tensor **out);

/* The gradient of an input that has a formula for one. It may share memory with anything. */
frl_status rule_gradient(const struct rule_call *call, size_t index, struct tensor **out);

/* ---- views.c ---- */

/* Another tensor over the same memory. The layout's offset counts from the source's first element.
 */
frl_status view_of(struct tensor *source, const struct shape *shape, struct layout layout,
                   struct tensor **out);
frl_status view_broadcast(struct tensor *source, const struct shape *shape, struct tensor **out);
frl_status view_reshaped(struct tensor *source, const struct shape *shape, struct tensor **out);
frl_status view_permuted(struct tensor *source, const int *order, struct tensor **out);

extern const struct rule rule_reshape, rule_transpose, rule_slice, rule_concat, rule_assign;

#endif
