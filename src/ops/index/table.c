/* Operators that gather, scatter, join, pad and generate elements. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW)
/* clang-format on */

OP_FAMILY(index);
