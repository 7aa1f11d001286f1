/* Finding operators by name. */
#ifndef FRL_OPS_TABLE_H
#define FRL_OPS_TABLE_H

#include "ops/op.h"

/* Calls `visit` for every descriptor. */
void op_table_visit(void (*visit)(const struct op *op, void *context), void *context);

#endif
