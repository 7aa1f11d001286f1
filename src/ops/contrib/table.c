/* Operators of the com.microsoft domain. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW)
/* clang-format on */

OP_FAMILY(contrib);
