/* The operators of training. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(adagrad) \
    ROW(adam) \
    ROW(dropout) \
    ROW(momentum)
/* clang-format on */

OP_FAMILY(training);
