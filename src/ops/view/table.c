/* Operators that move no elements. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(expand) \
    ROW(flatten) \
    ROW(identity) \
    ROW(reshape) \
    ROW(shape) \
    ROW(size) \
    ROW(slice) \
    ROW(split) \
    ROW(squeeze) \
    ROW(transpose) \
    ROW(unsqueeze)
/* clang-format on */

OP_FAMILY(view);
