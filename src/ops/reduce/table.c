/* Reductions, scans, sorting and linear algebra. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW)
/* clang-format on */

OP_FAMILY(reduce);
