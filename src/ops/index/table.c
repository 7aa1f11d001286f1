/* Operators that gather, scatter, join, pad and generate elements. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(concat) \
    ROW(constant_of_shape) \
    ROW(gather) \
    ROW(range)
/* clang-format on */

OP_FAMILY(index);
