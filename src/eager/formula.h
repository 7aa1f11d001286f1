/* Formulas, compiled once like any model and run like one. So eager
 * operations get the engine's fusions, tuned kernels and cached plans, and have no kernels here. */
#ifndef FRL_EAGER_FORMULA_H
#define FRL_EAGER_FORMULA_H

#include "tensor/tensor.h"

/* The inputs of every formula, which its text names $0, $1 and so on. */
enum {
    FORMULA_OPERANDS = 3,
    FORMULA_RESULT = FORMULA_OPERANDS,
    FORMULA_GRADIENT,
    FORMULA_ARGUMENTS,
    FORMULA_INPUTS
};

struct formula_key {
    const char *name;
    /* Static. The lines of a formula with one result. */
    const char *text;
    int64_t integer; /* for each # in the text */
    float number;    /* for `number` */
};

static inline bool formula_reads(const char *text, size_t input)
{
    return text && __builtin_strstr(text, (char[]){'$', (char)('0' + input), '\0'});
}

/* The compiled formulas. Reference-counted, and shared by the process. */
struct formula_cache;

frl_status formula_cache_retain(struct formula_cache **out);

/* Inputs that the text does not read may be NULL. The result is new. */
frl_status formula_run(struct formula_cache *cache, const struct formula_key *formula,
                       struct tensor *inputs[FORMULA_INPUTS], struct tensor **out);

#endif
