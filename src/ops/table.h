/* The operator table is made of one list for each family, each in its folder's table.c. */
#ifndef FRL_OPS_TABLE_H
#define FRL_OPS_TABLE_H

#include "ops/op.h"

/* The newest opset of the standard whose meaning the table follows. */
enum {
    OLDEST_OPSET = 7,
    NEWEST_OPSET = 29
};

/* A family's table.c defines OPERATORS(ROW) as ROW(name) for each `const struct op op_name`, and
 * ends with OP_FAMILY(its name). */
#define OP_DECLARE(name) extern const struct op op_##name;
#define OP_ADDRESS(name) &op_##name,
#define OP_FAMILY(family) \
    OPERATORS(OP_DECLARE) \
    const struct op *const family##_ops[] = {OPERATORS(OP_ADDRESS) NULL}

/* Calls `visit` for every descriptor. */
void op_table_visit(void (*visit)(const struct op *op, void *context), void *context);

#endif
