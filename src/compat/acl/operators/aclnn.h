/* aclnn's argument objects, and how an operator's two calls become an invocation. */
#ifndef FRL_COMPAT_ACL_OPERATORS_ACLNN_H
#define FRL_COMPAT_ACL_OPERATORS_ACLNN_H

#include <aclnnop/aclnn_operators.h>

#include "compat/acl/operators/invocation.h"

enum argument_kind {
    KIND_TENSOR,
    KIND_SCALAR,
    KIND_INT_ARRAY,
    KIND_FLOAT_ARRAY,
    KIND_BOOL_ARRAY,
    KIND_TENSOR_LIST,
    KIND_SCALAR_LIST
};

/* Only a tensor's address ever changes, under the lock of the object's. */
struct argument {
    struct object object;
    enum argument_kind kind;
    struct call_operand operand; /* a tensor's has no range, and a scalar's holds its value */
    char *address;
    bool is_in_block;
    int64_t offset;
    int64_t lowest, highest; /* the elements that it reaches, counted from its first */
    size_t count;
    int64_t items[]; /* an integer array's; a list's members; a tensor's storage shape */
};

/* ---- aclnn_arguments.c ---- */

aclError argument_pin(const void *handle, enum argument_kind kind, struct argument **out);

/* Copies a tensor or a scalar, with a reference to its memory. */
aclError argument_to_operand(const void *handle, enum argument_kind kind, struct call_operand *out);

aclError scalar_to_operand(const void *value, aclDataType type, struct call_operand *out);

/* aclnn's nearest code. */
aclnnStatus aclnn_status_of(aclError error);

/* ---- aclnn_executor.c ---- */

enum parameter_role {
    ROLE_INPUT,
    ROLE_INPUT_LIST,
    ROLE_SCALAR,
    ROLE_FACTOR,      /* a scalar that is left out if it is 1 */
    ROLE_REAL_FACTOR, /* the same, from `real` */
    ROLE_OUTPUT,
    ROLE_INT,
    ROLE_REAL,
    ROLE_INTS
};

/* Inputs and outputs go in the order of the operator's row, and the rest are settings by name. */
struct parameter {
    enum parameter_role role;
    const char *name;
    const void *handle;
    bool may_be_null;
    int64_t integer;
    double real;
};

aclnnStatus aclnn_prepare(const struct single_operator *op, const struct parameter *parameters,
                          size_t count, uint64_t *workspace_size, aclOpExecutor **executor);
aclnnStatus aclnn_launch(aclOpExecutor *executor, aclrtStream stream);

#endif
