/* What the whole family shares: its domain, and lists that an attribute gives in one of several
 * types. */
#ifndef FRL_OPS_ML_ML_H
#define FRL_OPS_ML_ML_H

#include "ops/index/elements.h"

#define ML_DOMAIN "ai.onnx.ml"
#define ML_NUMBERS (DTYPE_BIT(FRL_FLOAT32) | DTYPE_BIT(FRL_FLOAT64) | DTYPES_INDEX)

/* The start of a descriptor with one input and one output. */
#define ML_UNARY(title, opset)                                                                \
    .name = (title), .domain = ML_DOMAIN, .since = (opset), .min_inputs = 1, .max_inputs = 1, \
    .min_outputs = 1, .max_outputs = 1

/* The one attribute that is named `stem` and then anything, as "keys_" is in "keys_floats", as a
 * list of real numbers or strings. Without one, it is empty and has FRL_UNDEFINED. */
frl_status ml_list(const struct node *node, const char *stem, struct view *out);

struct real_list {
    const double *items;
    size_t count;
};

/* The same for numbers, as doubles. */
frl_status ml_reals(const struct node *node, const char *stem, struct region *region,
                    struct real_list *out);

/* That the attribute `name`, of `count` entries, has `expected`. */
frl_status ml_check_count(const char *name, size_t count, size_t expected);

static inline int64_t ml_length(const struct view *list)
{
    return list->shape.dims[0];
}

/* The last dimension. A scalar is one feature. */
static inline int64_t ml_features(const struct view *input)
{
    return input->shape.rank ? input->shape.dims[input->shape.rank - 1] : 1;
}

/* For an input of [rows, features], or of [features], which is one row. */
frl_status ml_rows(const struct view *input, int64_t *out);

#endif
