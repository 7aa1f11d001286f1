/* Writing an operator as a formula, for a call whose types, shapes and settings are known. Each
 * input stands by its name, in the type that is computed in; $0, $1... are those that were given,
 * as they came. */
#ifndef FRL_COMPAT_ACL_OPERATORS_WRITER_H
#define FRL_COMPAT_ACL_OPERATORS_WRITER_H

#include "compat/acl/base/draft.h"
#include "compat/acl/operators/invocation.h"

struct writer {
    const struct invocation *call;
    const struct settings *settings;
    frl_dtype dtype; /* that is computed in */
    struct draft draft;
    aclError error; /* a getter's failure, after which they give their defaults */
};

struct numbers {
    const int64_t *items;
    size_t count;
};

#define EMIT(...) draft_add(&w->draft, __VA_ARGS__)
#define NUMBER(number) draft_number(&w->draft, number)
#define INTS(values, count) draft_list(&w->draft, values, (size_t)(count))

/* The messages get the operator's name later. */
#define WRITER_CHECK(condition, code, ...)              \
    do {                                                \
        if (!(condition))                               \
            return writer_refuse(w, code, __VA_ARGS__); \
    } while (0)

#define CHECK_INPUT(condition, ...) \
    WRITER_CHECK(condition, ACL_ERROR_OP_INPUT_NOT_MATCH, __VA_ARGS__)
#define CHECK_SETTING(condition, ...) \
    WRITER_CHECK(condition, ACL_ERROR_OP_ATTR_NOT_MATCH, __VA_ARGS__)

/* ---- writer.c ---- */

/* Keeps the first failure, and returns its code. */
aclError writer_refuse(struct writer *w, aclError code, const char *format, ...) FRL_PRINTF(3, 4);

/* NULL if it is left out. */
const struct operand_type *input_named(const struct writer *w, const char *name);

/* `names` are alternatives, with spaces between. A list that is not there is empty; the second
 * fails for one. */
struct numbers ints_named(struct writer *w, const char *names);
struct numbers required_ints(struct writer *w, const char *names);
int64_t int_named(struct writer *w, const char *names, int64_t otherwise);
double real_named(struct writer *w, const char *names, double otherwise);
const char *text_named(struct writer *w, const char *names, const char *otherwise);

/* Counts an axis from the front, or fails. */
int axis_from(struct writer *w, int64_t axis, int rank);

/* The list of the axes first .. end - 1. */
const char *axes_between(struct writer *w, int first, int end);

typedef aclError write_function(struct writer *w);

/* ---- arithmetic.c ---- */
write_function write_product, write_exp, write_bias_add, write_softmax, write_reduction,
    write_transpose, write_slice, write_fill;

/* ---- norms.c ---- */
write_function write_layer_norm, write_rms_norm, write_batch_norm;

/* ---- windows.c ---- */
write_function write_conv2d, write_convolution, write_pool_v2, write_max_pool, write_average_pool,
    write_adaptive_pool;

/* By its format, or else by the setting "data_format", whose default is `otherwise`. */
bool is_channels_last(struct writer *w, const struct operand_type *type, const char *otherwise);

/* Moves the channels of the value `name` from the last axis to the second, or back. */
void move_channels(struct writer *w, const char *name, int rank, bool to_last);

#endif
